use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};

use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::error::{Progress, Signal, ToolError};
use crate::id::Id;
use crate::output::not_json;
use crate::policy::Slot;
use crate::secrets::Audience;
use crate::write::{Entry, Ledger, Requester};

/// What the application attached to a run for its tools.
pub type CallerData = Arc<dyn Any + Send + Sync>;

/// On whose behalf calls are made.
#[derive(Clone)]
pub(crate) struct Caller {
    /// Whose keys, doubts and cached results these are: the scope's, or else the conversation's.
    pub(crate) owner: Id,
    pub(crate) requester: Requester,
    pub(crate) data: Option<CallerData>,
    pub(crate) ledger: Arc<dyn Ledger>,
    /// Many callers that cannot be told apart.
    pub(crate) is_anonymous: bool,
}

impl Caller {
    /// Placeholders belong to one conversation, even where its scope shares keys with others.
    pub(crate) fn audience(&self) -> Audience {
        Audience::of((Some(self.owner), self.requester.thread))
    }
}

/// What a tool may know about the attempt that it is running. It is not part of the schema.
///
/// To call the function directly, as in a test, start from `Context::default()` and add
/// [`with_data`](Self::with_data) and [`with_scope`](Self::with_scope).
#[derive(Clone, Default)]
pub struct Context(Arc<Inner>);

#[derive(Default)]
struct Inner {
    owner: Option<Id>,
    requester: Requester,
    data: Option<CallerData>,
    attempt: u32,
    deadline: Option<Instant>,
    key: Option<Id>,
    /// Set when the key is first asked for.
    key_text: OnceLock<String>,
    write: Option<OpenWrite>,
    /// Weak, so that a context which the function passes on holds up no other call.
    slot: OnceLock<Weak<Slot>>,
    ended: AtomicBool,
    ending: Notify,
}

/// The write that an attempt is making, or whose compensation it is.
#[derive(Clone)]
pub(crate) struct OpenWrite {
    pub(crate) entry: Arc<Entry>,
    pub(crate) progress: Arc<Progress>,
}

impl Context {
    pub(crate) fn new(
        caller: &Caller,
        key: Id,
        attempt: u32,
        deadline: Option<Instant>,
        write: Option<OpenWrite>,
    ) -> Self {
        let (requester, data, key) = (caller.requester.clone(), caller.data.clone(), Some(key));
        let owner = Some(caller.owner);
        Self(Arc::new(Inner {
            owner,
            requester,
            data,
            attempt,
            deadline,
            key,
            write,
            ..Inner::default()
        }))
    }

    /// The context of a hook that is told nothing, but has a time limit.
    pub(crate) fn until(deadline: Option<Instant>) -> Self {
        Self(Arc::new(Inner { deadline, ..Inner::default() }))
    }

    /// A context for calling a function directly, with this one's scope and with `data`.
    #[must_use]
    pub fn with_data(self, data: impl Any + Send + Sync) -> Self {
        Self::detached(self.0.requester.clone(), Some(Arc::new(data)))
    }

    /// A context for calling a function directly, with this one's data and with `scope`.
    #[must_use]
    pub fn with_scope(self, scope: impl Into<String>) -> Self {
        let requester = Requester { scope: Some(scope.into().into()), ..self.0.requester.clone() };
        Self::detached(requester, self.0.data.clone())
    }

    fn detached(requester: Requester, data: Option<CallerData>) -> Self {
        Self(Arc::new(Inner { requester, data, ..Inner::default() }))
    }

    /// The id of the run, or `None` in a bare call.
    pub fn run_id(&self) -> Option<&str> {
        self.0.requester.run.as_deref()
    }

    /// The scope that the application named for the run.
    pub fn scope(&self) -> Option<&str> {
        self.0.requester.scope.as_deref()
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
        self.0.key_text.get_or_init(|| self.0.key.unwrap_or_else(Id::random).to_string())
    }

    /// The key for a service that may ignore it, so that `verify` is not believed on its account.
    #[doc(hidden)]
    pub fn idempotency_key_in_passing(&self) -> String {
        self.0.key.map_or_else(|| self.idempotency_key().to_owned(), |key| key.to_string())
    }

    /// Whether the attempt has passed the gate, and so is not known to be harmless to repeat.
    #[doc(hidden)]
    pub fn is_write(&self) -> bool {
        self.0.write.is_some()
    }

    /// States that the effect has begun, so that no later failure counts as a refusal.
    pub fn committed(&self) {
        self.0.write.iter().for_each(|write| write.progress.commit());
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
        if let Some(write) = &self.0.write {
            write.entry.keep_snapshot(snapshot).await?;
        }
        self.committed();
        Ok(())
    }

    /// Whether the attempt is over: it ended, timed out, lost a hedge or was dropped. A plain `fn`
    /// cannot be interrupted, so a long one asks this now and then.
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

    pub(crate) fn occupy(&self, slot: &Arc<Slot>) {
        self.0.slot.get_or_init(|| Arc::downgrade(slot));
    }

    /// A share in the attempt's place under `concurrency`, unless that has been given up.
    pub(super) fn slot(&self) -> Option<Arc<Slot>> {
        self.0.slot.get()?.upgrade()
    }

    /// The [`audience`](Caller::audience) of its caller.
    pub(super) fn audience(&self) -> Audience {
        Audience::of((self.0.owner, self.0.requester.thread))
    }

    pub(crate) fn has_given_its_key(&self) -> bool {
        self.0.key_text.get().is_some()
    }

    pub(crate) fn running(&self) -> Running {
        Running(self.clone())
    }
}

/// Cancels its context when dropped.
pub(crate) struct Running(Context);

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
