//! Keeps JSON valid where replacing the bare match would not: in a number, in the middle of an
//! escape, or across several values.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::span::{Gap, Span, merge};

/// How far beyond a span its text is read to see that it is in a string.
const NEAR_BYTES: usize = 16;

/// The gaps that cover `spans`. If `text` is JSON, it still is once they are replaced.
pub(super) fn gaps(text: &str, spans: Vec<Span>) -> Vec<Gap> {
    let spans = merge(spans);
    if spans.iter().all(|span| is_safe_anywhere(text, span))
        || serde_json::from_str::<IgnoredAny>(text).is_err()
    {
        return spans.into_iter().map(Gap::from).collect();
    }
    let (mut gaps, mut spans, mut read) = (Vec::new(), &spans[..], 0);
    while let Some(next) = spans.first() {
        // No string holds a line break, so reading may go on from any.
        read += text
            .as_bytes()
            .get(read..next.start)
            .and_then(|gap| memchr::memrchr(b'\n', gap))
            .unwrap_or(0);
        let mut tokens =
            tokens(&text[read..]).map(move |token| read + token.start..read + token.end);
        let Some(token) = tokens.find(|token| token.end > next.start) else { break };
        read = token.end;
        spans = &spans[spans.iter().take_while(|span| span.end <= token.start).count()..];
        let touching = &spans[..spans.iter().take_while(|span| span.start < token.end).count()];
        if text[token.clone()].starts_with('"') {
            let inside = token.start + 1..token.end - 1;
            gaps.extend(whole_characters(text, inside, touching).into_iter().map(Gap::from));
        } else if !touching.is_empty() {
            gaps.push(Gap { span: token, needs_quotes: true });
        }
        spans = &spans[spans.iter().take_while(|span| span.end <= read).count()..];
    }
    gaps
}

/// Whether `span`, if `text` is JSON, lies inside one string and splits no escape. That saves parsing.
fn is_safe_anywhere(text: &str, span: &Span) -> bool {
    let bytes = text.as_bytes();
    let is_only_in_strings = |byte: &u8| !b"{}[],:+-.0123456789Eaeflnrstu \t\r\n".contains(byte);
    let may_start_in_escape = matches!(bytes[..span.start], [.., b'\\'])
        || bytes[span.start.saturating_sub(6)..span.start].windows(2).any(|pair| pair == b"\\u");
    let mut end = span.start;
    while end < span.end && bytes[end] != b'"' {
        end += width(&bytes[end..]);
    }
    let near = bytes[span.start..].iter().take(span.len() + NEAR_BYTES);
    !may_start_in_escape
        && end == span.end
        && near.take_while(|byte| **byte != b'"').any(is_only_in_strings)
}

/// The length of the escape that `string` starts with, or else one.
fn width(string: &[u8]) -> usize {
    match string {
        [
            b'\\',
            b'u',
            b'd' | b'D',
            b'8' | b'9' | b'a' | b'b' | b'A' | b'B',
            _,
            _,
            b'\\',
            b'u',
            ..,
        ] => 12,
        [b'\\', b'u', ..] => 6,
        [b'\\', ..] => 2,
        _ => 1,
    }
}

/// Clips `spans` to the `inside` of a string, and widens them so that none splits an escape.
fn whole_characters(json: &str, inside: Span, spans: &[Span]) -> Vec<Span> {
    let width = |at: usize| width(&json.as_bytes()[at..inside.end]);
    let mut at = inside.start;
    let widen = |span: &Span| {
        while at < inside.end && at + width(at) <= span.start {
            at += width(at);
        }
        let start = at;
        while at < span.end.min(inside.end) {
            at += width(at);
        }
        start..at
    };
    merge(spans.iter().map(widen).collect())
}

/// The strings and scalars of valid `json`, keys included.
pub(super) fn tokens(json: &str) -> impl Iterator<Item = Span> {
    let (bytes, mut end) = (json.as_bytes(), 0);
    let is_between = |byte: &u8| *byte <= b' ' || b"{}[],:".contains(byte);
    std::iter::from_fn(move || {
        let start = end + bytes.get(end..)?.iter().position(|byte| !is_between(byte))?;
        let rest = &bytes[start..];
        let length = match rest {
            [b'"', ..] => string_length(rest)?,
            _ => rest.iter().position(is_between).unwrap_or(rest.len()),
        };
        end = start + length;
        Some(start..end)
    })
}

/// The length, with both quotes, of the string that `json` starts with.
fn string_length(json: &[u8]) -> Option<usize> {
    let is_escaped =
        |at: &usize| json[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    Some(memchr::memchr_iter(b'"', json).skip(1).find(|at| !is_escaped(at))? + 1)
}

/// `text` as it stands between the quotes of a JSON string.
pub(super) fn escape(text: &str) -> String {
    let literal = Value::from(text).to_string();
    literal[1..literal.len() - 1].to_owned()
}

/// `text` inside a JSON string, escaped as serde, Python, PHP and Go each do it.
pub(crate) fn json_spellings(text: &str) -> [String; 4] {
    let plain = escape(text);
    let escape_units = |needs_escape: fn(char) -> bool| -> String {
        let spell = |c: char| match needs_escape(c) {
            true => {
                c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
            }
            false => c.to_string(),
        };
        plain.chars().map(spell).collect()
    };
    let ascii = escape_units(|c| !c.is_ascii());
    [ascii.replace('/', "\\/"), ascii, escape_units(|c| matches!(c, '<' | '>' | '&')), plain]
}

pub(super) fn unescape(inside: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{inside}\"")).ok()
}
