//! What a model's tokens cost.

use crate::usage::{Usage, billionths};

/// What a million tokens of a model cost, in the currency of your budgets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
    cached: f64,
    cache_write: f64,
}

impl Price {
    /// The prices of tokens read and written. Those of the cache are that of `input` unless stated.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self { input, output, cached: input, cache_write: input }
    }

    /// The price of tokens that are read from the provider's cache.
    #[must_use]
    pub fn cached(self, cached: f64) -> Self {
        Self { cached, ..self }
    }

    /// The price of tokens that are written to that cache.
    #[must_use]
    pub fn cache_write(self, cache_write: f64) -> Self {
        Self { cache_write, ..self }
    }

    pub(crate) fn is_valid(self) -> bool {
        let prices = [self.input, self.output, self.cached, self.cache_write];
        prices.iter().all(|price| price.is_finite() && *price >= 0.0)
    }

    /// `usage` with its cost.
    pub(super) fn charge(self, usage: Usage) -> Usage {
        let of_cache = usage.cached_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(of_cache), self.input),
            (usage.cached_tokens, self.cached),
            (usage.cache_write_tokens, self.cache_write),
            (usage.output_tokens, self.output),
        ];
        let cost: f64 = parts.iter().map(|(tokens, price)| *tokens as f64 * price / 1e6).sum();
        Usage { cost_billionths: billionths(cost), ..usage }
    }
}
