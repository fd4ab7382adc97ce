//! Turns a result into what the model reads.

use super::placeholder::Issuer;
use super::removed::Removed;
use super::span::{Span, replace};
use super::vault::{self, Kept};
use super::{json, recognised};

/// The parts of one result that the model must not read.
pub(crate) struct Findings<'a> {
    text: &'a str,
    removed: &'a Removed,
    spans: Vec<Span>,
}

impl<'a> Findings<'a> {
    /// Begins with the marks of what was `removed` from `text` when it was made.
    #[inline]
    pub(crate) fn new(text: &'a str, removed: &'a Removed) -> Self {
        let spans = if removed.is_empty() { Vec::new() } else { removed.spans(text).collect() };
        Self { text, removed, spans }
    }

    #[inline]
    pub(crate) fn add_recognised(&mut self) {
        self.spans.append(&mut recognised::find(self.text));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The text with placeholders. With `keeps_values`, they can be restored.
    ///
    /// `is_encoded` says that the text is a value written as JSON, whose escapes the model sees through.
    pub(crate) fn hide(self, mut issuer: Issuer, is_encoded: bool, keeps_values: bool) -> String {
        let Self { text, removed, spans } = self;
        replace(text, &json::gaps(text, spans), |gap, shown| {
            let original = removed.original(text, gap.span.clone());
            let value =
                original.and_then(|raw| if is_encoded { json::unescape(&raw) } else { Some(raw) });
            let tag = issuer.issue(value.as_deref());
            shown.push_str(&tag.to_string());
            if let Some(value) = value.filter(|_| keeps_values) {
                vault::keep(issuer.audience, tag, Kept { value, was_unquoted: gap.needs_quotes });
            }
        })
    }
}
