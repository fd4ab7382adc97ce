//! Byte ranges of a text, and their redaction.

use std::borrow::Cow;
use std::ops::Range;

pub(crate) const REDACTED: &str = "[redacted]";

pub(super) type Span = Range<usize>;

/// Where `part`, which is a slice of `text`, lies in it.
pub(super) fn span_of(part: &str, text: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Sorts spans, and joins those that overlap or touch.
pub(super) fn merge(mut spans: Vec<Span>) -> Vec<Span> {
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let joined = next.start <= kept.end;
        if joined {
            kept.end = kept.end.max(next.end);
        }
        joined
    });
    spans
}

/// Replaces each of the [merged](merge) spans with the mark of redaction.
pub(super) fn redact<'a>(text: &'a str, spans: &[Span]) -> Cow<'a, str> {
    if spans.is_empty() {
        return text.into();
    }
    let mut clean = String::with_capacity(text.len());
    let mut copied = 0;
    for span in spans {
        clean.extend([&text[copied..span.start], REDACTED]);
        copied = span.end;
    }
    (clean + &text[copied..]).into()
}
