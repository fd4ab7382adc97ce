//! The reasoning that compatible servers need back in later requests.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The reasoning that compatible servers want back.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept {
    /// From DeepSeek and llama.cpp.
    pub(super) reasoning_content: String,
    /// From vLLM and Ollama.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) reasoning: String,
    /// From Mistral, which sends it among the parts of the content.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) thinking: String,
    /// From OpenRouter.
    pub(super) reasoning_details: Vec<Value>,
    /// Gemini's signatures, with the position of the call that bore each.
    pub(super) extra_content: Vec<(usize, Value)>,
}

impl Kept {
    /// Takes in the `reasoning` of a delta, and the thinking in its `content`.
    pub(super) fn add_reasoning(&mut self, reasoning: Option<&Value>, content: Option<&Value>) {
        self.reasoning.extend(reasoning.and_then(Value::as_str));
        for part in content.and_then(Value::as_array).into_iter().flatten() {
            let pieces = part["thinking"].as_array().into_iter().flatten();
            self.thinking.extend(pieces.filter_map(|piece| piece["text"].as_str()));
            self.thinking.extend(part["thinking"].as_str());
        }
    }
}
