//! Opens a journal over a store.

use std::any::Any;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::oneshot;

use super::adapter::Adapter;
use super::committer::Committer;
use super::contract::Store;
use super::driver::Driver;
use super::keys;
use super::link::{Link, receive};
use super::value::{Result, decode};
use crate::journal::Journal;
use crate::write::JournalError;

const FORMAT: u32 = 1;

const LEASES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(24 * 3600));

/// How a journal uses its [`Store`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Options {
    lease: Duration,
    patience: Duration,
}

/// Waits for the thread when it is dropped.
struct Joined(Option<JoinHandle<()>>);

/// Opens the journal in `store` with the default [`Options`].
pub async fn open(store: impl Store) -> Result<Journal> {
    Options::new().open(store).await
}

impl Default for Options {
    fn default() -> Self {
        Self { lease: Duration::from_secs(15), patience: Duration::from_secs(30) }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long this process may be silent before others can take its runs: from 100 ms to a day,
    /// and 15 seconds by default.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// How long a run waits for a store that fails, before it stops. The default is 30 seconds.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Opens the journal in `store`, and creates it if there is none. A task on the current runtime
    /// makes all calls of the store, so [`flush`](Journal::flush) the journal before that runtime ends.
    pub async fn open(self, store: impl Store) -> Result<Journal> {
        let runtime = Handle::try_current().map_err(JournalError::new)?;
        let (link, committer) = self.prepare(store).await?;
        runtime.spawn(committer.serve());
        Ok(Journal::new(Adapter::new(link)))
    }

    /// Like [`open`](Self::open), on a thread and a runtime of the journal's own. Dropping the
    /// journal waits for its queue.
    #[doc(hidden)]
    pub async fn open_apart<S: Store>(
        self,
        store: impl Future<Output = Result<S>> + Send + 'static,
    ) -> Result<Journal> {
        let (reply, answer) = oneshot::channel();
        let serve = move || {
            let runtime = match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime,
                Err(error) => return drop(reply.send(Err(JournalError::new(error)))),
            };
            runtime.block_on(async {
                match async { self.prepare(store.await?).await }.await {
                    Ok((link, committer)) => {
                        drop(reply.send(Ok(link)));
                        committer.serve().await;
                    }
                    Err(error) => _ = reply.send(Err(error)),
                }
            });
            runtime.shutdown_background();
        };
        let thread = thread::Builder::new().name("resilience-store".to_owned());
        let thread = thread.spawn(serve).map_err(JournalError::new)?;
        let link: Link = receive(answer, true).await?;
        let thread: Box<dyn Any + Send + Sync> = Box::new(Joined(Some(thread)));
        Ok(Journal::new(Adapter::new(Link { thread: Some(thread), ..link })))
    }

    async fn prepare<S: Store>(self, store: S) -> Result<(Link, Committer<S>)> {
        if !(LEASES.0..=LEASES.1).contains(&self.lease) {
            return Err(JournalError::new("a lease has to last between 100 ms and a day"));
        }
        let driver = Driver::new(store, self.lease);
        check_format(&driver).await?;
        let ((queue, jobs), leases) = (unbounded_channel(), Arc::default());
        let committer = Committer::new(driver, jobs, Arc::clone(&leases), self.patience);
        Ok((Link { queue, thread: None, leases, order: 0.into() }, committer))
    }
}

async fn check_format(driver: &Driver<impl Store>) -> Result<()> {
    let mut found = driver.get(keys::FORMAT).await?;
    if found.is_none() {
        driver.create(keys::FORMAT, &FORMAT.to_string()).await?;
        found = driver.get(keys::FORMAT).await?;
    }
    match found.as_ref().map(decode::<u32>).transpose()? {
        Some(FORMAT) => Ok(()),
        Some(format) => Err(JournalError::new(format_args!(
            "the journal has format {format}, and this library knows only format {FORMAT}"
        ))),
        None => Err(JournalError::new("the store does not keep what it is given")),
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}
