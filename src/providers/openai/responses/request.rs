use resilience_core::model::Request;
use serde_json::{Value, json};

use super::kept::{Kept, Slot};
use crate::providers::body::{non_empty, without_nulls};
use crate::providers::known;
use crate::providers::openai::OpenAi;
use crate::providers::openai::request::{image_url, response_format};
use crate::providers::settings::ToolChoice;
use crate::providers::transcript::{Call, ModelTurn, Part, Transcript, Turn, UserTurn, non_blank};

/// The API refuses a lower limit.
const MIN_OUTPUT_TOKENS: u32 = 16;

pub(in crate::providers::openai) fn body(client: &OpenAi, request: Request<'_>) -> Value {
    let settings = client.settings_for(request);
    let accepts_id = |id: &str| id.bytes().all(|byte| byte.is_ascii_graphic());
    let transcript = Transcript::new(request, &client.origin(), accepts_id);
    let mut input = Vec::new();
    for turn in &transcript.turns {
        match turn {
            Turn::User(turn) => input.extend(user(turn)),
            Turn::Model(turn) => input.extend(assistant(turn)),
        }
    }
    let tools = request.tools.iter().map(|tool| {
        let mut tool = flattened(tool.export(client.dialect()), "function");
        // Left unsaid, the API would make every optional parameter required.
        tool["strict"] = (tool["strict"] == true).into();
        tool
    });
    let format =
        request.output.and_then(|output| response_format(output, request.tools, client.rules()));
    without_nulls(json!({
        "model": client.model,
        "instructions": transcript.system,
        "input": input,
        "tools": non_empty(tools),
        "tool_choice": settings.tool_choice.as_ref().map(tool_choice),
        "text": format.map(|format| json!({ "format": flattened(format, "json_schema") })),
        "store": false,
        "include": (!known::never_reasons(&client.model)).then_some(["reasoning.encrypted_content"]),
        "stream": request.stream.map(|_| true),
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "max_output_tokens": settings.max_tokens.map(|tokens| tokens.max(MIN_OUTPUT_TOKENS)),
        "reasoning": settings.reasoning.map(|reasoning| json!({ "effort": reasoning.effort() })),
    }))
}

/// What chat completions nest under `key`, this API takes beside the `type`.
fn flattened(mut entry: Value, key: &str) -> Value {
    if let Value::Object(outer) = &mut entry
        && let Some(Value::Object(inner)) = outer.remove(key)
    {
        outer.extend(inner);
    }
    entry
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::Auto => json!("auto"),
        ToolChoice::None => json!("none"),
        ToolChoice::Required => json!("required"),
        ToolChoice::Tool(name) => json!({ "type": "function", "name": name }),
    }
}

fn user(turn: &UserTurn<'_>) -> impl Iterator<Item = Value> {
    let results = turn.results.iter().map(|result| {
        let parts =
            [Part::Text(result.text)].into_iter().chain(result.images.iter().map(Part::Image));
        let output = match result.images {
            [] => json!(result.text),
            _ => parts.map(|each| part(&each)).collect(),
        };
        json!({ "type": "function_call_output", "call_id": result.id, "output": output })
    });
    let message = non_empty(turn.parts.iter().map(part))
        .map(|content| json!({ "type": "message", "role": "user", "content": content }));
    results.chain(message)
}

fn part(part: &Part<'_>) -> Value {
    match *part {
        Part::Text(text) => json!({ "type": "input_text", "text": text }),
        Part::Image(image) => {
            json!({ "type": "input_image", "image_url": image_url(image), "detail": "auto" })
        }
    }
}

fn assistant(turn: &ModelTurn<'_>) -> Vec<Value> {
    turn.native().and_then(|kept| as_received(turn, kept)).unwrap_or_else(|| {
        let text = turn.text.map(|text| message(text, None, None));
        text.into_iter().chain(turn.calls.iter().map(|call| function_call(call, None))).collect()
    })
}

/// Rebuilds the turn's original items, reasoning included. `None` if its text or calls no longer
/// match them.
fn as_received(turn: &ModelTurn<'_>, kept: Kept) -> Option<Vec<Value>> {
    let (mut rest, mut calls) = (turn.text, turn.calls.iter());
    let (mut items, mut reasoning) = (Vec::new(), Vec::new());
    for slot in kept.items {
        // The server pairs reasoning and what follows it by their ids, and refuses either alone.
        let has_reasoned = !reasoning.is_empty() || items.iter().any(is_reasoning);
        let item = match (slot, rest) {
            (Slot::Reasoning(item), _) => {
                reasoning.push(item);
                continue;
            }
            (Slot::Call { id }, _) => {
                Some(function_call(calls.next()?, id.filter(|_| has_reasoned)))
            }
            (Slot::Message { .. }, None) => None,
            (Slot::Message { id, phase, bytes }, Some(text)) => {
                let (piece, after) = text.split_at_checked(bytes)?;
                rest = Some(after);
                non_blank(piece).map(|piece| message(piece, id.filter(|_| has_reasoned), phase))
            }
        };
        if let Some(item) = item {
            items.append(&mut reasoning);
            items.push(item);
        }
    }
    (calls.next().is_none() && rest.is_none_or(str::is_empty)).then_some(items)
}

fn is_reasoning(item: &Value) -> bool {
    item["type"] == "reasoning"
}

fn message(text: &str, id: Option<String>, phase: Option<String>) -> Value {
    // With an id, the API takes a message only in the form in which it wrote it.
    let (content, status) = match id {
        Some(_) => {
            (json!([{ "type": "output_text", "text": text, "annotations": [] }]), Some("completed"))
        }
        None => (json!(text), None),
    };
    without_nulls(json!({
        "type": "message", "role": "assistant", "id": id, "status": status, "phase": phase, "content": content,
    }))
}

fn function_call(call: &Call<'_>, id: Option<String>) -> Value {
    without_nulls(json!({
        "type": "function_call", "id": id, "call_id": call.id, "name": call.name, "arguments": call.arguments_text,
    }))
}
