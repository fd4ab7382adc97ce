//! Conversations and replies, between our types and rig's.

use std::collections::HashMap;

use resilience_core::arguments::{Definition, Dialect};
use rig_core::completion::{CompletionRequest, CompletionResponse, FinishReason, ToolDefinition};
use rig_core::message::{
    self as rig, AssistantContent, AssistantMessage, CallId, ImageMediaType, MimeType,
    ToolFunction, ToolName, ToolResultContent, UserContent,
};
use serde::Deserialize;

use crate::model::{Image, Message, Native, Reply, Request, ToolCall, ToolResult, Usage};

/// rig records inside each turn which model wrote it, and replays reasoning to that one alone.
const ORIGIN: &str = "rig";

pub(super) fn request(request: Request<'_>) -> CompletionRequest {
    let mut history: Vec<_> = request.system.map(rig::Message::system).into_iter().collect();
    let (mut calls, mut awaits_model) = (HashMap::new(), false);
    for group in
        request.messages.chunk_by(|a, b| matches!((a, b), (Message::Tool(_), Message::Tool(_))))
    {
        match group {
            [Message::User { text, images }] => {
                // Gemini and Mistral refuse the user's words straight after results.
                if std::mem::take(&mut awaits_model) {
                    let stand_in = vec![AssistantContent::text("(interrupted)")];
                    history.push(rig::Message::Assistant(AssistantMessage::new(stand_in)));
                }
                let content = images.iter().map(image).chain([UserContent::text(text)]).collect();
                history.push(rig::Message::User { content });
            }
            [Message::Assistant(reply)] => {
                let turn = turn(reply);
                let ids = reply.calls.iter().map(|call| call.id.as_str());
                calls = ids.zip(turn.tool_calls().cloned()).collect();
                awaits_model &= turn.content.is_empty();
                history.extend((!turn.content.is_empty()).then_some(rig::Message::Assistant(turn)));
            }
            results => {
                let results = results.iter().filter_map(|message| match message {
                    Message::Tool(result) => Some(answer(calls.get(&*result.id)?, result)),
                    _ => None,
                });
                history.push(rig::Message::tool_results(results.collect()));
                awaits_model = true;
            }
        }
    }
    let output =
        request.output.and_then(|output| output.parameters(Dialect::OpenAi).try_into().ok());
    CompletionRequest::from(history)
        .tools(request.tools.iter().filter_map(definition).collect())
        .output_schema(output)
}

fn definition(tool: &Definition) -> Option<ToolDefinition> {
    let name = ToolName::new(&tool.name).ok()?;
    Some(ToolDefinition::new(name, &tool.description, tool.parameters(Dialect::OpenAi)))
}

fn image(image: &Image) -> UserContent {
    match image {
        Image::Url(url) => UserContent::image_url(url, None, None),
        Image::Base64 { media_type, data } => {
            UserContent::image_base64(data, ImageMediaType::from_mime_type(media_type), None)
        }
    }
}

/// The turn as rig read it, with its reasoning and signatures, but the calls as they were run.
fn turn(reply: &Reply) -> AssistantMessage {
    let native = reply.native.as_ref().filter(|native| native.origin == ORIGIN);
    let original = native
        .and_then(|native| AssistantMessage::deserialize(&native.data).ok())
        .filter(|turn| turn.tool_calls().count() == reply.calls.len() && text(turn) == reply.text);
    let Some(mut turn) = original else {
        let text = (!reply.text.is_empty()).then(|| AssistantContent::text(&reply.text));
        let calls = reply.calls.iter().filter_map(|call| {
            Some(AssistantContent::ToolCall(rig::ToolCall::from_wire(&call.id, function(call)?)))
        });
        return AssistantMessage::new(text.into_iter().chain(calls).collect());
    };
    let mut calls = reply.calls.iter();
    for block in &mut turn.content {
        if let AssistantContent::ToolCall(theirs) = block
            && let Some(ours) = calls.next()
            && let Some(function) = function(ours)
        {
            theirs.function = function;
            if theirs.id.wire() != ours.id {
                theirs.id = CallId::from_wire(&ours.id);
            }
        }
    }
    turn
}

fn function(call: &ToolCall) -> Option<ToolFunction> {
    let name = ToolName::new(&call.name).or_else(|_| ToolName::new("unnamed")).ok()?;
    Some(ToolFunction::parse(name, &call.arguments))
}

fn answer(call: &rig::ToolCall, result: &ToolResult) -> rig::ToolResult {
    let content = result_content(&result.text, &result.images);
    if result.is_error { call.error_result(content) } else { call.result(content) }
}

/// rig moves the images to wherever its provider takes them.
pub(super) fn result_content(text: &str, images: &[Image]) -> Vec<ToolResultContent> {
    let images = images.iter().filter_map(|picture| match image(picture) {
        UserContent::Image(image) => Some(ToolResultContent::Image(image)),
        _ => None,
    });
    [ToolResultContent::text(text)].into_iter().chain(images).collect()
}

fn text(turn: &AssistantMessage) -> String {
    let texts = turn.content.iter().filter_map(|block| match block {
        AssistantContent::Text(block) => Some(block.text()),
        _ => None,
    });
    texts.collect()
}

pub(super) fn reply(response: &CompletionResponse) -> Reply {
    let turn = response.continued(response.choice.clone());
    let calls = turn.tool_calls().map(|call| ToolCall {
        id: call.id.wire().into_owned(),
        name: call.function.name.to_string(),
        // Of broken arguments rig keeps what it can read, which would complete a cut-off call.
        arguments: (call.function.invalid_arguments.clone())
            .unwrap_or_else(|| call.function.arguments_value().to_string()),
    });
    let native = serde_json::to_value(&turn).ok();
    Reply {
        text: text(&turn),
        calls: calls.collect(),
        cut_off: response.finish_reason() == Some(FinishReason::Length),
        lacks_call: response.finish_reason() == Some(FinishReason::ToolCalls)
            && turn.tool_calls().next().is_none(),
        usage: usage(&response.usage),
        native: native.map(|data| Box::new(Native { origin: ORIGIN.to_owned(), data })),
        ..Reply::default()
    }
}

pub(super) fn usage(counted: &rig_core::completion::Usage) -> Usage {
    let mut usage =
        Usage::new(counted.input_tokens.unwrap_or(0), counted.output_tokens.unwrap_or(0));
    usage.cached_tokens = counted.cached_input_tokens.unwrap_or(0);
    usage.cache_write_tokens = counted.cache_creation_input_tokens.unwrap_or(0);
    usage.reasoning_tokens = counted.reasoning_tokens.unwrap_or(0);
    usage
}
