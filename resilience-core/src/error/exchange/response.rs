//! Checking a response.

use std::time::Duration;

use reqwest::Response;

use crate::error::text::cut_at_word;
use crate::error::{Progress, ToolError};

const MAX_BODY_BYTES: usize = 64 * 1024;

/// A stalled body must not turn a clear refusal into a timeout.
const MAX_BODY_TIME: Duration = Duration::from_secs(5);

/// Turns a failed response into a [`ToolError`] in one call.
pub trait ResponseExt: Sized {
    /// Passes on a response whose status is below 400, and classifies any other.
    ///
    /// Unlike `error_for_status`, this reads the headers and the body, so the server's wait and its
    /// explanation are kept.
    ///
    /// Inside a write, a response that is not a refusal counts as a step that may have taken effect,
    /// so a later failure of that attempt is no refusal. A response does not show its method, so this
    /// holds for a GET too. [`send_checked`](super::RequestExt::send_checked) tells them apart.
    fn checked(self) -> impl Future<Output = Result<Self, ToolError>> + Send;
}

impl ResponseExt for Response {
    async fn checked(self) -> Result<Self, ToolError> {
        let checked = check(self).await;
        match (&checked, Progress::current()) {
            (Ok(_), Some(progress)) => progress.commit(),
            (Err(error), Some(progress)) if !error.proves_refusal() => progress.note_request(),
            _ => {}
        }
        checked
    }
}

pub(super) async fn check(response: Response) -> Result<Response, ToolError> {
    match response.status().as_u16() {
        ..400 => Ok(response),
        _ => Err(ToolError::from_response(response).await),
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
        let (status, headers) = (response.status().as_u16(), response.headers());
        match is_whole {
            true => Self::from_http(status, headers, &body),
            false => Self::from_partial_http(status, headers, &cut_at_word(&body, MAX_BODY_BYTES)),
        }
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
