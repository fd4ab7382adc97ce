//! Values that follow a secret's name: in `.env`, YAML, JSON, TOML, XML, headers, flags and code.

mod admission;
mod unquoted;

use super::names::{self, Name, is_name_byte};
use super::signs::{Sign, after_anchor, sign, wrapped_value};
use super::syntax::{self, Position, after_quote, head, quoted, split_while, tail_while};
use super::values::{self, JUDGED_BYTES};
use super::{defaults, elements, headers, literals, logins};
use crate::secrets::span::{Span, span_of};

const SHORTEST_SECRET: usize = 6;
const LONGEST_DEFAULT: usize = 256;
const LONGEST_OPERAND: usize = 256;

struct Assignment<'a> {
    before: &'a str,
    name: &'a str,
    kind: Name,
    sign: Sign,
    /// The name is in quotes, as a field of JSON is.
    is_quoted: bool,
}

pub(super) fn read(text: &str, keyword: Span, spans: &mut Vec<Span>) -> usize {
    let (_, after) = split_while(&text[keyword.start..], is_name_byte);
    let mut end = text.len() - after.len();
    // Most keywords are parts of prose or of code, and go no further.
    if !may_open_sign(after) {
        return end;
    }
    let word = tail_while(&text[..end], is_name_byte);
    let mut name = &word[syntax::escape_overlap(&text[..end - word.len()], word)..];
    let before = &text[..end - name.len()];
    if let Some(password) = logins::after_user(name, after) {
        spans.push(span_of(password, text));
        return span_of(password, text).end;
    }
    if before.ends_with("${")
        && let Some((variable, _)) = name.split_once('-')
        && names::is_variable(variable)
    {
        name = variable;
    }
    let Some((sign, rest)) = sign(before, name, &text[before.len() + name.len()..]) else {
        return end;
    };
    if sign == Sign::Fallback {
        name = name.rsplit('.').next().filter(|last| names::is_variable(last)).unwrap_or(name);
    }
    let kind = match names::classify_by_words(name) {
        Some(Name::Key) if name == "KEY" && sign == Sign::Equals || names::owns_a_key(before) => {
            Name::Vague
        }
        Some(kind) => kind,
        // Wi-Fi settings have it so. With any other sign it is nearly always code.
        None if sign == Sign::Equals && names::has_word(name, "psk") => match name.len() {
            3 => Name::Password,
            _ => Name::Token,
        },
        None => return end,
    };
    if kind == Name::Cookie {
        return end.max(headers::read_cookies(text, rest, spans));
    }
    let assignment =
        Assignment { before, name, kind, sign, is_quoted: after_quote(after).is_some() };
    let rest = match sign {
        Sign::Colon => wrapped_value(rest).unwrap_or_else(|| after_anchor(rest)),
        Sign::SpacedEquals => literals::on_next_line(rest).unwrap_or(rest),
        _ => rest,
    };
    if let Some(last) = assignment.read_lines_below(text, rest, spans) {
        return last;
    }
    let mut found = |value: &str| {
        spans.push(span_of(value, text));
        end = end.max(span_of(value, text).end);
    };
    if let Some(string) = assignment.long_string(rest) {
        literals::lines(string).for_each(&mut found);
    } else if let Some(value) = assignment.secret(rest) {
        found(value);
        let is_code = matches!(sign, Sign::SpacedEquals | Sign::Colon | Sign::Fallback);
        let mut after = after_quote(&text[span_of(value, text).end..]).filter(|_| is_code);
        while let Some((piece, rest)) = after.and_then(literals::continuation) {
            found(piece);
            after = Some(rest);
        }
        let mut after = after.filter(|_| rest.starts_with('['));
        while let Some((item, rest)) = after.and_then(literals::next_item) {
            if assignment.admits_literal(item) {
                found(item);
            }
            after = Some(rest);
        }
    }
    end
}

#[inline]
fn may_open_sign(after_name: &str) -> bool {
    match after_name.as_bytes() {
        [b'(', b'"' | b'\'' | b'\\' | b'\n' | b'\r', ..]
        | [b'[', b']' | b'0'..=b'9', ..]
        | [b'<', b'/', b'k', ..] => true,
        [first, ..] => b"=:\"'\\ \t>\n\r?|}".contains(first),
        [] => false,
    }
}

impl<'a> Assignment<'a> {
    /// Finds a value that YAML has on the lines below its name, and says where it ends.
    fn read_lines_below(&self, text: &str, rest: &str, spans: &mut Vec<Span>) -> Option<usize> {
        let block =
            rest.strip_prefix(['|', '>']).map(|rest| rest.trim_start_matches(['-', '+', '2', '4']));
        let mut after = Some(block.unwrap_or(rest)).filter(|_| self.sign == Sign::Colon)?;
        let own_indent = tail_while(self.before, |byte| byte == b' ').len();
        let is_escaped = after.starts_with('\\');
        let mut end = None;
        while let Some(line) = syntax::next_line(after) {
            let (indent, line) = split_while(line, |byte| byte == b' ');
            let line = line.strip_prefix("- ").filter(|_| block.is_none()).unwrap_or(line);
            let (value, _) =
                split_while(line, |byte| byte >= b' ' && !(is_escaped && b"\\\"".contains(&byte)));
            let value = match quoted(line).filter(|_| block.is_none()) {
                Some((inside, after)) if syntax::ends_line(after) => inside,
                _ => value.trim_end(),
            };
            // Without a block's mark, the line may be a nested field or a statement.
            let is_scalar = || {
                values::looks_random(value)
                    && !value.ends_with([':', ',', ';'])
                    && !values::is_code(value)
            };
            // A private key has a reader of its own, which keeps its header.
            let is_secret = end.is_some()
                || !value.starts_with("-----")
                    && self.admits_literal(value)
                    && (block.is_some() || is_scalar());
            if indent.len() <= own_indent || !is_secret {
                break;
            }
            let span = span_of(value, text);
            (after, end) = (&text[span.end..], Some(span.end));
            spans.push(span);
        }
        end
    }

