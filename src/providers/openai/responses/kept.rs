//! The reasoning and labels that the Responses API needs back in later requests.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The items of one turn, in order.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    pub(super) items: Vec<Slot>,
}

/// One item. Text and calls are taken from the transcript, which may have been redacted since.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Slot {
    Reasoning(Value),
    Message { id: Option<String>, phase: Option<String>, bytes: usize },
    Call { id: Option<String> },
}
