//! The one thread that touches the file. What queues up during a commit shares the next one.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rusqlite::Connection;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::error::{Error, Result};
use super::file::migrate;
use super::lease::Driver;
use super::record::execute;
use crate::JournalError;

/// Bounds how long one transaction keeps other processes waiting.
const LARGEST_BATCH: usize = 1024;

/// How soon an idle thread tries again what it must not give up.
const RETRY: Duration = Duration::from_millis(250);

type Answer<T> = std::result::Result<T, JournalError>;

/// What a job needs of its transaction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Read,
    /// The change survives the process. It reaches the disk with the next synced one, or sooner.
    Write,
    /// The change survives a power cut, and so do all before it.
    Synced,
    /// As `Synced`, and the space that it freed goes back to the file system.
    Shrink,
}

/// Hands jobs to the thread. Dropping it waits until they are done and the file is closed.
pub(super) struct Writer {
    // Fields are dropped in this order: the thread ends once the queue is closed.
    queue: Sender<Box<dyn Job>>,
    _thread: Joined,
}

struct Joined(Option<JoinHandle<()>>);

/// The answer to a job, which is done whether or not anyone waits for this.
pub(super) struct Pending<T>(oneshot::Receiver<Answer<T>>);

trait Job: Send {
    fn access(&self) -> Access;

    /// Runs again if its transaction is rolled back.
    fn run(&mut self, db: &Connection, driver: &Driver) -> Result<()>;

    /// Takes note of how the transaction ended, and returns whether to try again later.
    fn end(&mut self, failure: Option<JournalError>) -> bool;
}

struct Request<F, T> {
    access: Access,
    work: F,
    output: Option<T>,
    reply: Option<oneshot::Sender<Answer<T>>>,
}

/// A change that nobody waits for, and that must be made sooner or later.
struct Chore<F>(F);

struct Database {
    connection: Connection,
    driver: Driver,
    path: PathBuf,
    syncs: Option<bool>,
    /// An older file is migrated with its first change, so that reading leaves it as it is.
    is_migrated: bool,
    retries: Vec<Box<dyn Job>>,
}

impl Writer {
    pub(super) fn start(connection: Connection, path: PathBuf) -> Result<Self> {
        let (queue, jobs) = channel();
        let driver = Driver::new(&path);
        let database = Database {
            connection,
            driver,
            path,
            syncs: None,
            is_migrated: false,
            retries: Vec::new(),
        };
        let thread = thread::Builder::new().name("resilience-sqlite".to_owned());
        Ok(Self { queue, _thread: Joined(Some(thread.spawn(move || database.serve(&jobs))?)) })
    }

    /// Queues `work` now. It takes effect whole or not at all, after all that was queued before.
    pub(super) fn submit<T: Send + 'static>(
        &self,
        access: Access,
        work: impl Fn(&Connection, &Driver) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (reply, answer) = oneshot::channel();
        _ = self.queue.send(Box::new(Request { access, work, output: None, reply: Some(reply) }));
        Pending(answer)
    }

    /// Queues `work` now, and again whenever it fails.
    pub(super) fn insist(
        &self,
        work: impl Fn(&Connection, &Driver) -> Result<()> + Send + 'static,
    ) {
        _ = self.queue.send(Box::new(Chore(work)));
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

impl<T: Send + 'static> Pending<T> {
    pub(super) async fn wait(self) -> Answer<T> {
        // A paused clock jumps to the next timer whenever the runtime is idle, unless a blocking
        // task is under way. A coarse clock can look paused too, which only costs a detour.
        if Instant::now().elapsed().is_zero() {
            return blocking(move || self.block()).await;
        }
        self.0.await.map_err(stopped)?
    }

    pub(super) fn block(self) -> Answer<T> {
        self.0.blocking_recv().map_err(stopped)?
    }
}

/// Starts `work` now, off the async threads.
pub(super) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Answer<T> + Send + 'static,
) -> impl Future<Output = Answer<T>> {
    let task = tokio::runtime::Handle::try_current().map(|runtime| runtime.spawn_blocking(work));
    async { task.map_err(JournalError::new)?.await.map_err(stopped)? }
}

fn stopped<E>(_: E) -> JournalError {
    JournalError::new("the journal's thread has stopped")
}

