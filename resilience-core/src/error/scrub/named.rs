//! Credentials that follow their name: headers, `password=`, JSON and `Debug` fields, and flags.

use super::{REDACTED, Span, span_of};

/// Endings of names, without case or punctuation.
const SECRET_NAMES: &[&str] = &[
    "accesskey",
    "accesstoken",
    "accountkey",
    "apikey",
    "apitoken",
    "authkey",
    "authtoken",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "pwd",
    "secret",
    "secretkey",
    "sessionid",
    "subscriptionkey",
];

/// Endings that are ordinary words too, as in "unexpected token: }".
const AMBIGUOUS_NAMES: &[&str] = &["auth", "credential", "credentials", "signature", "token"];

/// How a complaint about a field begins, as in "password: too short". The model needs to read those.
const COMPLAINTS: &[&str] = &[
    "cannot", "can't", "expected", "field", "invalid", "is", "missing", "must", "none", "not",
    "null", "required", "should", "this", "too",
];

/// How far a value is read before deciding whether it is a credential. This keeps the scan linear.
const LOOKAHEAD_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Name {
    Authorization,
    Cookie,
    Secret,
    /// A credential only if the value looks like one.
    Ambiguous,
}

pub(super) fn values(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(is_name_char) {
        let (name, after) = split_at_first(&rest[start..], |c| !is_name_char(c));
        rest = after;
        if let Some(value) = value_after(name, after) {
            let span = span_of(value, text);
            rest = &text[span.end..];
            spans.push(span);
        }
    }
    spans
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_')
}

fn value_after<'a>(name: &str, after: &'a str) -> Option<&'a str> {
    let unquoted = after.trim_start_matches(['\\', '"', '\'']);
    let is_quoted = unquoted.len() < after.len();
    let separated = unquoted.trim_start_matches([' ', '\t']);
    if separated.starts_with("::") {
        return None;
    }
    if let Some(value) = ["=>", "=", ":"].iter().find_map(|sign| separated.strip_prefix(sign)) {
        let is_field = is_quoted || unquoted.starts_with('=');
        let is_literal = unquoted.starts_with('=') && !value.starts_with(' ');
        return value_of(kind_of(name, is_field)?, value, is_literal);
    }
    let value = after.strip_prefix(' ')?;
    if name.starts_with("--") {
        value_of(kind_of(name, true)?, value, false)
    } else if name.eq_ignore_ascii_case("bearer") || name == "Basic" {
        value_of(Name::Ambiguous, value, false)
    } else {
        None
    }
}

fn kind_of(name: &str, is_field: bool) -> Option<Name> {
    let bare = name.replace(['-', '_'], "").to_ascii_lowercase();
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| bare.ends_with(ending));
    if ends_with(&["authorization"]) {
        Some(Name::Authorization)
    } else if ends_with(&["cookie", "cookies"]) {
        Some(Name::Cookie)
    } else if ends_with(SECRET_NAMES) {
        Some(Name::Secret)
    } else if ends_with(AMBIGUOUS_NAMES) {
        let is_compound = name.contains(['-', '_']);
        Some(if is_field || is_compound { Name::Secret } else { Name::Ambiguous })
    } else {
        let is_header = name.starts_with(['x', 'X']) && name.contains('-');
        let is_variable = name.ends_with("_KEY") || name.ends_with("_PASS");
        let is_key = is_header && ends_with(&["key"]) && !bare.contains("idempotency");
        (is_key || is_variable).then_some(Name::Secret)
    }
}

/// The credential at the start of `text`. A literal one, as after `password=`, is never a complaint.
fn value_of(name: Name, text: &str, is_literal: bool) -> Option<&str> {
    let mut text = text.trim_start_matches([' ', '\t']);
    for wrapper in ["Some(", "String(", "["] {
        if !text.starts_with(REDACTED) {
            text = text.strip_prefix(wrapper).unwrap_or(text);
        }
    }
    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| text.starts_with(quote));
    let text = &text[quote.map_or(0, str::len)..];

    let head = first_word(&text[..text.floor_char_boundary(LOOKAHEAD_BYTES)]);
    let head = head.trim_end_matches(|c: char| c.is_ascii_punctuation());
    let is_complaint = !is_literal && COMPLAINTS.iter().any(|word| word.eq_ignore_ascii_case(head));
    if is_complaint || name == Name::Ambiguous && !looks_random(head) {
        return None;
    }
    Some(match (quote, name) {
        (Some(quote), _) => until_closing(quote, text),
        (None, Name::Authorization | Name::Cookie) => trim_closers(header_value(name, text)),
        (None, _) => trim_closers(first_word(text)),
    })
}

fn looks_random(word: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| word.as_bytes().iter().skip(1).any(kind);
    let is_mixed =
        has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    word.len() >= 16 || word.len() >= 6 && is_mixed
}

fn until_closing<'a>(quote: &str, text: &'a str) -> &'a str {
    // Inside an escaped string, every backslash of the value is doubled.
    let backslash = if quote.starts_with('\\') { "\\\\" } else { "\\" };
    let is_escaped = |end: usize| {
        let escapes = end - text[..end].trim_end_matches(backslash).len();
        (escapes / backslash.len()) % 2 == 1
    };
    let mut ends = text.match_indices(quote).map(|(end, _)| end);
    &text[..ends.find(|&end| !is_escaped(end)).unwrap_or(text.len())]
}

/// A scheme and its token, or a list of `name=value` pairs.
fn header_value(name: Name, text: &str) -> &str {
    let mut end = first_word(text).len();
    let mut expects_token = name == Name::Authorization && text[..end].chars().all(is_name_char);
    while let Some(rest) = text[end..].strip_prefix(' ') {
        let word = first_word(rest.trim_start_matches(' '));
        if !expects_token && !word.contains('=') && !text[..end].ends_with(';') {
            break;
        }
        end = span_of(word, text).end;
        expects_token = false;
    }
    &text[..end]
}

fn first_word(text: &str) -> &str {
    split_at_first(text, char::is_whitespace).0
}

fn trim_closers(value: &str) -> &str {
    value.trim_end_matches([',', ';', ':', ')', '}', '"', '\''])
}

fn split_at_first(text: &str, is_end: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(is_end).unwrap_or(text.len()))
}
