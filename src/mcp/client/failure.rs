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

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;

/// The user has to visit a page before the request can be carried out, in revision 2025-11-25.
const URL_ELICITATION_REQUIRED: ErrorCode = ErrorCode(-32042);

/// Why a request has no result.
pub(in crate::mcp) struct Failure {
    pub(in crate::mcp) error: ToolError,
    /// The server's own error, if it answered with one.
    pub(in crate::mcp) answer: Option<Box<ErrorData>>,
    pub(super) ends_connection: bool,
    /// A new connection may fare better, and sending the request there repeats no write.
    pub(super) may_resend: bool,
}

impl Failure {
    /// The connection failed before the request went out.
    pub(super) fn unsent(error: ToolError) -> Self {
        Self { error: error.refused(), answer: None, ends_connection: true, may_resend: true }
    }
}

impl From<ServiceError> for Failure {
    fn from(cause: ServiceError) -> Self {
        let (error, ends_connection) = (of_request(&cause), ends_connection(&cause));
        let may_resend = is_stale(&cause);
        let answer = match cause {
            ServiceError::McpError(answer) => Some(Box::new(answer)),
            _ => None,
        };
        Self { error, answer, ends_connection: ends_connection || may_resend, may_resend }
    }
}

/// Does `work` in a task of its own, which goes on if its caller is dropped.
pub(super) async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, ToolError>> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::spawn(work).await.map_err(|error| ToolError::new(Signal::Bug, error))?
}

/// Older servers exit at `server/discover`, name only older revisions, or answer with an empty
/// result or with their 5xx for a missing session.
pub(super) fn may_be_of_older_server(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::ConnectionClosed(_)
        | ClientInitializeError::NoCompatibleProtocolVersion { .. }
        | ClientInitializeError::ExpectedInitResult(_)
        | ClientInitializeError::ResponseDecode { .. } => true,
        ClientInitializeError::TransportError { error, .. } => matches!(
            error.error.downcast_ref(),
            Some(HttpError::HttpStatus(failed)) if failed.status >= 500
        ),
        _ => false,
    }
}

pub(super) fn of_handshake(error: ClientInitializeError) -> ToolError {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => of_handshake(*fallback),
        ClientInitializeError::TransportError { error, .. } => of_transport(&error),
        ClientInitializeError::ConnectionClosed(_) => lost(Signal::Transient, error),
        _ => ToolError::new(Signal::Unknown, error),
    }
}

fn of_request(error: &ServiceError) -> ToolError {
    match error {
        ServiceError::McpError(answer) => of_answer(answer),
        ServiceError::TransportSend(error) => of_transport(error),
        ServiceError::TransportClosed | ServiceError::Cancelled { .. } => {
            lost(Signal::Transient, error)
        }
        ServiceError::Timeout { .. } => ToolError::new(Signal::Timeout, error),
        _ => lost(Signal::Unknown, error),
    }
}

/// Whether the request was turned away unread, by a server that is no longer the one we connected to.
fn is_stale(error: &ServiceError) -> bool {
    match error {
        ServiceError::McpError(answer) => answer.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        ServiceError::TransportSend(sent) => {
            matches!(sent.error.downcast_ref(), Some(HttpError::SessionExpired))
                || is_broken_pipe(sent)
        }
        _ => false,
    }
}

/// The child had stopped reading before the request's line was complete.
fn is_broken_pipe(sent: &DynamicTransportError) -> bool {
    sent.error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

/// The guess for a server that cannot be asked with a ping. One that is busy has not lost its session.
fn ends_connection(error: &ServiceError) -> bool {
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
        ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY | URL_ELICITATION_REQUIRED => {
            let why = format!("The tool needs what this client lacks: {}", answer.message);
            ToolError::new(Signal::Rejected, why).refused()
        }
        ErrorCode::PARSE_ERROR
        | ErrorCode::INVALID_REQUEST
        | ErrorCode::HEADER_MISMATCH
        | ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => {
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

fn of_transport(sent: &DynamicTransportError) -> ToolError {
    match sent.error.downcast_ref() {
        Some(error) => of_http(error),
        None if is_broken_pipe(sent) => ToolError::new(Signal::Transient, &sent.error).refused(),
        None => lost(Signal::Transient, &sent.error),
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
        HttpError::SessionExpired => ToolError::new(Signal::Transient, error).refused(),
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
pub(super) fn status_and_body(text: &str) -> Option<(u16, &str)> {
    let (status_line, body) = text.strip_prefix("HTTP ")?.split_once(": ")?;
    Some((status_line.get(..3)?.parse().ok()?, body))
}

/// rmcp falls back to `initialize` after ten seconds. A server that starts slower than that still
/// reads `server/discover` first, and then refuses the older handshake.
pub(super) fn is_of_slow_newer_server(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
            is_of_slow_newer_server(fallback)
        }
        ClientInitializeError::JsonRpcError(answer) => {
            answer.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION
        }
        _ => false,
    }
}
