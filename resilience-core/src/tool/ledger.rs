//! The record of each write, and the store that keeps those records.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Effect, Output, Verdict};
use crate::error::{Signal, ToolError};
use crate::id::{Id, random};
use crate::sync::BoxFuture;
use crate::time::Timestamp;

/// Keeps the writes of runs and scopes. Every store of a journal is one.
pub trait Ledger: Send + Sync + 'static {
    /// The write with this id.
    fn get(&self, id: Id) -> BoxFuture<'_, Result<Option<Write>, JournalError>>;

    /// The write that has this among its [`holds`](Write::holds).
    fn holder(&self, hold: Id) -> BoxFuture<'_, Result<Option<Write>, JournalError>>;

    /// The writes of a run, in the order in which each was last stored as [`WriteState::Running`].
    fn writes<'a>(&'a self, run: &'a str) -> BoxFuture<'a, Result<Vec<Write>, JournalError>>;

    /// Stores `write` durably, or deletes it if it [`is_void`](Write::is_void).
    ///
    /// Answers `false` and changes nothing unless the stored version is `replaces` (0 where none is
    /// stored) and no other write has one of its holds. Puts take effect in the order of these calls,
    /// before any later read, and also if the future is dropped.
    fn put(&self, write: Write, replaces: u64) -> BoxFuture<'static, Result<bool, JournalError>>;

    /// Whether its host notices a lost process by itself, and interrupts that one's writes.
    /// A running write is then never overdue.
    fn notices_losses(&self) -> bool {
        false
    }
}

/// One call that changes something, through all its attempts and repeats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Write {
    /// Its name, which is also its idempotency key.
    pub id: Id,
    /// Where it stands.
    pub state: WriteState,
    /// The tool that was called.
    pub called: String,
    /// The tool that ran: the one called, or a fallback.
    pub tool: String,
    /// The arguments that it ran with, as JSON.
    pub arguments: String,
    /// The effect of the tool that ran.
    pub effect: Effect,
    /// The run that started it.
    pub run: Option<String>,
    /// The scope of that run.
    pub scope: Option<String>,
    /// When its last attempt began.
    pub started: Timestamp,
    /// Its result, where that is known.
    pub result: Option<Output>,
    /// The last failure of the write or of its compensation.
    pub error: Option<ToolError>,
    /// What the tool saved before it changed anything, as JSON.
    pub snapshot: Option<String>,
    /// New with each put, so that of two callers that read one version only one can act on it.
    #[doc(hidden)]
    pub version: u64,
    /// The calls that it holds back or answers.
    #[doc(hidden)]
    pub holds: Vec<Hold>,
    /// The steps of its run that it answers, beginning with the one that started it.
    #[doc(hidden)]
    pub steps: Vec<Step>,
    /// The fingerprint of the call as it was asked, before any correction or fallback.
    pub(crate) asked: Id,
    pub(crate) compensable: bool,
    /// When its last attempt ended, or must end.
    pub(crate) ends: Option<Timestamp>,
    /// How long after that it may still land.
    pub(crate) settling: Duration,
    /// A saved conversation may still list it as a doubt, so it is remembered even if it did not happen.
    #[serde(default)]
    pub(crate) was_settled: bool,
    /// `verify` found it after the service had turned the request itself down, so somebody else may have done it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) may_be_foreign: bool,
}

/// A key, a call or a whole tool, within one run or scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// The fingerprint of what is held, and for whom.
    pub id: Id,
    /// A key stays bound after a success. Any other hold ends when the result has been handed over.
    pub is_key: bool,
}

impl Hold {
    /// The hold on one call of `tool`, which is the fingerprint of its owner and its name.
    pub(super) fn on_call(tool: Id, canonical: &str) -> Self {
        Self { id: tool.and("call").and(canonical), is_key: false }
    }
}

/// A step of a run, as a resumed run finds it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Counts the steps of the run, from 1.
    pub number: u64,
    /// The fingerprint of what was asked.
    pub content: Id,
}

impl Step {
    /// Stands for a request that is no step.
    #[doc(hidden)]
    pub fn unrecorded() -> Self {
        Self { number: 0, content: Id::of(&[]) }
    }
}

/// Where a [`Write`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WriteState {
    /// It was started, and has not been heard of since.
    Running,
    /// It may have happened.
    InDoubt,
    /// It happened.
    Done,
    /// It was refused, or found not to have happened.
    NotDone,
    /// Its compensation was started, and has not been heard of since.
    Undoing,
    /// Its compensation may have happened.
    UndoInDoubt,
    /// Its compensation happened.
    Undone,
}

impl Write {
    /// Whether nobody knows yet if it, or its compensation, happened.
    pub fn is_in_doubt(&self) -> bool {
        !matches!(self.state, WriteState::Done | WriteState::NotDone | WriteState::Undone)
    }

