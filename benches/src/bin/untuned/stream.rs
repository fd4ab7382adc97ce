//! A long reply, streamed in each protocol from a server on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use resilience::model::{Message, Model, Request};
use resilience::providers::{Anthropic, Gemini, OpenAi};
use resilience_bench::timing::Expect;
use rig_core::DynModel;
use rig_core::completion::{AssistantContent, CompletionRequest};
use rig_core::operation::Completion;
use rig_core::providers::anthropic::AnthropicConfig;
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::openai::OpenAIConfig;
use serde_json::{Value, json};

use crate::{Bench, OURS};

const WORD: &str = "word ";
const PROMPT: &str = "Say a word, many times.";
const KEY: &str = "not-a-real-key";
const MODEL: &str = "any-model";

#[derive(Clone, Copy, Debug)]
enum Protocol {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

pub(crate) fn measure(bench: &Bench) -> Result<()> {
    for protocol in [Protocol::Chat, Protocol::Responses, Protocol::Anthropic, Protocol::Gemini] {
        for (size, chunks) in [("10,000", 10_000), ("100,000", 100_000)] {
            let row = format!("A stream of {size} chunks, {protocol:?}");
            if bench.filter.wants_row(&row) {
                stream(bench, &row, protocol, chunks)?;
            }
        }
    }
    Ok(())
}

fn stream(bench: &Bench, row: &str, protocol: Protocol, chunks: usize) -> Result<()> {
    let text = WORD.repeat(chunks);
    match protocol {
        Protocol::Chat => {
            let url = serve(chat_events(chunks))? + "/v1";
            let rig = OpenAIConfig::new(KEY).with_base_url(&url).client().chat(MODEL).erase();
            compare(bench, row, &text, OpenAi::new(MODEL, KEY)?.base_url(url)?, rig)
        }
        Protocol::Responses => {
            let url = serve(responses_events(chunks))? + "/v1";
            let rig = OpenAIConfig::new(KEY).with_base_url(&url).client().responses(MODEL).erase();
            compare(bench, row, &text, OpenAi::new(MODEL, KEY)?.base_url(url)?.responses(), rig)
        }
        Protocol::Anthropic => {
            let url = serve(anthropic_events(chunks))?;
            let rig = AnthropicConfig::new(KEY).with_base_url(&url).client().completion(MODEL);
            compare(bench, row, &text, Anthropic::new(MODEL, KEY)?.base_url(url)?, rig.erase())
        }
        Protocol::Gemini => {
            let url = serve(gemini_events(chunks))?;
            let rig = GeminiConfig::new(KEY).with_base_url(&url).client().completion(MODEL);
            compare(bench, row, &text, Gemini::new(MODEL, KEY)?.base_url(url)?, rig.erase())
        }
    }
}

fn compare(
    bench: &Bench,
    row: &str,
    text: &str,
    ours: impl Model,
    rig: DynModel<Completion>,
) -> Result<()> {
    let ours = async || {
        let seen = AtomicUsize::new(0);
        let show = |piece: &str| _ = seen.fetch_add(piece.len(), Ordering::Relaxed);
        let reply =
            ours.complete(Request::new(&[Message::user(PROMPT)]).with_stream(&show)).await?;
        ensure!(seen.into_inner() == text.len(), "not all of the text was streamed");
        Ok(reply.text)
    };
    let rig = async || {
        let mut request = CompletionRequest::new(PROMPT);
        // For Anthropic, rig has a default only for the models that it knows.
        request.max_tokens = Some(128_000);
        let mut stream = rig.stream(request)?;
        while let Some(item) = stream.next().await {
            item?;
        }
        Ok(match stream.finish().await?.choice.pop() {
            Some(AssistantContent::Text(text)) => text.text,
            other => format!("{other:?}"),
        })
    };
    let expect = Expect::Exactly(text);
    bench.row(row, bench.contender(OURS, expect, ours), bench.contender("rig", expect, rig))
}

fn event(data: Value) -> String {
    match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

fn chat_events(chunks: usize) -> String {
    let chunk = |delta: Value, finish_reason: Option<&str>| {
        event(json!({
            "id": "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT",
            "object": "chat.completion.chunk",
            "created": 1_741_569_952,
            "model": MODEL,
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
        }))
    };
    let words = chunk(json!({"content": WORD}), None).repeat(chunks);
    words + &chunk(json!({}), Some("stop")) + "data: [DONE]\n\n"
}

fn responses_events(chunks: usize) -> String {
    const ID: &str = "msg_67c9fdcf37fc8190ba82116e33fb28c507b8b0ad4e5eb654";
    let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
    let message = |status: &str, content: Value| json!({"type": "message", "id": ID, "role": "assistant", "status": status, "content": content});
    let response = |status: &str, output: Value| {
        json!({
            "id": "resp_1", "object": "response", "created_at": 1_741_569_952, "model": MODEL,
            "status": status, "output": output,
            "usage": {"input_tokens": 9, "output_tokens": chunks, "total_tokens": chunks + 9},
        })
    };
    let in_part = |kind: &str, key: &str, value: Value| json!({"type": kind, "item_id": ID, "output_index": 0, "content_index": 0, key: value});
    let text = WORD.repeat(chunks);
    let whole = message("completed", json!([part(&text)]));
    let opening = [
        json!({"type": "response.created", "response": response("in_progress", json!([]))}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": message("in_progress", json!([]))}),
        in_part("response.content_part.added", "part", part("")),
    ];
    let words =
        std::iter::repeat_n(in_part("response.output_text.delta", "delta", json!(WORD)), chunks);
    let closing = [
        in_part("response.output_text.done", "text", json!(text)),
        in_part("response.content_part.done", "part", part(&text)),
        json!({"type": "response.output_item.done", "output_index": 0, "item": whole}),
        json!({"type": "response.completed", "response": response("completed", json!([whole]))}),
    ];
    let numbered = |(number, mut data): (usize, Value)| {
        data["sequence_number"] = number.into();
        event(data)
    };
    opening.into_iter().chain(words).chain(closing).enumerate().map(numbered).collect()
}

fn anthropic_events(chunks: usize) -> String {
    let message = json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": MODEL, "content": [],
        "usage": {"input_tokens": 9, "output_tokens": 1},
    });
    let delta = json!({"type": "text_delta", "text": WORD});
    [
        event(json!({"type": "message_start", "message": message})),
        event(json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}})),
        event(json!({"type": "content_block_delta", "index": 0, "delta": delta})).repeat(chunks),
        event(json!({"type": "content_block_stop", "index": 0})),
        event(json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": chunks}})),
        event(json!({"type": "message_stop"})),
    ]
    .concat()
}

