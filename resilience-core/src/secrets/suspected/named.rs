//! Credentials that follow their name: headers, `password=`, JSON and `Debug` fields, and flags.

use crate::secrets::recognised::{is_argument, is_code, is_numbered_variable};
use crate::secrets::span::{REDACTED, Span, span_of};

/// Suffixes of names that hold a credential, in lower case and without punctuation.
#[rustfmt::skip]
const SECRET_NAMES: &[&str] = &[
    "accesskey", "accesstoken", "accountkey", "apikey", "apikeys", "apitoken", "appkey", "authkey",
    "authtoken", "clientkey", "consumerkey", "encryptionkey", "licensekey", "masterkey",
    "passphrase", "passwd", "password", "passwords", "privatekey", "pwd", "secret", "secretkey",
    "secretkeybase", "sessionid", "signingkey", "subscriptionkey",
];

/// Suffixes that are also ordinary words, as in "unexpected token: }".
const AMBIGUOUS_NAMES: &[&str] = &["auth", "credential", "credentials", "signature", "token"];

/// First words of validation messages, as in "password: too short". These are not redacted, since
/// the model needs them.
const COMPLAINTS: &[&str] = &[
    "cannot",
    "can't",
    "connection",
    "context",
    "expected",
    "field",
    "invalid",
    "is",
    "missing",
    "must",
    "no",
    "none",
    "not",
    "null",
    "open",
    "permission",
    "required",
    "should",
    "this",
    "too",
    "undefined",
];

/// How far a value is read before deciding whether it is a credential. This keeps the scan linear.
const LOOKAHEAD_BYTES: usize = 64;
/// How far before a `query` field the `path` of the same URL is looked for.
const URL_PATH_BYTES: usize = 512;
const MOST_WRAPPERS: usize = 4;
const QUOTING: [char; 3] = ['\\', '"', '\''];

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
        if let Some(value) = value_after(&text[..span_of(name, text).start], name, after) {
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

fn value_after<'a>(before: &str, name: &str, after: &'a str) -> Option<&'a str> {
    let unquoted = after.trim_start_matches(QUOTING);
    let is_quoted = unquoted.len() < after.len();
    let separated = unquoted.trim_start_matches([' ', '\t']);
    if ["::", "==", ":="].iter().any(|operator| separated.starts_with(operator))
        || is_expression(separated)
    {
        return None;
    }
    if name.eq_ignore_ascii_case("key") && ends_with_word(before, "api ") {
        let value = after.strip_prefix(" provided").unwrap_or(after);
        return value_of(Name::Ambiguous, value.strip_prefix([':', '=', ' '])?, false);
    }
    if let Some(value) = ["=>", "=", ":"].iter().find_map(|sign| separated.strip_prefix(sign)) {
        if is_url_field(before, name, value) {
            return value_of(Name::Secret, value, true);
        }
        let is_field = is_quoted || unquoted.starts_with('=');
        let is_literal = unquoted.starts_with('=') && !value.starts_with(' ');
        // A quoted key may have its value on the next line.
        let value = if is_quoted { value.trim_start() } else { value };
        return value_of(kind_of(name, is_field)?, value, is_literal);
    }
    match separated.as_bytes().first()? {
        b',' if is_quoted => paired_value(before, name, &separated[1..]),
        b'(' if after.starts_with("(\"") => value_of(kind_of(name, false)?, &after[1..], false),
        b'>' if before.ends_with('<') => {
            let (value, closing) = separated[1..].split_once('<')?;
            kind_of(name, true).filter(|_| closing.starts_with('/')).map(|_| value)
        }
        _ => spaced_value(name, after.strip_prefix(' ')?),
    }
}

/// Whether `text` assigns what only code would: `= await f()`, `= input("..")`, or JSX's `={name}`.
fn is_expression(text: &str) -> bool {
    let word = |text| split_at_first(text, |c| !c.is_ascii_alphabetic() && c != '_' && c != '.');
    let text = &text[..text.floor_char_boundary(LOOKAHEAD_BYTES)];
    if let Some(inside) = text.strip_prefix("={") {
        return word(inside).1.starts_with("} ") || word(inside).1.starts_with("}>");
    }
    text.strip_prefix("= ").map(word).is_some_and(|(word, rest)| {
        ["await", "new", "yield", "try"].contains(&word) && rest.starts_with(' ')
            || word.starts_with(char::is_lowercase) && rest.starts_with("(\"")
    })
}

fn ends_with_word(text: &str, word: &str) -> bool {
    text.get(text.len().saturating_sub(word.len())..)
        .is_some_and(|end| end.eq_ignore_ascii_case(word))
}

/// Whether this is a sensitive field in the `Debug` output of a `url::Url`.
fn is_url_field(before: &str, name: &str, value: &str) -> bool {
    match name {
        "username" => before.trim_end().ends_with("cannot_be_a_base: false,"),
        "query" if value.starts_with(" Some(") => {
            let before = before.trim_end();
            let near =
                &before[before.floor_char_boundary(before.len().saturating_sub(URL_PATH_BYTES))..];
            near.contains("path: ")
        }
        _ => false,
    }
}

/// A header in a list: `("x-api-key", "..")` or `{"name": "X-Api-Key", "value": ".."}`.
fn paired_value<'a>(before: &str, name: &str, rest: &'a str) -> Option<&'a str> {
    let (kind, rest) = (kind_of(name, true)?, rest.trim_start());
    if let Some(labelled) = rest.trim_start_matches(QUOTING).strip_prefix("value") {
        return value_of(kind, labelled.trim_start_matches(QUOTING).strip_prefix(':')?, false);
    }
    // `["password", "email"]` is only a list of fields.
    let opener = before.trim_end_matches(QUOTING).trim_end_matches('b').trim_end();
    let is_header = name.contains('-') || kind != Name::Secret;
    let is_pair = opener.ends_with('(') || opener.ends_with('[') && is_header;
    value_of(kind, Some(rest).filter(|_| is_pair)?, false)
}

