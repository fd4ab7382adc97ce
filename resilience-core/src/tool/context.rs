use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Caller;
use super::entry::Entry;
use super::function::not_json;
use crate::error::{Signal, ToolError};
use crate::id::Id;

/// What the application attached to a run for its tools.
pub type CallerData = Arc<dyn Any + Send + Sync>;

/// What a tool may know about the attempt that it is running. It is not part of the schema.
///
/// `Context::default()` serves for calling the function directly.
#[derive(Clone, Default)]
pub struct Context(Arc<Inner>);

#[derive(Default)]
struct Inner {
    run: Option<Arc<str>>,
    scope: Option<Arc<str>>,
    data: Option<CallerData>,
    attempt: u32,
    deadline: Option<Instant>,
    key: OnceLock<String>,
    entry: Option<Arc<Entry>>,
    committed: AtomicBool,
    ended: AtomicBool,
    ending: Notify,
}

impl Context {
    /// `entry` is where a snapshot goes, for an attempt that may take one.
    pub(super) fn new(
        caller: &Caller,
        key: Id,
        attempt: u32,
        deadline: Option<Instant>,
        entry: Option<Arc<Entry>>,
    ) -> Self {
        Self(Arc::new(Inner {
            run: caller.run.clone(),
            scope: caller.scope.clone(),
            data: caller.data.clone(),
            attempt,
            deadline,
            key: key.to_string().into(),
            entry,
            ..Inner::default()
        }))
    }

    /// The id of the run, or `None` in a bare call.
    pub fn run_id(&self) -> Option<&str> {
        self.0.run.as_deref()
    }

    /// The scope that the application named for the run.
    pub fn scope(&self) -> Option<&str> {
        self.0.scope.as_deref()
    }

    /// The data that the application attached to the run, if it is a `T`.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.0.data.as_deref()?.downcast_ref()
    }

    /// The number of this attempt, counted from 1.
    pub fn attempt(&self) -> u32 {
        self.0.attempt.max(1)
    }

    /// When this attempt is given up.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    /// Send this to a service that deduplicates. It is the same for every repeat of one call:
    /// a retry, a resumed run, or the model asking again after a doubt.
    pub fn idempotency_key(&self) -> &str {
        self.0.key.get_or_init(|| Id::random().to_string())
    }

    /// States that the effect has begun, so that no later failure counts as a refusal.
    pub fn committed(&self) {
        self.0.committed.store(true, SeqCst);
    }

    /// Journals what is about to be changed, and returns once that is durable.
    ///
    /// A rollback then passes it to the compensation, also if this write fails halfway.
    /// Only a call's first snapshot is kept, since a retry may see half-changed data.
    /// If this fails, change nothing.
    pub async fn snapshot(
        &self,
        state: &(impl Serialize + Sync + ?Sized),
    ) -> Result<(), ToolError> {
        if self.is_cancelled() {
            return Err(ToolError::new(Signal::Timeout, "the attempt ended before its snapshot"));
        }
        let snapshot = serde_json::to_string(state).map_err(not_json)?;
        if let Some(entry) = &self.0.entry {
            entry.keep_snapshot(snapshot).await?;
        }
        self.committed();
        Ok(())
    }

    /// Whether the attempt is over: it ended, timed out, lost a hedge or was dropped.
    pub fn is_cancelled(&self) -> bool {
        self.0.ended.load(SeqCst)
    }

    /// Completes when the attempt is over. The function's own future is simply dropped,
    /// so this is for work that it spawned.
    pub async fn cancelled(&self) {
        let ending = self.0.ending.notified();
        if !self.is_cancelled() {
            ending.await;
        }
    }

    pub(super) fn has_committed(&self) -> bool {
        self.0.committed.load(SeqCst)
    }

    pub(super) fn running(&self) -> Running {
        Running(self.clone())
    }
}

/// Cancels its context when dropped.
pub(super) struct Running(Context);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.0.ended.store(true, SeqCst);
        self.0.0.ending.notify_waiters();
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("run_id", &self.run_id())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