impl<F, T> Job for Request<F, T>
where
    F: Fn(&Connection, &Driver) -> Result<T> + Send,
    T: Send,
{
    fn access(&self) -> Access {
        self.access
    }

    fn run(&mut self, db: &Connection, driver: &Driver) -> Result<()> {
        self.output = Some((self.work)(db, driver)?);
        Ok(())
    }

    fn end(&mut self, failure: Option<JournalError>) -> bool {
        let answer = failure.map(Err).or(self.output.take().map(Ok));
        if let (Some(reply), Some(answer)) = (self.reply.take(), answer) {
            _ = reply.send(answer);
        }
        false
    }
}

impl<F: Fn(&Connection, &Driver) -> Result<()> + Send> Job for Chore<F> {
    fn access(&self) -> Access {
        Access::Write
    }

    fn run(&mut self, db: &Connection, driver: &Driver) -> Result<()> {
        self.0(db, driver)
    }

    fn end(&mut self, failure: Option<JournalError>) -> bool {
        failure.is_some()
    }
}

impl Database {
    fn serve(mut self, jobs: &Receiver<Box<dyn Job>>) {
        loop {
            let patience = if self.retries.is_empty() { Duration::MAX } else { RETRY };
            let first = match jobs.recv_timeout(patience) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            let batch: Vec<_> =
                first.into_iter().chain(jobs.try_iter().take(LARGEST_BATCH)).collect();
            // Failed jobs are retried after an idle pause, or once another change has been committed.
            if batch.is_empty() || self.commit(batch) {
                let retries = std::mem::take(&mut self.retries);
                self.commit(retries);
            }
        }
    }

    /// Answers every job, and returns whether a change was made. A job fails only for its own fault,
    /// or for one that it would have met alone.
    fn commit(&mut self, mut batch: Vec<Box<dyn Job>>) -> bool {
        let Some(access) = batch.iter().map(|job| job.access()).max() else { return false };
        match self.transact(&mut batch, access) {
            Ok(()) => {
                self.answer(batch, None);
                access != Access::Read
            }
            // Retried one by one, each change would wait out the lock timeout again. Reads need no lock.
            Err(error @ Error::Locked) if access != Access::Read => {
                let (reads, changes) =
                    batch.into_iter().partition(|job| job.access() == Access::Read);
                self.answer(changes, Some(&error));
                self.commit(reads)
            }
            Err(error) if batch.len() == 1 || matches!(error, Error::Locked) => {
                self.answer(batch, Some(&error));
                false
            }
            Err(_) => {
                let later = batch.split_off(batch.len() / 2);
                self.commit(batch) | self.commit(later)
            }
        }
    }

    fn answer(&mut self, batch: Vec<Box<dyn Job>>, failure: Option<&Error>) {
        let failure = failure.map(|error| error.at(&self.path));
        for mut job in batch {
            if job.end(failure.clone()) {
                self.retries.push(job);
            }
        }
    }

    fn transact(&mut self, batch: &mut [Box<dyn Job>], access: Access) -> Result<()> {
        // SQLite would go on writing to a deleted file, where no later process finds anything.
        if access >= Access::Synced && !self.path.try_exists()? {
            return Err(Error::Missing);
        }
        if access != Access::Read {
            self.set_syncing(access >= Access::Synced)?;
        }
        let db = &self.connection;
        let mut work = || {
            execute(db, if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" }, [])?;
            if access != Access::Read && !self.is_migrated {
                migrate(db)?;
            }
            batch.iter_mut().try_for_each(|job| job.run(db, &self.driver))?;
            if access == Access::Shrink {
                db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            }
            execute(db, "COMMIT", [])
        };
        // After some failures SQLite has already rolled back.
        work().inspect_err(|_| _ = execute(db, "ROLLBACK", []))?;
        self.is_migrated |= access != Access::Read;
        if access == Access::Shrink {
            // If a reader blocks this checkpoint, a later one truncates the WAL.
            _ = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
        Ok(())
    }

    fn set_syncing(&mut self, syncs: bool) -> Result<()> {
        if self.syncs != Some(syncs) {
            let level = if syncs { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.syncs = Some(syncs);
        }
        Ok(())
    }
}
