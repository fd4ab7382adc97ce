use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Signal;

/// The classification of a failure, for metrics and for programs that act on it. It holds no text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SignalRecord {
    /// The kind of failure.
    pub signal: Signal,
    /// How much attention it needs.
    pub severity: Severity,
    /// What to do next.
    pub suggested_action: SuggestedAction,
    /// The wait that the service asked for, in milliseconds, rounded up.
    pub wait_ms: Option<u64>,
    /// Whether the same request can succeed later.
    pub retryable: bool,
}

/// How much attention a failure needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It may pass by itself.
    Warning,
    /// This request will not succeed, but the run can go on.
    Error,
    /// The run stops until a person mends the cause.
    Fatal,
}

/// What to do about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SuggestedAction {
    /// Send the same request again.
    Retry,
    /// Send the same request again after a pause.
    Wait,
    /// Change the request.
    CorrectInput,
    /// Send a shorter request.
    ShrinkInput,
    /// Use another tool or model.
    FallBack,
    /// Accept the refusal and tell the user.
    Report,
    /// Stop, and ask a person.
    Stop,
}

impl SignalRecord {
    pub(super) fn of(signal: Signal, retryable: bool, wait: Option<Duration>) -> Self {
        let (severity, suggested_action) = match signal {
            _ if signal.stops_run() => (Severity::Fatal, SuggestedAction::Stop),
            _ if retryable && (wait.is_some() || signal == Signal::RateLimit) => {
                (Severity::Warning, SuggestedAction::Wait)
            }
            _ if retryable => (Severity::Warning, SuggestedAction::Retry),
            Signal::InvalidInput | Signal::NotFound => {
                (Severity::Error, SuggestedAction::CorrectInput)
            }
            Signal::ContextOverflow => (Severity::Error, SuggestedAction::ShrinkInput),
            _ if signal.falls_back() => (Severity::Error, SuggestedAction::FallBack),
            _ => (Severity::Error, SuggestedAction::Report),
        };
        let wait_ms = wait.and_then(|wait| wait.as_nanos().div_ceil(1_000_000).try_into().ok());
        Self { signal, severity, suggested_action, wait_ms, retryable }
    }
}
