//! Classifying HTTP responses.

use http::HeaderMap;
use serde_json::Value;

use super::{Signal, ToolError};

pub(super) const MAX_BODY_BYTES: usize = 64 * 1024;

impl ToolError {
    /// Classifies a failed HTTP response.
    pub fn from_http(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let signal = match status {
            401 => Signal::Auth,
            402 => Signal::Quota,
            403 | 409 => Signal::Rejected,
            404 => Signal::NotFound,
            408 | 504 => Signal::Timeout,
            429 => Signal::RateLimit,
            400..500 => Signal::InvalidInput,
            500.. => Signal::Transient,
            _ => Signal::Unknown,
        };
        let mut error = Self::new(signal, super::text::cut(body, MAX_BODY_BYTES))
            .with_own_text(&format!("HTTP {status}"))
            .with_status(status);
        if let Some(wait) = headers.get("retry-after").and_then(|v| v.to_str().ok()?.parse().ok()) {
            error = error.with_retry_after(std::time::Duration::from_secs(wait));
        }
        if headers.get("x-should-retry").is_some_and(|value| value == "false") {
            error = error.without_retry();
        }
        if status == 503 { error.refused() } else { error }
    }

    /// Classifies an error envelope inside a successful response or a stream event.
    pub fn from_payload(payload: &Value) -> Option<Self> {
        let error = payload.get("error").filter(|error| !error.is_null())?;
        Some(Self::new(Signal::Transient, error))
    }
}
