use resilience_core::arguments::{Definition, Dialect};
use resilience_core::model::{Image, Request};
use serde_json::{Value, json};

use super::kept::Kept;
use super::{OpenAi, Vendor};
use crate::providers::body::{non_empty, without_nulls};
use crate::providers::gemini::FOREIGN_SIGNATURE;
use crate::providers::settings::{Reasoning, ToolChoice};
use crate::providers::transcript::{
    ModelTurn, Part, Source, Transcript, Turn, UserTurn, non_blank,
};

pub(super) fn body(client: &OpenAi, request: Request<'_>) -> Value {
    let (settings, vendor) = (client.settings_for(request), client.rules());
    // OpenAI's reasoning models refuse `max_tokens`, and many other servers ignore
    // `max_completion_tokens`.
    let max_tokens = match vendor {
        Vendor::OpenAi | Vendor::Azure | Vendor::Groq => "max_completion_tokens",
        _ => "max_tokens",
    };
    let seed = if vendor == Vendor::Mistral { "random_seed" } else { "seed" };
    let streams = request.stream.is_some();
    // DeepSeek thinks unless a switch of its own is off, and meanwhile refuses to force a call.
    let is_deepseek = vendor == Vendor::DeepSeek;
    let is_off = settings.reasoning.map(Reasoning::level) == Some(Reasoning::Off);
    let switch = json!({ "type": if is_off { "disabled" } else { "enabled" } });
    let effort = settings.reasoning.filter(|_| !(is_deepseek && is_off)).map(Reasoning::effort);
    let choice =
        settings.tool_choice.filter(|choice| !is_deepseek || is_off || !choice.is_forced());
    // Behind a gateway such as OpenRouter, Claude still caches only when asked to.
    let asks_for_cache = vendor == Vendor::Compatible && client.model.starts_with("anthropic/");
    without_nulls(json!({
        "model": client.model,
        "messages": messages(client, request),
        "tools": non_empty(request.tools.iter().map(|tool| tool.export(client.dialect()))),
        "tool_choice": choice.as_ref().map(tool_choice),
        "response_format": request.output.and_then(|output| response_format(output, request.tools, vendor)),
        "stream": streams.then_some(true),
        "stream_options": (streams && vendor != Vendor::Mistral).then(|| json!({ "include_usage": true })),
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "stop": settings.stop,
        "reasoning_effort": effort,
        "thinking": (is_deepseek && settings.reasoning.is_some()).then_some(switch),
        "cache_control": asks_for_cache.then(|| json!({ "type": "ephemeral" })),
        max_tokens: settings.max_tokens,
        seed: settings.seed,
    }))
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::Auto => json!("auto"),
        ToolChoice::None => json!("none"),
        ToolChoice::Required => json!("required"),
        ToolChoice::Tool(name) => json!({ "type": "function", "function": { "name": name } }),
    }
}

pub(super) fn response_format(
    output: &Definition,
    tools: &[Definition],
    vendor: Vendor,
) -> Option<Value> {
    let schema = |dialect| {
        let function = &output.export(dialect)["function"];
        let format = json!({ "name": "answer", "schema": function["parameters"], "strict": function["strict"] });
        json!({ "type": "json_schema", "json_schema": without_nulls(format) })
    };
    match vendor {
        Vendor::OpenAi | Vendor::Azure => Some(schema(Dialect::OpenAiStrict)),
        // Other servers refuse a response format together with tools, or force it on every turn so
        // that no tool is ever called.
        _ if !tools.is_empty() => None,
        Vendor::DeepSeek | Vendor::Groq => Some(json!({ "type": "json_object" })),
        Vendor::Mistral | Vendor::Compatible => Some(schema(Dialect::OpenAi)),
    }
}

fn messages(client: &OpenAi, request: Request<'_>) -> Vec<Value> {
    let accepts_id: fn(&str) -> bool = match client.rules() {
        Vendor::Mistral => {
            |id| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        }
        _ => |id| id.bytes().all(|byte| byte.is_ascii_graphic()),
    };
    let transcript = Transcript::new(request, &client.origin(), accepts_id);
    let mut messages =
        Vec::from_iter(transcript.system.map(|text| json!({ "role": "system", "content": text })));
    for turn in &transcript.turns {
        match turn {
            Turn::User(turn) => {
                messages.extend(user(turn));
                messages.extend(images_of_results(turn, client.rules()));
            }
            Turn::Model(turn) => messages.push(assistant(client, turn)),
        }
    }
    messages
}

