//! A long reply, streamed through the OpenAI client from a server on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use resilience::model::{Message, Model, Request};
use resilience::providers::OpenAi;
use resilience_bench::timing::Expect;
use rig_core::completion::{AssistantContent, CompletionRequest};
use rig_core::providers::openai::OpenAIConfig;
use serde_json::{Value, json};

use crate::{Bench, OURS};

const WORD: &str = "word ";
const PROMPT: &str = "Say a word, many times.";
const KEY: &str = "not-a-real-key";

pub(crate) fn measure(bench: &Bench) -> Result<()> {
    for (size, chunks) in [("10,000", 10_000), ("100,000", 100_000)] {
        let row = format!("A stream of {size} chunks");
        if bench.filter.wants_row(&row) {
            stream(bench, &row, chunks)?;
        }
    }
    Ok(())
}

fn stream(bench: &Bench, row: &str, chunks: usize) -> Result<()> {
    let (url, text) = (serve(events(chunks))?, WORD.repeat(chunks));
    let model = OpenAi::new("gpt-5", KEY)?.base_url(&url)?;
    let ours = async || {
        let seen = AtomicUsize::new(0);
        let show = |piece: &str| _ = seen.fetch_add(piece.len(), Ordering::Relaxed);
        let (messages, stream) = (&[Message::user(PROMPT)], Some(&show as _));
        let request = Request { system: None, messages, tools: &[], output: None, stream };
        let reply = model.complete(request).await?;
        ensure!(seen.into_inner() == text.len(), "not all of the text was streamed");
        Ok(reply.text)
    };
    let model = OpenAIConfig::new(KEY).with_base_url(&url).client().chat("gpt-5").erase();
    let rig = async || {
        let mut stream = model.stream(CompletionRequest::new(PROMPT))?;
        while let Some(item) = stream.next().await {
            item?;
        }
        Ok(match stream.finish().await?.choice.pop() {
            Some(AssistantContent::Text(text)) => text.text,
            other => format!("{other:?}"),
        })
    };
    let expect = Expect::Exactly(&text);
    bench.row(row, bench.contender(OURS, expect, ours), bench.contender("rig", expect, rig))
}

fn events(chunks: usize) -> String {
    let event = |delta: Value, finish_reason: Option<&str>| {
        let chunk = json!({
            "id": "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT",
            "object": "chat.completion.chunk",
            "created": 1_741_569_952,
            "model": "gpt-5",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
        });
        format!("data: {chunk}\n\n")
    };
    let words = event(json!({"content": WORD}), None).repeat(chunks);
    words + &event(json!({}), Some("stop")) + "data: [DONE]\n\n"
}

/// Answers every request with these events, as fast as the client reads. Gives the base URL.
fn serve(events: String) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}/v1", listener.local_addr()?);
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
