//! What joins a name to its value.

use super::defaults;
use super::names::{self, is_name_byte};
use super::syntax::{self, BLANKS, after_quote, head, split_while, tail};
use super::values::{self, JUDGED_BYTES};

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
        [b'>', ..] if before.ends_with('<') => (Sign::Element, &rest[1..]),
        _ if let Some(value) = labelled_value(rest) => (Sign::Colon, value),
        [b',', ..] if closed.is_some() && opens_pair(before, name) => (Sign::Comma, &rest[1..]),
        _ if is_spaced && closed.is_none() && takes_operand(before, name) => (Sign::Space, rest),
        _ => return None,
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

/// The value in `NAME: &str = "value"`.
fn after_type(text: &str) -> Option<&str> {
    let types = [" &str =", " &'static str =", " str =", " string =", " String ="];
    types.iter().find_map(|annotation| text.strip_prefix(annotation))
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

/// A list of field names is no pair, so it takes a header's or a variable's name.
fn opens_pair(before: &str, name: &str) -> bool {
    let is_header = name.contains('-') || name.eq_ignore_ascii_case("authorization");
    (is_header || names::is_variable(name))
        && before.trim_end_matches(['"', '\'', '\\']).trim_ascii_end().ends_with(['(', '['])
}

fn takes_operand(before: &str, name: &str) -> bool {
    let follows_login = || {
        let mut words = tail(before, 80).split_ascii_whitespace().rev();
        words.nth(1) == Some("login") && words.nth(1).is_some_and(|word| word.ends_with("machine"))
    };
    name.starts_with("--")
        || name == "PASSWORD"
        || name == "requirepass"
        || name == "password" && follows_login()
        || before.ends_with("ENV ")
}
