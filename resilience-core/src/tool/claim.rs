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

/// How long a keyless doubt that was settled as happened answers the other runs of its scope.
const NEWS: Duration = Duration::from_secs(3600);

/// The right to run one write.
pub(super) struct Claim<'a> {
    // Declared before the turns, so that the doubt is stored before the next caller looks.
    pub(super) open: Open,
    /// The call's own hold, and then those of its fallback or its corrected arguments.
    pub(super) holds: Vec<Hold>,
    /// Whether it was sent and refused, so that `verify` should look before any repeat.
    pub(super) was_refused: bool,
    _turn: Turn<'a>,
    pub(super) fallback_turn: Option<Turn<'a>>,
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
        let prior = self.prior(hold).await?;
        if let Some(running) = prior.as_ref().filter(|prior| prior.may_be_running()) {
            return Err(self.held_back(running));
        }
        let claim = |write| Claim {
            open: Open::new(&caller.ledger, write),
            holds: vec![hold],
            was_refused: false,
            _turn: turn,
            fallback_turn: None,
        };
        let Some(mut prior) = prior else {
            self.claim = Some(Box::new(claim(fresh)));
            self.mind_keyless_call(tool, hold).await?;
            return Ok(Start::Fresh);
        };
        prior.interrupt();
        prior.meet(&fresh);
        let mut claim = claim(prior.clone());
        claim.holds.extend(prior.holds.iter().filter(|other| **other != hold));
        claim.was_refused =
            prior.state == WriteState::NotDone && (hold.is_key || prior.is_asked_by(&fresh));
        let entry = claim.entry();
        self.claim = Some(Box::new(claim));
        self.doubt = prior.is_in_doubt().then_some(Doubt { write: prior.id, effect: prior.effect });
        self.follow(tool, &entry, fresh, hold).await
    }

    /// Decides what the write in `entry` means for the call that would be `fresh`, asking `verify` first.
    async fn follow(
        &mut self,
        tool: &'a Mounted,
        entry: &Entry,
        fresh: Write,
        hold: Hold,
    ) -> Result<Start<'a>, Halt> {
        let prior = entry.read(Write::clone);
        let (same, runner) = (prior.is_asked_by(&fresh), tool.member(&prior.tool));
        let repeater = runner.filter(|runner| {
            same && prior.effect == Effect::Idempotent && runner.effect == Effect::Idempotent
        });
        if let Some(runner) = runner
            .filter(|runner| prior.state != WriteState::UndoInDoubt && self.can_verify(runner))
            && let Some(output) = self.look(runner, repeater.is_none()).await?
        {
            if same && !self.call.caller.is_anonymous {
                self.credit(&prior);
                return Ok(Start::Answered(self.accept(runner, output).await?));
            }
            entry.save(|write| write.conclude(Verdict::Happened(output))).await?;
        }

        let prior = entry.read(Write::clone);
        match (prior.state, repeater) {
            (WriteState::Done, _) if hold.is_key || prior.is_news_to(&fresh) => {
                return self.answer(tool, entry, same, hold).await;
            }
            (WriteState::InDoubt, Some(by)) => {
                self.credit(&prior);
                return Ok(Start::Repeat { by, arguments: prior.arguments });
            }
            // The very same request keeps its idempotency key, in case the first one still lands.
            (WriteState::NotDone, _)
                if (&prior.tool, &prior.arguments) == (&fresh.tool, &fresh.arguments) => {}
            (WriteState::NotDone | WriteState::Done | WriteState::Undone, _) => {
                self.replace_entry(fresh).await?
            }
            _ => return Err(self.held_back(&prior)),
        }
        self.doubt = None;
        self.claim.iter_mut().for_each(|claim| claim.holds.truncate(1));
        self.mind_keyless_call(tool, hold).await?;
        Ok(Start::Fresh)
    }

    /// Notes whose result the call is about to get from an earlier write.
    pub(super) fn credit(&mut self, prior: &Write) {
        let was_corrected =
            prior.tool == prior.called && prior.asked != Id::of(&[&prior.tool, &prior.arguments]);
        self.corrected = was_corrected.then(|| prior.arguments.clone());
        self.answered_by = Some(prior.tool.clone());
    }

    pub(super) async fn turn(&self, hold: Hold) -> Result<Turn<'a>, Halt> {
        let shared = &self.toolbox.shared;
        let turns = if self.call.caller.run.is_some() { &shared.turns } else { &shared.bare_turns };
        let turn = turns.take(hold.id, self.state.deadline, self.toolbox.defaults.queue).await;
        let hint = "An earlier call like this one is still running, so this one was not run.";
        turn.map_err(|error| Halt::HeldBack(error.with_hint(hint)))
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
        self.holder_at_rest(hold).await
    }

    /// The write that has `hold`, once it has ended or the call can wait no longer.
    pub(super) async fn holder_at_rest(&self, hold: Hold) -> Result<Option<Write>, Halt> {
        let (ledger, mut waited) = (&self.call.caller.ledger, Duration::ZERO);
        loop {
            let holder = ledger.holder(hold.id).await.map_err(Halt::Journal)?;
            waited += POLL;
            let patient =
                self.state.tolerates(if self.state.deadline.is_some() { POLL } else { waited });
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
        entry: &Entry,
        same: bool,
        hold: Hold,
    ) -> Result<Start<'a>, Halt> {
        self.doubt = None;
        let prior = entry.read(Write::clone);
        if prior.holds.iter().any(|hold| !hold.is_key) {
            let hand_over = |write: &mut Write| {
                write.holds.retain(|hold| hold.is_key);
                if same && !hold.is_key {
                    write.pass_to(self.call);
                }
            };
            entry.save(hand_over).await?;
        }
        self.credit(&prior);
        let refuse = |text: &str| Err(ToolError::new(Signal::Rejected, text).into());
        match prior.result {
            Some(_) if same && self.call.caller.is_anonymous => {
                let text = "This was already done, so it was not done again.".to_owned();
                Ok(Start::Answered(Output { text, is_json: false }))
            }
            Some(result) if same => Ok(Start::Answered(result)),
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

    pub(super) fn held_back(&mut self, prior: &Write) -> Halt {
        self.doubt = Some(Doubt { write: prior.id, effect: Effect::Write });
        let why = "The outcome of an earlier call is unknown, so this one was not run.";
        Halt::HeldBack(ToolError::new(Signal::Rejected, why))
    }

    /// Lets go of a write that no longer holds this call back, and goes on with `next`.
    pub(super) async fn replace_entry(&mut self, next: Write) -> Result<(), Unsaved> {
        let Some(claim) = &mut self.claim else { return Ok(()) };
        claim.open.0.save(Write::release).await?;
        (claim.open, claim.was_refused) = (Open::new(&self.call.caller.ledger, next), false);
        claim.holds.truncate(1);
        Ok(())
    }
}

impl Write {
    /// Whether the call that would be `fresh` asks for this very write.
    fn is_asked_by(&self, fresh: &Self) -> bool {
        let is_own = fresh.run.is_some()
            && (&self.run, self.steps.first()) == (&fresh.run, fresh.steps.first());
        is_own
            || self.asked == fresh.asked
            || (&self.tool, &self.arguments) == (&fresh.tool, &fresh.arguments)
    }

    /// Whether a settled doubt still concerns the caller, who in a scope may be on another task by now.
    pub(super) fn is_news_to(&self, fresh: &Self) -> bool {
        self.scope.is_none()
            || self.run == fresh.run
            || self.ends.is_some_and(|settled| !settled.after(NEWS).remaining().is_zero())
    }

    /// Notes that a later step of its run has come to it, so that a resumed run finds it there too.
    fn meet(&mut self, fresh: &Self) {
        if self.run == fresh.run && !fresh.steps.iter().all(|step| self.steps.contains(step)) {
            self.steps.extend(&fresh.steps);
        }
    }

    /// Frees all but a key that it has bound.
    pub(super) fn release(&mut self) {
        let is_done = self.state == WriteState::Done;
        self.holds.retain(|hold| hold.is_key && is_done);
    }
}
