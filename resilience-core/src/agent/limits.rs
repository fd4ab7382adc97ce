//! All of a run's limits in one value, and what has been spent against them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Usage;
use crate::run::Limit;

const DEFAULT_STEPS: u32 = 50;
const DEFAULT_TOOL_CALLS: u32 = 500;

/// The limits that an agent or a task states. What is `None` is left to the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RunLimits {
    pub(super) steps: Option<u32>,
    pub(super) tool_calls: Option<u32>,
    pub(super) tokens: Option<u64>,
    pub(super) time: Option<Duration>,
}

impl RunLimits {
    /// These limits, with `others` for those that are not stated.
    pub(super) fn or(self, others: &Self) -> Self {
        Self {
            steps: self.steps.or(others.steps),
            tool_calls: self.tool_calls.or(others.tool_calls),
            tokens: self.tokens.or(others.tokens),
            time: self.time.or(others.time),
        }
    }
}

/// The setters of a type with a method `limits(&mut self) -> &mut RunLimits`.
macro_rules! limit_setters {
    () => {
        /// Stops a run after this many model replies: 50 by default.
        pub fn max_steps(mut self, steps: u32) -> Self {
            self.limits().steps = Some(steps);
            self
        }

        /// Stops a run before it makes more tool calls than this: 500 by default.
        pub fn max_tool_calls(mut self, calls: u32) -> Self {
            self.limits().tool_calls = Some(calls);
            self
        }

        /// Asks the model no more once a run has used this many tokens, read and written.
        pub fn max_tokens(mut self, tokens: u64) -> Self {
            self.limits().tokens = Some(tokens);
            self
        }

        /// Stops a run after this long, in mid-call if need be.
        pub fn time_limit(mut self, limit: std::time::Duration) -> Self {
            self.limits().time = Some(limit);
            self
        }
    };
}

pub(super) use limit_setters;

/// Counts a run against its limits.
pub(super) struct Meter {
    limits: RunLimits,
    /// What the whole run has used.
    pub(super) usage: Usage,
    /// What it has used since it was last started or resumed. The two counts below cover the same span.
    pub(super) new_usage: Usage,
    steps: u32,
    tool_calls: u32,
}

impl Meter {
    pub(super) fn new(limits: RunLimits) -> Self {
        let nothing = Usage::default();
        Self { limits, usage: nothing, new_usage: nothing, steps: 0, tool_calls: 0 }
    }

    /// Adds tokens, whichever model has used them.
    pub(super) fn add_usage(&mut self, usage: Usage, replayed: bool) {
        self.usage += usage;
        if !replayed {
            self.new_usage += usage;
        }
    }

    pub(super) fn add_step(&mut self, replayed: bool) {
        self.steps += u32::from(!replayed);
    }

    pub(super) fn add_call(&mut self, replayed: bool) {
        self.tool_calls += u32::from(!replayed);
    }

    pub(super) fn calls_left(&self) -> usize {
        let limit = self.limits.tool_calls.unwrap_or(DEFAULT_TOOL_CALLS);
        limit.saturating_sub(self.tool_calls) as usize
    }

    /// The limit that allows no further reply.
    pub(super) fn reached(&self) -> Option<Limit> {
        if self.steps >= self.limits.steps.unwrap_or(DEFAULT_STEPS) {
            return Some(Limit::Steps);
        }
        self.limits.tokens.filter(|limit| self.new_usage.total() >= *limit).map(|_| Limit::Tokens)
    }
}
