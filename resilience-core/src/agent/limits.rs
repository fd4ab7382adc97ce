//! All of a run's limits in one value, and what has been spent against them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Usage;
use crate::run::Limit;
use crate::sync::lock;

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

/// Counts a run, or a sub-agent's task, against its limits.
pub(super) struct Meter {
    limits: RunLimits,
    /// A sub-agent's tokens and calls also count for the agents above it. Its steps do not.
    parent: Option<Arc<Meter>>,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    /// What the whole run has used.
    usage: Usage,
    /// What it has used since it was last started or resumed. The two counts below cover the same span.
    new_usage: Usage,
    steps: u32,
    tool_calls: u32,
}

impl Meter {
    pub(super) fn new(limits: RunLimits) -> Arc<Self> {
        Arc::new(Self { limits, parent: None, spent: Mutex::default() })
    }

    /// The meter of a sub-agent's task.
    pub(super) fn below(self: &Arc<Self>, limits: RunLimits) -> Arc<Self> {
        Arc::new(Self { limits, parent: Some(Arc::clone(self)), spent: Mutex::default() })
    }

    /// This meter and those above it.
    fn line(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |meter| meter.parent.as_deref())
    }

    pub(super) fn usage(&self) -> Usage {
        lock(&self.spent).usage
    }

    /// Adds tokens, whichever model has used them.
    pub(super) fn add_usage(&self, usage: Usage, replayed: bool) {
        for mut spent in self.line().map(|meter| lock(&meter.spent)) {
            spent.usage += usage;
            if !replayed {
                spent.new_usage += usage;
            }
        }
    }

    pub(super) fn add_step(&self, replayed: bool) {
        lock(&self.spent).steps += u32::from(!replayed);
    }

    pub(super) fn has_new_step(&self) -> bool {
        lock(&self.spent).steps > 0
    }

    /// Counts a call before it is made, since sub-agents that work together draw on one limit.
    pub(super) fn add_call(&self) {
        self.line().for_each(|meter| lock(&meter.spent).tool_calls += 1);
    }

    /// Takes back a call that turned out to be replayed.
    pub(super) fn take_back_call(&self) {
        self.line().for_each(|meter| lock(&meter.spent).tool_calls -= 1);
    }

    pub(super) fn calls_left(&self) -> usize {
        let left = |meter: &Self| {
            let limit = meter.limits.tool_calls.unwrap_or(DEFAULT_TOOL_CALLS);
            limit.saturating_sub(lock(&meter.spent).tool_calls) as usize
        };
        self.line().map(left).min().unwrap_or_default()
    }

    /// Whether `limit` is one that sub-agents share, and is reached here or above.
    pub(super) fn has_used_up(&self, limit: Limit) -> bool {
        self.line().any(|meter| match limit {
            Limit::ToolCalls => meter.calls_left() == 0,
            Limit::Tokens => {
                meter.limits.tokens.is_some_and(|most| lock(&meter.spent).new_usage.total() >= most)
            }
            _ => false,
        })
    }

    /// The limit that allows no further reply.
    pub(super) fn reached(&self) -> Option<Limit> {
        if lock(&self.spent).steps >= self.limits.steps.unwrap_or(DEFAULT_STEPS) {
            return Some(Limit::Steps);
        }
        Some(Limit::Tokens).filter(|limit| self.has_used_up(*limit))
    }
}
