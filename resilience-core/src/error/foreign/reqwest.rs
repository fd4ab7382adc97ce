use std::io;

use http::HeaderMap;
use reqwest::Error;

use crate::error::causes::{causes, downcast};
use crate::error::{Signal, ToolError};

/// The text of a reqwest error names the URL, so the model is never given it.
pub(super) fn classify(error: &Error) -> ToolError {
    if let Some(status) = error.status() {
        return ToolError::from_partial_http(status.as_u16(), &HeaderMap::new(), "");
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
        ToolError::new(Signal::Timeout, "").reply_lost()
    } else if error.is_request() || error.is_body() || broke_off(error) {
        ToolError::new(Signal::Transient, "").reply_lost()
    } else {
        ToolError::new(Signal::Unknown, "").reply_lost()
    }
}

/// reqwest reports a body that stopped arriving as it does one that is not the expected JSON.
fn broke_off(error: &Error) -> bool {
    error.is_decode() && !causes(error).any(|cause| cause.is::<serde_json::Error>())
}
