//! The record of runs: the store that keeps it, its records, and the store in memory.

mod approvals;
mod backend;
mod events;
mod feed;
mod inputs;
mod listing;
mod memory;
mod note;
pub(crate) mod parts;
mod recent;
mod record;
mod response;
pub(crate) mod shelf;
mod spending;
mod spool;
mod standing;
mod steps;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

pub(crate) use self::approvals::record_decision;
pub(crate) use self::backend::spent_within;
pub use self::backend::{Backend, EVENTS_AT_ONCE, Opening, has_recorded, missing};
pub use self::events::Events;
pub(crate) use self::feed::{Feed, Followers};
pub use self::inputs::{delete_input, keep_input};
pub(crate) use self::inputs::{last_turn, with_input};
pub use self::listing::{Filter, Runs};
use self::memory::MemoryStore;
pub use self::note::{Note, Posted, Taken};
pub use self::recent::Recent;
pub use self::record::{RunRecord, RunStatus, StepKind, StepRecord};
pub use self::response::Response;
pub(crate) use self::response::is_outage;
pub use self::shelf::{Shelf, ShelfAccess, ShelfWork};
pub use self::spending::Charge;
pub(crate) use self::spool::Spool;
pub(crate) use self::standing::Outline;
pub use self::standing::{Amendment, StopReason};
pub use self::steps::RecentRuns;
pub(crate) use self::steps::steps_of;
use crate::id::Id;
use crate::output::Verdict;
use crate::write::{JournalError, Ledger, Write};

/// The record of runs: their steps, their writes and their approvals. Clones share it.
#[derive(Clone)]
pub struct Journal(pub(crate) Arc<dyn Backend>);

/// All that a journal holds about one run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct History {
    /// The run.
    pub run: RunRecord,
    /// Its steps, in the order in which they ended.
    pub steps: Vec<StepRecord>,
    /// Its writes, in the order in which they started.
    pub writes: Vec<Write>,
}

impl Default for Journal {
    fn default() -> Self {
        Self::memory(64 << 20)
    }
}

impl Journal {
    /// A journal in memory that keeps about `bytes` of steps, and as much of writes and of conversations.
    /// The default is one of 64 MiB.
    pub fn memory(bytes: usize) -> Self {
        Self::new(MemoryStore::new(bytes))
    }

    #[doc(hidden)]
    pub fn new(store: impl Backend) -> Self {
        Self(Arc::new(store))
    }

    /// The [`history`](Self::history) of a run without its input, which grows with its conversation.
    #[doc(hidden)]
    pub async fn bare_history(&self, run: &str) -> Result<History, JournalError> {
        let (record, steps) = steps_of(&*self.0, run).await?.ok_or_else(|| missing(run))?;
        let steps = Arc::unwrap_or_clone(steps);
        Ok(History { run: record, steps, writes: self.0.writes(run).await? })
    }

    /// The writes of all runs that may have happened, those still running included.
    pub async fn doubts(&self) -> Result<Vec<Write>, JournalError> {
        Ok(self.0.unsettled().await?.into_iter().filter(Write::is_in_doubt).collect())
    }

    /// Says whether a write in doubt happened, or its compensation if that is what is in doubt.
    /// A repeat of a write that happened gets the result in the verdict.
    pub async fn settle<T: Serialize + 'static>(
        &self,
        write: Id,
        verdict: Verdict<T>,
    ) -> Result<(), JournalError> {
        let verdict = verdict.erase().map_err(JournalError::new)?;
        <dyn Ledger>::settle(&*self.0, write, verdict).await
    }

    /// What the runs of `scope` have cost within the last `period`, to the minute, or ever with `None`.
    pub async fn spent(
        &self,
        scope: &str,
        period: impl Into<Option<Duration>>,
    ) -> Result<f64, JournalError> {
        spent_within(&*self.0, scope, period.into()).await.map(crate::usage::amount)
    }

    /// Waits for what runs have left to store, such as that they are no longer open.
    pub async fn flush(&self) -> Result<(), JournalError> {
        self.0.flush().await
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
