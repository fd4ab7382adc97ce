//! The parameters that all providers share.

use resilience_core::model::{Message, Request};

/// How hard a model thinks before it answers. A model that is known to lack a choice gets the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reasoning {
    /// Not at all.
    Off,
    /// Barely.
    Minimal,
    /// Briefly.
    Low,
    /// Moderately.
    Medium,
    /// At length.
    High,
    /// At greater length than `High`.
    XHigh,
    /// As long as it can.
    Max,
    /// For at most this many tokens. A model that takes no budget gets the nearest effort.
    Budget(u32),
}

impl Reasoning {
    /// A budget as the nearest effort.
    pub(super) fn level(self) -> Self {
        match self {
            Self::Budget(0) => Self::Off,
            Self::Budget(..=2048) => Self::Low,
            Self::Budget(..=8192) => Self::Medium,
            Self::Budget(_) => Self::High,
            level => level,
        }
    }

    pub(super) fn effort(self) -> &'static str {
        match self {
            Self::Off => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
            Self::Budget(_) => self.level().effort(),
        }
    }

    pub(super) fn budget(self) -> u32 {
        match self {
            Self::Off => 0,
            Self::Minimal => 1024,
            Self::Low => 2048,
            Self::Medium => 8192,
            Self::High | Self::XHigh | Self::Max => 24_576,
            Self::Budget(tokens) => tokens,
        }
    }
}

/// Whether the model calls tools.
///
/// `Required` and `Tool` hold only until the conversation has a call in it. Otherwise an agent
/// could never answer, and would be made to repeat a write.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// As it sees fit.
    Auto,
    /// It must not.
    None,
    /// It must call some tool.
    Required,
    /// It must call the tool of this name.
    Tool(String),
}

impl ToolChoice {
    pub(super) fn is_forced(&self) -> bool {
        matches!(self, Self::Required | Self::Tool(_))
    }

    pub(super) fn applies_to(&self, request: Request<'_>) -> bool {
        let is_call = |message: &Message| matches!(message, Message::Assistant(reply) if !reply.calls.is_empty());
        let is_fulfilled =
            self.is_forced() && request.messages.iter().chain(request.left_out).any(is_call);
        !request.tools.is_empty() && !is_fulfilled
    }
}

/// What is `None` is left to the provider.
#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub(super) temperature: Option<f64>,
    pub(super) top_p: Option<f64>,
    pub(super) max_tokens: Option<u32>,
    pub(super) stop: Option<Vec<String>>,
    pub(super) seed: Option<i64>,
    pub(super) reasoning: Option<Reasoning>,
    pub(super) tool_choice: Option<ToolChoice>,
}
