//! Messages as JSON, which is all that the proxy needs to know of most.

use rmcp::ErrorData;
use rmcp::model::ClientCapabilities;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::scrub_secrets;

/// A task would finish a write where the gate cannot see it, so neither side is offered any.
pub(super) const TASKS: &str = "io.modelcontextprotocol/tasks";

fn unreadable(error: serde_json::Error) -> ErrorData {
    ErrorData::internal_error(format!("a message cannot be passed on: {error}"), None)
}

/// The same JSON as another type.
pub(super) fn convert<T: DeserializeOwned>(message: impl Serialize) -> Result<T, ErrorData> {
    serde_json::to_value(message).and_then(serde_json::from_value).map_err(unreadable)
}

/// The same without the keys that the servers were given.
pub(super) fn scrubbed<T: DeserializeOwned>(message: impl Serialize) -> Result<T, ErrorData> {
    let json = serde_json::to_string(&message).map_err(unreadable)?;
    serde_json::from_str(&scrub_secrets(&json)).map_err(unreadable)
}

pub(super) fn without_tasks(mut capabilities: ClientCapabilities) -> ClientCapabilities {
    capabilities.extra.remove("tasks");
    capabilities.extensions.as_mut().map(|extensions| extensions.remove(TASKS));
    capabilities
}
