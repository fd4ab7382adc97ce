//! What users, models and tools wrote. Each function gives `None` until the application opts in.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::error::{Signal, ToolError, scrub_secrets};
use crate::model::{Message, Reply};

/// The bytes after which one text is cut.
const LONGEST: usize = 16 << 10;

static IS_RECORDED: AtomicBool = AtomicBool::new(false);

/// Whether the spans and events of this process carry arguments, results, feedback, prompts and
/// replies. They do not by default. Registered secrets are scrubbed either way.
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
    recorded(|| json!([text_part(system)]).to_string())
}

pub(super) fn input(messages: &[Message]) -> Option<String> {
    recorded(|| messages.iter().map(message).collect::<Value>().to_string())
}

pub(super) fn output(reply: &Reply) -> Option<String> {
    let finish_reason = match reply {
        Reply { cut_off: true, .. } => "length",
        reply if reply.calls.is_empty() => "stop",
        _ => "tool_call",
    };
    recorded(|| {
        json!([{"role": "assistant", "parts": parts(reply), "finish_reason": finish_reason}])
            .to_string()
    })
}

/// A message in the form of the GenAI conventions. Images are left out.
fn message(message: &Message) -> Value {
    match message {
        Message::User { text, .. } => json!({"role": "user", "parts": [text_part(text)]}),
        Message::Assistant(reply) => json!({"role": "assistant", "parts": parts(reply)}),
        Message::Tool(result) => {
            let (id, response) = (clean(&result.id), clean(&result.text));
            let part = json!({"type": "tool_call_response", "id": id, "response": response});
            json!({"role": "tool", "parts": [part]})
        }
    }
}

fn parts(reply: &Reply) -> Value {
    let calls = reply.calls.iter().map(|call| {
        let [id, name, arguments] = [&call.id, &call.name, &call.arguments].map(|text| clean(text));
        json!({"type": "tool_call", "id": id, "name": name, "arguments": arguments})
    });
    (!reply.text.is_empty()).then(|| text_part(&reply.text)).into_iter().chain(calls).collect()
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "content": clean(text)})
}

/// Scrubs first, because a cut could leave half of a secret.
fn clean(text: &str) -> Cow<'_, str> {
    let text = scrub_secrets(text);
    if text.len() <= LONGEST {
        return text;
    }
    format!("{}…", &text[..text.floor_char_boundary(LONGEST)]).into()
}
