//! What a caller asks of the gate.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use resilience_rules::Effect;

use super::record::{Claim, Step, Write, WriteState};
use crate::id::Id;
use crate::time::Timestamp;

/// Who asks. A bare call has neither a run nor a conversation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Requester {
    pub(crate) run: Option<Arc<str>>,
    pub(crate) scope: Option<Arc<str>>,
    pub(crate) thread: Option<Id>,
    pub(crate) sub_agent: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// To run the tool that was called, with the arguments that it was given.
    Call,
    /// To run a fallback, or corrected arguments.
    Alternative,
    /// To learn what came of the attempts so far. Nothing is started.
    Review,
    /// To settle the doubt of one write, ahead of a rollback. Nothing is started.
    Resolve,
    /// To compensate one write.
    Undo,
}

/// One candidate of a call, with its arguments. It lasts through all attempts at that candidate.
#[derive(Clone, Debug)]
pub(crate) struct Intent<'a> {
    pub(crate) purpose: Purpose,
    pub(crate) requester: &'a Requester,
    pub(crate) step: Option<Step>,
    /// The id that a new write gets.
    pub(crate) id: Id,
    /// The write that this call last started, also before a resume, or the one to roll back.
    pub(crate) own: Option<Id>,
    pub(crate) called: &'a str,
    pub(crate) asked: Id,
    pub(crate) tool: &'a str,
    pub(crate) arguments: Cow<'a, str>,
    pub(crate) digest: Id,
    pub(crate) effect: Effect,
    pub(crate) family: Option<Id>,
    pub(crate) compensable: bool,
    pub(crate) settling: Duration,
    /// What it has to own in order to start.
    pub(crate) claims: Vec<Claim>,
    /// A claim whose owner holds it back, although it does not take that claim itself.
    pub(crate) watched: Option<Claim>,
    /// The attempts that `verify` has been asked about since this call's last one.
    pub(crate) verified: Vec<(Id, Timestamp)>,
    /// False once it has waited for another's attempt for as long as it can.
    pub(crate) can_wait: bool,
    /// Its attempt succeeded after another caller had given that up for lost.
    pub(crate) is_belated: bool,
}

impl Requester {
    /// The name under which claims are reserved for a run.
    pub(super) fn party_of(run: &str) -> Id {
        Id::digest(run)
    }

    pub(super) fn is(&self, party: Id) -> bool {
        self.thread == Some(party) || self.run.as_deref().map(Self::party_of) == Some(party)
    }

    /// Whether `write` belongs to another conversation of this scope.
    pub(crate) fn is_stranger_to(&self, write: &Write) -> bool {
        write.is_foreign_to(self.run.as_deref(), self.thread)
    }
}

impl<'a> Intent<'a> {
    /// The intent to resolve or to undo `write`.
    pub(crate) fn about(write: &'a Write, purpose: Purpose, requester: &'a Requester) -> Self {
        Self {
            purpose,
            requester,
            step: None,
            id: write.id,
            own: Some(write.id),
            called: &write.called,
            asked: write.asked,
            tool: &write.tool,
            arguments: Cow::Borrowed(&write.arguments),
            digest: write.digest(),
            effect: write.effect,
            family: write.family,
            compensable: write.compensable,
            settling: write.settling,
            claims: Vec::new(),
            watched: None,
            verified: Vec::new(),
            can_wait: true,
            is_belated: false,
        }
    }

    /// Every claim whose owner concerns it: its own, the watched one, and those reserved for it.
    pub(crate) fn sought(&self) -> impl Iterator<Item = Claim> {
        let Requester { run, scope, thread, .. } = self.requester;
        let (thread, run) = (thread.filter(|_| scope.is_some()), run.as_deref());
        self.claims.iter().chain(&self.watched).flat_map(move |&claim| {
            let thread = thread.filter(|_| !claim.is_key);
            let run = run.filter(|_| !claim.is_key && !claim.is_wide).map(Requester::party_of);
            let reserved = thread.into_iter().chain(run).map(move |party| claim.reserve(party));
            [claim].into_iter().chain(reserved)
        })
    }

    /// Leaves its own write among the `holders`, and the claims that no other has taken.
    pub(super) fn keep_to_its_own(&mut self, holders: &mut Vec<Write>) {
        for other in holders.extract_if(.., |write| self.own != Some(write.id)) {
            self.claims.retain(|claim| !other.claims.contains(claim));
        }
    }

    pub(crate) fn has_key(&self) -> bool {
        self.claims.iter().any(|claim| claim.is_key)
    }

    pub(crate) fn mark_verified(&mut self, write: &Write) {
        self.verified.push((write.id, write.started));
    }

    pub(super) fn has_verified(&self, write: &Write) -> bool {
        self.verified.contains(&(write.id, write.started))
    }

    /// Its write, before the first attempt.
    pub(super) fn draft(&self, now: Timestamp) -> Write {
        Write {
            id: self.id,
            state: WriteState::NotDone,
            called: self.called.to_owned(),
            tool: self.tool.to_owned(),
            arguments: self.arguments.clone().into_owned(),
            effect: self.effect,
            run: None,
            scope: self.requester.scope.as_deref().map(str::to_owned),
            sub_agent: self.requester.sub_agent.as_deref().map(str::to_owned),
            started: now,
            result: None,
            error: None,
            snapshot: None,
            duplicate_of: None,
            watch: None,
            version: 0,
            claims: Vec::new(),
            steps: Vec::new(),
            family: self.family,
            thread: None,
            asked: self.asked,
            digest: Some(self.digest),
            compensable: self.compensable,
            ends: None,
            settling: Duration::ZERO,
            previous: None,
            was_settled: false,
            was_unseen: false,
            is_being_delivered: false,
            is_unreported: false,
            is_adopted: false,
            is_abandoned: false,
            is_shared: false,
        }
    }
}
