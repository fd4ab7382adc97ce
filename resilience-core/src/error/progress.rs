//! What one attempt at a write is known to have done, before it ends.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::ending::Ending;
use super::evidence::Evidence;
#[cfg(feature = "reqwest")]
use super::request_keys::RequestKeys;
use super::tool_error::ToolError;
use crate::id::Id;

thread_local! {
    /// The attempt that this thread is polling.
    static CURRENT: RefCell<Option<Arc<Progress>>> = const { RefCell::new(None) };
}

/// What holds a write's arguments anyway. They may be large, and only a failure reads them.
pub(crate) trait HoldsArguments: Send + Sync {
    fn arguments(&self) -> Option<String>;
}

/// Shared by an attempt and the helpers that its function calls.
pub(crate) struct Progress {
    key: Id,
    write: Arc<dyn HoldsArguments>,
    has_committed: AtomicBool,
    /// Requests that can change something, and whose outcome is not known.
    unanswered: AtomicUsize,
    #[cfg(feature = "reqwest")]
    request_keys: RequestKeys,
}

impl Progress {
    /// `key` is the write's idempotency key.
    pub(crate) fn new(key: Id, write: Arc<impl HoldsArguments + 'static>) -> Arc<Self> {
        Arc::new(Self {
            key,
            write,
            has_committed: AtomicBool::new(false),
            unanswered: AtomicUsize::new(0),
            #[cfg(feature = "reqwest")]
            request_keys: RequestKeys::default(),
        })
    }

    /// The progress of the attempt at a write that the calling code is part of.
    pub(crate) fn current() -> Option<Arc<Self>> {
        CURRENT.with_borrow(Clone::clone)
    }

    pub(crate) fn key(&self) -> Id {
        self.key
    }

    pub(super) fn arguments(&self) -> Option<String> {
        self.write.arguments()
    }

    /// Notes that a step has taken effect, so that no later failure counts as a refusal.
    pub(crate) fn commit(&self) {
        self.has_committed.store(true, SeqCst);
    }

    /// Whether a step has taken effect, or may have because its reply was lost.
    pub(crate) fn has_committed(&self) -> bool {
        // In this order, because a request commits before it stops being unanswered.
        self.unanswered.load(SeqCst) > 0 || self.has_committed.load(SeqCst)
    }

    /// How the attempt has ended if it fails with `error`, given what came before.
    pub(crate) fn ending_of(&self, error: &ToolError) -> Ending {
        // The author's word covers the response that it was given for, and no other.
        let vouched_for = usize::from(error.evidence() == Evidence::VouchedStatus);
        match error.ending() {
            _ if self.unanswered.load(SeqCst) > vouched_for => Ending::Lost,
            Ending::Refused | Ending::Answered if self.has_committed.load(SeqCst) => {
                Ending::Unclear
            }
            ending => ending,
        }
    }

    /// Calls `function` with `progress` as the [`current`](Self::current) one.
    pub(crate) fn during<T>(progress: Option<Arc<Self>>, function: impl FnOnce() -> T) -> T {
        let _outer = Restore(CURRENT.replace(progress));
        function()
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

#[cfg(feature = "reqwest")]
impl Progress {
    /// Notes that a request which may change something has gone out, with no outcome yet.
    pub(super) fn note_request(&self) {
        self.unanswered.fetch_add(1, SeqCst);
    }

    /// Notes that the outcome of one such request is known.
    pub(super) fn note_answer(&self) {
        self.unanswered.fetch_sub(1, SeqCst);
    }

    pub(super) fn request_keys(&self) -> &RequestKeys {
        &self.request_keys
    }
}

/// Makes an outer attempt current again, also after a panic.
struct Restore(Option<Arc<Progress>>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}
