//! Counts a run, or a sub-agent's task, against its limits.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::limits::RunLimits;
use crate::id::Id;
use crate::limit::{Allowance, Limit};
use crate::model::Usage;
use crate::sync::lock;

const DEFAULT_STEPS: u32 = 50;
const DEFAULT_TOOL_CALLS: u32 = 500;
const DEFAULT_REPEATS: u32 = 5;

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
    /// How often the whole run has called each tool that has a cap.
    calls_of: BTreeMap<String, u32>,
    /// How often it has sent, paid, created or deleted the same thing since the user last wrote.
    acts: HashMap<Id, u32>,
    /// One of those has been done too often.
    is_looping: bool,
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

    pub(super) fn new_usage(&self) -> Usage {
        lock(&self.spent).new_usage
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

    /// How many more calls of `tool` its caps allow. `None` if it has none.
    pub(super) fn calls_left_of(&self, tool: &str) -> Option<u32> {
        let left = |meter: &Self| {
            let cap = meter.limits.calls_of.get(tool)?;
            Some(cap.saturating_sub(lock(&meter.spent).calls_of.get(tool).copied().unwrap_or(0)))
        };
        self.line().filter_map(left).min()
    }

    /// Counts calls of a tool that has a cap, or takes some back.
    pub(super) fn add_calls_of(&self, tool: &str, calls: i32) {
        for mut spent in self.line().map(|meter| lock(&meter.spent)) {
            let made = spent.calls_of.entry(tool.to_owned()).or_default();
            *made = made.saturating_add_signed(calls);
        }
    }

    pub(super) fn calls_of(&self) -> BTreeMap<String, u32> {
        lock(&self.spent).calls_of.clone()
    }

    pub(super) fn max_repeats(&self) -> u32 {
        self.limits.repeats.unwrap_or(DEFAULT_REPEATS)
    }

    /// Counts an act, of which `most` are allowed. Returns how often all agents of the run have done it.
    pub(super) fn add_act(&self, act: Id, most: u32) -> u32 {
        let mut times = 0;
        for mut spent in self.line().map(|meter| lock(&meter.spent)) {
            times = *spent.acts.entry(act).and_modify(|times| *times += 1).or_insert(1);
            spent.is_looping |= times >= most;
        }
        times
    }

    pub(super) fn forget_acts(&self) {
        let mut spent = lock(&self.spent);
        (spent.acts, spent.is_looping) = Default::default();
    }

    /// Whether `limit` is one that sub-agents share, and is reached here or above.
    pub(super) fn has_used_up(&self, limit: Limit) -> bool {
        self.line().any(|meter| match limit {
            Limit::ToolCalls => meter.calls_left() == 0,
            Limit::Tokens => {
                meter.limits.tokens.is_some_and(|most| meter.new_usage().total() >= most)
            }
            Limit::Cost => {
                meter.limits.cost.is_some_and(|most| meter.usage().cost_billionths >= most)
            }
            Limit::Repeats => lock(&meter.spent).is_looping,
            // The host has found that out.
            Limit::ScopeCost => meter.limits.scope_cost.is_some(),
            _ => false,
        })
    }

    pub(super) fn allowance(&self) -> Allowance {
        let of_scope = self.line().filter_map(|meter| meter.limits.scope_cost).collect();
        Allowance { is_used_up: self.has_used_up(Limit::Cost), of_scope }
    }

    /// The limit that allows no further reply. Money is left to the [`allowance`](Self::allowance).
    pub(super) fn reached(&self) -> Option<Limit> {
        if lock(&self.spent).steps >= self.limits.steps.unwrap_or(DEFAULT_STEPS) {
            return Some(Limit::Steps);
        }
        Some(Limit::Tokens).filter(|limit| self.has_used_up(*limit))
    }

    /// Whether `limit` leads to a closing turn. A parent's limit stops a sub-agent where it is, so
    /// that a resume can take its task up.
    pub(super) fn closes_at(&self, limit: Limit) -> bool {
        self.limits.closing_turn.unwrap_or(true)
            && self.parent.as_ref().is_none_or(|parent| !parent.has_used_up(limit))
    }

    /// The limit that leaves room for one more reply like `last`, but not for a second.
    pub(super) fn near(&self, elapsed: Duration, (last, took): (Usage, Duration)) -> Option<Limit> {
        let Spent { usage, new_usage, steps, tool_calls, .. } = *lock(&self.spent);
        let RunLimits { tokens, cost, time, .. } = self.limits;
        let fills = |used: u64, more: u64, limit: Option<u64>| {
            limit.is_some_and(|limit| used.saturating_add(more) >= limit)
        };
        let limits = [
            (Limit::Steps, steps > 0 && steps + 1 >= self.limits.steps.unwrap_or(DEFAULT_STEPS)),
            (Limit::Tokens, fills(new_usage.total(), last.total(), tokens)),
            (Limit::Cost, fills(usage.cost_billionths, last.cost_billionths, cost)),
            (Limit::Time, time.is_some_and(|time| time.saturating_sub(elapsed) / 2 < took)),
        ];
        // With no work done there is nothing to report, and each resume has to get somewhere.
        let applies =
            |(limit, is_near): &(Limit, bool)| *is_near && tool_calls > 0 && self.closes_at(*limit);
        limits.into_iter().find(applies).map(|(limit, _)| limit)
    }
}
