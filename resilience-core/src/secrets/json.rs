//! Keeps JSON valid where replacing the bare match would not: in a number, in the middle of an
//! escape, or across several values.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::span::{Gap, Span, merge};

/// The gaps that cover `spans`. If `text` is JSON, it still is once they are replaced.
pub(super) fn gaps(text: &str, spans: Vec<Span>) -> Vec<Gap> {
    let spans = merge(spans);
    if spans.is_empty() || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return spans.into_iter().map(Gap::from).collect();
    }
    let (mut gaps, mut spans) = (Vec::new(), &spans[..]);
    for token in tokens(text) {
        spans = &spans[spans.iter().take_while(|span| span.end <= token.start).count()..];
        let touching = &spans[..spans.iter().take_while(|span| span.start < token.end).count()];
        match touching {
            [] if spans.is_empty() => break,
            [] => {}
            _ if text[token.clone()].starts_with('"') => {
                let inside = token.start + 1..token.end - 1;
                gaps.extend(whole_characters(text, inside, touching).into_iter().map(Gap::from));
            }
            _ => gaps.push(Gap { span: token, needs_quotes: true }),
        }
    }
    gaps
}

/// Clips `spans` to the `inside` of a string, and widens them so that none splits an escape.
fn whole_characters(json: &str, inside: Span, spans: &[Span]) -> Vec<Span> {
    let width = |at: usize| match json.as_bytes()[at..inside.end] {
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
    };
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
    let mut end = 0;
    std::iter::from_fn(move || {
        let start =
            end + json[end..].find(|c: char| !c.is_whitespace() && !"{}[],:".contains(c))?;
        let mut values = Deserializer::from_str(&json[start..]).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        end = start + values.byte_offset();
        Some(start..end)
    })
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
