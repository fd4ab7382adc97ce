//! What a caller may do, given the writes that own the claims it needs. It is pure.

use std::time::Duration;

use resilience_rules::Effect;

use super::apply::Event;
use super::intent::{Intent, Purpose};
use super::record::{Claim, Phase, Write};
use crate::time::Timestamp;

/// How long a write without a key concerns the other conversations of its scope as a whole.
const SCOPE_WINDOW: Duration = Duration::from_secs(3600);

/// Where holders call for different decisions, the first of these counts.
#[derive(Debug)]
pub(super) enum Decision<'w> {
    /// It has been done, so take this write's result.
    Answer(&'w Write),
    /// An attempt is under way, or may land until the given time.
    Wait(&'w Write, Option<Timestamp>),
    /// Ask `verify`. A patient caller waits for the settling time, and asks again.
    Verify {
        write: &'w Write,
        is_patient: bool,
    },
    Refuse(&'w Write, Refusal),
    /// Compensate this write of a run that was rolled back, and then ask again.
    Undo(&'w Write),
    /// Store this event, and then ask again.
    Record(&'w Write, Event<'static>),
    /// Its delivery is overdue. Store whether its run has recorded the result, and then ask again.
    EndDelivery(&'w Write),
    /// Repeat this idempotent write by the tool and with the arguments that it ran with.
    Redirect(&'w Write),
    /// Make an attempt at this write, or at a new one.
    Start(Option<&'w Write>),
    /// There is nothing to start and nothing to report.
    Nothing,
}

/// Why a call may not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// A write that may be this very one is in doubt.
    InDoubt,
    /// Its key was used with other arguments.
    KeyUsed,
    /// A call that may be this one in other words was in doubt, and did happen.
    Happened,
    /// The doubt of another key holds this fallback, so the next one is safe to try.
    FallbackHeld,
    /// Its own write had passed to another run, whose rollback has undone it.
    Undone,
}

pub(super) fn decide<'w>(
    wanted: &Intent<'_>,
    holders: &'w [Write],
    now: Timestamp,
) -> Decision<'w> {
    let judge = |write| match wanted.purpose {
        Purpose::Call | Purpose::Alternative => for_attempt(wanted, write, now),
        Purpose::Review => for_review(wanted, write, now),
        Purpose::Resolve | Purpose::Undo => for_rollback(wanted, write, now),
    };
    let unopposed = match wanted.purpose {
        Purpose::Call | Purpose::Alternative => Decision::Start(None),
        _ => Decision::Nothing,
    };
    let decision = holders.iter().filter_map(judge).min_by_key(Decision::rank).unwrap_or(unopposed);
    holders.iter().find_map(|other| overrule(&decision, wanted, other)).unwrap_or(decision)
}

/// What has to come before a `decision` about one write, because of an `other` one.
fn overrule<'w>(
    decision: &Decision<'_>,
    wanted: &Intent<'_>,
    other: &'w Write,
) -> Option<Decision<'w>> {
    use Decision::*;
    match decision {
        // The chosen write may come to need these claims, and a claim has only one owner.
        Answer(write) | Start(Some(write))
            if write.id != other.id && other.phase() == Phase::NotDone =>
        {
            let link = Link::between(wanted, other);
            (!link.claims.is_empty()).then(|| Record(other, link.make_way()))
        }
        // "It was not run" would be untrue of a call whose own attempt is in doubt.
        Refuse(..) if wanted.own == Some(other.id) && other.is_in_doubt() => {
            Some(Refuse(other, Refusal::InDoubt))
        }
        _ => None,
    }
}

fn for_attempt<'w>(wanted: &Intent<'_>, write: &'w Write, now: Timestamp) -> Option<Decision<'w>> {
    use {Decision::*, Phase::*};
    let link = Link::between(wanted, write);
    let is_expired = link.is_stranger && write.ends.is_some_and(|at| at.after(SCOPE_WINDOW) <= now);
    let is_same_request = write.tool == wanted.tool && write.digest() == wanted.digest;
    let is_repeatable = link.is_same && write.effect == Effect::Idempotent;
    let can_repeat = is_repeatable && is_same_request && wanted.effect == Effect::Idempotent;
    let can_redirect = is_repeatable && !is_same_request && wanted.purpose == Purpose::Call;
    let is_due_a_lookup = !wanted.has_verified(write);
    // A service replays its "no" for the same idempotency key, even after the cause is mended.
    let needs_new_key = !link.is_own && !write.was_settled && write.was_turned_down();
    Some(match write.phase() {
        _ if !link.is_own && link.claims.is_empty() => return None,
        Running | Repeating | Delivering | Undoing => under_way(wanted, write, now),

        // Format 1 cannot narrow, since it does not know whose the doubt is.
        InDoubt | Unfit | UndoInDoubt if is_expired && link.is_wide() && write.thread.is_some() => {
            Record(write, link.make_way())
        }
        InDoubt if is_due_a_lookup => Verify { write, is_patient: !can_repeat && !can_redirect },
        InDoubt | Unfit if can_repeat => Start(Some(write)),
        InDoubt | Unfit if can_redirect => Redirect(write),
        InDoubt | Unfit | UndoInDoubt if link.has_other_key => Refuse(write, Refusal::FallbackHeld),
        InDoubt | Unfit | UndoInDoubt => Refuse(write, Refusal::InDoubt),

        // A stranger's refused call is not this one, however alike, unless they share a key.
        NotDone if link.is_stranger && !link.by_key && !write.was_settled => {
            Record(write, link.make_way())
        }
        NotDone if is_due_a_lookup => Verify { write, is_patient: true },
        // The same request keeps its idempotency key, in case an earlier attempt still lands.
        NotDone if is_same_request && write.asked == wanted.asked && !needs_new_key => {
            Start(Some(write))
        }
        NotDone if !link.claims.is_empty() => Record(write, link.make_way()),
        NotDone | Undone => return None,

        OwedUndo if !link.is_same || is_expired && !link.by_key => Undo(write),
        _ if link.is_own || link.is_same && link.by_key => Answer(write),
        _ if link.by_key => Refuse(write, Refusal::KeyUsed),
        _ if is_expired || link.has_other_key => Record(write, link.make_way()),
        _ if link.is_same => Answer(write),
        Unreported | OwedUndo | Done => Refuse(write, Refusal::Happened),
    })
}

fn for_review<'w>(wanted: &Intent<'_>, write: &'w Write, now: Timestamp) -> Option<Decision<'w>> {
    use {Decision::*, Phase::*};
    let link = Link::between(wanted, write);
    Some(match write.phase() {
        Running | Repeating | Delivering | Undoing if link.is_own => under_way(wanted, write, now),
        InDoubt if link.is_same && !wanted.has_verified(write) => {
            Verify { write, is_patient: true }
        }
        InDoubt | Unfit | UndoInDoubt if link.is_same => Refuse(write, Refusal::InDoubt),
        Done | Unreported | OwedUndo
            if link.is_own || link.is_same && wanted.has_verified(write) =>
        {
            Answer(write)
        }
        NotDone if wanted.is_belated && !wanted.has_verified(write) => {
            Verify { write, is_patient: false }
        }
        Undone if link.is_own => Refuse(write, Refusal::Undone),
        _ => return None,
    })
}

fn for_rollback<'w>(wanted: &Intent<'_>, write: &'w Write, now: Timestamp) -> Option<Decision<'w>> {
    use {Decision::*, Phase::*};
    let may_undo = wanted.purpose == Purpose::Undo && wanted.compensable && !write.is_shared;
    let is_of_this_run = write.run.as_deref() == wanted.requester.run.as_deref();
    Some(match write.phase() {
        // It has passed to another run since the rollback listed it.
        _ if !is_of_this_run && !write.is_given_up() => return None,
        Running | Repeating | Delivering | Undoing => under_way(wanted, write, now),
        Unfit => Record(write, Event::Found(write.result.clone()?)),
        InDoubt | UndoInDoubt if !wanted.has_verified(write) => Verify { write, is_patient: true },
        Done | Unreported if write.effect == Effect::Read => Record(write, Event::Abandoned),
        _ if !may_undo => return None,
        // Restoring a snapshot is right whether or not the write went through, once it cannot land.
        InDoubt if write.snapshot.is_some() && now < write.settles_at() => {
            Wait(write, Some(write.settles_at()))
        }
        InDoubt if write.snapshot.is_some() => Start(Some(write)),
        InDoubt if !write.is_abandoned => Record(write, Event::Abandoned),
        _ if write.stands() => Start(Some(write)),
        _ => return None,
    })
}

fn under_way<'w>(wanted: &Intent<'_>, write: &'w Write, now: Timestamp) -> Decision<'w> {
    if write.is_overdue(now) && write.phase() == Phase::Delivering {
        Decision::EndDelivery(write)
    } else if write.is_overdue(now) {
        Decision::Record(write, Event::INTERRUPTED)
    } else if wanted.can_wait {
        Decision::Wait(write, None)
    } else {
        Decision::Refuse(write, Refusal::InDoubt)
    }
}

impl Decision<'_> {
    fn rank(&self) -> u8 {
        match self {
            Self::Answer(_) => 0,
            Self::Wait(..) => 1,
            Self::Verify { .. } => 2,
            Self::Refuse(_, refusal) => 3 + *refusal as u8,
            Self::Undo(_) => 8,
            Self::Record(..) | Self::EndDelivery(_) => 9,
            Self::Redirect(_) => 10,
            // A doubt has to be repeated under its own key, whatever else could be taken up.
            Self::Start(Some(write)) if write.is_in_doubt() => 11,
            Self::Start(_) | Self::Nothing => 12,
        }
    }
}

