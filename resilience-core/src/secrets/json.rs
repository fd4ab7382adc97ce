//! Redaction that keeps JSON valid where replacing the bare match would not: in a number, in the
//! middle of an escape, or across several values.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::span::{REDACTED, Span};

pub(super) fn is_valid(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Rewrites the strings and scalars of valid `json` that the sorted `spans` touch.
pub(super) fn redact_tokens(
    json: &str,
    spans: &[Span],
    scrub: impl Fn(&str) -> Cow<'_, str>,
) -> String {
    let mut clean = String::with_capacity(json.len());
    let (mut copied, mut spans) = (0, spans);
    for token in tokens(json) {
        spans = &spans[spans.iter().take_while(|span| span.end <= token.start).count()..];
        let touching = &spans[..spans.iter().take_while(|span| span.start < token.end).count()];
        let (Some(first), Some(last)) = (touching.first(), touching.last()) else { continue };

        let contained = token.start < first.start && last.end < token.end;
        let string =
            serde_json::from_str::<String>(&json[token.clone()]).ok().filter(|_| contained);
        let replacement = Value::from(string.as_deref().map_or(REDACTED.into(), &scrub));
        clean.extend([&json[copied..token.start], &replacement.to_string()]);
        copied = token.end;
    }
    clean + &json[copied..]
}

fn tokens(json: &str) -> impl Iterator<Item = Span> {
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
