//! The one task that calls the store. Jobs take effect in order, and those that queue up share a commit.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep};

use super::cache::Cache;
use super::contract::{Change, Record, Scan, Store};
use super::driver::{Driver, Fate, Sent};
use super::job::Job;
use super::transaction::{Fresh, Plan, Transaction, Valid};
use super::value::Result;
use crate::id::random;
use crate::sync::until;
use crate::write::JournalError;

const LARGEST_BATCH: usize = 512;

/// How long a change that nobody awaits may wait for another to share its commit.
const LINGER: Duration = Duration::from_millis(2);

/// The shortest and the longest pause after a failure.
const PAUSE: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(250));

/// A batch that needs more reads is following records that other drivers keep changing.
const MOST_READS: u32 = 8;

/// How often in a row a store that is there may fail a commit before the commit is to blame.
const MOST_REFUSALS: u32 = 12;

pub(super) struct Committer<S> {
    driver: Driver<S>,
    queue: UnboundedReceiver<Box<dyn Job>>,
    /// How many leases the journal has handed out.
    leases: Arc<AtomicUsize>,
    patience: Duration,
    cache: Cache,
    waiting: VecDeque<Waiting>,
    unsettled: Option<Unsettled>,
    /// When a read was first answered ahead of the changes that wait. Its caller may be about to add one.
    overtaken: Option<Instant>,
    /// How many jobs go together. It shrinks while batches fail, so that one job holds up few others.
    width: usize,
    lane: u64,
    setbacks: u32,
    refusals: u32,
    is_closing: bool,
}

struct Waiting {
    job: Box<dyn Job>,
    since: Instant,
    /// As of its last run.
    valid: Valid,
}

/// A commit that ended in an error.
struct Unsettled {
    sent: Sent,
    jobs: VecDeque<Waiting>,
    error: JournalError,
}

impl<S: Store> Committer<S> {
    pub(super) fn new(
        driver: Driver<S>,
        queue: UnboundedReceiver<Box<dyn Job>>,
        leases: Arc<AtomicUsize>,
        patience: Duration,
    ) -> Self {
        Self {
            driver,
            queue,
            leases,
            patience,
            cache: Cache::default(),
            waiting: VecDeque::new(),
            unsettled: None,
            overtaken: None,
            width: LARGEST_BATCH,
            lane: random(),
            setbacks: 0,
            refusals: 0,
            is_closing: false,
        }
    }

    /// Ends when the queue is closed and worked off.
    pub(super) async fn serve(mut self) {
        while self.gather().await {
            let Err(error) = self.advance().await else { continue };
            if self.is_closing && self.setbacks > 0 {
                return self.give_up(Duration::ZERO, &error);
            }
            if self.setbacks == 0 {
                tracing::warn!(target: "resilience", "the journal's store failed: {error}");
            }
            self.give_up(self.patience, &error);
            sleep(PAUSE.1.min(PAUSE.0 * (1 << self.setbacks.min(8)))).await;
            self.set_back(self.waiting.len());
        }
        self.driver.retire().await;
    }

    fn renewal(&self) -> Option<Instant> {
        self.driver.renewal().filter(|_| self.leases.load(Relaxed) > 0)
    }

    /// When there has to be a commit, even if nobody asks for one.
    fn due(&self) -> Option<Instant> {
        let oldest = self.waiting.front().map(|waiting| waiting.since);
        let lingered = oldest.map(|since| since.max(self.overtaken.unwrap_or(since)) + LINGER);
        lingered.into_iter().chain(self.renewal()).min()
    }

    fn is_urgent(&self) -> bool {
        self.is_closing
            || self.unsettled.is_some()
            || self.due().is_some_and(|due| due <= Instant::now())
            || self.waiting.iter().any(|waiting| waiting.job.is_awaited())
    }

    /// Waits until there is something to do. `false` says that there never will be.
    async fn gather(&mut self) -> bool {
        let mut next = None;
        if !self.is_urgent() {
            next = until(self.due(), pin!(self.queue.recv())).await.flatten();
        }
        self.is_closing = self.queue.is_closed();
        let since = Instant::now();
        while let Some(job) = next.take().or_else(|| self.queue.try_recv().ok()) {
            self.waiting.push_back(Waiting { job, since, valid: Valid::Never });
        }
        !self.is_closing || !self.waiting.is_empty() || self.unsettled.is_some()
    }

    /// Answers what it can of one batch.
    async fn advance(&mut self) -> Result<()> {
        self.settle().await?;
        let Some(plan) = self.plan().await? else {
            return self.contend(self.waiting.len());
        };
        let mut batch = VecDeque::new();
        for waiting in self.waiting.drain(..self.width.min(self.waiting.len())) {
            match waiting.valid {
                Valid::Now => {
                    self.overtaken.get_or_insert_with(Instant::now);
                    waiting.job.answer();
                }
                _ => batch.push_back(waiting),
            }
        }
        let count = batch.len();
        self.put_back(batch);
        if plan.edits.is_empty() && self.renewal().is_none_or(|due| Instant::now() < due) {
            self.take_committed(count).into_iter().for_each(|waiting| waiting.job.answer());
            self.succeed();
        } else if self.is_urgent() {
            self.commit(plan, count).await?;
        }
        Ok(())
    }

