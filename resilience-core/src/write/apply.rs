//! The state machine of a write. It is pure, and nothing else changes a write's state.

use std::fmt;
use std::time::Duration;

use resilience_rules::Effect;

use super::intent::{Intent, Requester};
use super::record::{Claim, Phase, Write, WriteState};
use super::watch::Watch;
use crate::error::{Ending, Signal, ToolError};
use crate::id::Id;
use crate::output::Output;
use crate::time::Timestamp;

/// How long other calls wait for a run to record a success, before that becomes news.
const DELIVERY: Duration = Duration::from_secs(2);

/// Something that happens to a write.
#[derive(Clone, Debug)]
pub(super) enum Event<'a> {
    /// An attempt begins, and must end by the given time.
    Started(&'a Intent<'a>, Option<Timestamp>),
    /// The same for an attempt at its compensation.
    UndoStarted(&'a Intent<'a>, Option<Timestamp>),
    /// The attempt gets until then.
    Extended(Option<Timestamp>),
    Snapshot(String),
    /// The attempt succeeded. A compensation has no result.
    Succeeded(Option<&'a Output>),
    /// Its run has recorded the success.
    Delivered,
    /// The attempt failed. It has no error if it was cut off or never began.
    Failed(Ending, Option<ToolError>),
    /// The attempt is unclear, and a step of it may still land.
    Unfinished(ToolError),
    /// It has this result, which failed `check`.
    Unfit(Output, ToolError),
    /// `verify` or the application says that it, or its compensation, happened.
    Found(Output),
    /// A lookup that began at this time saw no trace of it. The application's word needs no time.
    NotFound(Option<Timestamp>),
    /// A call is about to get its result.
    Taken(&'a Intent<'a>),
    /// It gives up these claims.
    Released(Vec<Id>),
    /// These claims now concern only its own conversation.
    Narrowed(Vec<Id>),
    /// Its run is rolled back, and there is no compensation to start.
    Abandoned,
}

impl Event<'_> {
    /// Whoever made the attempt is gone: cancelled, crashed or overdue.
    pub(super) const INTERRUPTED: Self = Self::Failed(Ending::Lost, None);
}

/// An event that cannot happen to the write, which is handed back unchanged.
#[derive(Debug)]
pub(super) struct Illegal(pub(super) Box<Write>);

impl fmt::Display for Illegal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "that cannot happen to the write {} ({:?})", self.0.id, self.0.phase())
    }
}

