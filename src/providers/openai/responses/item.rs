//! One item of a response's output, and what it adds to the reply.

use resilience_core::model::{Reply, ToolCall};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::kept::Slot;
use crate::providers::body::{non_empty, without_nulls};

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    #[default]
    Message,
    FunctionCall,
    Reasoning,
    /// Such as a call of one of the server's own tools.
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Item {
    #[serde(rename = "type")]
    pub(super) kind: Kind,
    id: Option<String>,
    phase: Option<String>,
    content: Value,
    call_id: Option<String>,
    name: Option<String>,
    #[serde(deserialize_with = "arguments")]
    pub(super) arguments: String,
    summary: Option<Value>,
    encrypted_content: Option<String>,
    /// What a message says, from its deltas or its content.
    #[serde(skip)]
    pub(super) text: String,
    #[serde(skip)]
    pub(super) refusal: String,
    #[serde(skip)]
    pub(super) is_done: bool,
}

impl Item {
    pub(super) fn of_kind(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// The item as a server states it when it is whole.
    pub(super) fn done(mut self) -> Self {
        if self.kind == Kind::Message {
            self.text.extend(self.content.as_str());
            for part in self.content.as_array().into_iter().flatten() {
                match part["type"].as_str() {
                    Some("output_text" | "text") => self.text.extend(part["text"].as_str()),
                    Some("refusal") => self.refusal.extend(part["refusal"].as_str()),
                    _ => {}
                }
            }
        }
        Self { is_done: true, ..self }
    }

    /// Whether `other` states this item again. Some gateways give all items one index.
    pub(super) fn is_restated_by(&self, other: &Self) -> bool {
        let is_same = |own: &Option<String>, other: &Option<String>| own.is_some() && own == other;
        match self.kind {
            kind if kind != other.kind => false,
            Kind::FunctionCall if self.call_id.is_some() => self.call_id == other.call_id,
            _ => is_same(&self.id, &other.id),
        }
    }

    /// Whether `other` is the end of this item, whose id a gateway may change on the way.
    pub(super) fn is_ended_by(&self, other: &Self) -> bool {
        let is_another_call = self.call_id.is_some() && other.call_id.is_some();
        self.is_restated_by(other) || (self.kind == other.kind && !self.is_done && !is_another_call)
    }

    /// Takes the place of `open`, and keeps from it what the server has not repeated.
    pub(super) fn replace(mut self, open: &mut Self) {
        for (stated, streamed) in [
            (&mut self.text, &mut open.text),
            (&mut self.refusal, &mut open.refusal),
            (&mut self.arguments, &mut open.arguments),
        ] {
            if stated.is_empty() {
                std::mem::swap(stated, streamed);
            }
        }
        self.call_id = self.call_id.or(open.call_id.take());
        self.name = self.name.or(open.name.take());
        *open = self;
    }

    /// Adds the item to the reply, and returns what it takes to send it back.
    pub(super) fn add_to(self, reply: &mut Reply) -> Option<Slot> {
        match self.kind {
            Kind::Message => {
                reply.text += &self.text;
                Some(Slot::Message { id: self.id, phase: self.phase, bytes: self.text.len() })
            }
            Kind::FunctionCall => {
                reply.calls.push(ToolCall {
                    id: self.call_id.or(self.id.clone()).unwrap_or_default(),
                    name: self.name.unwrap_or_default(),
                    arguments: self.arguments,
                });
                Some(Slot::Call { id: self.id })
            }
            // Until the item is done, its encrypted content may be incomplete.
            Kind::Reasoning if self.is_done => {
                let encrypted = self.encrypted_content.filter(|content| !content.is_empty());
                let content = self.content.as_array().and_then(non_empty);
                // With neither, the server would look the id up, and it has stored nothing.
                (encrypted.is_some() || content.is_some()).then(|| {
                    Slot::Reasoning(without_nulls(json!({
                        "type": "reasoning",
                        "id": self.id,
                        "summary": self.summary.unwrap_or_else(|| json!([])),
                        "content": content,
                        "encrypted_content": encrypted,
                    })))
                })
            }
            Kind::Reasoning | Kind::Other => None,
        }
    }
}

/// Some servers send the object itself instead of its text.
pub(super) fn arguments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let raw = Option::<Box<RawValue>>::deserialize(deserializer)?;
    let unquote = |raw: Box<RawValue>| {
        serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned())
    };
    Ok(raw.map(unquote).unwrap_or_default())
}
