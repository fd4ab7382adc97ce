//! One turn as each provider would send it, and a way to ask any of them.

use std::sync::Mutex;

use resilience::model::{Message, Model, Reply, Request, ToolCall, ToolResult};
use resilience::providers::{Anthropic, Gemini, OpenAi};
use resilience::{Definition, ToolError};
use serde_json::{Value, json};

use crate::server::{Response, Server};

pub(crate) const KEY: &str = "k3y-0f-the-pr0vider-7391";
pub(crate) const TEXT: &str = "Voilà 🌦, checking.";
/// Its spacing, its order and its number would not survive a trip through `Value`.
pub(crate) const ARGUMENTS: &str = r#"{"city": "Zürich",  "at": 123456789012345678901234567890}"#;

pub(crate) fn openai(server: &Server) -> OpenAi {
    OpenAi::new("alder", KEY).unwrap().base_url(format!("{}/v1", server.url)).unwrap()
}

pub(crate) fn anthropic(server: &Server) -> Anthropic {
    Anthropic::new("birch", KEY).unwrap().base_url(&server.url).unwrap()
}

pub(crate) fn gemini(server: &Server) -> Gemini {
    Gemini::new("cedar", KEY).unwrap().base_url(&server.url).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Api {
    OpenAi,
    Responses,
    Anthropic,
    Gemini,
}

impl Api {
    pub(crate) const ALL: [Self; 4] =
        [Self::OpenAi, Self::Responses, Self::Anthropic, Self::Gemini];

    pub(crate) async fn complete(
        self,
        server: &Server,
        request: Request<'_>,
    ) -> Result<Reply, ToolError> {
        match self {
            Self::OpenAi => openai(server).complete(request).await,
            Self::Responses => openai(server).responses().complete(request).await,
            Self::Anthropic => anthropic(server).complete(request).await,
            Self::Gemini => gemini(server).complete(request).await,
        }
    }

    /// What the client makes of this response.
    pub(crate) async fn read(self, response: Response) -> Result<Reply, ToolError> {
        self.complete(&Server::start([response]).await, asking(&[Message::user("Hi")])).await
    }

    /// The same when it asked for a stream, and the pieces that it passed on.
    pub(crate) async fn stream(
        self,
        response: Response,
    ) -> (Result<Reply, ToolError>, Vec<String>) {
        let (server, pieces) = (Server::start([response]).await, Mutex::new(Vec::new()));
        let collect = |piece: &str| pieces.lock().unwrap().push(piece.to_owned());
        let reply =
            self.complete(&server, asking(&[Message::user("Hi")]).with_stream(&collect)).await;
        (reply, pieces.into_inner().unwrap())
    }

    /// A turn with reasoning, `TEXT`, and calls to `weather` and `clock`. It read 30 tokens and wrote 12.
    pub(crate) fn whole(self) -> Response {
        let body = match self {
            Self::OpenAi => json!({
                "choices": [{"index": 0, "finish_reason": "tool_calls", "message": {
                    "role": "assistant", "content": TEXT, "refusal": null, "reasoning_content": "PRIVATE",
                    "tool_calls": [
                        {"id": "id1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}},
                        {"id": "id2", "type": "function", "function": {"name": "clock", "arguments": "{}"}},
                    ],
                }}],
                "usage": {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42},
            }),
            Self::Responses => json!({
                "object": "response", "status": "completed", "error": null, "output": items(),
                "usage": {"input_tokens": 30, "output_tokens": 12, "total_tokens": 42},
            }),
            Self::Anthropic => json!({
                "type": "message", "role": "assistant", "stop_reason": "tool_use",
                "content": [
                    {"type": "thinking", "thinking": "Hmm.", "signature": "PRIVATE"},
                    {"type": "text", "text": TEXT},
                    {"type": "tool_use", "id": "id1", "name": "weather", "input": "RAW"},
                    {"type": "redacted_thinking", "data": "opaque"},
                    {"type": "tool_use", "id": "id2", "name": "clock", "input": {}},
                ],
                "usage": {
                    "input_tokens": 5, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 5,
                    "output_tokens": 12,
                },
            }),
            Self::Gemini => json!({
                "candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [
                    {"text": "Hmm.", "thought": true},
                    {"text": TEXT},
                    {"functionCall": {"id": "id1", "name": "weather", "args": "RAW"}, "thoughtSignature": "PRIVATE"},
                    {"functionCall": {"id": "id2", "name": "clock"}},
                ]}}],
                "usageMetadata": {"promptTokenCount": 30, "candidatesTokenCount": 8, "thoughtsTokenCount": 4},
            }),
        };
        Response::json(body.to_string().replace("\"RAW\"", ARGUMENTS))
    }

    /// The same turn as server-sent events.
    pub(crate) fn events(self) -> String {
        let (text, more_text) = TEXT.split_at(7);
        let (arguments, more_arguments) = ARGUMENTS.split_at(11);
        match self {
            Self::OpenAi => {
                let call = |call: Value| delta(json!({"tool_calls": [call]}));
                let chunks = [
                    json!({"choices": [], "prompt_filter_results": []}),
                    delta(json!({"role": "assistant", "content": "", "reasoning_content": "PRIV"})),
                    delta(json!({"content": null, "reasoning_content": "ATE"})),
                    delta(json!({"content": text})),
                    delta(json!({"content": more_text})),
                    call(
                        json!({"index": 0, "id": "id1", "function": {"name": "weather", "arguments": arguments}}),
                    ),
                    call(
                        json!({"index": 1, "id": "id2", "function": {"name": "clock", "arguments": "{}"}}),
                    ),
                    call(json!({"index": 0, "function": {"arguments": more_arguments}})),
                    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}], "usage": null}),
                    json!({"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 12}}),
                ];
                sse(chunks) + "data: [DONE]\n\n"
            }
            Self::Responses => {
                let [reasoning, message, weather, clock] = items();
                let added = |index, item| json!({"type": "response.output_item.added", "output_index": index, "item": item});
                let done = |index, item| json!({"type": "response.output_item.done", "output_index": index, "item": item});
                let add = |index, kind, delta| json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": delta});
                let usage = json!({"input_tokens": 30, "output_tokens": 12});
                sse([
                    json!({"type": "response.created", "response": {"status": "in_progress", "error": null, "output": []}}),
                    added(
                        0,
                        json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "PRIV"}),
                    ),
                    add(0, "reasoning_summary_text", "Hmm."),
                    done(0, reasoning),
                    added(1, json!({"type": "message", "id": "msg_1", "content": []})),
                    add(1, "output_text", text),
                    add(1, "output_text", more_text),
                    done(1, message),
                    json!({"type": "response.an_event_of_the_future", "delta": {}}),
                    added(
                        2,
                        json!({"type": "function_call", "call_id": "id1", "name": "weather", "arguments": ""}),
                    ),
                    add(2, "function_call_arguments", arguments),
                    add(2, "function_call_arguments", more_arguments),
                    done(2, weather),
                    done(3, clock),
                    json!({"type": "response.completed", "response": {"status": "completed", "output": [], "usage": usage}}),
                ])
            }
            Self::Anthropic => {
                let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
                let add = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
                let usage =
                    json!({"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1});
                sse([
                    json!({"type": "message_start", "message": {"type": "message", "content": [], "usage": usage}}),
                    json!({"type": "ping"}),
                    start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
                    add(0, json!({"type": "thinking_delta", "thinking": "Hmm."})),
                    add(0, json!({"type": "signature_delta", "signature": "PRIVATE"})),
                    json!({"type": "content_block_stop", "index": 0}),
                    start(1, json!({"type": "text", "text": ""})),
                    add(1, json!({"type": "text_delta", "text": text})),
                    add(1, json!({"type": "text_delta", "text": more_text})),
                    json!({"type": "an_event_of_the_future"}),
                    start(
                        2,
                        json!({"type": "tool_use", "id": "id1", "name": "weather", "input": {}}),
                    ),
                    add(2, json!({"type": "input_json_delta", "partial_json": arguments})),
                    add(2, json!({"type": "input_json_delta", "partial_json": more_arguments})),
                    start(3, json!({"type": "redacted_thinking", "data": "opaque"})),
                    start(
                        4,
                        json!({"type": "tool_use", "id": "id2", "name": "clock", "input": {}}),
                    ),
                    add(4, json!({"type": "input_json_delta", "partial_json": ""})),
                    json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 12}}),
                    json!({"type": "message_stop"}),
                ])
            }
            Self::Gemini => {
                let part = |part: Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
                let weather = json!({"id": "id1", "name": "weather", "args": "RAW"});
                let usage = json!({"promptTokenCount": 30, "candidatesTokenCount": 8, "thoughtsTokenCount": 4});
                let chunks = [
                    part(json!({"text": "Hmm.", "thought": true})),
                    part(json!({"text": text})),
                    part(json!({"text": more_text})),
                    part(json!({"functionCall": weather, "thoughtSignature": "PRIVATE"})),
                    part(json!({"functionCall": {"id": "id2", "name": "clock", "args": {}}})),
                    json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}),
                ];
                sse(chunks).replace("\"RAW\"", ARGUMENTS)
            }
        }
    }

    /// A turn that is only text, and ended for this reason.
    pub(crate) fn stopping(self, reason: &str) -> Response {
        Response::json(match self {
            Self::OpenAi => {
                json!({"choices": [{"message": {"content": "So"}, "finish_reason": reason}]})
            }
            Self::Responses => json!({
                "status": "incomplete", "incomplete_details": {"reason": reason},
                "output": [{"type": "message", "content": [{"type": "output_text", "text": "So"}]}],
            }),
            Self::Anthropic => {
                json!({"type": "message", "content": [{"type": "text", "text": "So"}], "stop_reason": reason})
            }
            Self::Gemini => {
                json!({"candidates": [{"content": {"parts": [{"text": "So"}]}, "finishReason": reason}]})
            }
        })
    }
}