fn gemini_events(chunks: usize) -> String {
    let chunk = |candidate: Value| {
        event(json!({
            "candidates": [candidate],
            "usageMetadata": {"promptTokenCount": 9, "totalTokenCount": 9},
            "modelVersion": MODEL,
            "responseId": "B9MBs8CjcvOU2jLn4n570S5",
        }))
    };
    let content = json!({"role": "model", "parts": [{"text": WORD}]});
    chunk(json!({"index": 0, "content": content})).repeat(chunks - 1)
        + &chunk(json!({"index": 0, "content": content, "finishReason": "STOP"}))
}

/// Answers every request with these events, as fast as the client reads. Gives the base URL.
fn serve(events: String) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            // A client may hang up at `[DONE]`, and one that was cut short fails its own check.
            let _ = answer(&connection, &events);
        }
    });
    Ok(url)
}

fn answer(mut connection: &TcpStream, events: &str) -> io::Result<()> {
    let (mut request, mut length) = (BufReader::new(connection), 0);
    for line in (&mut request).lines() {
        let line = line?.to_lowercase();
        match line.strip_prefix("content-length: ") {
            Some(bytes) => length = bytes.parse().map_err(io::Error::other)?,
            None if line.is_empty() => break,
            None => {}
        }
    }
    io::copy(&mut io::Read::take(request, length), &mut io::sink())?;
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    connection.write_all(head.as_bytes())?;
    connection.write_all(events.as_bytes())
}
