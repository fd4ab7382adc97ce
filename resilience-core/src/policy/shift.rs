//! How work learns that its process is shutting down.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use tokio::sync::watch;

/// Held by work that a shutdown waits for.
#[derive(Clone, Debug)]
pub(crate) struct Shift(pub(crate) watch::Receiver<bool>);

impl Shift {
    /// Whether a shutdown has begun.
    pub(crate) fn is_over(&self) -> bool {
        *self.0.borrow()
    }

    /// Awaits `work`, or drops it once a shutdown has begun.
    pub(crate) async fn during<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut signal = self.0.clone();
        let (mut over, mut work) = (pin!(signal.wait_for(|is_over| *is_over)), pin!(work));
        poll_fn(|cx| match over.as_mut().poll(cx) {
            Poll::Ready(_) => Poll::Ready(None),
            Poll::Pending => work.as_mut().poll(cx).map(Some),
        })
        .await
    }
}
