//! Reports a model call to telemetry, with its messages in the form of the GenAI conventions.

use serde_json::{Value, json};

use super::{AnyModel, Message, Reply, Request, Usage};
use crate::error::ToolError;
use crate::telemetry::{CallWatch, ModelName, Origin, Tokens, clean, text_part};

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self {
            input: usage.input_tokens,
            output: usage.output_tokens,
            cache_read: usage.cached_tokens,
            cache_creation: usage.cache_write_tokens,
        }
    }
}

impl<'a> From<&'a dyn AnyModel> for ModelName<'a> {
    fn from(model: &'a dyn AnyModel) -> Self {
        Self { provider: model.provider(), name: model.name() }
    }
}

pub(super) fn watch<'a>(
    origin: Origin<'_>,
    model: &'a dyn AnyModel,
    request: Request<'_>,
) -> CallWatch<'a> {
    CallWatch::model(origin, model, request.system, || {
        request.messages.iter().map(message).collect()
    })
}

/// Ends the call. `usage` includes the attempts that were thrown away.
pub(super) fn report(watch: CallWatch<'_>, reply: &Result<Reply, ToolError>, usage: Usage) {
    watch.end_model(reply.as_ref().map(|reply| || output(reply)), usage.into());
}

fn output(reply: &Reply) -> Value {
    let finish_reason = match reply {
        Reply { cut_off: true, .. } => "length",
        reply if reply.calls.is_empty() => "stop",
        _ => "tool_call",
    };
    json!([{"role": "assistant", "parts": parts(reply), "finish_reason": finish_reason}])
}

/// Images are left out.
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
