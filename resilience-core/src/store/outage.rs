//! Keeps an outage of the store from ending the leases of the drivers that are waiting it out.

use std::time::Duration;

use tokio::time::Instant;

/// The last time in which this driver could not use the store.
#[derive(Clone, Copy)]
pub(super) struct Outage {
    began: Instant,
    ended: Option<Instant>,
}

impl Outage {
    /// The `last` outage, once a call that `began` then has ended.
    pub(super) fn after_call(last: Option<Self>, began: Instant, has_failed: bool) -> Option<Self> {
        match last {
            Some(Self { ended: None, .. }) if has_failed => last,
            _ if has_failed => Some(Self { began, ended: None }),
            Some(Self { began, ended: None }) => Some(Self { began, ended: Some(Instant::now()) }),
            _ => last,
        }
    }

    /// Whether a lease that was renewed `age` ago counts all the same. If it still did when the outage
    /// began, its driver gets as long to renew it as the outage took, and one `lease` at most.
    pub(super) fn excuses(self, age: Duration, lease: Duration) -> bool {
        let ended = self.ended.unwrap_or_else(Instant::now);
        age.saturating_sub(self.began.elapsed()) <= lease
            && ended.elapsed() <= lease.min(ended - self.began)
    }
}