    /// Whether something that it changed is known to be still in place.
    pub fn stands(&self) -> bool {
        let halfway = self.state == WriteState::NotDone && self.snapshot.is_some();
        self.effect != Effect::Read && (self.state == WriteState::Done || halfway)
    }

    /// Whether there is nothing left to remember.
    #[doc(hidden)]
    pub fn is_void(&self) -> bool {
        self.holds.is_empty()
            && !self.is_in_doubt()
            && (self.run.is_none()
                || !(self.stands() || self.was_settled || self.state == WriteState::Undone))
    }

    /// Takes a new version, and returns the old one. A counter would not do: after a put that lost,
    /// the next would pass for the successor of the winner's.
    pub(crate) fn renew(&mut self) -> u64 {
        std::mem::replace(&mut self.version, random() >> 1 | 1)
    }

    /// Records that whoever ran it is gone: cancelled, crashed or overdue. Returns whether it was running.
    pub(crate) fn interrupt(&mut self) -> bool {
        self.interrupt_at(Timestamp::now())
    }

    /// The same, for a host with a clock of its own.
    #[doc(hidden)]
    pub fn interrupt_at(&mut self, now: Timestamp) -> bool {
        self.state = match self.state {
            WriteState::Running => WriteState::InDoubt,
            WriteState::Undoing => WriteState::UndoInDoubt,
            _ => return false,
        };
        self.ends = Some(self.ends.map_or(now, |ends| ends.min(now)));
        true
    }

    /// Whether a rollback undoes it: its tool had a compensation, and it is known to be its run's doing.
    pub fn is_compensable(&self) -> bool {
        self.compensable && !self.may_be_foreign
    }

    /// Takes the application's word on its doubt.
    #[doc(hidden)]
    pub fn settle(&mut self, verdict: Verdict<Output>) -> Result<(), JournalError> {
        if !self.is_in_doubt() {
            return Err(refusal(self.id, "is not in doubt"));
        }
        if self.may_be_running() {
            return Err(refusal(
                self.id,
                "may still be running; wait for its timeout, or resume its run",
            ));
        }
        self.conclude(verdict);
        Ok(())
    }

    /// Whether an attempt may be under way in some process.
    pub(super) fn may_be_running(&self) -> bool {
        // The grace lets a live process record the end of an attempt that used all of its time.
        let overdue =
            self.ends.is_some_and(|ends| ends.after(Duration::from_secs(1)).remaining().is_zero());
        matches!(self.state, WriteState::Running | WriteState::Undoing) && !overdue
    }

    /// How long it is until "did not happen" can be believed.
    pub(super) fn unsettled_for(&self) -> Duration {
        self.ends.map_or(self.settling, |ends| ends.after(self.settling).remaining())
    }

    /// Records what was found out about the write, or about its compensation if that is in doubt.
    pub(super) fn conclude(&mut self, verdict: Verdict<Output>) {
        let undoing = matches!(self.state, WriteState::Undoing | WriteState::UndoInDoubt);
        match verdict {
            Verdict::Happened(_) if undoing => self.mark_undone(),
            Verdict::DidNotHappen if undoing => self.mark_not_undone(),
            Verdict::Happened(result) => {
                (self.state, self.result, self.error) = (WriteState::Done, Some(result), None);
                self.ends = Some(Timestamp::now());
            }
            Verdict::DidNotHappen => {
                (self.state, self.result, self.holds) = (WriteState::NotDone, None, Vec::new());
                self.was_settled = true;
            }
            Verdict::CannotTell => {}
        }
    }

    pub(super) fn mark_undone(&mut self) {
        (self.state, self.error, self.holds) = (WriteState::Undone, None, Vec::new());
    }

    pub(super) fn mark_not_undone(&mut self) {
        self.state = match (&self.result, self.holds.is_empty()) {
            (Some(_), _) => WriteState::Done,
            // Only a write that was found not to have happened has given up its holds.
            (None, true) => WriteState::NotDone,
            (None, false) => WriteState::InDoubt,
        };
    }
}

/// Records the application's word on a doubt.
pub(crate) async fn settle(
    ledger: &dyn Ledger,
    id: Id,
    verdict: Verdict<Output>,
) -> Result<(), JournalError> {
    let mut write = ledger.get(id).await?.ok_or_else(|| refusal(id, "is not known"))?;
    write.settle(verdict)?;
    let replaces = write.renew();
    if ledger.put(write, replaces).await? {
        Ok(())
    } else {
        Err(refusal(id, "changed meanwhile; look at it again"))
    }
}

fn refusal(write: Id, why: &str) -> JournalError {
    JournalError::new(format_args!("the write {write} {why}"))
}

/// The journal could not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalError(String);

impl JournalError {
    /// An error with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl fmt::Display for JournalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for JournalError {}

impl From<JournalError> for ToolError {
    fn from(error: JournalError) -> Self {
        Self::new(Signal::Transient, format_args!("the journal failed: {error}")).refused()
    }
}
