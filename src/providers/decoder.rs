//! What turns a provider's payloads into a reply.

use resilience_core::error::{Signal, ToolError};
use resilience_core::model::{Reply, Usage};
use serde::de::DeserializeOwned;

/// Receives each piece of text, and `""` for any other progress.
pub(super) type Progress<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// Builds a reply from a whole body, or from the events of a stream.
pub(super) trait Decoder: Send {
    /// The JSON of a body or an event.
    type Payload: DeserializeOwned;

    /// Takes in the next payload.
    fn read(&mut self, payload: Self::Payload, progress: Progress<'_>) -> Result<(), ToolError>;

    /// How much of the reply has arrived.
    fn stage(&self) -> Stage;

    /// The tokens that have been reported so far.
    fn usage(&self) -> Usage;

    /// The reply, or the failure that it turned out to be.
    fn finish(self) -> Result<Reply, ToolError>;
}

/// How much of a reply has arrived.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// No payload of this protocol has arrived.
    #[default]
    Waiting,
    /// Part of the turn.
    Started,
    /// The whole turn. Its usage may still follow.
    Finished,
    /// The whole turn and its usage.
    Closed,
}

/// The failure of a turn that the provider ended for this reason.
pub(super) fn stopped(signal: Signal, reason: &str) -> ToolError {
    ToolError::new(signal, format!("the provider stopped the reply: {reason}"))
}
