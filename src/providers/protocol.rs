//! What differs from one provider's API to the next.

use resilience_core::error::{Signal, ToolError};
use resilience_core::model::{Reply, Request, Usage};
use serde::de::DeserializeOwned;

use super::Client;

/// Receives each piece of text, and `""` for any other progress.
pub(super) type Progress<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// A wire format.
pub(super) trait Protocol: Default + Send + Sync + Sized + 'static {
    /// The provider's own server.
    const BASE_URL: &str;
    /// The environment variable that names another server.
    const URL_VARIABLE: &str;
    /// The environment variables that may hold the key, the preferred one first.
    const KEY_VARIABLES: &[&str];
    /// The header that carries the key, and what goes before the key in it.
    const KEY_HEADER: (&str, &str);
    /// Other headers that every request needs.
    const HEADERS: &[(&str, &str)] = &[];

    /// The provider's name in the OpenTelemetry conventions.
    fn provider(client: &Client<Self>) -> &'static str;

    /// Renders a request, has `client` send it, and reads the reply.
    fn ask(
        client: &Client<Self>,
        request: Request<'_>,
    ) -> impl Future<Output = Result<Reply, ToolError>> + Send;
}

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
