//! Builds the JSON of a request.

use bytes::Bytes;
use resilience_core::error::{Signal, ToolError};
use serde::Serializer;
use serde_json::Value;

/// The field that holds the conversation, in each protocol.
const CONVERSATION: [&str; 3] = ["messages", "input", "contents"];

/// Leaves out an object's null fields, which some servers refuse.
pub(super) fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Leaves out an empty list, which some servers refuse.
pub(super) fn non_empty<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty())
}

/// Writes the conversation last, so that each request of a run starts with the one before it.
pub(super) fn to_bytes(body: Value) -> Result<Bytes, ToolError> {
    let mut fields = Vec::from_iter(body.as_object().into_iter().flatten());
    fields.sort_by_key(|(name, _)| CONVERSATION.contains(&name.as_str()));
    let mut writer = serde_json::Serializer::new(Vec::new());
    writer.collect_map(fields).map_err(|error| ToolError::new(Signal::Bug, error))?;
    Ok(writer.into_inner().into())
}
