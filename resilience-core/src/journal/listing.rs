//! Lists runs by status, scope and time, a page at once.

use std::sync::Arc;

use super::Journal;
use super::backend::Backend;
use super::record::{RunRecord, RunStatus};
use crate::sync::BoxFuture;
use crate::time::Timestamp;
use crate::write::JournalError;

/// Lists runs when it is awaited: oldest first, and without their [`input`](RunRecord::input).
#[derive(Clone, Debug)]
#[must_use = "runs are listed only when this is awaited"]
pub struct Runs {
    store: Arc<dyn Backend>,
    filter: Filter,
}

/// Which runs a store is to list.
#[derive(Clone, Debug)]
pub struct Filter {
    /// Any will do if there is none.
    pub statuses: Vec<RunStatus>,
    /// Any will do if there is none.
    pub scope: Option<String>,
    /// The least start, in microseconds, and id. Both are included.
    pub first: (i64, String),
    /// The start from which on runs are left out.
    pub end: i64,
    /// How many at most.
    pub limit: usize,
}

impl Journal {
    /// All runs, unless they are narrowed down: `journal.runs().status(RunStatus::Suspended).limit(50).await`.
    pub fn runs(&self) -> Runs {
        let (statuses, scope, first) = Default::default();
        let filter = Filter { statuses, scope, first, end: i64::MAX, limit: usize::MAX };
        Runs { store: Arc::clone(&self.0), filter }
    }

    /// One run as it is listed, if the journal holds it.
    pub async fn run(&self, id: &str) -> Result<Option<RunRecord>, JournalError> {
        Ok(self.0.run(id).await?.map(RunRecord::without_input))
    }
}

impl Runs {
    /// Only those of this status, or of another that is stated too.
    pub fn status(mut self, status: RunStatus) -> Self {
        if !self.filter.statuses.contains(&status) {
            self.filter.statuses.push(status);
        }
        self
    }

    /// Only those of this scope.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.filter.scope = Some(scope.into());
        self
    }

    /// Only those that started at this time or later.
    pub fn since(mut self, time: impl Into<Timestamp>) -> Self {
        self.filter.first = self.filter.first.max((time.into().as_micros(), String::new()));
        self
    }

    /// Only those that started before this time.
    pub fn before(mut self, time: impl Into<Timestamp>) -> Self {
        self.filter.end = self.filter.end.min(time.into().as_micros());
        self
    }

    /// The first `count` of them.
    pub fn limit(mut self, count: usize) -> Self {
        self.filter.limit = count;
        self
    }

    /// Goes on after `last`, the last run of the page before. It may have been pruned since.
    pub fn after(mut self, last: &RunRecord) -> Self {
        // No text sorts between an id and that id followed by NUL.
        let next = (last.started.as_micros(), format!("{}\0", last.id));
        self.filter.first = self.filter.first.max(next);
        self
    }
}

impl IntoFuture for Runs {
    type Output = Result<Vec<RunRecord>, JournalError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            match self.filter.limit == 0 || self.filter.first.0 >= self.filter.end {
                true => Ok(Vec::new()),
                false => self.store.runs(self.filter).await,
            }
        })
    }
}

impl Filter {
    /// The statuses that it lets through. A store keeps the runs of each in order.
    pub fn lanes(&self) -> &[RunStatus] {
        if self.statuses.is_empty() { RunStatus::ALL } else { &self.statuses }
    }

    /// Whether `run` is one of those asked for.
    pub fn admits(&self, run: &RunRecord) -> bool {
        let started = run.started.as_micros();
        self.lanes().contains(&run.status)
            && (self.scope.is_none() || self.scope == run.scope)
            && (started, &run.id) >= (self.first.0, &self.first.1)
            && started < self.end
    }

    /// The page that `runs` give, which are in any order.
    pub fn page(&self, mut runs: Vec<RunRecord>) -> Vec<RunRecord> {
        runs.retain(|run| self.admits(run));
        runs.sort_by(|a, b| (a.started, &a.id).cmp(&(b.started, &b.id)));
        runs.truncate(self.limit);
        runs
    }
}