    /// Runs the batch until it has all that it reads.
    async fn plan(&mut self) -> Result<Option<Plan>> {
        let mut fresh = Fresh::default();
        while fresh.reads < MOST_READS {
            let (mut plan, mut least, mut is_awaited) = (Plan::default(), Valid::Now, false);
            let outage = self.driver.outage();
            for Waiting { job, valid, .. } in self.waiting.iter_mut().take(self.width) {
                let (who, edited) = ((self.driver.id, self.lane, outage), plan.edits.len());
                *valid = least.max(job.run(Transaction::new(who, &self.cache, &fresh, &mut plan)));
                if *valid == Valid::AfterAwaited {
                    *valid = if is_awaited { Valid::AfterCommit } else { Valid::Now };
                }
                is_awaited |= *valid == Valid::AfterCommit && job.is_awaited();
                // After a conflict, a job that gave way may change records that later ones have read.
                if *valid == Valid::AfterCommit && plan.edits.len() == edited {
                    least = Valid::AfterCommit;
                }
            }
            if plan.misses.is_empty() {
                return Ok(Some(plan));
            }
            plan.misses.extend(plan.simultaneous.iter().map(|key| Scan::of(key)));
            let scans = Vec::from_iter(plan.misses);
            let found = self.driver.read(&scans).await?;
            fresh.add(scans, found, &mut self.cache);
        }
        Ok(None)
    }

    /// Commits the plan of the first `count` jobs.
    async fn commit(&mut self, plan: Plan, count: usize) -> Result<()> {
        self.driver.register().await?;
        let (sent, mut changes, mut cached) = (Sent::new(), Vec::new(), Vec::new());
        for (key, edit) in plan.edits {
            let record =
                edit.new.map(|new| Record { version: sent.version, ..Arc::unwrap_or_clone(new) });
            if edit.is_cached {
                cached.push((key.clone(), record.clone().map(Arc::new)));
            }
            if edit.expected.is_some() || record.is_some() {
                let value = record.map(|record| record.value);
                changes.push(Change { key, expected: edit.expected, value });
            }
        }
        match self.driver.commit(sent.version, &mut changes).await {
            Ok(true) => {
                self.take_committed(count).into_iter().for_each(|waiting| waiting.job.answer());
                cached.into_iter().for_each(|(key, slot)| self.cache.insert(key, slot));
                self.refusals = 0;
                self.succeed();
                Ok(())
            }
            Ok(false) => {
                let scans = Vec::from_iter(changes.iter().map(|change| Scan::of(&change.key)));
                let found = self.driver.read(&scans).await?;
                for (Change { key, .. }, mut found) in changes.into_iter().zip(found) {
                    self.driver.notice(&key, found.last());
                    self.cache.insert(key, found.pop().map(Arc::new));
                }
                self.contend(count)
            }
            Err(error) => {
                let jobs = self.take_committed(count);
                self.unsettled = Some(Unsettled { sent, jobs, error: error.clone() });
                Err(error)
            }
        }
    }

    async fn settle(&mut self) -> Result<()> {
        let Some(unsettled) = &self.unsettled else { return Ok(()) };
        let fate = self.driver.settle(unsettled.sent).await?;
        let Some(Unsettled { jobs, error, .. }) = self.unsettled.take() else { return Ok(()) };
        self.cache = Cache::default();
        self.refusals = if matches!(fate, Fate::Void) { self.refusals + 1 } else { 0 };
        match fate {
            Fate::Made => {
                jobs.into_iter().for_each(|waiting| waiting.job.answer());
                self.succeed();
            }
            Fate::Void if jobs.len() > 1 || self.refusals < MOST_REFUSALS => self.put_back(jobs),
            Fate::Void | Fate::Unknown => {
                if jobs.iter().any(|waiting| waiting.job.insists()) {
                    self.driver.start_over();
                }
                jobs.into_iter().for_each(|waiting| waiting.job.give_up(&error));
                self.refusals = 0;
            }
        }
        Ok(())
    }

    /// Removes those of the first `count` jobs that the commit covers.
    fn take_committed(&mut self, count: usize) -> VecDeque<Waiting> {
        let is_covered = |waiting: &Waiting| waiting.valid == Valid::AfterCommit;
        let (covered, postponed) = self.waiting.drain(..count).partition(is_covered);
        self.put_back(postponed);
        covered
    }

    fn put_back(&mut self, jobs: VecDeque<Waiting>) {
        jobs.into_iter().rev().for_each(|waiting| self.waiting.push_front(waiting));
    }

    fn succeed(&mut self) {
        self.overtaken = None;
        (self.setbacks, self.width) = (0, LARGEST_BATCH.min(self.width * 4));
    }

    fn set_back(&mut self, count: usize) {
        self.setbacks = self.setbacks.saturating_add(1);
        if self.setbacks > 1 {
            self.width = self.width.min(count).div_ceil(2).max(1);
        }
    }

    /// Notes that another driver was faster than a batch of `count` jobs.
    fn contend(&mut self, count: usize) -> Result<()> {
        self.lane = random();
        self.set_back(count);
        match self.setbacks {
            ..16 => Ok(()),
            _ => Err(JournalError::new("the records keep changing before they can be replaced")),
        }
    }

    /// Fails the jobs that have waited for `patience`.
    fn give_up(&mut self, patience: Duration, error: &JournalError) {
        let is_late =
            |waiting: &Waiting| waiting.since.elapsed() >= patience && !waiting.job.insists();
        let sent = self.unsettled.as_mut().map(|unsettled| &mut unsettled.jobs);
        for jobs in sent.into_iter().chain([&mut self.waiting]) {
            let (late, rest): (VecDeque<_>, _) = jobs.drain(..).partition(is_late);
            late.into_iter().for_each(|waiting| waiting.job.give_up(error));
            *jobs = rest;
        }
    }
}
