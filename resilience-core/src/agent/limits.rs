//! All of a run's limits in one value.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::limit::ScopeBudget;
use crate::run::Worker;

/// The limits that an agent or a task states. What is `None` is left to the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RunLimits {
    pub(super) steps: Option<u32>,
    pub(super) tool_calls: Option<u32>,
    pub(super) tokens: Option<u64>,
    pub(super) time: Option<Duration>,
    pub(super) repeats: Option<u32>,
    /// In billionths.
    pub(super) cost: Option<u64>,
    pub(super) scope_cost: Option<ScopeBudget>,
    /// By the tool's name.
    pub(super) calls_of: BTreeMap<String, u32>,
    pub(super) closing_turn: Option<bool>,
}

impl RunLimits {
    /// These limits, with `others` for those that are not stated.
    pub(super) fn or(self, others: &Self) -> Self {
        Self {
            steps: self.steps.or(others.steps),
            tool_calls: self.tool_calls.or(others.tool_calls),
            tokens: self.tokens.or(others.tokens),
            time: self.time.or(others.time),
            repeats: self.repeats.or(others.repeats),
            cost: self.cost.or(others.cost),
            scope_cost: self.scope_cost.or(others.scope_cost),
            calls_of: others.calls_of.clone().into_iter().chain(self.calls_of).collect(),
            closing_turn: self.closing_turn.or(others.closing_turn),
        }
    }

    /// Why these limits would not hold for the agent of `worker`.
    pub(super) fn problems(&self, worker: &Worker) -> Vec<String> {
        let mut problems = Vec::new();
        if self.cost.is_some() || self.scope_cost.is_some() {
            let chains = worker.team().into_iter().flat_map(|member| member.choices.values());
            let unpriced = BTreeSet::from_iter(chains.flat_map(|chain| chain.unpriced()));
            problems.extend(unpriced.into_iter().map(|model| {
                format!("a budget needs the price of `{model}`; state it with `price`")
            }));
        }
        if self.scope_cost.is_some_and(|budget| budget.period == Some(Duration::ZERO)) {
            problems.push("the period of `max_scope_cost` must be longer than zero".to_owned());
        }
        if self.repeats.is_some_and(|times| times < 2) {
            problems.push(
                "`max_repeats` counts the first call too, so it must be 2 or more".to_owned(),
            );
        }
        let tools = || worker.team().into_iter().flat_map(|member| member.tools.tools());
        let is_unknown = |name: &&String| tools().all(|tool| tool.name() != *name);
        problems.extend(
            self.calls_of.keys().filter(is_unknown).map(|name| {
                format!("`max_calls_of` names `{name}`, which is no tool of this agent")
            }),
        );
        problems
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

        /// Refuses further calls of `tool` once a run has made this many, also after a resume.
        /// The model is told, and the run goes on.
        pub fn max_calls_of(mut self, tool: impl Into<String>, calls: u32) -> Self {
            self.limits().calls_of.insert(tool.into(), calls);
            self
        }

        /// Stops a run that has made one write or failing call this often with nothing new in between,
        /// or has only repeated reads for twice as many turns: 5 by default. The model is warned halfway.
        pub fn max_repeats(mut self, times: u32) -> Self {
            self.limits().repeats = Some(times);
            self
        }

        /// Asks the model no more once a run has used this many tokens, read and written.
        pub fn max_tokens(mut self, tokens: u64) -> Self {
            self.limits().tokens = Some(tokens);
            self
        }

        /// Asks the model no more once a run has cost this much, also after a resume.
        /// Every model needs a [`price`](crate::agent::AgentBuilder::price).
        pub fn max_cost(mut self, amount: f64) -> Self {
            self.limits().cost = Some($crate::usage::billionths(amount));
            self
        }

        /// Asks the model no more once the runs of the run's scope have cost this much within the
        /// last `period`, or ever with `None`. The journal keeps the count.
        pub fn max_scope_cost(
            mut self,
            amount: f64,
            period: impl Into<Option<std::time::Duration>>,
        ) -> Self {
            let (amount, period) = ($crate::usage::billionths(amount), period.into());
            self.limits().scope_cost = Some($crate::limit::ScopeBudget { amount, period });
            self
        }

        /// Stops a run after this long, in mid-call if need be.
        pub fn time_limit(mut self, limit: std::time::Duration) -> Self {
            self.limits().time = Some(limit);
            self
        }

        /// Whether the model gets a turn without tools when a limit is near, to say what was and
        /// was not done. It does by default, and that answer is marked as degraded.
        pub fn closing_turn(mut self, is_given: bool) -> Self {
            self.limits().closing_turn = Some(is_given);
            self
        }
    };
}

pub(super) use limit_setters;
