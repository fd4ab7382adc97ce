//! What a ledger keeps about one write, and the named phases that it can be in.

use std::ops::Not;
use std::time::Duration;

use resilience_rules::Effect;
use serde::{Deserialize, Serialize};

use super::watch::Watch;
use crate::error::ToolError;
use crate::id::Id;
use crate::output::Output;
use crate::time::Timestamp;

/// Lets a live process record the end of an attempt that used all of its time.
const GRACE: Duration = Duration::from_secs(1);

/// One request that changes something, through all its attempts and repeats.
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
    /// The run that answers for it: the one that started it, or the first to get its result.
    pub run: Option<String>,
    /// The scope of that run.
    pub scope: Option<String>,
    /// The sub-agent that made it, such as `billing`, or `billing/refunds` for one below that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_agent: Option<String>,
    /// When its last attempt began.
    pub started: Timestamp,
    /// Its result, where that is known.
    pub result: Option<Output>,
    /// The last failure of the write or of its compensation.
    pub error: Option<ToolError>,
    /// What the tool saved before it changed anything, as JSON.
    pub snapshot: Option<String>,
    /// The write that this is a second effect of, because an attempt at that landed late.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duplicate_of: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) watch: Option<Watch>,
    /// New with each put, so that of two callers that read one version only one can act on it.
    #[doc(hidden)]
    pub version: u64,
    /// The calls that it holds back or answers.
    #[doc(hidden)]
    #[serde(rename = "holds")]
    pub claims: Vec<Claim>,
    /// The steps of its run that made an attempt at it, oldest first.
    #[doc(hidden)]
    pub steps: Vec<Step>,
    /// Groups the writes of one tool and owner. It is set only if the tool has a `verify`.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<Id>,
    /// The conversation of its run. Format 1 lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) thread: Option<Id>,
    /// The fingerprint of the call as it was asked, before any correction or fallback.
    pub(crate) asked: Id,
    /// The fingerprint of the canonical arguments. Format 1 lacks it, and has them in `arguments`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) digest: Option<Id>,
    pub(super) compensable: bool,
    /// When its last attempt ended or must end, or else when it was found to have happened.
    pub(super) ends: Option<Timestamp>,
    /// How long after `ends` it may still land.
    pub(super) settling: Duration,
    /// The state that it returns to if the attempt under way is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) previous: Option<WriteState>,
    /// It was once in doubt. A saved conversation may still say so, so the record has to stay.
    #[serde(default)]
    pub(super) was_settled: bool,
    /// `verify` once saw no trace of it, so that lookup does not find the writes of other calls.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) was_unseen: bool,
    /// Its result is on the way to its run, which has yet to record it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) is_being_delivered: bool,
    /// No run has had its result.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) is_unreported: bool,
    /// Its run and its step only took its result, and made no attempt at it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_adopted: bool,
    /// Its run was rolled back while it was in doubt.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) is_abandoned: bool,
    /// Another run has taken its result, or somebody else may have done it. No rollback undoes it.
    #[serde(default, alias = "may_be_foreign", skip_serializing_if = "Not::not")]
    pub(super) is_shared: bool,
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

/// A [`WriteState`] with the distinctions that the gate makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    NotDone,
    Running,
    /// An idempotent write runs again while an earlier attempt is in doubt.
    Repeating,
    InDoubt,
    /// It has a result, which failed `check`.
    Unfit,
    /// It succeeded, and keeps its claims until its run has the result.
    Delivering,
    /// It happened, and no run has had its result.
    Unreported,
    /// It happened, which the rollback of its run could not find out.
    OwedUndo,
    Done,
    Undoing,
    UndoInDoubt,
    Undone,
}

/// The exclusive right to a key, a call or a whole tool, within one conversation or scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// The fingerprint of what is claimed, and for whom.
    pub id: Id,
    /// A key stays claimed after a success. Any other claim ends when the result has been delivered.
    pub(crate) is_key: bool,
    /// It covers every call of the tool.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_wide: bool,
    /// The only conversation or run that it still concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) reserved_for: Option<Id>,
}

impl Claim {
    // Journals store these fingerprints. `tool` is that of the owner and the tool's name.

    pub(crate) fn on_tool(tool: Id) -> Self {
        Self { id: tool, is_key: false, is_wide: true, reserved_for: None }
    }

    pub(crate) fn on_call(tool: Id, digest: Id) -> Self {
        Self { id: tool.and("call").with(digest), is_wide: false, ..Self::on_tool(tool) }
    }

    pub(crate) fn on_key<'a>(tool: Id, values: impl Iterator<Item = &'a str>) -> Self {
        let id = values.fold(tool.and("key"), Id::and);
        Self { id, is_key: true, is_wide: false, reserved_for: None }
    }

    /// The same claim, where only one conversation or run looks for it.
    pub(super) fn reserve(self, party: Id) -> Self {
        Self { id: self.id.with(party), reserved_for: Some(party), ..self }
    }

    /// Whether it is on a call or a tool, and concerns everyone who shares the owner.
    pub(super) fn is_open(self) -> bool {
        !self.is_key && self.reserved_for.is_none()
    }
}

