//! What a journal asks of the place that it is kept in.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::listing::Filter;
use super::record::{RunRecord, StepKind, StepRecord};
use super::shelf::{ShelfAccess, ShelfWork};
use super::spending::Charge;
use super::standing::Amendment;
use super::steps::RecentRuns;
use crate::error::ErrorKind;
use crate::event::Event;
use crate::id::Id;
use crate::time::Timestamp;
use crate::write::{JournalError, Ledger, Stored, Write};

/// The most events that one read gives.
pub const EVENTS_AT_ONCE: u16 = 1024;

/// What a journal is kept in. Changes are durable when their futures complete, take effect in the
/// order of the calls that made them, and do so also if those futures are dropped.
pub trait Backend: Ledger {
    /// Takes the sole right to drive a run. One that is not stored is created from `new`, if given,
    /// and its input goes to [`keep_input`](super::keep_input) in the same change.
    fn open<'a>(&'a self, id: &'a str, new: Option<RunRecord>) -> Stored<'a, Opening>;

    /// Adds a record to a run's steps, and in the same change its [`Charge`] to the scope's spending
    /// and its [`amendment`](StepRecord::amendment) to the run.
    fn append(&self, run: &str, step: StepRecord) -> Stored<'static, ()>;

    /// Like [`append`](Self::append), for a step that a resumed run can derive from its stored write.
    /// It may complete before the record is durable, if no later change of the run is made without it.
    fn append_derivable(&self, run: &str, step: StepRecord) -> Stored<'static, ()> {
        self.append(run, step)
    }

    /// Adds an event to a run's stream, under the next number. Nobody waits for it.
    fn add_event(&self, run: &str, event: Event);

    /// A run's events from the number `first` on, [`EVENTS_AT_ONCE`] at most.
    fn events(&self, run: &str, first: u64) -> Stored<'_, Vec<Event>>;

    /// Changes a run's record.
    fn amend(&self, run: &str, change: Amendment) -> Stored<'static, ()>;

    /// Whether someone holds a run's lease. It is only a hint, which [`open`](Self::open) may overtake.
    fn is_driven(&self, run: &str) -> Stored<'static, bool>;

    /// The [`page`](Filter::page) of all runs, without their inputs.
    fn runs(&self, filter: Filter) -> Stored<'_, Vec<RunRecord>>;

    /// One run.
    fn run<'a>(&'a self, id: &'a str) -> Stored<'a, Option<RunRecord>>;

    /// Runs `work` on the shelf, as one change.
    fn shelve(&self, access: ShelfAccess, work: ShelfWork) -> Stored<'_, Box<dyn Any + Send>>;

    /// A run, and its steps but the first `skipped`, in the order in which they were appended.
    fn steps<'a>(
        &'a self,
        run: &'a str,
        skipped: u64,
    ) -> Stored<'a, Option<(RunRecord, Vec<StepRecord>)>>;

    /// Where its readers keep what they have read. A store only has to hold it.
    fn recent(&self) -> &RecentRuns;

    /// Every write that [`is_unsettled`](Write::is_unsettled).
    fn unsettled(&self) -> Stored<'_, Vec<Write>>;

    /// The sum of the [`Charge`]s to `account` from `minute` on. Pruning leaves it as it is.
    fn spent(&self, account: Id, minute: i64) -> Stored<'_, u64>;

    /// Deletes the runs that [`ended`](RunRecord::ended) at or before `before`, with their inputs, steps and writes, unless
    /// they are open or have a write in doubt. Returns how many.
    fn prune(&self, before: Timestamp) -> Stored<'_, usize>;

    /// Completes when every earlier change has been made.
    fn flush(&self) -> Stored<'_, ()>;
}

impl fmt::Debug for dyn Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backend").finish_non_exhaustive()
    }
}

/// The result of [`Backend::open`].
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is returned once, and nearly always holds a run")]
pub enum Opening {
    /// The run is the caller's until `lease` is dropped.
    Opened {
        /// The run as it is stored, which is `new` itself only if it has just been created.
        record: RunRecord,
        /// Whoever opens the run after this is dropped sees every change that was made before.
        lease: Box<dyn Any + Send + Sync>,
        /// What the run has to use, where a lease can be lost. It takes no change from then on.
        fenced: Option<Arc<dyn Backend>>,
    },
    /// Someone else holds its lease.
    Busy,
    /// It is not stored.
    Missing,
}

/// Does what [`Ledger::has_recorded`] promises, for any store. It reads back only to the write's attempt.
pub fn has_recorded<'a>(store: &'a dyn Backend, write: &'a Write) -> Stored<'a, bool> {
    Box::pin(async move {
        let (Some(run), Some(step)) = (&write.run, write.steps.last()) else { return Ok(false) };
        // A decision may be stamped by another machine's clock.
        let is_earlier =
            |record: &StepRecord| record.kind != StepKind::Approval && record.ended < write.started;
        // A step's number is close to the place of its record, since most steps have exactly one.
        let mut reach = 8_u64;
        loop {
            let skipped = step.number.saturating_sub(reach);
            let Some((_, tail)) = store.steps(run, skipped).await? else { return Ok(false) };
            if skipped == 0 || tail.iter().any(|record| record.step == *step || is_earlier(record))
            {
                return Ok(StepRecord::show_success_of(&tail, write));
            }
            reach = reach.saturating_mul(8);
        }
    })
}

/// What `scope` has spent within the last `period`, in billionths.
pub(crate) fn spent_within<'a>(
    store: &'a dyn Backend,
    scope: &str,
    period: Option<Duration>,
) -> Stored<'a, u64> {
    let since = period.and_then(|period| SystemTime::from(Timestamp::now()).checked_sub(period));
    store.spent(Charge::account(scope), since.map_or(0, |since| Charge::minute(since.into())))
}

/// The error for a run that the journal does not hold.
pub fn missing(run: &str) -> JournalError {
    ErrorKind::NotFound.because(format_args!("there is no run `{run}`"))
}