/// The output of the Responses API for the turn.
pub(crate) fn items() -> [Value; 4] {
    let content = json!([{"type": "output_text", "text": TEXT, "annotations": []}]);
    [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "PRIVATE"}),
        json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary", "content": content}),
        json!({"type": "function_call", "id": "fc_1", "call_id": "id1", "name": "weather", "arguments": ARGUMENTS}),
        json!({"type": "function_call", "id": "fc_2", "call_id": "id2", "name": "clock", "arguments": "{}"}),
    ]
}

/// A chunk of a chat completion.
pub(crate) fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

pub(crate) fn sse(events: impl IntoIterator<Item = Value>) -> String {
    let name = |event: &Value| {
        event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
    };
    events
        .into_iter()
        .map(|event| format!(": keep-alive\n\n{}data: {event}\n\n", name(&event)))
        .collect()
}

pub(crate) fn asking(messages: &[Message]) -> Request<'_> {
    Request::new(messages)
}

pub(crate) fn weather() -> Definition {
    let schema =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    Definition { name: "weather".into(), description: "The weather in a city.".into(), schema }
}

pub(crate) fn result(call: &ToolCall, text: &str) -> Message {
    Message::Tool(ToolResult {
        images: Vec::new(),
        id: call.id.clone(),
        name: call.name.clone(),
        text: text.into(),
        is_error: false,
    })
}

/// The reply, and a result for each of its calls.
pub(crate) fn answered(reply: Reply) -> Vec<Message> {
    let results = Vec::from_iter(reply.calls.iter().map(|call| result(call, "done")));
    [vec![Message::Assistant(reply)], results].concat()
}