fn user(turn: &UserTurn<'_>) -> impl Iterator<Item = Value> {
    let results = turn
        .results
        .iter()
        .map(|result| json!({ "role": "tool", "tool_call_id": result.id, "content": result.text }));
    let texts =
        turn.parts.iter().map(|part| if let Part::Text(text) = part { Some(*text) } else { None });
    // Servers without vision may take only a string.
    let content = match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => texts.join("\n\n").into(),
        None => turn.parts.iter().map(part).collect::<Value>(),
    };
    results.chain((!turn.parts.is_empty()).then(|| json!({ "role": "user", "content": content })))
}

/// A tool message holds only text, so its images follow in a message of the user's.
fn images_of_results(turn: &UserTurn<'_>, vendor: Vendor) -> Vec<Value> {
    let mut content = Vec::new();
    for result in turn.results.iter().filter(|result| !result.images.is_empty()) {
        content
            .push(part(&Part::Text(&format!("The images in the result of call {}:", result.id))));
        content.extend(result.images.iter().map(|image| part(&Part::Image(image))));
    }
    if content.is_empty() {
        return Vec::new();
    }
    // Mistral refuses the user's turn straight after results.
    let bridge = (vendor == Vendor::Mistral)
        .then(|| json!({ "role": "assistant", "content": "(awaiting the images)" }));
    bridge.into_iter().chain([json!({ "role": "user", "content": content })]).collect()
}

fn part(part: &Part<'_>) -> Value {
    match *part {
        Part::Text(text) => json!({ "type": "text", "text": text }),
        Part::Image(image) => {
            json!({ "type": "image_url", "image_url": { "url": image_url(image) } })
        }
    }
}

pub(super) fn image_url(image: &Image) -> String {
    match image.into() {
        Source::Remote(url) => url.to_owned(),
        Source::Inline { media_type, data } => format!("data:{media_type};base64,{data}"),
    }
}

fn assistant(client: &OpenAi, turn: &ModelTurn<'_>) -> Value {
    let kept: Kept = turn.native().unwrap_or_default();
    let calls = turn.calls.iter().map(|call| {
        json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": call.arguments_text } })
    });
    let mut calls = Vec::from_iter(calls);
    if let Some(first) = calls.first_mut()
        && client.endpoint.host().ends_with(".googleapis.com")
    {
        first["extra_content"] = json!({ "google": { "thought_signature": FOREIGN_SIGNATURE } });
    }
    for (position, content) in kept.extra_content {
        if let Some(call) = calls.get_mut(position) {
            call["extra_content"] = content;
        }
    }
    let reasoning = match (client.rules(), kept.reasoning_content.as_str()) {
        (Vendor::Groq, _) => None,
        // DeepSeek's thinking mode requires non-empty reasoning on every turn with calls.
        (Vendor::DeepSeek, "") if !calls.is_empty() => Some(" "),
        (_, "") => None,
        (_, reasoning) => Some(reasoning),
    };
    // OpenRouter's `reasoning` only repeats its details.
    let wants_plain_reasoning = client.rules() != Vendor::Groq && kept.reasoning_details.is_empty();
    let mut message = without_nulls(json!({
        "role": "assistant",
        "tool_calls": non_empty(calls),
        "reasoning_content": reasoning,
        "reasoning": non_blank(&kept.reasoning).filter(|_| wants_plain_reasoning),
        "reasoning_details": non_empty(kept.reasoning_details),
    }));
    message["content"] = match non_blank(&kept.thinking) {
        Some(thinking) => {
            let thinking = json!({ "type": "thinking", "thinking": [part(&Part::Text(thinking))] });
            [thinking].into_iter().chain(turn.text.map(|text| part(&Part::Text(text)))).collect()
        }
        None => turn.text.into(),
    };
    message
}
