//! What joins a name to its value.

use super::names::{self, is_name_byte};
use super::syntax::{self, BLANKS, after_quote, after_space, head, split_while, tail};
use super::values::{self, JUDGED_BYTES};
use super::{defaults, elements, literals};
use crate::secrets::span::span_of;

const LONGEST_TYPE: usize = 40;
const LONGEST_WRAPPER: usize = 120;
/// No shorter word is plainly generated.
const SHORTEST_GENERATED: usize = 16;

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    /// `a=b`, which is seldom code, or a Makefile's `A ?= b`.
    Equals,
    /// `a = b`, `a := b` or `a => b`.
    SpacedEquals,
    Colon,
    /// `--a b`, or the like in `.netrc` and SQL.
    Space,
    /// `("a", "b")`.
    Comma,
    /// `a "b"`, `a("b")` or `a b`, which prose and code have too.
    Beside,
    /// `<a>b</a>`.
    Element,
    /// `${a:-b}`.
    Default,
    /// `a || "b"`, `getenv("a", "b")`, or Terraform's `default`.
    Fallback,
}

/// The sign that follows a name, and the text from its value on.
pub(super) fn sign<'a>(before: &str, name: &str, after: &'a str) -> Option<(Sign, &'a str)> {
    if let Some(literal) = defaults::in_code(before, name, after) {
        return Some((Sign::Fallback, literal));
    }
    let closed = after_quote(after);
    let unquoted = closed.map_or(after, |rest| rest.strip_prefix(']').unwrap_or(rest));
    let rest = unquoted.trim_start_matches(BLANKS);
    let is_spaced = rest.len() < unquoted.len();
    let (sign, value) = match rest.as_bytes() {
        _ if let Some(content) = elements::content(before, after) => (Sign::Element, content),
        [b':', b'-' | b'=', ..] if before.ends_with("${") => (Sign::Default, &rest[2..]),
        [b'?' | b':', b'=', ..] | [b':', b':', b'=', ..] => {
            let is_make = closed.is_none() && names::is_variable(name);
            (if is_make { Sign::Equals } else { Sign::SpacedEquals }, rest.split_once('=')?.1)
        }
        [b':', b':', ..] | [b'=', b'=', ..] => return None,
        // Without quotes around the name, this is the arm of a `match`.
        [b'=', b'>', ..] if closed.is_none() && !before.ends_with(':') => return None,
        [b'=', b'>', ..] => (Sign::SpacedEquals, &rest[2..]),
        [b'-', ..] if before.ends_with("${") => (Sign::Default, &rest[1..]),
        [b':' | b'=', ..] if before.ends_with("${") => {
            (Sign::Default, defaults::after_shell_operator(rest).or(rest.strip_prefix('='))?)
        }
        [b'=', b' ', ..] if !is_spaced => {
            // The value may also be empty, with a command or another setting after it.
            let value = rest[1..].trim_start_matches(BLANKS);
            let word = syntax::word(head(value, JUDGED_BYTES), b"").trim_end_matches('=');
            let is_value = after_quote(value).is_some()
                || word.contains(|c: char| c.is_ascii_digit())
                || values::looks_random(word);
            (is_value && !word.contains('=')).then_some((Sign::SpacedEquals, value))?
        }
        [b'=', ..] if is_spaced => (Sign::SpacedEquals, &rest[1..]),
        [b'=', ..] => (Sign::Equals, &rest[1..]),
        [b':', ..] if closed.is_some() => (Sign::Colon, rest[1..].trim_start()),
        [b':', ..] => after_type(&rest[1..])
            .map_or((Sign::Colon, &rest[1..]), |value| (Sign::SpacedEquals, value)),
        _ if let Some(value) = labelled_value(rest) => (Sign::Colon, value),
        _ if name.starts_with("--")
            && let Some(item) = next_item(before, rest) =>
        {
            (Sign::Space, item)
        }
        [b',', ..] if closed.is_some() && opens_pair(before, name) => (Sign::Comma, &rest[1..]),
        _ if closed.is_some() => return None,
        _ if is_spaced && takes_operand(before, name) => (Sign::Space, rest),
        [b'(', ..] if may_be_operand(name, &rest[1..]) => (Sign::Beside, &rest[1..]),
        _ if is_spaced && may_be_operand(name, rest) => (Sign::Beside, rest),
        _ => (Sign::SpacedEquals, after_type(rest)?),
    };
    Some((sign, value.trim_start_matches(BLANKS)))
}

/// What follows YAML's `&anchor` or `!!str`. A borrowed type is no anchor.
pub(super) fn after_anchor(text: &str) -> &str {
    let Some(rest) = text.strip_prefix('&').or_else(|| text.strip_prefix("!!")) else {
        return text;
    };
    let (anchor, rest) = split_while(rest, is_name_byte);
    let is_type = text.starts_with('&') && names::is_listed(anchor, "mut dyn impl str");
    let Some(value) = rest.strip_prefix(' ').filter(|_| !is_type) else { return text };
    let word = syntax::word(head(value, JUDGED_BYTES), b"");
    let is_last = syntax::ends_line(&value[word.len()..]) && !word.ends_with([',', ';', '{']);
    if is_last || after_quote(value).is_some() { value } else { text }
}

