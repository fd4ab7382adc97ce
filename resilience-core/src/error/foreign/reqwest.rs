use std::io;
use std::time::Duration;

use http::HeaderMap;
use reqwest::{Error, Response};

use crate::error::chain::{causes, downcast};
use crate::error::text::cut_at_word;
use crate::error::{Signal, ToolError};

const MAX_BODY_BYTES: usize = 64 * 1024;

/// A stalled body must not turn a clear refusal into a timeout.
const MAX_BODY_TIME: Duration = Duration::from_secs(5);

/// Turns a failed response into a [`ToolError`] in one call.
pub trait ResponseExt: Sized {
    /// Passes on a response whose status is below 400, and classifies any other.
    ///
    /// Unlike `error_for_status`, this reads the headers and the body, so the server's wait and its
    /// explanation are kept.
    fn checked(self) -> impl Future<Output = Result<Self, ToolError>> + Send;
}

impl ResponseExt for Response {
    async fn checked(self) -> Result<Self, ToolError> {
        match self.status().as_u16() {
            ..400 => Ok(self),
            _ => Err(ToolError::from_response(self).await),
        }
    }
}

impl ToolError {
    /// Classifies a failed response as [`from_http`](Self::from_http) does, from what arrives of its
    /// body within 5 seconds, up to 64 KiB.
    pub async fn from_response(mut response: Response) -> Self {
        let mut bytes = Vec::new();
        let reading = tokio::time::timeout(MAX_BODY_TIME, read_body(&mut response, &mut bytes));
        let is_whole = reading.await.unwrap_or(false);
        let body = String::from_utf8_lossy(&bytes);
        let body = if is_whole { body } else { cut_at_word(&body, MAX_BODY_BYTES).into() };
        Self::from_http(response.status().as_u16(), response.headers(), &body)
    }
}

/// Returns whether the body ended within the limit.
async fn read_body(response: &mut Response, bytes: &mut Vec<u8>) -> bool {
    while bytes.len() < MAX_BODY_BYTES {
        match response.chunk().await {
            Ok(Some(chunk)) => bytes.extend(chunk.iter().take(MAX_BODY_BYTES - bytes.len())),
            end => return end.is_ok(),
        }
    }
    false
}

/// The text of a reqwest error names the URL, so the model is never given it.
pub(super) fn classify(error: &Error) -> ToolError {
    if let Some(status) = error.status() {
        return ToolError::from_http(status.as_u16(), &HeaderMap::new(), "");
    }
    let io_kinds = || causes(error).filter_map(downcast).map(io::Error::kind);
    if error.is_builder() {
        ToolError::new(Signal::InvalidInput, "The URL or a header of the request is not valid.")
    } else if error.is_connect() {
        let signal = if error.is_timeout() {
            Signal::Timeout
        } else if io_kinds().any(|kind| kind == io::ErrorKind::InvalidData) {
            // A failed TLS handshake, such as an untrusted certificate, does not pass by itself.
            Signal::Unknown
        } else {
            Signal::Transient
        };
        ToolError::new(signal, "").refused()
    } else if error.is_timeout() {
        ToolError::new(Signal::Timeout, "").in_doubt()
    } else if error.is_request() || error.is_body() || broke_off(error) {
        ToolError::new(Signal::Transient, "").in_doubt()
    } else {
        ToolError::new(Signal::Unknown, "").in_doubt()
    }
}

/// reqwest reports a body that stopped arriving as it does one that is not the expected JSON.
fn broke_off(error: &Error) -> bool {
    error.is_decode() && !causes(error).any(|cause| cause.is::<serde_json::Error>())
}