/// A flag's argument, a scheme's token, or SQL's `PASSWORD '..'`.
fn spaced_value<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    if matches!(name, "-u" | "--user") {
        Some(trim_closers(first_word(value).split_once(':')?.1))
    } else if name.starts_with("--") {
        value_of(kind_of(name, true)?, value, false)
    } else if name.eq_ignore_ascii_case("bearer") || name == "Basic" {
        value_of(Name::Ambiguous, value, false)
    } else if name.eq_ignore_ascii_case("password") && value.starts_with(['\'', '"']) {
        value_of(Name::Secret, value, true)
    } else {
        None
    }
}

fn kind_of(name: &str, is_field: bool) -> Option<Name> {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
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
    } else if ends_with_word(name, "_pass") || name.ends_with("_KEY") {
        Some(Name::Secret)
    } else if ends_with(&["key"]) && name.contains('-') && !bare.contains("idempotency") {
        Some(if name.starts_with(['x', 'X']) { Name::Secret } else { Name::Ambiguous })
    } else {
        (bare == "pass").then_some(Name::Ambiguous)
    }
}

/// The credential at the start of `text`. With `is_literal`, as after `password=`, the value is
/// never taken for a validation message.
fn value_of(name: Name, text: &str, is_literal: bool) -> Option<&str> {
    let whole = text.trim_start_matches([' ', '\t']);
    let mut text = whole;
    for _ in 0..MOST_WRAPPERS {
        text = unwrapped(text).unwrap_or(text);
    }
    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| text.starts_with(quote));
    let text = &text[quote.map_or(0, str::len)..];

    let head = first_word(&text[..text.floor_char_boundary(LOOKAHEAD_BYTES)]);
    let head = head.trim_end_matches(|c: char| c.is_ascii_punctuation());
    let is_complaint = !is_literal && COMPLAINTS.iter().any(|word| word.eq_ignore_ascii_case(head));
    if is_complaint || name == Name::Ambiguous && !looks_random(head) {
        return None;
    }
    // In `input("Password: ")`, the quote closes a string.
    let is_closing =
        [")\n", ");", "))", ").", ", ", " + "].iter().any(|joint| text.starts_with(joint))
            || text == ")";
    if quote.is_some() && is_closing
        || quote.is_none() && is_source(whole, is_literal)
        || text.starts_with("[redacted")
    {
        return None;
    }
    Some(match (quote, name) {
        (Some(_), _) if whole.starts_with('[') => until_balanced(whole),
        (None, _) if whole.starts_with('{') => until_balanced(whole),
        (Some(quote), _) => until_closing(quote, text),
        (None, Name::Authorization | Name::Cookie) => trim_closers(header_value(name, text)),
        (None, _) => trim_closers(first_word(text)),
    })
}

/// Whether an unquoted value is a type or an expression, as in a compiler's message.
fn is_source(value: &str, is_literal: bool) -> bool {
    let value = &value[..value.floor_char_boundary(LOOKAHEAD_BYTES)];
    let line = value.lines().next().unwrap_or_default();
    if line.starts_with('`') && line.contains("${") || line.starts_with("f\"") && line.contains('{')
    {
        return true;
    }
    let word = first_word(value);
    let word = word.split_once("\\n").map_or(word, |(line, _)| line);
    let (variable, end) = split_at_first(value, |c| !c.is_ascii_alphabetic() && c != '_');
    let ends_statement =
        [";\n", ",\n", ")\n", ");", ") {", " {", " }"].iter().any(|mark| end.starts_with(mark));
    let name = word.trim_end_matches([',', ')', '}']);
    if is_numbered_variable(name)
        && (name != word || value[word.len()..].trim_start().starts_with('}'))
    {
        return true;
    }
    if is_literal {
        return is_argument(word);
    }
    is_code(word) || !variable.is_empty() && (ends_statement || end == ";")
}

/// What follows `Some(`, `Secret(`, `[` or the `b` of a byte string.
fn unwrapped(text: &str) -> Option<&str> {
    let head = &text[..text.floor_char_boundary(LOOKAHEAD_BYTES)];
    let (word, _) = split_at_first(head, |c| !c.is_ascii_alphabetic());
    let inner = text.get(word.len() + 1..)?;
    match (word, text.as_bytes()[word.len()]) {
        ("", b'[') if !text.starts_with(REDACTED) => Some(inner.trim_start()),
        ("b", b'"' | b'\'') => Some(&text[1..]),
        ("Some" | "String", b'(') => Some(inner.trim_start()),
        // Without a quote, the word may be the start of a password.
        (_, b'(') => Some(inner.trim_start()).filter(|inner| inner.starts_with(['"', '\\'])),
        _ => None,
    }
}

/// The inside of the list or object that `text` starts with.
fn until_balanced(text: &str) -> &str {
    let (mut depth, mut at) = (0usize, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => return &text[1..at],
            b']' | b'}' => depth -= 1,
            b'"' => {
                let quote = if text[..at].ends_with('\\') { "\\\"" } else { "\"" };
                at += until_closing(quote, &text[at + 1..]).len() + quote.len();
            }
            _ => {}
        }
        at += 1;
    }
    &text[1..]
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
