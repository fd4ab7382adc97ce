use resilience_core::model::{Image, Request};
use serde_json::{Value, json};

use super::kept::{Fingerprint, Kept, Slot};
use super::keys::Spellings;
use super::{Anthropic, VERSION_HEADER, output};
use crate::providers::body::{non_empty, without_nulls};
use crate::providers::known;
use crate::providers::settings::{Reasoning, ToolChoice};
use crate::providers::transcript::{
    Call, ModelTurn, Part, Source, Transcript, Turn, UserTurn, is_portable, non_blank,
};

/// The tokens that are left for the answer by default. The API requires `max_tokens`.
const ANSWER_TOKENS: u32 = 8192;
const MIN_THINKING_BUDGET: u32 = 1024;
const FIRST_VERSION_WITHOUT_SAMPLING: &str = "2026-10-21";

/// The body, and the fingerprint that the reply's thinking will be bound to.
pub(super) fn body(
    client: &Anthropic,
    request: Request<'_>,
    tools: Vec<Value>,
    spellings: &Spellings<'_>,
) -> (Value, String) {
    let settings = client.settings_for(request);
    let transcript = Transcript::new(request, &client.origin(), |id| id.chars().all(is_portable));
    let tools = non_empty(tools);

    let mut prefix = Fingerprint::default();
    prefix.extend(&json!([transcript.system, tools]));
    let mut messages = Vec::new();
    for turn in &transcript.turns {
        let message = match turn {
            Turn::User(turn) => user(turn),
            Turn::Model(turn) => assistant(turn, &prefix, spellings),
        };
        prefix.extend(&message);
        messages.push(message);
    }

    let (thinking, effort, budget) = match settings.reasoning {
        None => (None, None, 0),
        Some(Reasoning::Off | Reasoning::Budget(0)) => {
            (Some(json!({ "type": "disabled" })), None, 0)
        }
        Some(Reasoning::Budget(tokens)) => match fit_budget(tokens, settings.max_tokens) {
            Some(budget) if !is_in_a_tool_loop_without_thinking(&messages) => {
                (Some(json!({ "type": "enabled", "budget_tokens": budget })), None, budget)
            }
            _ => (None, None, 0),
        },
        Some(Reasoning::Minimal) => (Some(json!({ "type": "adaptive" })), Some("low"), 0),
        Some(level) => (Some(json!({ "type": "adaptive" })), Some(level.effort()), 0),
    };
    let takes_sampling = budget == 0
        && effort.is_none()
        && client.endpoint.header(VERSION_HEADER) < Some(FIRST_VERSION_WITHOUT_SAMPLING);
    // A compatible server may force the format on every turn, so that no tool is ever called.
    let format = request.output.filter(|_| tools.is_none()).and_then(output::format);
    let output_config = (effort.is_some() || format.is_some())
        .then(|| without_nulls(json!({ "effort": effort, "format": format })));
    // The API refuses to force a call on a model with a thinking budget.
    let choice = settings.tool_choice.filter(|choice| budget == 0 || !choice.is_forced());
    let choice = if request.withheld.is_empty() { choice } else { Some(ToolChoice::None) };
    let default_max_tokens = || default_max_tokens(&client.model, effort.is_some(), budget);

    let body = without_nulls(json!({
        "model": client.model,
        "system": transcript.system,
        "messages": messages,
        "tools": tools,
        "tool_choice": choice.as_ref().map(tool_choice),
        "cache_control": { "type": "ephemeral" },
        "stream": request.stream.map(|_| true),
        "max_tokens": settings.max_tokens.unwrap_or_else(default_max_tokens),
        "temperature": settings.temperature.filter(|_| takes_sampling),
        // Models from 4.1 on refuse `top_p` together with `temperature`.
        "top_p": settings.top_p.filter(|_| takes_sampling && settings.temperature.is_none()),
        "stop_sequences": settings.stop,
        "thinking": thinking,
        "output_config": output_config,
    }));
    (body, prefix.text())
}