/// The string that a declaration assigns after its type: `&str`, `Final[str]`, `String?`, or C's `[]`.
fn after_type(text: &str) -> Option<&str> {
    memchr::memchr(b'=', head(text, LONGEST_TYPE).as_bytes())?;
    let text = text.trim_start_matches(BLANKS);
    let text = text.strip_prefix("&'static ").unwrap_or(text);
    let is_type_byte = |byte: u8| is_name_byte(byte) || b"&[]<>?".contains(&byte);
    let (written, rest) = split_while(head(text, LONGEST_TYPE), is_type_byte);
    let value = rest.strip_prefix(" | None").unwrap_or(rest).strip_prefix(" =")?;
    let value = after_space(&text[span_of(value, text).start..]);
    // In `password: String, name = ..` or `password is x = ..`, the value is another's.
    let is_type = written.contains(['[', '<', '&']) || written.to_ascii_lowercase().contains("str");
    (is_type && after_quote(literals::unwrapped(value)).is_some()).then_some(value)
}

/// The item after a flag in a list of arguments, in JSON, in code or in YAML.
fn next_item<'a>(before: &str, after_flag: &'a str) -> Option<&'a str> {
    let opener = tail(before, 120).trim_end_matches(['"', '\'', '\\']).trim_ascii_end();
    let is_in_list = opener.ends_with(['[', ',', '-', '{'])
        || opener.ends_with("\\n")
        || syntax::position_after(opener) == syntax::Position::Nested;
    let item = match after_flag.strip_prefix(',') {
        Some(rest) => Some(after_space(rest)).filter(|item| after_quote(item).is_some())?,
        None => syntax::next_line(after_flag)?.trim_start_matches(BLANKS).strip_prefix("- ")?,
    };
    let is_flag = after_quote(item).unwrap_or(item).starts_with('-');
    let is_field =
        syntax::quoted(head(item, JUDGED_BYTES)).is_some_and(|(_, after)| after.starts_with(':'));
    (is_in_list && !is_flag && !is_field).then_some(item)
}

/// Most names are followed by an ordinary word, which this turns away before the name is classified.
fn may_be_operand(name: &str, text: &str) -> bool {
    let inside = after_quote(text);
    let is_key_byte = |byte| is_name_byte(byte) || b"+/".contains(&byte);
    let (word, _) = split_while(head(inside.unwrap_or(text), JUDGED_BYTES), is_key_byte);
    word.len() >= SHORTEST_GENERATED && word.bytes().any(|byte| byte.is_ascii_digit())
        || inside.is_some()
            && ["ass", "ASS", "pwd", "PWD", "_PW"].iter().any(|part| name.contains(part))
}

/// The value in `{"name": "NAME", "value": ..}`, and in the YAML and XML of the same shape.
fn labelled_value(after_name: &str) -> Option<&str> {
    let rest = after_name.strip_prefix(',').unwrap_or(after_name);
    let rest = syntax::next_line(rest).unwrap_or(rest);
    let rest = rest.trim_ascii_start();
    let label = after_quote(rest).unwrap_or(rest);
    let rest = label.strip_prefix("value").or_else(|| label.strip_prefix("Value"))?;
    let rest = after_quote(rest).unwrap_or(rest);
    rest.strip_prefix(':')
        .or_else(|| rest.strip_prefix('=').filter(|rest| after_quote(rest).is_some()))
}

/// The string in `{"sensitive": true, "value": ".."}`, as Terraform and Azure wrap a value.
pub(super) fn wrapped_value(text: &str) -> Option<&str> {
    let (fields, _) =
        split_while(head(text.strip_prefix('{')?, LONGEST_WRAPPER), |byte| !b"{}".contains(&byte));
    let mut labels = fields.match_indices("value").map(|(at, label)| 1 + at + label.len());
    let value = labels.find_map(|end| after_quote(&text[end..])?.strip_prefix(':'))?;
    Some(value.trim_start_matches(BLANKS)).filter(|value| after_quote(value).is_some())
}

/// A list of field names is no pair, so it takes a header's or a variable's name.
fn opens_pair(before: &str, name: &str) -> bool {
    let is_header = name.contains('-') || name.eq_ignore_ascii_case("authorization");
    let opener = before.trim_end_matches(['"', '\'', '\\']).trim_ascii_end();
    (is_header || names::is_variable(name) || opener.ends_with(".put("))
        && opener.ends_with(['(', '['])
}

fn takes_operand(before: &str, name: &str) -> bool {
    let follows_login = || {
        let is_margin = |word: &str| word.ends_with(':') || word.parse::<u32>().is_ok();
        let mut words =
            tail(before, 120).split_ascii_whitespace().rev().filter(|it| !is_margin(it));
        let opens_entry = |word: &str| word.ends_with("machine") || word.ends_with("default");
        words.nth(1) == Some("login") && words.take(2).any(opens_entry)
    };
    name.starts_with('-')
        || ["PASSWORD", "requirepass", "masterauth"].contains(&name)
        || name == "password" && follows_login()
        || before
            .strip_suffix(' ')
            .is_some_and(|it| syntax::SETTERS.iter().any(|setter| it.ends_with(setter)))
}