/// A step of a run, as a resumed run finds it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Counts the steps of the run, from 1.
    pub number: u64,
    /// The fingerprint of what was asked.
    pub content: Id,
    /// The number of the step that it is nested in, if a sub-agent took it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
}

impl Step {
    /// Stands for a request that is no step.
    #[doc(hidden)]
    pub fn unrecorded() -> Self {
        Self { number: 0, content: Id::of(&[]), parent: None }
    }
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

    /// Whether a rollback undoes it: its tool had a compensation, it is known to be its run's
    /// doing, and no other run has taken its result.
    pub fn is_compensable(&self) -> bool {
        self.compensable && !self.is_shared
    }

    /// Whether there is nothing left to remember.
    #[doc(hidden)]
    pub fn is_void(&self) -> bool {
        let is_history = self.stands() || self.was_settled || self.state == WriteState::Undone;
        let has_reader = self.run.is_some() || self.family.is_some();
        self.claims.is_empty() && !self.is_in_doubt() && !(is_history && has_reader)
    }

    /// Whether a later run of its conversation has to know of it: it is in doubt, answers
    /// repeats, or may be what `verify` finds.
    pub(crate) fn outlasts_its_run(&self) -> bool {
        let answers =
            |claim: &Claim| claim.reserved_for.is_none_or(|party| self.thread == Some(party));
        let is_needed = self.family.is_some() || self.claims.iter().any(answers);
        self.is_in_doubt() || self.state == WriteState::Done && is_needed
    }

    /// Whether it belongs to another conversation than that of this run, as is possible in a scope.
    pub(crate) fn is_foreign_to(&self, run: Option<&str>, thread: Option<Id>) -> bool {
        let is_elsewhere = match self.thread {
            Some(own) => thread != Some(own),
            None => self.run.as_deref() != run,
        };
        self.scope.is_some() && is_elsewhere
    }

    /// Leaves only what another conversation may be shown.
    pub(crate) fn withhold_content(&mut self) {
        (self.result, self.error, self.snapshot) = (None, None, None);
        (self.arguments, self.claims) = ("{}".to_owned(), Vec::new());
    }

    pub(super) fn phase(&self) -> Phase {
        let is_old_news = self.digest.is_none() && self.claims.iter().any(|claim| claim.is_open());
        match self.state {
            WriteState::NotDone => Phase::NotDone,
            WriteState::Running if self.previous == Some(WriteState::InDoubt) => Phase::Repeating,
            WriteState::Running => Phase::Running,
            WriteState::InDoubt if self.result.is_some() => Phase::Unfit,
            WriteState::InDoubt => Phase::InDoubt,
            WriteState::Done if self.is_being_delivered => Phase::Delivering,
            WriteState::Done if self.is_abandoned && !self.is_shared => Phase::OwedUndo,
            WriteState::Done if self.is_unreported || is_old_news => Phase::Unreported,
            WriteState::Done => Phase::Done,
            WriteState::Undoing => Phase::Undoing,
            WriteState::UndoInDoubt => Phase::UndoInDoubt,
            WriteState::Undone => Phase::Undone,
        }
    }

    /// The idempotency key of a write's compensation, which a service must not take for the write's.
    pub(crate) fn compensation_key(write: Id) -> Id {
        write.and("compensation")
    }

    pub(crate) fn digest(&self) -> Id {
        self.digest.unwrap_or_else(|| Id::digest(&self.arguments))
    }

    pub(crate) fn has_key(&self) -> bool {
        self.claims.iter().any(|claim| claim.is_key)
    }

    /// Whether an attempt at it, or at its compensation, has begun and not reached its caller.
    #[doc(hidden)]
    pub fn is_under_way(&self) -> bool {
        matches!(self.state, WriteState::Running | WriteState::Undoing) || self.is_being_delivered
    }

    /// Whether the attempt under way has outlived its timeout, so that its process must be gone.
    pub(super) fn is_overdue(&self, now: Timestamp) -> bool {
        self.is_under_way() && self.ends.is_some_and(|ends| ends.after(GRACE) <= now)
    }

    /// Whether no attempt at it is under way, or can still land.
    pub(crate) fn has_come_to_rest(&self, now: Timestamp) -> bool {
        (!self.is_under_way() || self.is_overdue(now)) && self.settles_at() <= now
    }

    /// Whether the rollback of its run has reached it, so that any run may see to its compensation.
    pub(super) fn is_given_up(&self) -> bool {
        self.is_abandoned || self.previous == Some(WriteState::Done)
    }

    /// From when on "did not happen" can be believed.
    pub(super) fn settles_at(&self) -> Timestamp {
        self.ends.unwrap_or(self.started).after(self.settling)
    }
}
