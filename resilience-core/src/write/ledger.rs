//! The store of writes, and the changes that come to it from outside any call.

use super::apply::{Event, apply};
use super::record::Write;
use crate::error::ErrorKind;
pub use crate::error::JournalError;
use crate::id::{Id, random};
use crate::output::{Output, Verdict};
use crate::sync::BoxFuture;
use crate::time::Timestamp;

/// A store's answer.
pub type Stored<'a, T> = BoxFuture<'a, Result<T, JournalError>>;

/// Keeps the writes of runs and scopes. Every store of a journal is one.
pub trait Ledger: Send + Sync + 'static {
    /// The write with this `id` and those that own one of these `claims`, all as of one moment.
    fn find(&self, id: Option<Id>, claims: &[Id]) -> Stored<'_, Vec<Write>>;

    /// The writes of a run, in the order in which each was last stored as running.
    fn writes<'a>(&'a self, run: &'a str) -> Stored<'a, Vec<Write>>;

    /// The latest writes of a [`family`](Write::family), `limit` at most.
    fn family(&self, family: Id, limit: u16) -> Stored<'_, Vec<Write>>;

    /// Stores `write` durably, or deletes it if it [`is_void`](Write::is_void).
    ///
    /// Answers `false` and changes nothing unless the stored version is `replaces` (0 where none is
    /// stored) and no other write has one of its claims. Puts take effect in the order of these
    /// calls, before any later read, and also if the future is dropped.
    fn put(&self, write: Write, replaces: u64) -> Stored<'static, bool>;

    /// Whether the last step of `write` has been recorded as a success.
    fn has_recorded<'a>(&'a self, _write: &'a Write) -> Stored<'a, bool> {
        Box::pin(std::future::ready(Ok(false)))
    }

    /// Whether its host notices a lost process by itself, and interrupts that one's writes.
    /// A running write is then never overdue.
    fn notices_losses(&self) -> bool {
        false
    }
}

impl dyn Ledger {
    pub(crate) async fn get(&self, id: Id) -> Result<Option<Write>, JournalError> {
        Ok(self.find(Some(id), &[]).await?.pop())
    }

    /// Asks for all at once, so that a store can read them together.
    pub(crate) async fn get_all(
        &self,
        ids: impl Iterator<Item = Id>,
    ) -> Result<Vec<Option<Write>>, JournalError> {
        let mut writes = Vec::new();
        for found in Vec::from_iter(ids.map(|id| self.find(Some(id), &[]))) {
            writes.push(found.await?.pop());
        }
        Ok(writes)
    }

    /// Stores `write` in place of the version that it was read as.
    pub(crate) fn replace(&self, mut write: Write) -> Stored<'static, bool> {
        let replaces = write.renew();
        self.put(write, replaces)
    }

    /// Stores a write that a saved conversation brought along, unless it is known. Returns it as stored.
    pub(crate) async fn restore(&self, write: &Write) -> Result<Option<Write>, JournalError> {
        if let Some(known) = self.get(write.id).await? {
            return Ok(Some(known));
        }
        // Its own journal may still compensate it, so this copy must not be compensated too.
        let copy = Write { version: 0, is_abandoned: false, watch: None, ..write.clone() };
        self.replace(copy.interrupted(Timestamp::now())).await?;
        self.get(write.id).await
    }

    /// Records the application's word on a doubt.
    pub(crate) async fn settle(
        &self,
        id: Id,
        verdict: Verdict<Output>,
    ) -> Result<(), JournalError> {
        let write = self.get(id).await?.ok_or_else(|| JournalError::unknown_write(id))?;
        let is_stored = self.replace(write.settled(verdict, Timestamp::now())?).await?;
        is_stored.then_some(()).ok_or_else(|| refusal(id, "changed meanwhile; look at it again"))
    }
}

impl Write {
    /// Takes a new version, and returns the old one. A counter would not do: after a put that lost,
    /// the next would pass for the successor of the winner's.
    pub(super) fn renew(&mut self) -> u64 {
        std::mem::replace(&mut self.version, random() >> 1 | 1)
    }

    /// The write once its process is known to be gone.
    #[doc(hidden)]
    pub fn interrupted(self, now: Timestamp) -> Self {
        apply(self, Event::INTERRUPTED, now).unwrap_or_else(|at_rest| *at_rest.0)
    }

    /// The write once its run is known to have recorded its success.
    pub(crate) fn delivered(self, now: Timestamp) -> Self {
        apply(self, Event::Delivered, now).unwrap_or_else(|at_rest| *at_rest.0)
    }

    /// The write after the application's word on its doubt.
    #[doc(hidden)]
    pub fn settled(self, verdict: Verdict<Output>, now: Timestamp) -> Result<Self, JournalError> {
        let write = if self.is_overdue(now) { self.interrupted(now) } else { self };
        let event = match verdict.single() {
            _ if !write.is_in_doubt() => return Err(refusal(write.id, "is not in doubt")),
            _ if write.is_under_way() => {
                let why = "may still be running; wait for its timeout, or resume its run";
                return Err(refusal(write.id, why));
            }
            Verdict::Happened(result) => Event::Found(result),
            Verdict::DidNotHappen => Event::NotFound(None),
            Verdict::CannotTell | Verdict::Several(_) => return Ok(write),
        };
        apply(write, event, now).map_err(JournalError::new)
    }
}

fn refusal(write: Id, why: &str) -> JournalError {
    ErrorKind::Conflict.because(format_args!("the write {write} {why}"))
}