    /// The value that a variable falls back on, which is as secret as the variable.
    fn default(&self, rest: &'a str) -> Option<&'a str> {
        let mut rest = head(rest, LONGEST_DEFAULT);
        while let Some(inner) = defaults::in_shell(rest) {
            rest = inner;
        }
        let rest = after_quote(rest).unwrap_or(rest);
        let (value, _) = split_while(rest, |byte| byte >= b' ' && !b"}\"".contains(&byte));
        let value = value.trim_end_matches(['\'', '\\']);
        self.admits_literal(value).then_some(value)
    }

    fn long_string(&self, rest: &'a str) -> Option<&'a str> {
        // Within a line, as in `print("Password:")`, the quote may close a string.
        let is_in_string = self.before.ends_with(['"', '\'']) && self.sign != Sign::Colon;
        let is_opening = self.sign == Sign::SpacedEquals
            || !is_in_string && (self.is_variable() || self.position() != Position::Within);
        let string = literals::long_string(rest).filter(|_| is_opening)?;
        let joined: String = literals::lines(head(string, 2 * JUDGED_BYTES)).collect();
        let joined = syntax::after_space(&joined);
        let is_quoted_code =
            rest.starts_with('`') && !string.contains('\n') && !values::looks_random(joined);
        let is_between_strings =
            string.starts_with([',', ')', ';', '+', '.']) || string.starts_with(" +");
        // A private key has a reader of its own, which keeps its header.
        let is_own = !is_quoted_code && !is_between_strings && !joined.starts_with("-----");
        (is_own && self.admits_literal(joined)).then_some(string)
    }

    fn secret(&self, rest: &'a str) -> Option<&'a str> {
        let literal = literals::unwrapped(rest);
        let default = defaults::in_shell(after_quote(rest).unwrap_or(rest));
        if let Some(default) = default.or((self.sign == Sign::Default).then_some(rest)) {
            return self.default(default);
        }
        if self.kind == Name::Authorization {
            return headers::authorization(after_quote(literal).unwrap_or(rest));
        }
        if self.sign == Sign::Element {
            return elements::text(rest).filter(|value| self.admits_literal(value));
        }
        if self.sign == Sign::Beside {
            return self.operand(rest);
        }
        if after_quote(literal).is_none() {
            return match defaults::in_expression(rest) {
                Some(literal) => Self { sign: Sign::Fallback, ..*self }.secret(literal),
                None => self.unquoted(rest).filter(|_| self.sign != Sign::Comma),
            };
        }
        let (value, after) = quoted(literal)?;
        // In `"password=" + x + "&"`, the first quote closes a string.
        let is_joint = value.starts_with([' ', ',', ')', ';'])
            || value.starts_with(['.', '+']) && value.contains([' ', '(']);
        let is_between_strings =
            is_joint && !values::is_noise(value) || after.starts_with(char::is_alphanumeric);
        let is_formatted = rest.starts_with('f') && value.contains('{');
        (!is_between_strings && !is_formatted && self.admits_literal(value)).then_some(value)
    }

    /// What merely stands beside a name has to be plainly generated, unless a statement sets a password.
    fn operand(&self, rest: &'a str) -> Option<&'a str> {
        let (value, after) = quoted(rest).unwrap_or_else(|| {
            let word = syntax::word(head(rest, LONGEST_OPERAND), b";,)");
            (word, &rest[word.len()..])
        });
        let is_last = after.starts_with([')', ';', '}']) || syntax::ends_line(after);
        let is_set = || {
            let method = self.name.rsplit_once('.').map_or("", |(_, method)| method);
            method == "password"
                || ["set", "with"].iter().any(|verb| method.starts_with(verb))
                || names::is_variable(self.name)
                || self.position() != Position::Within && !after.starts_with(')')
                || after.starts_with(';')
        };
        let is_secret = values::has_random_part(value)
            && values::is_noise(value)
            && !values::is_type_name(value)
            || self.kind == Name::Password
                && after_quote(rest).is_some()
                && !value.contains(' ')
                && is_set();
        // A bare `token` is as often a parser's, or a handle.
        let is_named = self.kind != Name::Token
            || names::is_variable(self.name)
            || self.name.contains(['_', '-']);
        (is_last && is_secret && is_named && self.admits_literal(value)).then_some(value)
    }

    fn is_variable(&self) -> bool {
        matches!(self.sign, Sign::Equals | Sign::Default | Sign::Fallback)
            && names::is_variable(self.name)
    }

    fn position(&self) -> Position {
        syntax::position_after(self.before)
    }
}

/// One key in 64 begins with a dash too.
fn is_flag(value: &str) -> bool {
    value.starts_with('-') && !values::looks_random(value)
}

/// `/etc/passwd`, which `grep` and errors follow with a colon.
pub(super) fn is_system_file(before: &str, name: &str) -> bool {
    name == "passwd" && before.ends_with("/etc/")
}

/// Go's `--- PASS: TestName`.
pub(super) fn is_go_verdict(before: &str, name: &str) -> bool {
    name == "PASS" && before.ends_with("--- ")
}
