use std::time::Duration;

use resilience_rules::Backoff;

use crate::error::{Signal, ToolError};
use crate::id::random;

/// Which failures are tried again, how often, and after what pause.
#[derive(Clone, Debug, Default)]
pub(crate) struct Retry {
    pub(crate) retries: u32,
    pub(crate) on: Option<Vec<Signal>>,
    pub(crate) backoff: Option<Backoff>,
}

impl Retry {
    pub(crate) fn covers(&self, error: &ToolError) -> bool {
        error.is_retryable() && self.on.as_ref().is_none_or(|on| on.contains(&error.signal()))
    }

    /// The pause after the failure of attempt `number`, when the server named none.
    pub(crate) fn pause(&self, number: u32, signal: Signal) -> Duration {
        let Backoff { mut start, cap, jitter } = self.backoff.unwrap_or_default();
        match signal {
            Signal::RateLimit => start = start.max(Duration::from_secs(1)),
            Signal::BadGeneration => return Duration::ZERO,
            _ => {}
        }
        let pause = start.saturating_mul(2u32.saturating_pow(number.saturating_sub(1))).min(cap);
        if !jitter {
            return pause;
        }
        // The range slides below the cap, so that callers which have reached it still spread out.
        let spread = pause / 2;
        let longest = pause.saturating_add(spread).min(cap);
        longest.saturating_sub(spread / 1024 * (random() % 1024) as u32)
    }
}
