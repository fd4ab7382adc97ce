//! Values that follow a secret's name: in `.env`, YAML, JSON, TOML, XML, headers, flags and code.

use super::headers;
use super::names::{self, Name, is_name_byte};
use super::syntax::{
    self, BLANKS, Position, after_quote, head, quoted, split_while, tail, tail_while,
};
use super::values::{self, JUDGED_BYTES};
use crate::secrets::span::{Span, span_of};

const SHORTEST_PASSWORD: usize = 3;
const SHORTEST_SECRET: usize = 6;
const SHORTEST_TOKEN: usize = 12;
const LONGEST_DEFAULT: usize = 256;

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// `a=b`, which is seldom code.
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
}

struct Assignment<'a> {
    before: &'a str,
    name: &'a str,
    kind: Name,
    sign: Sign,
}

pub(super) fn read(text: &str, keyword: Span, spans: &mut Vec<Span>) -> usize {
    let (_, after) = split_while(&text[keyword.start..], is_name_byte);
    let end = text.len() - after.len();
    // Most keywords are parts of prose or of code, and go no further.
    if !after.starts_with(['=', ':', '"', '\'', '\\', ' ', '\t', '>', '\n', '\r']) {
        return end;
    }
    let word = tail_while(&text[..end], is_name_byte);
    let name = &word[syntax::escape_overlap(&text[..end - word.len()], word)..];
    let before = &text[..end - name.len()];
    let Some((sign, rest)) = sign(before, name, after) else { return end };
    let Some(kind) = names::classify_by_words(name) else { return end };
    if kind == Name::Cookie {
        return end.max(headers::read_cookies(text, rest, spans));
    }
    let assignment = Assignment { before, name, kind, sign };
    let rest = if sign == Sign::Colon { after_anchor(rest) } else { rest };
    if let Some(last) = assignment.read_lines_below(text, rest, spans) {
        return last;
    }
    let Some(value) = assignment.secret(rest) else { return end };
    spans.push(span_of(value, text));
    span_of(value, text).end
}

pub(super) fn read_sql(text: &str, keyword: Span, spans: &mut Vec<Span>) -> usize {
    let password = quoted(&text[keyword.end..]).filter(|(value, _)| !values::is_stand_in(value));
    spans.extend(password.map(|(value, _)| span_of(value, text)));
    keyword.end
}

