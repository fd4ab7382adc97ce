//! One operation of the journal, as it waits in the queue.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::transaction::{Transaction, Valid};
use super::value::Result;
use crate::id::Id;
use crate::sync::lock;
use crate::write::JournalError;

/// Ties the jobs of an open run to the driver that has its lease.
#[derive(Default)]
pub(super) struct Fence {
    standing: Mutex<Standing>,
    is_closed: AtomicBool,
}

#[derive(Default)]
enum Standing {
    #[default]
    Untaken,
    HeldBy(Id),
    /// A job was given up, so those after it must not take effect.
    Broken(JournalError),
}

impl Fence {
    pub(super) fn hold(&self, driver: Id) {
        *lock(&self.standing) = Standing::HeldBy(driver);
    }

    /// Admits no more jobs. Those in the queue still pass.
    pub(super) fn close(&self) {
        self.is_closed.store(true, SeqCst);
    }

    pub(super) fn admit(&self) -> Result<()> {
        match &*lock(&self.standing) {
            Standing::Broken(why) => Err(why.clone()),
            _ if self.is_closed.load(SeqCst) => Err(JournalError::new("the run is no longer open")),
            _ => Ok(()),
        }
    }

    fn check(&self, driver: Id) -> Result<()> {
        match &*lock(&self.standing) {
            Standing::HeldBy(holder) if *holder == driver => Ok(()),
            Standing::Broken(why) => Err(why.clone()),
            _ => Err(JournalError::new("the run's lease expired, and another process may have it")),
        }
    }
}

pub(super) trait Job: Send {
    /// Runs any number of times, and the last result counts.
    fn run(&mut self, transaction: Transaction<'_>) -> Valid;

    fn is_awaited(&self) -> bool;

    /// Whether it outlasts any outage.
    fn insists(&self) -> bool;

    fn answer(self: Box<Self>);

    fn give_up(self: Box<Self>, why: &JournalError);
}

pub(super) struct Request<F, T> {
    pub(super) work: F,
    pub(super) fence: Option<Arc<Fence>>,
    pub(super) insists: bool,
    pub(super) result: Option<Result<T>>,
    pub(super) reply: oneshot::Sender<Result<T>>,
}

impl<F, T> Job for Request<F, T>
where
    F: Fn(&mut Transaction<'_>) -> Result<T> + Send,
    T: Send,
{
    fn run(&mut self, mut transaction: Transaction<'_>) -> Valid {
        let allowed = self.fence.as_ref().map_or(Ok(()), |fence| fence.check(transaction.driver));
        let result = allowed.and_then(|()| (self.work)(&mut transaction));
        transaction.finish(self.result.insert(result).is_err())
    }

    fn is_awaited(&self) -> bool {
        !self.reply.is_closed()
    }

    fn insists(&self) -> bool {
        self.insists
    }

    fn answer(self: Box<Self>) {
        if let Some(result) = self.result {
            _ = self.reply.send(result);
        }
    }

    fn give_up(self: Box<Self>, why: &JournalError) {
        if let Some(fence) = &self.fence {
            *lock(&fence.standing) = Standing::Broken(why.clone());
        }
        _ = self.reply.send(Err(why.clone()));
    }
}
