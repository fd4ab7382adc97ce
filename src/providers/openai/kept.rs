//! The reasoning that compatible servers need back in later requests.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The reasoning that compatible servers want back.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept {
    /// From DeepSeek, vLLM and llama.cpp.
    pub(super) reasoning_content: String,
    /// From OpenRouter.
    pub(super) reasoning_details: Vec<Value>,
    /// Gemini's signatures, with the position of the call that bore each.
    pub(super) extra_content: Vec<(usize, Value)>,
}