pub(super) fn apply(mut write: Write, event: Event<'_>, now: Timestamp) -> Result<Write, Illegal> {
    use Phase::*;
    let (is_idempotent, is_read) =
        (write.effect == Effect::Idempotent, write.effect == Effect::Read);
    let is_restorable = write.snapshot.is_some() && write.settles_at() <= now;
    match (write.phase(), event) {
        (NotDone, Event::Started(intent, ends)) => {
            (write.claims, write.steps, write.result) = (Vec::new(), Vec::new(), None);
            write.start(intent, ends, now);
        }
        (InDoubt | Unfit, Event::Started(intent, ends)) if is_idempotent => {
            write.start(intent, ends, now);
        }
        (Done | Unreported | OwedUndo | NotDone | InDoubt, Event::UndoStarted(intent, ends))
            if !write.is_shared && (write.stands() || is_restorable) =>
        {
            write.begin_attempt(WriteState::Undoing, intent, ends);
        }
        (Running | Repeating | Undoing, Event::Extended(ends)) => write.ends = ends,
        (Undoing, Event::Snapshot(_)) => {}
        (Running | Repeating, Event::Snapshot(snapshot)) => {
            // A retry may see half-changed data, so the first snapshot stands.
            write.snapshot.get_or_insert(snapshot);
        }

        (Running | Repeating, Event::Succeeded(result)) => {
            (write.state, write.error, write.is_being_delivered) = (WriteState::Done, None, true);
            // A bare call has no step to record, so nothing can come between it and its result.
            if write.run.is_none() || !write.claims.iter().any(|claim| claim.is_open()) {
                write.deliver(now);
            } else {
                write.ends = Some(now.after(DELIVERY));
            }
            write.result = result.filter(|_| !write.is_void()).cloned();
        }
        (Delivering, Event::Delivered) => write.deliver(now),
        // Its step may have been recorded all the same, so it is done rather than unreported.
        (Delivering, Event::Failed(..)) => {
            (write.is_being_delivered, write.ends) = (false, Some(now));
        }
        (Running | Repeating | Undoing, Event::Failed(ending, error)) => {
            write.fail(ending, error, now);
        }
        (Running | Repeating | Undoing, Event::Unfinished(error)) => {
            let settling = write.settling;
            write.fail(Ending::Unclear, Some(error), now);
            write.settling = settling;
        }
        (Running | Repeating | InDoubt | NotDone, Event::Unfit(result, error)) => {
            write.fail(Ending::Unclear, Some(error), now);
            write.result = Some(result).filter(|_| !is_read);
        }

        (Undoing, Event::Succeeded(_)) | (UndoInDoubt, Event::Found(_)) => {
            (write.state, write.error, write.claims) = (WriteState::Undone, None, Vec::new());
            write.ends = Some(now);
        }
        (phase @ (InDoubt | Unfit | NotDone), Event::Found(result)) => {
            // After "already paid", what `verify` finds may be somebody else's payment.
            write.is_shared |= phase == NotDone && write.was_turned_down();
            (write.state, write.result, write.error) = (WriteState::Done, Some(result), None);
            (write.ends, write.is_unreported) = (Some(now), true);
        }
        (phase @ (InDoubt | Unfit | UndoInDoubt), Event::NotFound(looked))
            if looked.is_none_or(|looked| write.settles_at() <= looked) =>
        {
            write.settling = Duration::ZERO;
            if phase == UndoInDoubt {
                write.return_to_previous();
            } else {
                (write.was_settled, write.result) = (true, None);
                if looked.is_some() {
                    let lost = write.watch.unwrap_or_default().lost.saturating_add(1);
                    (write.was_unseen, write.watch) =
                        (true, Some(Watch { lost, ..Watch::default() }));
                }
                write.become_not_done();
            }
        }

        (phase @ (Done | Unreported | OwedUndo), Event::Taken(intent)) => {
            let is_news = phase != Done || write.claims.iter().any(|claim| claim.is_open());
            let is_another_run = write.run.as_deref() != intent.requester.run.as_deref();
            write.is_shared |= is_another_run && phase == Done;
            if is_another_run && is_news {
                write.pass_to(intent);
                write.is_adopted = true;
            }
            // It may have been taken for not done, and have lost its key for that.
            write.add(
                intent.claims.iter().copied().filter(|claim| intent.is_belated && claim.is_key),
            );
            (write.is_unreported, write.is_abandoned) = (false, false);
        }
        (NotDone | Done | Unreported, Event::Released(ids)) => {
            write.claims.retain(|claim| !ids.contains(&claim.id));
        }
        (NotDone | InDoubt | Unfit | Done | Unreported | UndoInDoubt, Event::Narrowed(ids)) => {
            let narrowed: Vec<_> =
                write.claims.extract_if(.., |claim| ids.contains(&claim.id)).collect();
            let thread = write.thread;
            let kept = narrowed.into_iter().filter(|claim| claim.is_open());
            write.add(kept.filter_map(|claim| Some(claim.reserve(thread?))));
        }
        (Done | Unreported, Event::Abandoned) if is_read => {
            (write.state, write.claims) = (WriteState::NotDone, Vec::new());
        }
        (InDoubt, Event::Abandoned) => write.is_abandoned = true,
        _ => return Err(Illegal(Box::new(write))),
    }
    Ok(write)
}