/// How a write relates to an intent.
pub(super) struct Link {
    /// The write's claims that the intent looks for.
    claims: Vec<Claim>,
    is_own: bool,
    /// It is what the intent asks for.
    is_same: bool,
    by_key: bool,
    /// It is another conversation's, and has reserved nothing for this one.
    is_stranger: bool,
    /// It came through the same tool with another key, so it is certainly other work.
    has_other_key: bool,
}

impl Link {
    pub(super) fn between(wanted: &Intent<'_>, write: &Write) -> Self {
        let is_held = |sought: &Claim| write.claims.iter().any(|held| held.id == sought.id);
        let claims: Vec<_> = wanted.sought().filter(is_held).collect();
        let is_own = wanted.own == Some(write.id);
        let by_key = claims.iter().any(|claim| claim.is_key);
        let by_call = claims.iter().any(|claim| !claim.is_key && !claim.is_wide);
        Self {
            is_own,
            is_same: is_own
                || by_call
                || write.asked == wanted.asked
                || write.digest() == wanted.digest,
            by_key,
            is_stranger: !is_own
                && wanted.requester.is_stranger_to(write)
                && claims.iter().all(|claim| claim.reserved_for.is_none()),
            has_other_key: wanted.purpose == Purpose::Alternative
                && !is_own
                && !by_key
                && write.called == wanted.called
                && write.has_key()
                && wanted.has_key(),
            claims,
        }
    }

    /// Whether only the hold on the whole tool connects the two.
    fn is_wide(&self) -> bool {
        !self.is_same && !self.by_key
    }

    /// Takes the write out of this caller's way. A stranger never takes it out of its asker's.
    pub(super) fn make_way(&self) -> Event<'static> {
        let ids = self.claims.iter().map(|claim| claim.id).collect();
        if self.is_stranger { Event::Narrowed(ids) } else { Event::Released(ids) }
    }
}

/// What ends once `wanted` has had the result of `write`: the news, except for others who await it.
pub(super) fn delivery(wanted: &Intent<'_>, write: &Write) -> Option<Event<'static>> {
    let is_spent = |claim: &&Claim| match claim.reserved_for {
        Some(party) => wanted.requester.is(party),
        None => !claim.is_key,
    };
    let ids: Vec<_> = write.claims.iter().filter(is_spent).map(|claim| claim.id).collect();
    (!ids.is_empty()).then_some(Event::Released(ids))
}
