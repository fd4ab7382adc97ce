//! Graceful shutdown: the signal to start no more calls, and the wait for those in flight.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::runner::Runner;
use crate::policy::Shift;
use crate::sync::until;
use crate::time::later;

/// Knows the work that a runner and its clones have under way.
#[derive(Clone, Debug, Default)]
pub(crate) struct Drain(watch::Sender<bool>);

impl Drain {
    pub(crate) fn enter(&self) -> Shift {
        Shift(self.0.subscribe())
    }
}

impl Runner {
    /// Lets the calls in flight finish, starts no more, and leaves the runs to another process.
    /// They stop with [`Stop::Shutdown`](super::Stop::Shutdown), as do those that are started later.
    /// It ends recovery too, and holds for all clones.
    ///
    /// Returns `true` once every run has been let go, or `false` after `grace`.
    pub async fn shutdown(&self, grace: Duration) -> bool {
        self.drain.0.send_replace(true);
        let limit = Some(later(Instant::now(), grace));
        let is_idle = until(limit, pin!(self.drain.0.closed())).await.is_some();
        let flushed = until(limit, pin!(self.journal.flush())).await;
        is_idle && flushed.is_some_and(|flushed| flushed.is_ok())
    }
}
