use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::memory::MemoryStore;
use super::{Approval, Decision, Response, RunRecord, RunStatus, StepKind, StepRecord};
use crate::id::Id;
use crate::sync::BoxFuture;
use crate::time::Timestamp;
use crate::tool::{JournalError, Ledger, Verdict, Write, settle};

type Stored<'a, T> = BoxFuture<'a, Result<T, JournalError>>;

/// What a journal is kept in. Changes are durable when their futures complete, take effect in the
/// order of the calls that made them, and do so also if those futures are dropped.
pub trait Store: Ledger {
    /// Takes the sole right to drive a run. One that is not stored is created from `new`, if given.
    fn open<'a>(&'a self, id: &'a str, new: Option<RunRecord>) -> Stored<'a, Opening>;

    /// Adds a record to a run's steps.
    fn append(&self, run: &str, step: StepRecord) -> Stored<'static, ()>;

    /// Sets a run's [`status`](RunRecord::status) and [`updated`](RunRecord::updated).
    fn set_status(&self, run: &str, status: RunStatus, at: Timestamp) -> Stored<'static, ()>;

    /// All runs, oldest first.
    fn runs(&self) -> Stored<'_, Vec<RunRecord>>;

    /// A run, and its steps in the order in which they were appended.
    fn steps<'a>(&'a self, run: &'a str) -> Stored<'a, Option<(RunRecord, Vec<StepRecord>)>>;

    /// Every write that [`is_in_doubt`](Write::is_in_doubt).
    fn doubts(&self) -> Stored<'_, Vec<Write>>;

    /// Deletes the runs that were over at or before `before`, with their steps and writes, unless
    /// they are open or have a write in doubt. Returns how many.
    fn prune(&self, before: Timestamp) -> Stored<'_, usize>;
}

/// The result of [`Store::open`].
#[derive(Debug)]
pub enum Opening {
    /// The run is the caller's until `lease` is dropped.
    Opened {
        /// The run as it is stored.
        record: RunRecord,
        /// Its steps, in the order in which they were appended.
        steps: Vec<StepRecord>,
        /// Whoever opens the run after this is dropped sees every change that was made before.
        lease: Box<dyn Any + Send + Sync>,
    },
    /// Someone else holds its lease.
    Busy,
    /// It is not stored.
    Missing,
}

/// The record of runs: their steps, their writes and their approvals. Clones share it.
#[derive(Clone)]
pub struct Journal(pub(super) Arc<dyn Store>);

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
        settle(&*self.0, write, verdict).await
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
            response: Response::Approval(Some(decision)),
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

pub(super) fn missing(run: &str) -> JournalError {
    JournalError::new(format_args!("there is no run `{run}`"))
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
