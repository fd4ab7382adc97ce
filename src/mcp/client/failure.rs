//! Classifies rmcp's errors. Only those that show that the tool was not run prove a refusal.

use std::fmt::Display;
use std::io;

use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{ErrorData, ServiceError};

use crate::{Signal, ToolError};

type HttpError = StreamableHttpError<reqwest::Error>;

pub(super) fn of_handshake(error: ClientInitializeError) -> ToolError {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_handshake(*fallback),
        ClientInitializeError::TransportError { error, .. } => of_transport(&error),
        ClientInitializeError::ConnectionClosed(_) => lost(Signal::Transient, error),
        _ => ToolError::new(Signal::Unknown, error),
    }
}

pub(super) fn of_request(error: ServiceError) -> ToolError {
    match &error {
        ServiceError::McpError(answer) => of_answer(answer),
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed | ServiceError::Cancelled { .. } => {
            lost(Signal::Transient, error)
        }
        ServiceError::Timeout { .. } => ToolError::new(Signal::Timeout, error),
        _ => lost(Signal::Unknown, error),
    }
}

/// A server that says it is busy has not lost its session.
pub(super) fn ends_connection(error: &ServiceError) -> bool {
    match error {
        ServiceError::TransportClosed => true,
        ServiceError::TransportSend(sent) => {
            !matches!(sent.error.downcast_ref(), Some(HttpError::HttpStatus(_)))
        }
        // What some servers say to the session that they had before a restart.
        ServiceError::McpError(answer) => {
            answer.code == ErrorCode::INVALID_REQUEST
                || answer.code == ErrorCode(-32000) && answer.message.contains("session")
        }
        _ => false,
    }
}

fn of_answer(answer: &ErrorData) -> ToolError {
    match answer.code {
        ErrorCode::INVALID_PARAMS if is_about_the_result(&answer.message) => {
            lost(Signal::Unknown, answer)
        }
        ErrorCode::INVALID_PARAMS => ToolError::new(Signal::InvalidInput, &answer.message),
        ErrorCode::METHOD_NOT_FOUND => ToolError::new(Signal::NotFound, &answer.message),
        ErrorCode::PARSE_ERROR | ErrorCode::INVALID_REQUEST | ErrorCode::HEADER_MISMATCH => {
            ToolError::new(Signal::Unknown, answer).refused()
        }
        _ => ToolError::new(Signal::Unknown, answer),
    }
}

/// The TypeScript SDK gives the code of bad arguments to a bad result too, after the tool has run.
fn is_about_the_result(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    ["output validation", "structured content", "tools/call result"]
        .iter()
        .any(|words| message.contains(words))
}

fn of_transport(DynamicTransportError { error, .. }: &DynamicTransportError) -> ToolError {
    if let Some(error) = error.downcast_ref() {
        return of_http(error);
    }
    let failure = lost(Signal::Transient, error);
    // The child had stopped reading before the request's line was complete.
    match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::BrokenPipe) => failure.refused(),
        _ => failure,
    }
}

fn of_http(error: &HttpError) -> ToolError {
    match error {
        HttpError::Client(error) => ToolError::from_error(error),
        HttpError::HttpStatus(failed) => {
            let wait =
                failed.retry_after.as_deref().and_then(|wait| HeaderValue::try_from(wait).ok());
            let headers = wait.map(|wait| (RETRY_AFTER, wait)).into_iter().collect();
            ToolError::from_partial_http(failed.status, &headers, "")
        }
        HttpError::AuthRequired(_) | HttpError::InsufficientScope(_) => {
            ToolError::new(Signal::Auth, error)
        }
        HttpError::UnexpectedServerResponse(text) => match status_and_body(text) {
            // rmcp cuts the body, and does not say whether it could read it.
            Some((status, body)) => ToolError::from_partial_http(status, &HeaderMap::new(), body),
            None => lost(Signal::Transient, error),
        },
        HttpError::ResponseBodyTooLarge { .. }
        | HttpError::UnexpectedContentType(_)
        | HttpError::Deserialize(_) => lost(Signal::Unknown, error),
        _ => lost(Signal::Transient, error),
    }
}

/// The request went out, and no usable answer came back.
fn lost(signal: Signal, error: impl Display) -> ToolError {
    ToolError::new(signal, error).reply_lost()
}

/// rmcp gives most failed responses only as text: `HTTP 401 Unauthorized: body`.
fn status_and_body(text: &str) -> Option<(u16, &str)> {
    let (status_line, body) = text.strip_prefix("HTTP ")?.split_once(": ")?;
    Some((status_line.get(..3)?.parse().ok()?, body))
}
