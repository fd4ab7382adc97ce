//! The thinking blocks that Anthropic needs back in later requests.

use resilience_core::model::ToolCall;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::Xxh3Default;

/// What it takes to replay a turn with its thinking.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    /// A fingerprint of the request. A signature holds only after the same system prompt, tools and messages.
    pub(super) prefix: String,
    /// The turn's blocks in order.
    pub(super) layout: Vec<Slot>,
    /// A fingerprint of the calls that stand before a thinking block, whose signature covers them too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    calls: Option<String>,
}

impl Kept {
    pub(super) fn new(prefix: String, layout: Vec<Slot>, calls: &[ToolCall]) -> Self {
        let signed = calls.iter().take(signed_calls(&layout)).map(|call| {
            let input = serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({}));
            json!([call.name, input])
        });
        let calls = (signed.len() > 0).then(|| Fingerprint::of(signed));
        Self { prefix, layout, calls }
    }

    /// Whether the signatures still hold with these `tool_use` blocks as the turn's calls.
    pub(super) fn covers(&self, calls: &[Value]) -> bool {
        let signed = calls.iter().take(signed_calls(&self.layout));
        let signed = signed.map(|call| json!([call["name"], call["input"]]));
        self.calls.as_ref().is_none_or(|written| *written == Fingerprint::of(signed))
    }
}

/// One block of a turn. Text and calls are taken from the transcript, which may have been redacted since.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Slot {
    Thinking(Value),
    Text { bytes: usize },
    Call,
}

/// How many calls stand before the last thinking block.
pub(super) fn signed_calls(layout: &[Slot]) -> usize {
    let signed = layout.iter().rev().skip_while(|slot| !matches!(slot, Slot::Thinking(_)));
    signed.filter(|slot| matches!(slot, Slot::Call)).count()
}

/// A running hash of what was sent.
#[derive(Default)]
pub(super) struct Fingerprint(Xxh3Default);

impl Fingerprint {
    fn of(values: impl Iterator<Item = Value>) -> String {
        let mut fingerprint = Self::default();
        values.for_each(|value| fingerprint.extend(&value));
        fingerprint.text()
    }

    pub(super) fn extend(&mut self, value: &Value) {
        self.0.update(value.to_string().as_bytes());
    }

    pub(super) fn text(&self) -> String {
        format!("{:016x}", self.0.digest())
    }
}
