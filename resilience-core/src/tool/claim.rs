//! What a call finds in the ledger, and whether it may run.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::entry::{Entry, Open, Unsaved};
use super::execute::{Doubt, Execution, Halt};
use super::mount::Mounted;
use super::turns::Turn;
use super::{Effect, Hold, Output, Verdict, Write, WriteState};
use crate::error::{Signal, ToolError};
use crate::id::Id;

/// How often a call looks whether another process has finished the same write.
const POLL: Duration = Duration::from_millis(50);

/// The right to run one write.
pub(super) struct Claim<'a> {
    // Declared before the turns, so that the doubt is stored before the next caller looks.
    pub(super) open: Open,
    pub(super) holds: Vec<Hold>,
    /// Whether it was sent and refused, so that `verify` should look before any repeat.
    pub(super) was_refused: bool,
    _turns: Vec<Turn<'a>>,
}

/// What the ledger allows.
pub(super) enum Start<'a> {
    /// It has been done.
    Answered(Output),
    Fresh,
    /// An idempotent call is in doubt, and may be repeated just as it ran.
    Repeat {
        by: &'a Mounted,
        arguments: String,
    },
}

impl Claim<'_> {
    pub(super) fn id(&self) -> Id {
        self.open.0.read(|write| write.id)
    }

    pub(super) fn entry(&self) -> Arc<Entry> {
        Arc::clone(&self.open.0)
    }
}

