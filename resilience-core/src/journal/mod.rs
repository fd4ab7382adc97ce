//! The record of runs: the store that keeps it, its records, and the store in memory.

mod memory;
mod record;
mod response;
mod store;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use self::memory::MemoryStore;
pub use self::record::{RunRecord, RunStatus, StepKind, StepRecord};
pub(crate) use self::response::is_outage;
pub use self::response::{Approval, Decision, Response};
pub(crate) use self::store::missing;
pub use self::store::{Opening, Store};
use crate::id::Id;
use crate::output::Verdict;
use crate::time::Timestamp;
use crate::write::{JournalError, Ledger, Write};

/// The record of runs: their steps, their writes and their approvals. Clones share it.
#[derive(Clone)]
pub struct Journal(pub(crate) Arc<dyn Store>);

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

impl History {
    /// The calls that await a decision.
    pub fn approvals(&self) -> Vec<Approval> {
        let describe = |asked: &StepRecord| {
            Approval::new(&self.run.id, asked.step.number, &asked.name, &asked.arguments)
        };
        self.undecided().map(describe).collect()
    }

    fn undecided(&self) -> impl Iterator<Item = &StepRecord> {
        let is_open = !self.run.status.is_over() && self.run.status != RunStatus::RollingBack;
        let approvals =
            self.steps.iter().filter(|record| is_open && record.kind == StepKind::Approval);
        let latest: BTreeMap<_, _> = approvals.map(|record| (record.step.number, record)).collect();
        latest.into_values().filter(|record| record.decision().is_none())
    }
}

impl Default for Journal {
    fn default() -> Self {
        Self::memory(64 << 20)
    }
}

impl Journal {
    /// A journal in memory that keeps about `bytes` of steps and as much of writes.
    /// The default is one of 64 MiB.
    pub fn memory(bytes: usize) -> Self {
        Self::new(MemoryStore::new(bytes))
    }

    #[doc(hidden)]
    pub fn new(store: impl Store) -> Self {
        Self(Arc::new(store))
    }

    /// All runs, oldest first.
    pub async fn runs(&self) -> Result<Vec<RunRecord>, JournalError> {
        self.0.runs().await
    }

    /// All that is held about one run.
    pub async fn history(&self, run: &str) -> Result<History, JournalError> {
        let (record, steps) = self.0.steps(run).await?.ok_or_else(|| missing(run))?;
        Ok(History { run: record, steps, writes: self.0.writes(run).await? })
    }

    /// The writes of all runs that may have happened, those still running included.
    pub async fn doubts(&self) -> Result<Vec<Write>, JournalError> {
        self.0.doubts().await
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

    /// Approves or denies a call. The run acts on it when it is resumed.
    pub async fn decide(
        &self,
        approval: &Approval,
        decision: Decision,
    ) -> Result<(), JournalError> {
        let Approval { run, step, tool, arguments } = approval;
        let history = self.history(run).await?;
        let is_it = |asked: &&StepRecord| {
            (asked.step.number, &asked.name, &asked.arguments) == (*step, tool, arguments)
        };
        let asked = history.undecided().find(is_it);
        let asked = asked.ok_or_else(|| {
            JournalError::new(format_args!(
                "that call does not await a decision at step {step} of `{run}`"
            ))
        })?;
        let decided = StepRecord {
            ended: Timestamp::now(),
            response: Response::Approval(Some(decision.scrubbed())),
            ..asked.clone()
        };
        self.0.append(run, decided).await
    }

    /// Deletes the runs that ended at least `age` ago and left no doubt, and returns how many.
    /// Their keys go with them.
    pub async fn prune(&self, age: Duration) -> Result<usize, JournalError> {
        let before =
            SystemTime::from(Timestamp::now()).checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
        self.0.prune(before.into()).await
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
