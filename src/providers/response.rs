//! Reads an HTTP response, whole or as server-sent events.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use resilience_core::error::{Signal, ToolError};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sse_stream::SseByteStream;

use super::decoder::{Decoder, Progress, Stage};

/// The failure that a response's status announces, if any.
pub(super) async fn check(response: Response) -> Result<Response, ToolError> {
    let status = response.status();
    if status.is_redirection() {
        let message = format!(
            "the server answered {status}; redirects are not followed, so check the base URL"
        );
        return Err(ToolError::new(Signal::Unknown, message));
    }
    if status.is_success() { Ok(response) } else { Err(ToolError::from_response(response).await) }
}

pub(super) async fn read(
    response: Response,
    decoder: &mut impl Decoder,
    stream: Option<Progress<'_>>,
    max_bytes: usize,
) -> Result<(), ToolError> {
    let progress = stream.unwrap_or(&|_| {});
    if is_event_stream(&response).unwrap_or(stream.is_some()) {
        read_events(bounded(response, max_bytes), decoder, progress).await
    } else {
        read_whole(bounded(response, max_bytes), decoder, progress).await
    }
}

/// Reads a response that is one JSON value.
pub(super) async fn json<T: DeserializeOwned>(
    response: Response,
    max_bytes: usize,
) -> Result<T, ToolError> {
    let text = text_of(bounded(response, max_bytes)).await?;
    serde_json::from_str(&text).map_err(|_| failure_in(&text).unwrap_or_else(|| no_reply(&text)))
}

/// Whether the response is a stream, going by its content type. A server may ignore what the
/// request asked for.
fn is_event_stream(response: &Response) -> Option<bool> {
    let media_type = response.headers().get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?;
    match media_type.trim().to_ascii_lowercase().as_str() {
        "text/event-stream" => Some(true),
        "application/json" => Some(false),
        _ => None,
    }
}

fn bounded(response: Response, max_bytes: usize) -> impl Stream<Item = Result<Bytes, ToolError>> {
    let mut left = max_bytes;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk?;
        left = left.checked_sub(chunk.len()).ok_or_else(|| {
            ToolError::new(Signal::Unknown, format!("the reply is larger than {max_bytes} bytes"))
        })?;
        Ok(chunk)
    })
}

async fn text_of(body: impl Stream<Item = Result<Bytes, ToolError>>) -> Result<String, ToolError> {
    let bytes: Vec<u8> = body.map_ok(Vec::from).try_concat().await?;
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into()))
}

async fn read_whole(
    body: impl Stream<Item = Result<Bytes, ToolError>>,
    decoder: &mut impl Decoder,
    progress: Progress<'_>,
) -> Result<(), ToolError> {
    let text = text_of(body).await?;
    read_payload(&text, decoder, progress)?;
    match decoder.stage() {
        Stage::Waiting => Err(no_reply(&text)),
        _ => Ok(()),
    }
}

async fn read_events(
    body: impl Stream<Item = Result<Bytes, ToolError>>,
    decoder: &mut impl Decoder,
    progress: Progress<'_>,
) -> Result<(), ToolError> {
    // Some servers close the stream without the blank line that ends its last event.
    let blank_line = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    let mut events = pin!(SseByteStream::new(body.chain(blank_line)));
    let mut instead = None;
    while let Some(event) = events.try_next().await.map_err(stream_failure)? {
        match (event.event.as_deref(), event.data.as_deref().unwrap_or_default().trim()) {
            (Some("error"), data) => return Err(announced_failure(data)),
            // Once the reply has begun, a ping is the only sign of a model whose thinking is hidden.
            (Some("ping" | "keepalive"), _) if decoder.stage() > Stage::Waiting => progress(""),
            (Some("ping" | "keepalive"), _) | (_, "") => {}
            (_, "[DONE]") if decoder.stage() > Stage::Waiting => return Ok(()),
            (_, "[DONE]") => break,
            (_, data) => {
                read_payload(data, decoder, progress)?;
                instead = (decoder.stage() == Stage::Waiting).then(|| no_reply(data));
            }
        }
        if decoder.stage() == Stage::Closed {
            break;
        }
    }
    match decoder.stage() {
        Stage::Waiting | Stage::Started => {
            Err(instead.unwrap_or_else(|| broken("the stream ended before the reply did")))
        }
        Stage::Finished | Stage::Closed => Ok(()),
    }
}

fn read_payload(
    text: &str,
    decoder: &mut impl Decoder,
    progress: Progress<'_>,
) -> Result<(), ToolError> {
    // Parsed from the text, because a `Value` would not keep arguments as they were written.
    let payload = serde_json::from_str(text);
    // Looking for a failure parses the text again, which most events of a stream are spared.
    let may_be_failure =
        decoder.stage() == Stage::Waiting || text.contains("error") || text.contains("failed");
    if let Some(failure) = may_be_failure.then(|| failure_in(text)).flatten() {
        // It may still state its usage.
        _ = payload.map(|payload| decoder.read(payload, &|_| {}));
        return Err(failure);
    }
    let payload = payload.map_err(|error| broken(format!("the reply cannot be read: {error}")))?;
    decoder.read(payload, progress)
}

fn failure_in(text: &str) -> Option<ToolError> {
    ToolError::from_payload(&serde_json::from_str(text).ok()?)
}

/// Some servers send an error in a shape of their own. Its words may still say what is wrong.
fn no_reply(text: &str) -> ToolError {
    let payload: Value = serde_json::from_str(text).unwrap_or_default();
    match ["message", "msg", "detail"].iter().find_map(|field| payload[field].as_str()) {
        Some(message) => broken(format!("the response holds no reply: {message}")),
        None => broken("the response holds no reply"),
    }
}

/// The data of an `error` event may lack the envelope, or be no JSON at all.
fn announced_failure(data: &str) -> ToolError {
    let error = || serde_json::from_str(data).unwrap_or_else(|_| Value::from(data));
    failure_in(data)
        .or_else(|| ToolError::from_payload(&json!({ "error": error() })))
        .unwrap_or_else(|| broken("the stream reported an error"))
}

fn stream_failure(error: sse_stream::Error) -> ToolError {
    match error {
        sse_stream::Error::Body(cause) => {
            cause.downcast().map_or_else(|cause| broken(cause.to_string()), |own| *own)
        }
        other => broken(format!("the stream cannot be read: {other}")),
    }
}

fn broken(message: impl Into<String>) -> ToolError {
    ToolError::new(Signal::Transient, message.into())
}