impl<'a> Execution<'a, '_> {
    /// Waits for the call's turn, and deals with what an earlier call left under its hold.
    pub(super) async fn claim(
        &mut self,
        tool: &'a Mounted,
        arguments: &str,
    ) -> Result<Start<'a>, Halt> {
        let (caller, canonical) = (self.call.caller, tool.canonical(arguments));
        let hold = tool.hold(caller, &canonical);
        let turn = self.turn(hold).await?;
        let fresh = Write::blank(self.call, tool, Id::of(&[tool.name(), &canonical]), canonical);
        let claim = |write| {
            Box::new(Claim {
                open: Open::new(&caller.ledger, write),
                holds: vec![hold],
                was_refused: false,
                _turns: vec![turn],
            })
        };
        let Some(mut prior) = self.prior(hold).await? else {
            self.claim = Some(claim(fresh));
            return Ok(Start::Fresh);
        };

        let is_own = self.call.step.is_some()
            && prior.run == fresh.run
            && prior.steps.first() == fresh.steps.first();
        let same = is_own
            || prior.asked == fresh.asked
            || prior.tool == fresh.tool && prior.arguments == fresh.arguments;
        if prior.may_be_running() {
            return Err(self.held_back(&prior));
        }
        prior.interrupt();
        if prior.run == fresh.run && !fresh.steps.iter().all(|step| prior.steps.contains(step)) {
            prior.steps.extend(&fresh.steps);
        }
        let by = tool.member(&prior.tool);
        let repeats = by.filter(|by| {
            same && prior.effect == Effect::Idempotent && by.effect == Effect::Idempotent
        });
        let mut claim = claim(prior.clone());
        claim.holds.extend(prior.holds.iter().filter(|other| **other != hold));
        claim.was_refused = same && prior.state == WriteState::NotDone;
        let entry = claim.entry();
        self.claim = Some(claim);
        self.doubt = prior.is_in_doubt().then_some(Doubt { write: prior.id, effect: prior.effect });

        if let Some(by) =
            by.filter(|by| prior.state != WriteState::UndoInDoubt && self.can_verify(by))
            && let Some(output) = self.look(by, repeats.is_none()).await?
        {
            if same && !caller.is_anonymous {
                self.answered_by = Some(prior.tool);
                return Ok(Start::Answered(self.accept(by, output).await?));
            }
            entry.save(|write| write.conclude(Verdict::Happened(output))).await?;
        }
        let prior = entry.read(Write::clone);
        match (prior.state, repeats) {
            (WriteState::Done, _) => self.answer(tool, prior, same, hold).await,
            (WriteState::InDoubt, Some(by)) => Ok(Start::Repeat { by, arguments: prior.arguments }),
            (WriteState::NotDone | WriteState::Undone, _) => {
                self.doubt = None;
                // The very same request keeps its idempotency key, in case the first one still lands.
                if prior.state == WriteState::Undone
                    || prior.tool != fresh.tool
                    || prior.arguments != fresh.arguments
                {
                    self.replace_entry(fresh).await?;
                }
                self.claim.iter_mut().for_each(|claim| claim.holds = vec![hold]);
                Ok(Start::Fresh)
            }
            _ => Err(self.held_back(&prior)),
        }
    }

    async fn turn(&self, hold: Hold) -> Result<Turn<'a>, ToolError> {
        let shared = &self.toolbox.shared;
        let turns = if self.call.caller.run.is_some() { &shared.turns } else { &shared.bare_turns };
        let turn = turns.take(hold.id, self.trail.deadline).await;
        turn.ok_or_else(|| {
            ToolError::new(
                Signal::Timeout,
                "the deadline passed behind another call of the same write",
            )
            .with_hint("An earlier call like this one is still running, so this one was not run.")
        })
    }

    /// The write that this step had begun, or else the one that has its hold, once that has ended.
    async fn prior(&mut self, hold: Hold) -> Result<Option<Write>, Halt> {
        let ledger = &self.call.caller.ledger;
        if let Some(id) = self.call.resumes
            && let Some(own) = ledger.get(id).await.map_err(Halt::Journal)?
            && own.state != WriteState::NotDone
        {
            return Ok(Some(own));
        }
        let mut waited = Duration::ZERO;
        loop {
            let holder = ledger.holder(hold.id).await.map_err(Halt::Journal)?;
            waited += POLL;
            let patient =
                self.trail.tolerates(if self.trail.deadline.is_some() { POLL } else { waited });
            if !patient || !holder.as_ref().is_some_and(Write::may_be_running) {
                return Ok(holder);
            }
            sleep(POLL).await;
        }
    }

    /// Answers a call from a write that happened.
    async fn answer(
        &mut self,
        tool: &Mounted,
        prior: Write,
        same: bool,
        hold: Hold,
    ) -> Result<Start<'a>, Halt> {
        self.doubt = None;
        if let Some(claim) =
            self.claim.as_ref().filter(|_| prior.holds.iter().any(|hold| !hold.is_key))
        {
            claim.open.0.save(|write| write.holds.retain(|hold| hold.is_key)).await?;
        }
        let refuse = |text: &str| Err(ToolError::new(Signal::Rejected, text).into());
        match prior.result {
            Some(_) if same && self.call.caller.is_anonymous => {
                let text = "This was already done, so it was not done again.".to_owned();
                Ok(Start::Answered(Output { text, is_json: false }))
            }
            Some(result) if same => {
                self.answered_by = Some(prior.tool);
                Ok(Start::Answered(result))
            }
            _ if hold.is_key => {
                let key = tool.options.key.join("`, `");
                refuse(&format!(
                    "It was already done for this `{key}` with other arguments, so this call was not run."
                ))
            }
            result => refuse(&format!(
                "The earlier call whose outcome was unknown did happen, so this one was not run. \
                 Call again only if you mean a further one. The earlier result: {}",
                result.as_ref().map_or("", Output::text)
            )),
        }
    }

    fn held_back(&mut self, prior: &Write) -> Halt {
        self.doubt = Some(Doubt { write: prior.id, effect: Effect::Write });
        let why = "The outcome of an earlier call is unknown, so this one was not run.";
        ToolError::new(Signal::Rejected, why).into()
    }

    /// Lets go of a write that did not happen, and goes on with `next`.
    async fn replace_entry(&mut self, next: Write) -> Result<(), Unsaved> {
        let Some(claim) = &mut self.claim else { return Ok(()) };
        claim.open.0.save(|write| write.holds.clear()).await?;
        (claim.open, claim.was_refused) = (Open::new(&self.call.caller.ledger, next), false);
        Ok(())
    }

    /// Moves the claim to a fallback or to corrected arguments, unless another write holds those back.
    pub(super) async fn switch_to(
        &mut self,
        tool: &Mounted,
        arguments: &str,
        is_fallback: bool,
    ) -> Result<bool, Halt> {
        let Some(current) = self.claim.as_ref().map(|claim| claim.open.0.read(Write::clone)) else {
            return Ok(true);
        };
        let (ledger, canonical) = (&self.call.caller.ledger, tool.canonical(arguments));
        let hold = tool.hold(self.call.caller, &canonical);
        if tool.effect != Effect::Read
            && self.claim.as_ref().is_some_and(|claim| !claim.holds.contains(&hold))
        {
            // Fallbacks form no cycle, so waiting for their turn cannot deadlock. Corrections could.
            let turn = if is_fallback { Some(self.turn(hold).await?) } else { None };
            match ledger.holder(hold.id).await.map_err(Halt::Journal)? {
                Some(holder) if holder.state != WriteState::NotDone => return Ok(false),
                Some(refused) => {
                    Open::new(ledger, refused).0.save(|write| write.holds.clear()).await?
                }
                None => {}
            }
            if let Some(claim) = &mut self.claim {
                claim.holds.push(hold);
                claim._turns.extend(turn);
            }
        }
        match &self.claim {
            Some(claim) if self.doubt.is_some() => {
                claim.open.0.save(|write| write.arguments = canonical).await?
            }
            _ => {
                let next = Write {
                    called: current.called,
                    ..Write::blank(self.call, tool, current.asked, canonical)
                };
                self.replace_entry(next).await?;
            }
        }
        Ok(true)
    }
}
