//! The right to make one attempt, and what is stored if its holder goes away.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::apply::{Event, apply};
use super::intent::{Intent, Purpose};
use super::ledger::{JournalError, Ledger, Stored};
use super::queue::Place;
use super::record::Write;
use crate::error::{Ending, HoldsArguments, ToolError};
use crate::id::Id;
use crate::output::Output;
use crate::sync::lock;
use crate::time::Timestamp;

/// How long the ledger is expected to need, at most, to record that an attempt starts.
const SLACK: Duration = Duration::from_millis(250);

/// A write as one caller last stored it. The caller's [`Context`](crate::tool::Context) shares it.
pub(crate) struct Entry {
    ledger: Arc<dyn Ledger>,
    write: Mutex<Option<Write>>,
}

impl Entry {
    fn new(ledger: &Arc<dyn Ledger>, write: Write) -> Arc<Self> {
        Arc::new(Self { ledger: Arc::clone(ledger), write: Mutex::new(Some(write)) })
    }

    /// Applies `event` and submits the result at once. The answer is `false` if another caller was faster.
    fn store(&self, event: Event<'_>, now: Timestamp) -> Stored<'static, bool> {
        let mut slot = lock(&self.write);
        match slot.take().map(|write| apply(write, event, now)) {
            Some(Ok(mut write)) => {
                let replaces = write.renew();
                // The ledger deletes a void write, so no later event can follow it.
                *slot = (!write.is_void()).then(|| write.clone());
                self.ledger.put(write, replaces)
            }
            unchanged => {
                *slot = unchanged.and_then(Result::err).map(|illegal| *illegal.0);
                Box::pin(async { Ok(false) })
            }
        }
    }

    /// Stores the write's snapshot. One that the ledger refuses must not spoil later puts.
    pub(crate) async fn keep_snapshot(&self, snapshot: String) -> Result<(), JournalError> {
        let before = lock(&self.write).clone();
        let stored = self.store(Event::Snapshot(snapshot), Timestamp::now()).await;
        if stored.is_err() {
            *lock(&self.write) = before;
        }
        stored?.then_some(()).ok_or_else(|| JournalError::new("the attempt has been given up"))
    }
}

impl HoldsArguments for Entry {
    fn arguments(&self) -> Option<String> {
        // A ledger may make an error while `store` holds the lock on this very thread.
        Some(self.write.try_lock().ok()?.as_ref()?.arguments.clone())
    }
}

/// What is left to store once the caller has had a call's outcome, or has gone without it.
#[derive(Default)]
pub struct Receipt {
    pending: Option<Box<Pending>>,
    /// Dropped after `pending`, so that the next call in the queue finds that stored.
    _place: Option<Box<Place>>,
}

struct Pending {
    entry: Arc<Entry>,
    if_delivered: Option<Event<'static>>,
    if_dropped: Option<Event<'static>>,
}

impl Receipt {
    /// Keeps `event` back until the outcome has been delivered, so that a crash cannot use up news.
    pub(super) fn defer(ledger: &Arc<dyn Ledger>, write: Write, event: Event<'static>) -> Self {
        let entry = Entry::new(ledger, write);
        let pending = Box::new(Pending { entry, if_delivered: Some(event), if_dropped: None });
        Self { pending: Some(pending), _place: None }
    }

    /// Keeps the call's place in the queue until the rest has been stored.
    pub(crate) fn keep(&mut self, place: Place) {
        self._place = Some(place.into());
    }

    /// Takes over what `newer` has to store, and keeps its own place.
    pub(crate) fn replace(&mut self, newer: Self) {
        self.pending = newer.pending;
    }

    /// Whether the call ended with a success that the ledger has just stored.
    pub(crate) fn is_for_stored_success(&self) -> bool {
        let is_its =
            |pending: &Pending| pending.if_delivered.is_some() && pending.if_dropped.is_some();
        self.pending.as_deref().is_some_and(is_its)
    }

