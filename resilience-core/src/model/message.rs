use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::image::Image;
use crate::secrets::{holds_registered, scrub_secrets};
use crate::usage::{Usage, is_zero};

/// One turn of a conversation, in no provider's format.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    /// What the user said.
    User {
        /// The words.
        text: String,
        /// The pictures that go with them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// What the model said.
    Assistant(Reply),
    /// The result of one call. The results of a turn follow it, in the order of its calls.
    Tool(ToolResult),
}

impl Message {
    /// A user's turn without images.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }
}

/// A model's turn.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// The visible text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The tools that it asks for, in its order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// How many of the first calls a signature in `native` covers. The agent runs them repaired,
    /// but leaves them in the transcript as they were written.
    #[serde(skip_serializing_if = "is_zero")]
    pub signed_calls: usize,
    /// Whether the token limit cut the turn short.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
    /// Whether the provider said that the turn ends in a call, and sent none. The agent asks again.
    #[serde(skip)]
    pub lacks_call: bool,
    /// The tokens that it cost.
    pub usage: Usage,
    /// Provider-specific data, such as signed reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<Box<Native>>,
}

impl Reply {
    /// A turn that is only text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A turn that calls one tool.
    pub fn call(name: impl Into<String>, arguments: impl ToString) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// Adds a parallel call.
    #[must_use]
    pub fn and_call(mut self, name: impl Into<String>, arguments: impl ToString) -> Self {
        self.calls.push(ToolCall {
            id: String::new(),
            name: name.into(),
            arguments: arguments.to_string(),
        });
        self
    }

    /// Without registered secrets in what it says. Signed reasoning cannot be edited, so it is dropped.
    pub(super) fn scrubbed(mut self) -> Self {
        if let Cow::Owned(text) = scrub_secrets(&self.text) {
            self.text = text;
        }
        self.native.take_if(|native| holds_registered(&native.data));
        self
    }
}

/// Reasoning and signatures, which are replayed to the provider that made them and to no other.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Native {
    /// Identifies the model and server that produced it. The client chooses the format.
    pub origin: String,
    /// The provider's own blocks.
    pub data: Value,
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolCall {
    /// Pairs the call with its result. The agent replaces one that is empty or was used before.
    pub id: String,
    /// The tool's name as the model wrote it.
    pub name: String,
    /// The arguments as the model wrote them. In a transcript they are always a JSON object.
    pub arguments: String,
}

/// What the model is told about one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolResult {
    /// The id of the call.
    pub id: String,
    /// The name in the call.
    pub name: String,
    /// The result or the feedback.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// The pictures in the result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}