/// The sign that follows a name, and the text from its value on.
fn sign<'a>(before: &str, name: &str, after: &'a str) -> Option<(Sign, &'a str)> {
    let closed = after_quote(after);
    let unquoted = closed.map_or(after, |rest| rest.strip_prefix(']').unwrap_or(rest));
    let rest = unquoted.trim_start_matches(BLANKS);
    let is_spaced = rest.len() < unquoted.len();
    let (sign, value) = match rest.as_bytes() {
        [b':', b':', ..] | [b'=', b'=', ..] => return None,
        // Without quotes around the name, this is the arm of a `match`.
        [b'=', b'>', ..] if closed.is_none() && !before.ends_with(':') => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => (Sign::SpacedEquals, &rest[2..]),
        [b':', b'-', ..] if before.ends_with("${") => (Sign::Default, &rest[2..]),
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
fn after_anchor(text: &str) -> &str {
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

/// What follows the `${NAME:-` of a shell or the `${name:` of Spring.
fn after_default_sign(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("${")?;
    let (_, rest) = split_while(rest, |byte| is_name_byte(byte) && byte != b'-');
    // The other operators give a message, an alternative or a slice.
    let is_default = |rest: &&str| {
        !rest.starts_with(['?', '+', ' '])
            && !rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(':')
    };
    let signed = [":-", ":=", "-"].iter().find_map(|sign| rest.strip_prefix(sign));
    signed.or_else(|| rest.strip_prefix(':').filter(is_default))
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
        while let Some(inner) = after_default_sign(rest) {
            rest = inner;
        }
        let rest = after_quote(rest).unwrap_or(rest);
        let (value, _) = split_while(rest, |byte| byte >= b' ' && !b"}\"".contains(&byte));
        let value = value.trim_end_matches(['\'', '\\']);
        self.admits_literal(value).then_some(value)
    }

    fn secret(&self, rest: &'a str) -> Option<&'a str> {
        let literal = unwrapped(rest);
        let default = after_default_sign(after_quote(rest).unwrap_or(rest));
        if let Some(default) = default.or((self.sign == Sign::Default).then_some(rest)) {
            return self.default(default);
        }
        if self.kind == Name::Authorization {
            return headers::authorization(after_quote(literal).unwrap_or(rest));
        }
        if self.sign == Sign::Element {
            let (value, closing) = split_while(rest, |byte| byte != b'<' && byte != b'\n');
            return (closing.starts_with("</") && self.admits_literal(value)).then_some(value);
        }
        if after_quote(literal).is_none() {
            return self.unquoted(rest).filter(|_| self.sign != Sign::Comma);
        }
        let (value, after) = quoted(literal)?;
        // In `"password=" + x + "&"`, the first quote closes a string.
        let is_between_strings = value.starts_with([' ', ',', ')', ';'])
            || value.starts_with(['.', '+']) && value.contains([' ', '('])
            || after.starts_with(char::is_alphanumeric);
        (!is_between_strings && self.admits_literal(value)).then_some(value)
    }

    fn admits_literal(&self, value: &str) -> bool {
        let value = head(value, JUDGED_BYTES);
        self.admits(value)
            && !values::is_a_name(value, self.name)
            && (self.is_variable() || !values::is_sentence(value))
    }

    fn admits(&self, value: &str) -> bool {
        let is_fit = match self.kind {
            Name::Password => value.len() >= SHORTEST_PASSWORD,
            Name::Secret if self.is_variable() => {
                value.len() >= SHORTEST_SECRET && !value.starts_with('-')
            }
            Name::Secret => value.len() >= SHORTEST_SECRET && !self.is_only_words(value),
            Name::Vague if !values::has_random_part(value) => false,
            // A field that holds a UUID is an id.
            Name::Vague if value.len() == 36 && value.matches('-').count() == 4 => {
                names::is_variable(self.name)
            }
            Name::Token | Name::Vague => {
                let is_address = value.starts_with("0x") && value.len() == 42;
                value.len() >= SHORTEST_TOKEN
                    && values::looks_random(value)
                    && !is_address
                    && !self.is_in_paging()
                    && !is_go_verdict(self.before, self.name)
            }
            // The query in the `Debug` output of a URL.
            Name::Key => {
                self.sign == Sign::Equals
                    && self.before.trim_end_matches(['"', '\\']).ends_with("Some(")
                    && value.len() >= SHORTEST_PASSWORD
            }
            Name::Authorization | Name::Cookie => false,
        };
        is_fit
            && !values::is_stand_in(value)
            && !values::is_working_directory(self.before, self.name, value)
            && (self.is_variable() || !values::is_version(value))
            && (self.sign != Sign::Comma || values::looks_random(value))
    }

    fn is_variable(&self) -> bool {
        self.sign == Sign::Equals && names::is_variable(self.name)
    }

    /// Such as `test-key`, or the name of a secret in a store. A long phrase may be the secret itself.
    fn is_only_words(&self, value: &str) -> bool {
        let is_worded =
            value.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_./ ".contains(&byte));
        let is_chosen =
            self.name.len() > "secret".len() && names::letters(self.name).contains("secret");
        is_worded && value.len() < if is_chosen { 10 } else { 24 }
    }

    fn is_in_paging(&self) -> bool {
        let near = tail(self.before, 32).to_ascii_lowercase();
        self.name.eq_ignore_ascii_case("token")
            && ["page", "pagin", "cursor", "next", "continu"].iter().any(|word| near.contains(word))
    }

    fn unquoted(&self, rest: &'a str) -> Option<&'a str> {
        // A short look comes first, so that many names in one long word do not each read it all.
        let judged = self.word(head(rest, JUDGED_BYTES));
        let (value, after) = (self.trimmed(judged), &rest[judged.len()..]);
        let is_secret = || self.admits(value) && self.is_data(judged, after);
        self.passphrase(rest).or_else(|| is_secret().then(|| self.trimmed(self.word(rest))))
    }

    fn position(&self) -> Position {
        syntax::position_after(self.before)
    }

    fn word(&self, text: &'a str) -> &'a str {
        let is_setting = self.is_variable() || self.sign != Sign::Equals;
        match self.position() {
            _ if text.starts_with('{') && self.before.ends_with(';') => {
                syntax::word(&text[1..], b"}")
            }
            Position::First if is_setting => split_while(text, |byte| byte > b' ').0,
            Position::Nested if self.is_variable() => syntax::word_with_quotes(text),
            Position::Nested if is_setting => syntax::word(text, b""),
            _ if self.before.ends_with(['?', '&']) || self.kind != Name::Password => {
                syntax::word(text, b";&#<")
            }
            _ if self.before.ends_with(['"', '\'']) && self.sign == Sign::Colon => {
                syntax::word(text, b",}]")
            }
            _ => syntax::word(text, b";"),
        }
    }

    fn trimmed(&self, word: &'a str) -> &'a str {
        if self.is_variable() && self.position() != Position::Within {
            return word;
        }
        // In JSON, a number is followed at once by the next field.
        let (number, rest) = split_while(word, |byte| byte.is_ascii_digit());
        if !number.is_empty() && rest.starts_with([',', '}']) && self.before.ends_with('"') {
            return number;
        }
        let closers: &[char] =
            if word.contains(['(', '{', '[']) { &[',', ';'] } else { &[',', ';', ')', '}', ']'] };
        word.trim_end_matches(closers)
    }

    /// Whether an unquoted `word` is a value, rather than code or the start of a sentence.
    fn is_data(&self, word: &str, after: &str) -> bool {
        let position = self.position();
        if self.is_variable() {
            let is_expression = word.contains(['.', '(', '['])
                || position == Position::Within
                || word.ends_with(',');
            return !(is_expression && values::is_argument(word));
        }
        let value = self.trimmed(word);
        let opens_generics =
            |rest: &str| rest.starts_with(|c: char| c.is_uppercase() || "'&[u".contains(c));
        let is_annotation = self.sign == Sign::Colon
            && word.starts_with(char::is_uppercase)
            && (after.strip_prefix('<').is_some_and(opens_generics)
                || value != word && !values::looks_random(value));
        let is_code = if self.sign == Sign::Equals { values::is_argument } else { values::is_code };
        let is_declared =
            self.sign == Sign::Colon && (word.starts_with('&') || after.starts_with(" = "));
        if is_annotation
            || is_declared
            || is_code(word)
            || value.starts_with(['[', '{', '-'])
            || values::is_a_name(value, self.name)
        {
            return false;
        }
        let is_identifier = value
            .bytes()
            .all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte) || !byte.is_ascii());
        let is_alone = position != Position::Within && value == word && syntax::ends_line(after);
        if self.sign == Sign::SpacedEquals && (!is_alone || word.ends_with([')', '(', ']'])) {
            return false;
        }
        // The last field or argument has no comma to mark it as code.
        let is_last = syntax::next_line(after)
            .is_some_and(|line| line.trim_start_matches(BLANKS).starts_with(['}', ')']));
        if is_last && (is_identifier && !values::looks_random(value) || values::is_code(word)) {
            return false;
        }
        if !is_identifier || values::looks_random(value) {
            let is_marked =
                value.trim_end_matches(['.', ':', '!', '?']).contains(|c: char| !c.is_alphabetic());
            return is_alone
                || self.sign == Sign::Equals
                || is_marked && value.len() >= SHORTEST_SECRET;
        }
        // A plain word could be a variable, so only the layout of a settings file speaks for it.
        match self.sign {
            Sign::Equals => {
                value == word && !self.before.ends_with('(') && !self.before.ends_with(", ")
            }
            Sign::Colon => is_alone,
            Sign::SpacedEquals => {
                is_alone && !value.contains('_') && !self.before.ends_with(BLANKS)
            }
            _ => self.name.starts_with(char::is_lowercase),
        }
    }

    /// The output of `env` does not quote a value with spaces.
    fn passphrase(&self, rest: &'a str) -> Option<&'a str> {
        if !self.is_variable() || !matches!(self.kind, Name::Password | Name::Secret) {
            return None;
        }
        let (words, _) = split_while(head(rest, JUDGED_BYTES), |byte| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || b" !?,.@_-".contains(&byte)
        });
        // A flag, or a first word that is a key already, shows that the other words are a command.
        let is_one = words
            .trim_end()
            .split_once(' ')
            .is_some_and(|(first, _)| !values::has_random_part(first))
            && !words.contains(" -")
            && self.position() != Position::Within
            && syntax::ends_line(&rest[words.len()..]);
        Some(words.trim_end()).filter(|words| is_one && self.admits(words))
    }
}

/// Go's `--- PASS: TestName`.
pub(super) fn is_go_verdict(before: &str, name: &str) -> bool {
    name == "PASS" && before.ends_with("--- ")
}

/// What follows `Some(`, `Secret::new(` or the `b` of a byte string.
fn unwrapped(mut text: &str) -> &str {
    let wrappers =
        ["Some(", "String(", "String::from(", "Secret(", "Secret::new(", "SecretStr(", "[", "b"];
    for _ in 0..3 {
        let inner = wrappers.iter().find_map(|wrapper| text.strip_prefix(wrapper));
        text = inner.map_or(text, str::trim_ascii_start);
    }
    text
}
