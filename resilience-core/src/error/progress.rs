//! What one attempt at a write is known to have done, before it ends.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::id::Id;

thread_local! {
    /// The attempt that this thread is polling.
    static CURRENT: RefCell<Option<Arc<Progress>>> = const { RefCell::new(None) };
}

/// Shared by an attempt and the helpers that its function calls.
#[derive(Debug)]
pub(crate) struct Progress {
    key: Id,
    has_committed: AtomicBool,
}

impl Progress {
    /// `key` is the write's idempotency key.
    pub(crate) fn new(key: Id) -> Arc<Self> {
        Arc::new(Self { key, has_committed: AtomicBool::new(false) })
    }

    /// The progress of the attempt at a write that the calling code is part of.
    pub(crate) fn current() -> Option<Arc<Self>> {
        CURRENT.with_borrow(Clone::clone)
    }

    pub(crate) fn key(&self) -> Id {
        self.key
    }

    /// Notes that a step has taken effect, so that no later failure counts as a refusal.
    pub(crate) fn commit(&self) {
        self.has_committed.store(true, SeqCst);
    }

    pub(crate) fn has_committed(&self) -> bool {
        self.has_committed.load(SeqCst)
    }

    /// Awaits `future` with this as the [`current`](Self::current) progress.
    pub(crate) fn track<F: Future>(
        self: &Arc<Self>,
        mut future: Pin<&mut F>,
    ) -> impl Future<Output = F::Output> {
        poll_fn(move |cx| {
            let _outer = Restore(CURRENT.replace(Some(Arc::clone(self))));
            future.as_mut().poll(cx)
        })
    }
}

/// Makes an outer attempt current again, also after a panic.
struct Restore(Option<Arc<Progress>>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}
