//! Classifies the failures of rig's providers.

use rig_core::ProviderResponseError;
use rig_core::completion::{CompletionResponse, FinishReason};
use rig_core::error::ProviderError;
use rig_core::http_client::Error as HttpError;
use rig_core::message::StopReason;

use crate::{Signal, ToolError};

pub(super) fn of_request(error: &ProviderError) -> ToolError {
    if let Some(response) = error.provider_response() {
        return of_response(response).sent_by_provider();
    }
    let signal = match error {
        ProviderError::Http(http) => match &**http {
            HttpError::Instance(cause) => match ToolError::from_error(&**cause) {
                known if known.signal() != Signal::Unknown => return known,
                _ => by_verdict(error.is_retryable()),
            },
            _ => by_verdict(error.is_retryable()),
        },
        ProviderError::Truncated | ProviderError::Json(_) => Signal::Transient,
        ProviderError::Response(_) => Signal::BadGeneration,
        // Bad configuration, which only a person can mend.
        ProviderError::Url(_) | ProviderError::UnsupportedOption(_) => Signal::Auth,
        _ => by_verdict(error.is_retryable()),
    };
    ToolError::new(signal, error)
}

fn of_response(response: &ProviderResponseError) -> ToolError {
    let ProviderResponseError { status, headers, body, .. } = response;
    if response.refusal {
        return ToolError::new(Signal::ContentFilter, body);
    }
    if let Some(status) = status.filter(|status| !status.is_success()) {
        return ToolError::from_http(status.as_u16(), &headers.clone().unwrap_or_default(), body);
    }
    let payload = serde_json::from_str(body).unwrap_or_default();
    ToolError::from_payload(&payload)
        .unwrap_or_else(|| ToolError::new(by_verdict(response.is_retryable()), body))
}

/// A turn that the provider answered, and then gave up or refused. Its calls must not run.
pub(super) fn of_turn(response: &CompletionResponse) -> Option<ToolError> {
    let (StopReason::Error(reason) | StopReason::Aborted(reason)) = response.stop() else {
        return None;
    };
    let signal = match response.finish_reason() {
        Some(FinishReason::ContentFilter) => Signal::ContentFilter,
        Some(FinishReason::Other(why)) if why.contains("context_window") => Signal::ContextOverflow,
        _ => Signal::BadGeneration,
    };
    Some(ToolError::new(signal, reason))
}

fn by_verdict(is_retryable: bool) -> Signal {
    if is_retryable { Signal::Transient } else { Signal::Unknown }
}
