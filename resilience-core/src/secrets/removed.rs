//! What was taken out of a result before anything could store it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::span::{Gap, REDACTED, Span, replace};
use super::{json, registered};

/// Where the marks in a result stand. Their values are only ever in memory.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Removed(Box<[Mark]>);

#[derive(Clone, Eq, Serialize, Deserialize)]
#[serde(transparent)]
struct Mark {
    at: usize,
    #[serde(skip)]
    value: Option<String>,
}

impl Removed {
    /// Replaces the registered secrets in `text`.
    #[inline]
    pub(crate) fn take_registered(text: &mut String) -> Self {
        let spans = registered::find(text);
        if spans.is_empty() { Self::default() } else { Self::default().take(text, spans) }
    }

    /// Replaces what has been registered since, in the `text` that this describes.
    pub(crate) fn take_newly_registered(&self, text: &mut String) -> Self {
        self.take(text, registered::find(text))
    }

    /// Replaces `values` as well, in the `text` that this describes.
    pub(crate) fn take_values(&self, text: &mut String, values: &[String]) -> Self {
        self.take(text, registered::find_values(text, values))
    }

    fn take(&self, text: &mut String, mut spans: Vec<Span>) -> Self {
        if spans.is_empty() {
            return self.clone();
        }
        spans.extend(self.spans(text));
        let mut marks = Vec::new();
        let mark = |gap: &Gap, clean: &mut String| {
            marks.push(Mark { at: clean.len(), value: self.original(text, gap.span.clone()) });
            clean.push_str(REDACTED);
        };
        *text = replace(text, &json::gaps(text, spans), mark);
        Self(marks.into())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A stored text may have been scrubbed again, which moves its marks. Those are left out.
    pub(super) fn spans(&self, text: &str) -> impl Iterator<Item = Span> {
        let is_there = |at: &usize| text.get(*at..).is_some_and(|rest| rest.starts_with(REDACTED));
        self.0.iter().map(|mark| mark.at).filter(is_there).map(|at| at..at + REDACTED.len())
    }

    /// What stood in `span` before anything was removed, if that is still known.
    pub(super) fn original(&self, text: &str, span: Span) -> Option<String> {
        let marks = &self.0[self.0.partition_point(|mark| mark.at < span.start)..];
        let (mut original, mut copied) = (String::new(), span.start);
        for mark in marks.iter().take_while(|mark| mark.at < span.end) {
            original.extend([text.get(copied..mark.at)?, mark.value.as_deref()?]);
            copied = mark.at + REDACTED.len();
        }
        Some(original + text.get(copied..span.end)?)
    }
}

/// A result equals its stored copy, which has no values.
impl PartialEq for Mark {
    fn eq(&self, other: &Self) -> bool {
        self.at == other.at
    }
}

impl fmt::Debug for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|mark| mark.at)).finish()
    }
}
