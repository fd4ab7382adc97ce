//! The tokens and the money that replies cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Tokens spent. A count that the provider does not report is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens read, cached ones included.
    pub input_tokens: u64,
    /// Tokens written, reasoning included.
    pub output_tokens: u64,
    /// The part of `input_tokens` that was read from the provider's cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached_tokens: u64,
    /// The part of `input_tokens` that was written to that cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// The part of `output_tokens` that was reasoning.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reasoning_tokens: u64,
    /// The [`cost`](Self::cost) as a whole number, so that sums are exact.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) cost_billionths: u64,
}

impl Usage {
    /// This many tokens read and written, with no cache and no reasoning.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Tokens read and written.
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// What the tokens cost, by the [prices](crate::agent::AgentBuilder::price) that the agent was given.
    pub fn cost(self) -> f64 {
        amount(self.cost_billionths)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        for (sum, more) in [
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.cached_tokens, other.cached_tokens),
            (&mut self.cache_write_tokens, other.cache_write_tokens),
            (&mut self.reasoning_tokens, other.reasoning_tokens),
            (&mut self.cost_billionths, other.cost_billionths),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

/// A negative amount, or one that is no number, is nothing.
pub(crate) fn billionths(amount: f64) -> u64 {
    (amount * 1e9).round() as u64
}

pub(crate) fn amount(billionths: u64) -> f64 {
    billionths as f64 / 1e9
}

pub(crate) fn is_zero<N: Default + PartialEq>(count: &N) -> bool {
    *count == N::default()
}