/// The API refuses a budget below its minimum, or one that leaves no token for the answer.
fn fit_budget(tokens: u32, max_tokens: Option<u32>) -> Option<u32> {
    let limit = max_tokens.unwrap_or(u32::MAX);
    let budget = if tokens < limit { tokens } else { limit / 2 };
    Some(budget.max(MIN_THINKING_BUDGET)).filter(|budget| *budget < limit)
}

/// Thinking counts against the limit, and recent models think without being asked to.
fn default_max_tokens(model: &str, has_effort: bool, budget: u32) -> u32 {
    let least = match (known::is_long_writing_claude(model), has_effort) {
        (true, _) => 64_000,
        (false, true) => 32_000,
        (false, false) => 0,
    };
    ANSWER_TOKENS.saturating_add(budget).max(least)
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::Auto => json!({ "type": "auto" }),
        ToolChoice::None => json!({ "type": "none" }),
        ToolChoice::Required => json!({ "type": "any" }),
        ToolChoice::Tool(name) => json!({ "type": "tool", "name": name }),
    }
}

/// With a thinking budget, the API refuses to continue a tool loop whose first turn has no thinking
/// block.
fn is_in_a_tool_loop_without_thinking(messages: &[Value]) -> bool {
    let opens_with = |message: &Value, kinds: &[&str]| {
        kinds.iter().any(|kind| message["content"][0]["type"] == *kind)
    };
    // After the opening message come pairs of the model's turn and the answer to it.
    let first_pair =
        messages.rchunks_exact(2).take_while(|pair| opens_with(&pair[1], &["tool_result"])).last();
    first_pair.is_some_and(|pair| !opens_with(&pair[0], &["thinking", "redacted_thinking"]))
}

fn user(turn: &UserTurn<'_>) -> Value {
    let results = turn.results.iter().map(|result| {
        let content: Value = match result.images {
            [] => result.text.into(),
            images => [text_block(result.text)].into_iter().chain(images.iter().map(image_block)).collect(),
        };
        json!({ "type": "tool_result", "tool_use_id": result.id, "content": content, "is_error": result.is_error })
    });
    let parts = turn.parts.iter().map(|part| match *part {
        Part::Text(text) => text_block(text),
        Part::Image(image) => image_block(image),
    });
    json!({ "role": "user", "content": Value::from_iter(results.chain(parts)) })
}

fn assistant(turn: &ModelTurn<'_>, prefix: &Fingerprint, spellings: &Spellings<'_>) -> Value {
    let calls = turn.calls.iter().map(|call| call_block(call, spellings));
    let calls = Vec::from_iter(calls);
    let content = turn
        .native::<Kept>()
        .filter(|kept| kept.prefix == prefix.text() && kept.covers(&calls))
        .and_then(|kept| as_received(turn.text, &calls, kept.layout))
        .unwrap_or_else(|| turn.text.map(text_block).into_iter().chain(calls).collect());
    json!({ "role": "assistant", "content": content })
}

/// Rebuilds the turn's original blocks, thinking included. `None` if its text or calls no longer
/// match `layout`.
fn as_received(text: Option<&str>, calls: &[Value], layout: Vec<Slot>) -> Option<Vec<Value>> {
    let (mut rest, mut calls) = (text, calls.iter());
    let mut blocks = Vec::new();
    for slot in layout {
        match (slot, rest) {
            (Slot::Thinking(block), _) => blocks.push(block),
            (Slot::Call, _) => blocks.push(calls.next()?.clone()),
            (Slot::Text { .. }, None) => {}
            (Slot::Text { bytes }, Some(text)) => {
                let (piece, after) = text.split_at_checked(bytes)?;
                blocks.extend(non_blank(piece).map(text_block));
                rest = Some(after);
            }
        }
    }
    (calls.next().is_none() && rest.is_none_or(str::is_empty)).then_some(blocks)
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn image_block(image: &Image) -> Value {
    let source = match image.into() {
        Source::Remote(url) => json!({ "type": "url", "url": url }),
        Source::Inline { media_type, data } => {
            json!({ "type": "base64", "media_type": media_type, "data": data })
        }
    };
    json!({ "type": "image", "source": source })
}

fn call_block(call: &Call<'_>, spellings: &Spellings<'_>) -> Value {
    json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": spellings.input(call) })
}
