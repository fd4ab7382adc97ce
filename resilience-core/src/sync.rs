//! Small helpers for locks and futures.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use tokio::time::{Instant, sleep_until};

/// A boxed future that may move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Locks `mutex` and ignores poisoning. No user code runs under these locks, so a panic cannot
/// leave their data half updated.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Awaits `future`, or returns `None` at `limit`. No timer is created if the future is ready on its
/// first poll.
pub(crate) async fn until<F: Future>(
    limit: Option<Instant>,
    mut future: Pin<&mut F>,
) -> Option<F::Output> {
    let mut timer = pin!(None);
    poll_fn(|cx| {
        if let Poll::Ready(output) = future.as_mut().poll(cx) {
            return Poll::Ready(Some(output));
        }
        if timer.is_none() {
            timer.set(limit.map(sleep_until));
        }
        timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx).map(|()| None))
    })
    .await
}

/// Awaits all of `futures` together, and polls only those that were woken.
pub(crate) async fn join_all<F: Future<Output = ()>>(mut futures: Vec<F>) {
    if futures.len() == 1
        && let Some(only) = futures.pop()
    {
        return Box::pin(only).await;
    }
    let mut left = futures.len();
    let woken = Arc::new(Mutex::new(Woken { branches: (0..left).collect(), parent: None }));
    let waker = |index| Waker::from(Arc::new(Branch { index, woken: Arc::clone(&woken) }));
    let mut branches: Vec<_> = futures
        .into_iter()
        .enumerate()
        .map(|(index, future)| Some((Box::pin(future), waker(index))))
        .collect();
    poll_fn(|cx| {
        let due = std::mem::replace(
            &mut *lock(&woken),
            Woken { branches: Vec::new(), parent: Some(cx.waker().clone()) },
        );
        for index in due.branches {
            if let Some((future, waker)) = &mut branches[index]
                && future.as_mut().poll(&mut Context::from_waker(waker)).is_ready()
            {
                (branches[index], left) = (None, left - 1);
            }
        }
        if left == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

struct Woken {
    branches: Vec<usize>,
    parent: Option<Waker>,
}

struct Branch {
    index: usize,
    woken: Arc<Mutex<Woken>>,
}

impl Wake for Branch {
    fn wake(self: Arc<Self>) {
        let parent = {
            let mut woken = lock(&self.woken);
            woken.branches.push(self.index);
            woken.parent.take()
        };
        parent.into_iter().for_each(Waker::wake);
    }
}
