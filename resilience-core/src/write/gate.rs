//! Runs `decide` and `apply` against a ledger: read, decide, compare and swap, and again.

use std::sync::Arc;
use std::time::Duration;

use resilience_rules::Effect;
use smallvec::SmallVec;
use tokio::time::{Instant, sleep};

use super::apply::{Event, apply};
use super::decide::{Decision, Link, Refusal, decide, delivery};
use super::intent::{Intent, Purpose};
use super::ledger::{JournalError, Ledger};
use super::overrun;
use super::permit::{Permit, Receipt};
use super::record::{Phase, Write};
use super::verify::{COMPARED, Finding, Proof, weigh};
use crate::error::{Signal, ToolError};
use crate::event::{EventKind, WaitReason};
use crate::id::Id;
use crate::output::Verdict;
use crate::policy::{CallState, Shift};
use crate::sync::BoxFuture;
use crate::time::Timestamp;

/// The shortest and the longest pause between two looks at another caller's attempt.
const POLL: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(50));

/// How often a caller starts over because another was faster.
const LOST_RACES: u32 = 64;

/// What the gate needs from whoever asks.
pub(crate) trait Applicant: Send {
    /// What an attempt holds while it runs, such as its place under a rate limit.
    type Ready: Send;
    /// Why it may not want to start after all.
    type Objection: Send;

    /// Does all that comes between the decision and the attempt, and says when that must end.
    fn prepare(
        &mut self,
        key: Id,
        state: &mut CallState<'_>,
    ) -> impl Future<Output = Result<(Self::Ready, Option<Instant>), Self::Objection>> + Send;

    /// Asks the tool's `verify`, or `verify_compensation`, once. `None` says that it has none.
    fn look_up<'s>(
        &'s mut self,
        write: &'s Write,
        state: &'s mut CallState<'_>,
    ) -> BoxFuture<'s, Option<Finding>>;
}

/// Why there is no permit.
pub(crate) enum Halt<Objection> {
    /// It has been done, by this write.
    Answered(Box<Write>, Receipt),
    Refused(Box<Write>, Refusal, Receipt),
    /// This write has to be compensated first.
    UndoFirst(Box<Write>),
    /// This write has to be repeated just as it ran.
    Redirected(Box<Write>),
    Declined(Objection),
    /// There was nothing to start.
    Nothing,
    Contended(ToolError),
    Journal(JournalError),
}

impl<O> From<JournalError> for Halt<O> {
    fn from(error: JournalError) -> Self {
        Self::Journal(error)
    }
}

pub(crate) async fn admit<A: Applicant>(
    wanted: &mut Intent<'_>,
    ledger: &Arc<dyn Ledger>,
    applicant: &mut A,
    state: &mut CallState<'_>,
) -> Result<(Permit, A::Ready), Halt<A::Objection>> {
    let sought: SmallVec<[Id; 8]> = wanted.sought().map(|claim| claim.id).collect();
    let (mut lost_races, mut waited) = (0, Duration::ZERO);
    while lost_races < LOST_RACES {
        let mut holders = ledger.find(wanted.own, &sought).await?;
        if wanted.is_belated {
            wanted.keep_to_its_own(&mut holders);
        }
        let went_through = match decide(wanted, &holders, Timestamp::now()) {
            Decision::Start(Some(write))
                if write.effect != Effect::Read && overrun::is_running(write) =>
            {
                return Err(still_running(wanted, write));
            }
            Decision::Start(write) => {
                if write.is_none() && holders.iter().any(|holder| holder.id == wanted.id) {
                    wanted.id = Id::random();
                }
                let key = write.map_or(wanted.id, |write| write.id);
                let (ready, limit) = applicant.prepare(key, state).await.map_err(Halt::Declined)?;
                // An attempt that settles a doubt or makes good for a write still goes ahead.
                if state.shift.is_some_and(Shift::is_over)
                    && wanted.purpose != Purpose::Undo
                    && !write.is_some_and(Write::is_in_doubt)
                {
                    return Err(JournalError::shutdown().into());
                }
                if let Some(permit) = Permit::obtain(ledger, wanted, write, limit).await? {
                    (wanted.id, wanted.own) = (key, Some(key));
                    wanted.verified.clear();
                    return Ok((permit, ready));
                }
                false
            }
            Decision::Answer(write) => Box::pin(take(wanted, write, ledger)).await?,
            Decision::Verify { write, is_patient } => {
                let stored = Box::pin(verify(write, is_patient, ledger, applicant, state)).await?;
                if stored {
                    wanted.mark_verified(write);
                }
                stored
            }
            Decision::Record(write, event) => record(write, event, ledger).await?,
            Decision::EndDelivery(write) => {
                let is_recorded = ledger.has_recorded(write).await?;
                let event = if is_recorded { Event::Delivered } else { Event::INTERRUPTED };
                record(write, event, ledger).await?
            }
            Decision::Wait(write, Some(until)) => {
                state.wait(&write.tool, until.remaining(), WaitReason::Settling).await;
                true
            }
            Decision::Wait(_, None) => {
                let pause = waited.clamp(POLL.0, POLL.1);
                waited += pause;
                wanted.can_wait = state.tolerates(state.deadline.map_or(waited, |_| pause));
                if wanted.can_wait {
                    Box::pin(sleep(pause)).await;
                }
                true
            }
            Decision::Refuse(write, refusal) => {
                let told = (refusal == Refusal::Happened).then(|| {
                    Receipt::defer(ledger, write.clone(), Link::between(wanted, write).make_way())
                });
                return Err(Halt::Refused(write.clone().into(), refusal, told.unwrap_or_default()));
            }
            Decision::Undo(write) => return Err(Halt::UndoFirst(write.clone().into())),
            Decision::Redirect(write) => return Err(Halt::Redirected(write.clone().into())),
            Decision::Nothing => return Err(Halt::Nothing),
        };
        lost_races += u32::from(!went_through);
    }
    // A plain failure would hide the doubt that an earlier attempt at this call has left.
    let holders = ledger.find(wanted.own, &sought).await?;
    if let Some(doubt) = holders.into_iter().find(Write::is_in_doubt) {
        return Err(Halt::Refused(doubt.into(), Refusal::InDoubt, Receipt::default()));
    }
    let contended = ToolError::new(Signal::Transient, "other processes keep taking this write");
    Err(Halt::Contended(contended.with_hint("Another call is doing the same work.")))
}

