//! The parameters that all providers share.

use serde_json::Value;

/// How hard a model thinks before it answers. Not every model accepts every choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reasoning {
    /// Not at all.
    Off,
    /// Briefly.
    Low,
    /// Moderately.
    Medium,
    /// At length.
    High,
    /// For at most this many tokens. OpenAI takes no budget, and gets the nearest effort.
    Budget(u32),
}

impl Reasoning {
    pub(super) fn effort(self) -> &'static str {
        match self {
            Self::Off | Self::Budget(0) => "none",
            Self::Low | Self::Budget(..=2048) => "low",
            Self::Medium | Self::Budget(..=8192) => "medium",
            Self::High | Self::Budget(_) => "high",
        }
    }

    pub(super) fn budget(self) -> u32 {
        match self {
            Self::Off => 0,
            Self::Low => 2048,
            Self::Medium => 8192,
            Self::High => 24_576,
            Self::Budget(tokens) => tokens,
        }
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
}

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