    /// States that the outcome is in the journal, and that nothing is awaited before the caller has it.
    pub fn deliver(mut self) {
        if let Some(pending) = &mut self.pending {
            pending.if_dropped = pending.if_delivered.take();
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(event) = self.if_dropped.take() {
            drop(self.entry.store(event, Timestamp::now()));
        }
    }
}

impl std::fmt::Debug for Receipt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

/// The right to make one attempt at a write or its compensation. Dropped, it leaves a doubt.
pub(crate) struct Permit {
    id: Id,
    pending: Box<Pending>,
}

impl Permit {
    /// Durably records that an attempt starts, unless another caller was faster.
    pub(super) async fn obtain(
        ledger: &Arc<dyn Ledger>,
        wanted: &Intent<'_>,
        write: Option<&Write>,
        limit: Option<Instant>,
    ) -> Result<Option<Self>, JournalError> {
        let limit = limit.filter(|_| !ledger.notices_losses());
        let time = limit.map(|limit| limit.saturating_duration_since(Instant::now()));
        let (mut now, mut slack) = (Timestamp::now(), SLACK);
        let ends = |now: Timestamp, slack| time.map(|time| now.after(slack).after(time));
        let write = write.cloned().unwrap_or_else(|| wanted.draft(now));
        let (id, entry) = (write.id, Entry::new(ledger, write));
        // Until the permit is handed out, the function cannot have run.
        let if_dropped = Some(Event::Failed(Ending::Refused, None));
        let mut pending = Box::new(Pending { entry, if_delivered: None, if_dropped });
        let mut event = match wanted.purpose {
            Purpose::Undo => Event::UndoStarted(wanted, ends(now, slack)),
            _ => Event::Started(wanted, ends(now, slack)),
        };
        loop {
            if !pending.entry.store(event, now).await? {
                pending.if_dropped = None;
                return Ok(None);
            }
            // The attempt's clock starts only now. If it could outlast the stored `ends`, another
            // process would take it for dead, and might run the write again.
            let submitted = std::mem::replace(&mut now, Timestamp::now());
            if now.since(submitted) <= slack || time.is_none() {
                pending.if_dropped = Some(Event::INTERRUPTED);
                return Ok(Some(Self { id, pending }));
            }
            slack = now.since(submitted).saturating_mul(2);
            event = Event::Extended(ends(now, slack));
        }
    }

    /// The write's id, which is its idempotency key.
    pub(crate) fn id(&self) -> Id {
        self.id
    }

    pub(crate) fn entry(&self) -> &Arc<Entry> {
        &self.pending.entry
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Write) -> T) -> Option<T> {
        lock(&self.pending.entry.write).as_ref().map(read)
    }

    /// Stores a success. `None` says that another caller had given the attempt up for lost.
    pub(crate) async fn succeed(mut self, result: Option<&Output>) -> Option<Receipt> {
        match self.pending.entry.store(Event::Succeeded(result), Timestamp::now()).await {
            Ok(false) => return None,
            Ok(true) => self.pending.if_delivered = Some(Event::Delivered),
            // The ledger still says "running", which becomes a doubt.
            Err(why) => {
                tracing::error!(target: "resilience", "the outcome of a write was not stored: {why}");
            }
        }
        Some(Receipt { pending: Some(self.pending), _place: None })
    }

    /// Stores a failure. If it is unclear and `may_land`, it keeps its settling time.
    pub(crate) async fn fail(
        self,
        ending: Ending,
        error: Option<ToolError>,
        may_land: bool,
    ) -> Result<(), JournalError> {
        match error {
            Some(error) if may_land && ending == Ending::Unclear => {
                self.end(Event::Unfinished(error)).await
            }
            error => self.end(Event::Failed(ending, error)).await,
        }
    }

    /// Stores a result that failed `check`.
    pub(crate) async fn unfit(self, result: Output, error: ToolError) -> Result<(), JournalError> {
        self.end(Event::Unfit(result, error)).await
    }

    async fn end(mut self, event: Event<'_>) -> Result<(), JournalError> {
        self.pending.if_dropped = None;
        self.pending.entry.store(event, Timestamp::now()).await.map(drop)
    }
}