/// Neither a repeat nor a compensation may start beside the thread of an earlier attempt.
fn still_running<O>(wanted: &Intent<'_>, write: &Write) -> Halt<O> {
    if wanted.purpose != Purpose::Undo {
        return Halt::Refused(write.clone().into(), Refusal::InDoubt, Receipt::default());
    }
    let running = ToolError::new(Signal::Transient, "the write is still running on its thread");
    Halt::Contended(running.with_hint("An earlier call is still running."))
}

fn record(
    write: &Write,
    event: Event<'_>,
    ledger: &Arc<dyn Ledger>,
) -> BoxFuture<'static, Result<bool, JournalError>> {
    match apply(write.clone(), event, Timestamp::now()) {
        Ok(write) => ledger.replace(write),
        Err(illegal) => Box::pin(std::future::ready(Err(JournalError::new(illegal)))),
    }
}

/// Halts with the result of `write`, once the ledger knows who has it. `false` is a lost race.
async fn take<O>(
    wanted: &Intent<'_>,
    write: &Write,
    ledger: &Arc<dyn Ledger>,
) -> Result<bool, Halt<O>> {
    let taken = apply(write.clone(), Event::Taken(wanted), Timestamp::now());
    let mut taken = taken.map_err(JournalError::new)?;
    if taken != *write {
        let replaces = taken.renew();
        if !ledger.put(taken.clone(), replaces).await? {
            return Ok(false);
        }
    }
    let receipt =
        delivery(wanted, &taken).map(|event| Receipt::defer(ledger, taken.clone(), event));
    Err(Halt::Answered(taken.into(), receipt.unwrap_or_default()))
}

/// Asks `verify`, and stores what that proves. `false` is a lost race.
async fn verify(
    write: &Write,
    is_patient: bool,
    ledger: &Arc<dyn Ledger>,
    applicant: &mut impl Applicant,
    state: &mut CallState<'_>,
) -> Result<bool, JournalError> {
    let (event, happened) = loop {
        // An answer that was already on its way proves nothing about the time since it was asked for.
        let looked = Timestamp::now();
        let Some(finding) = applicant.look_up(write, state).await else { return Ok(true) };
        let (family, saw_nothing) = match (&finding.verdict, write.family) {
            (Verdict::Happened(_) | Verdict::Several(_), Some(family)) => {
                (ledger.family(family, COMPARED).await?, false)
            }
            (verdict, _) => (Vec::new(), *verdict == Verdict::DidNotHappen),
        };
        match weigh(write, finding, &family, looked)
            .unless_before(looked, overrun::settles_at(write))
        {
            Proof::Event(event) => break (Some(event), Some(!saw_nothing)),
            Proof::TooEarly(until) if is_patient && state.has_time_after(until.remaining()) => {
                state.wait(&write.tool, until.remaining(), WaitReason::Settling).await;
            }
            _ => break (None, (saw_nothing && write.phase() == Phase::NotDone).then_some(false)),
        }
    };
    state.emit(&write.tool, EventKind::Verified { happened });
    match event {
        Some(event) => record(write, event, ledger).await,
        None => Ok(true),
    }
}