impl Write {
    fn start(&mut self, intent: &Intent<'_>, ends: Option<Timestamp>, now: Timestamp) {
        if self.run.as_deref() != intent.requester.run.as_deref() {
            self.pass_to(intent);
        } else if let Some(step) = intent.step.filter(|step| self.steps.last() != Some(step)) {
            self.steps.push(step);
        }
        self.claims.retain(|claim| !claim.reserved_for.is_some_and(|to| intent.requester.is(to)));
        self.add(intent.claims.iter().copied());
        self.watch.iter_mut().for_each(|watch| watch.looks = 0);
        (self.started, self.family, self.digest) = (now, intent.family, Some(intent.digest));
        self.begin_attempt(WriteState::Running, intent, ends);
    }

    fn begin_attempt(&mut self, state: WriteState, intent: &Intent<'_>, ends: Option<Timestamp>) {
        self.previous = Some(std::mem::replace(&mut self.state, state));
        (self.ends, self.settling, self.is_abandoned) = (ends, intent.settling, false);
    }

    fn deliver(&mut self, now: Timestamp) {
        self.claims.retain(|claim| !claim.is_open());
        (self.is_being_delivered, self.ends) = (false, Some(now));
    }

    /// Makes it a write of another run. Whoever asked for it before can still get its result.
    fn pass_to(&mut self, intent: &Intent<'_>) {
        let open: Vec<_> = self.claims.iter().copied().filter(|claim| claim.is_open()).collect();
        if let Some(thread) = self.thread.filter(|_| intent.requester.is_stranger_to(self)) {
            self.add(open.iter().map(|claim| claim.reserve(thread)));
        } else if let Some(run) = self.run.as_deref().map(Requester::party_of) {
            self.add(open.iter().filter(|claim| !claim.is_wide).map(|claim| claim.reserve(run)));
        }
        self.run = intent.requester.run.as_deref().map(str::to_owned);
        (self.thread, self.steps) = (intent.requester.thread, Vec::from_iter(intent.step));
        self.previous = None;
    }

    fn add(&mut self, claims: impl IntoIterator<Item = Claim>) {
        for claim in claims {
            if self.claims.iter().all(|held| held.id != claim.id) {
                self.claims.push(claim);
            }
        }
    }

    fn fail(&mut self, ending: Ending, error: Option<ToolError>, now: Timestamp) {
        let phase = self.phase();
        self.error = error.or(self.error.take());
        self.ends = Some(self.ends.map_or(now, |ends| ends.min(now)));
        // The earlier attempt of a repeated write may still land, however this one ended.
        if ending != Ending::Lost && phase != Phase::Repeating {
            self.settling = Duration::ZERO;
        }
        match (phase, ending) {
            _ if self.effect == Effect::Read => self.become_not_done(),
            (Phase::Running, Ending::Refused | Ending::Answered) => self.become_not_done(),
            (Phase::Undoing, Ending::Refused | Ending::Answered) => self.return_to_previous(),
            (Phase::Undoing, _) => self.state = WriteState::UndoInDoubt,
            (Phase::Repeating, _) | (_, Ending::Lost) => self.state = WriteState::InDoubt,
            _ => {
                self.claims.retain(|claim| !claim.is_wide);
                self.state = WriteState::InDoubt;
            }
        }
    }

    /// Where there is a `verify`, the claims on the key and the call stay, so that a repeat asks it.
    fn become_not_done(&mut self) {
        let is_verifiable = self.family.is_some();
        self.claims.retain(|claim| is_verifiable && !claim.is_wide);
        self.state = WriteState::NotDone;
    }

    /// Records that the compensation did not happen.
    fn return_to_previous(&mut self) {
        // Format 1 has no `previous`. There, only a write that did not happen has no claims.
        self.state = self.previous.unwrap_or(match (&self.result, self.claims.is_empty()) {
            (Some(_), _) => WriteState::Done,
            (None, true) => WriteState::NotDone,
            (None, false) => WriteState::InDoubt,
        });
    }

    /// Whether the service looked at the request itself, and said no.
    pub(super) fn was_turned_down(&self) -> bool {
        let is_a_no = |error: &ToolError| {
            error.ending() == Ending::Answered
                || matches!(
                    error.signal(),
                    Signal::Rejected | Signal::InvalidInput | Signal::NotFound
                )
        };
        self.snapshot.is_none() && self.error.as_ref().is_some_and(is_a_no)
    }
}
