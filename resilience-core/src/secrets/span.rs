//! Byte ranges of a text, and their replacement.

use std::ops::Range;

/// Stands for a value in text that is not meant to come back, such as a log.
pub(crate) const REDACTED: &str = "[redacted]";

pub(super) type Span = Range<usize>;

/// A part of a text that is to be replaced.
pub(super) struct Gap {
    pub(super) span: Span,
    /// It is a number or a word in JSON, so its replacement has to be made a string.
    pub(super) needs_quotes: bool,
}

impl From<Span> for Gap {
    fn from(span: Span) -> Self {
        Self { span, needs_quotes: false }
    }
}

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

/// Copies `text`, and has `fill` append what stands in each of the sorted `gaps`.
pub(super) fn replace(text: &str, gaps: &[Gap], mut fill: impl FnMut(&Gap, &mut String)) -> String {
    let mut replaced = String::with_capacity(text.len());
    let mut copied = 0;
    for gap in gaps {
        let quote = if gap.needs_quotes { "\"" } else { "" };
        replaced.extend([&text[copied..gap.span.start], quote]);
        fill(gap, &mut replaced);
        replaced.push_str(quote);
        copied = gap.span.end;
    }
    replaced + &text[copied..]
}
