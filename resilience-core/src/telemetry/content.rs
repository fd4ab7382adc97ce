//! Text that users, models and tools wrote. It is reported only if the application opts in.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::error::{Signal, ToolError};
use crate::secrets::hide_secrets;

/// Each text is truncated to this many bytes.
const LONGEST: usize = 16 << 10;

static IS_RECORDED: AtomicBool = AtomicBool::new(false);

/// Whether the spans and events of this process carry arguments, results, feedback, prompts and
/// replies. They do not by default. Secrets are hidden either way.
pub fn record_content(record: bool) {
    IS_RECORDED.store(record, Relaxed);
}

fn recorded<T>(content: impl FnOnce() -> T) -> Option<T> {
    IS_RECORDED.load(Relaxed).then(content)
}

pub(super) fn text(text: &str) -> Option<Cow<'_, str>> {
    recorded(|| clean(text))
}

/// The cause of a failure is logged, unless it is content: feedback that the model reads as the
/// call's result, or a provider's complaint about what the model wrote.
pub(super) fn cause(error: &ToolError) -> Option<String> {
    let signal = error.signal();
    let is_content = matches!(signal, Signal::BadGeneration | Signal::ContentFilter)
        || !error.feedback().starts_with(&ToolError::new(signal, "").feedback());
    if is_content { recorded(|| error.to_string()) } else { Some(error.to_string()) }
}

pub(super) fn instructions(system: &str) -> Option<String> {
    json(|| json!([text_part(system)]))
}

pub(super) fn json(value: impl FnOnce() -> Value) -> Option<String> {
    recorded(|| value().to_string())
}

/// The text part of a message in the GenAI conventions.
pub(crate) fn text_part(text: &str) -> Value {
    json!({"type": "text", "content": clean(text)})
}

/// Scrubs `text` and then truncates it. Truncating first could leave half of a secret.
pub(crate) fn clean(text: &str) -> Cow<'_, str> {
    let text = hide_secrets(text);
    if text.len() <= LONGEST {
        return text;
    }
    format!("{}…", &text[..text.floor_char_boundary(LONGEST)]).into()
}

/// The id that a model gave its call, unless that is too long to be one.
pub(super) fn call_id(id: &str) -> Option<Cow<'_, str>> {
    (1..=256).contains(&id.len()).then(|| hide_secrets(id))
}
