//! Hands jobs to the committer.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::job::{Fence, Job, Request};
use super::transaction::Transaction;
use super::value::Result;
use crate::write::{JournalError, Stored};

pub(super) struct Link {
    // Fields are dropped in this order: the thread ends once the queue is closed.
    pub(super) queue: UnboundedSender<Box<dyn Job>>,
    /// Set if the committer has a thread of its own.
    pub(super) thread: Option<Box<dyn Any + Send + Sync>>,
    pub(super) leases: Arc<AtomicUsize>,
    /// The highest order of a write that has been seen.
    pub(super) order: AtomicU64,
}

impl Link {
    /// Queues `work` now. It takes effect whole or not at all, after all that was queued before.
    pub(super) fn submit<T: Send + 'static>(
        &self,
        fence: Option<Arc<Fence>>,
        work: impl Fn(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Stored<'static, T> {
        let (reply, answer) = oneshot::channel();
        _ = self.queue.send(Box::new(Request { work, fence, insists: false, result: None, reply }));
        Box::pin(receive(answer, self.thread.is_some()))
    }

    /// Queues `work` now, and keeps it through any outage.
    pub(super) fn insist(
        &self,
        work: impl Fn(&mut Transaction<'_>) -> Result<()> + Send + 'static,
    ) {
        let (reply, fence) = (oneshot::channel().0, None);
        _ = self.queue.send(Box::new(Request { work, fence, insists: true, result: None, reply }));
    }

    /// Gives another process real time, also where tokio's clock is paused.
    pub(super) async fn pause(&self, pause: Duration) {
        match self.thread.is_some() && is_paused() {
            true => _ = spawn_blocking(move || std::thread::sleep(pause)).await,
            false => sleep(pause).await,
        }
    }
}

pub(super) async fn receive<T: Send + 'static>(
    answer: oneshot::Receiver<Result<T>>,
    is_apart: bool,
) -> Result<T> {
    let answer = match is_apart && is_paused() {
        true => spawn_blocking(|| answer.blocking_recv()).await.map_err(stopped)?,
        false => answer.await,
    };
    answer.map_err(stopped)?
}

/// A paused clock jumps to the next timer whenever the runtime is idle, unless a blocking task is
/// under way. A coarse clock can look paused too, which only costs a detour.
fn is_paused() -> bool {
    Instant::now().elapsed().is_zero() && Handle::try_current().is_ok()
}

fn stopped<E>(_: E) -> JournalError {
    JournalError::new("the journal's task has stopped")
}
