//! Replaces secrets with the plain mark, for text that nobody is meant to write back.

use std::borrow::Cow;

use serde_json::Value;

use super::span::{REDACTED, Span, replace};
use super::{json, recognised, registered, suspected};

/// Replaces every registered secret in `text` with `[redacted]`. Valid JSON stays valid.
#[inline]
pub fn scrub_secrets(text: &str) -> Cow<'_, str> {
    redact(text, registered::find(text))
}

/// Like [`scrub_secrets`], and also replaces the credentials that are recognised in a tool's result.
/// It serves your own logs and displays.
pub fn hide_secrets(text: &str) -> Cow<'_, str> {
    let mut spans = recognised::find(text);
    spans.append(&mut registered::find(text));
    redact(text, spans)
}

/// Replaces whatever may be a credential in the text of an error. It takes linear time.
pub(crate) fn scrub_credentials(text: &str) -> Cow<'_, str> {
    let mut spans = recognised::find(text);
    let suspects = suspected::find(text).into_iter();
    spans.extend(suspects.filter(|span| !recognised::is_harmless(text, span)));
    redact(text, spans)
}

/// Replaces `values` as if they were registered.
pub(crate) fn scrub_values<'a>(text: &'a str, values: &[String]) -> Cow<'a, str> {
    redact(text, registered::find_values(text, values))
}

/// Whether a registered secret stands in any string of `value`.
pub(crate) fn holds_registered(value: &Value) -> bool {
    match value {
        Value::String(text) => !registered::find(text).is_empty(),
        Value::Array(items) => items.iter().any(holds_registered),
        Value::Object(fields) => fields.values().any(holds_registered),
        _ => false,
    }
}

#[inline]
fn redact(text: &str, spans: Vec<Span>) -> Cow<'_, str> {
    if spans.is_empty() {
        return text.into();
    }
    replace(text, &json::gaps(text, spans), |_, clean| clean.push_str(REDACTED)).into()
}
