//! What each scope has spent, as running totals by the minute.

use foldhash::HashMap;

use super::record::{RunRecord, StepRecord};
use crate::id::Id;
use crate::time::Timestamp;

/// A scope in memory keeps about this many totals, however long it spends.
const TOTALS: usize = 2048;

/// What a step adds to the spending of its run's scope.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    /// The [`account`](Self::account) of the scope.
    pub account: Id,
    /// The [`minute`](Self::minute) in which the step ended.
    pub minute: i64,
    /// In billionths.
    pub amount: u64,
}

impl Charge {
    /// `None` if the run has no scope, or the step cost nothing.
    pub fn of(run: &RunRecord, step: &StepRecord) -> Option<Self> {
        let amount = Some(step.usage()?.cost_billionths).filter(|amount| *amount > 0)?;
        let account = Self::account(run.scope.as_deref()?);
        Some(Self { account, minute: Self::minute(step.ended), amount })
    }

    /// Spending outlasts pruning, so it is kept without the scope's name.
    pub fn account(scope: &str) -> Id {
        Id::of(&["spending", scope])
    }

    /// Minutes since 1970.
    pub fn minute(at: Timestamp) -> i64 {
        at.as_micros() / 60_000_000
    }
}

/// For each account, the total at the end of each minute in which it spent.
#[derive(Default)]
pub(super) struct Spending(HashMap<Id, Vec<(i64, u64)>>);

impl Spending {
    pub(super) fn add(&mut self, Charge { account, minute, amount }: Charge) {
        let totals = self.0.entry(account).or_default();
        let (last, total) = totals.last().copied().unwrap_or((i64::MIN, 0));
        totals.pop_if(|_| last >= minute);
        let now = last.max(minute);
        totals.push((now, total.saturating_add(amount)));
        if totals.len() > TOTALS {
            // What a dropped total spent counts as spent at the next, which errs towards the budget.
            totals.reverse();
            totals.dedup_by(|older, kept| kept.0 - older.0 <= (now - kept.0) / 64);
            totals.reverse();
        }
    }

    pub(super) fn since(&self, account: Id, minute: i64) -> u64 {
        let totals = self.0.get(&account).map_or(&[][..], Vec::as_slice);
        let total = |totals: &[(i64, u64)]| totals.last().map_or(0, |(_, total)| *total);
        total(totals) - total(&totals[..totals.partition_point(|(at, _)| *at < minute)])
    }
}
