//! The thinking blocks that Anthropic needs back in later requests.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What it takes to replay a turn with its thinking.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    /// A fingerprint of the request. A signature holds only after the same system prompt, tools and messages.
    pub(super) prefix: String,
    /// The turn's blocks in order.
    pub(super) layout: Vec<Slot>,
}

/// One block of a turn. Text and calls are taken from the transcript, which may have been redacted since.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Slot {
    Thinking(Value),
    Text { bytes: usize },
    Call,
}
