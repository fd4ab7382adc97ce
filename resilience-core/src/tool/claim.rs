//! A call's dealings with the ledger: what it finds there, and what it records.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::execute::{Doubt, Execution, Halt};
use super::mount::Mounted;
use super::turns::Turn;
use super::{Effect, Hold, JournalError, Ledger, Output, Verdict, Write, WriteState, verify};
use crate::error::{Signal, ToolError};
use crate::id::Id;
use crate::policy::Attempts;
use crate::sync::{BoxFuture, lock};
use crate::time::Timestamp;

/// How often a call looks whether another process has finished the same write.
const POLL: Duration = Duration::from_millis(50);

/// How long the ledger is expected to need, at most, to record that an attempt starts.
const SLACK: Duration = Duration::from_millis(250);

/// A write, and the ledger that keeps it.
pub(super) struct Entry {
    ledger: Arc<dyn Ledger>,
    write: Mutex<Write>,
}

/// An entry that is being worked on. Dropped in mid-attempt, it leaves a doubt behind.
pub(super) struct Open(pub(super) Arc<Entry>);

/// The right to run one write.
pub(super) struct Claim<'a> {
    // Declared before the turns, so that the doubt is stored before the next caller looks.
    open: Open,
    holds: Vec<Hold>,
    /// Whether it was sent and refused, so that `verify` should look before any repeat.
    was_refused: bool,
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

impl Entry {
    pub(super) fn read<T>(&self, read: impl FnOnce(&Write) -> T) -> T {
        read(&lock(&self.write))
    }

    fn submit(
        &self,
        change: impl FnOnce(&mut Write),
    ) -> BoxFuture<'static, Result<bool, JournalError>> {
        let mut write = lock(&self.write);
        change(&mut write);
        if write.is_void() && write.version == 0 {
            return Box::pin(std::future::ready(Ok(true)));
        }
        let replaces = write.renew();
        let put = self.ledger.put(write.clone(), replaces);
        if write.is_void() {
            write.version = 0;
        }
        put
    }

    /// Changes the write, and waits until that is durable.
    pub(super) async fn save(&self, change: impl FnOnce(&mut Write)) -> Result<(), Unsaved> {
        if self.submit(change).await.map_err(Unsaved::Journal)? {
            Ok(())
        } else {
            Err(Unsaved::Contended)
        }
    }
}

pub(super) enum Unsaved {
    Journal(JournalError),
    Contended,
}

impl From<Unsaved> for JournalError {
    fn from(unsaved: Unsaved) -> Self {
        match unsaved {
            Unsaved::Journal(error) => error,
            Unsaved::Contended => Self::new("another process changed the write's record"),
        }
    }
}

impl From<Unsaved> for ToolError {
    fn from(unsaved: Unsaved) -> Self {
        JournalError::from(unsaved).into()
    }
}

impl From<Unsaved> for Halt {
    fn from(unsaved: Unsaved) -> Self {
        match unsaved {
            Unsaved::Journal(error) => Self::Journal(error),
            Unsaved::Contended => Self::Contended,
        }
    }
}

impl Open {
    pub(super) fn new(ledger: &Arc<dyn Ledger>, write: Write) -> Self {
        Self(Arc::new(Entry { ledger: Arc::clone(ledger), write: Mutex::new(write) }))
    }

    /// Durably records that an attempt starts now. Only then may it run.
    pub(super) async fn begin(
        &self,
        state: WriteState,
        tool: &Mounted,
        limit: Option<Instant>,
        change: impl Fn(&mut Write),
    ) -> Result<(), Unsaved> {
        let time = limit.map(|limit| limit.saturating_duration_since(Instant::now()));
        let mut slack = SLACK;
        loop {
            let now = Timestamp::now();
            let saved = self.0.save(|write| {
                write.ends = time.map(|time| now.after(slack).after(time));
                (write.state, write.settling) = (state, tool.settling_time());
                if state == WriteState::Running {
                    write.started = now;
                }
                change(write);
            });
            saved.await?;
            // The attempt's clock starts only now. If it could outlast the stored `ends`, another
            // process would take it for dead, and might run the write again.
            let took = Timestamp::now().since(now);
            if took <= slack || time.is_none() {
                return Ok(());
            }
            slack = took.saturating_mul(2);
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if self.0.read(|write| matches!(write.state, WriteState::Running | WriteState::Undoing)) {
            drop(self.0.submit(|write| _ = write.interrupt()));
        }
    }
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
        let fresh = self.blank(tool, Id::of(&[tool.name(), &canonical]), canonical);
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
        let turn = self.toolbox.shared.turns.take(hold.id, self.trail.deadline).await;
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

    fn blank(&self, tool: &Mounted, asked: Id, arguments: String) -> Write {
        let caller = self.call.caller;
        Write {
            id: Id::random(),
            state: WriteState::NotDone,
            called: tool.name().to_owned(),
            tool: tool.name().to_owned(),
            arguments,
            effect: tool.effect,
            run: caller.run.as_deref().map(str::to_owned),
            scope: caller.scope.as_deref().map(str::to_owned),
            started: Timestamp::now(),
            result: None,
            error: None,
            snapshot: None,
            version: 0,
            holds: Vec::new(),
            steps: self.call.step.into_iter().collect(),
            asked,
            compensable: tool.options.compensate,
            ends: None,
            settling: Duration::ZERO,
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
            Some(claim) if self.doubt.is_some() => lock(&claim.open.0.write).arguments = canonical,
            _ => {
                let next =
                    Write { called: current.called, ..self.blank(tool, current.asked, canonical) };
                self.replace_entry(next).await?;
            }
        }
        Ok(true)
    }

    pub(super) async fn begin(
        &mut self,
        tool: &Mounted,
        attempts: &Attempts<'_>,
    ) -> Result<(), Unsaved> {
        let Some(claim) = self.claim.as_ref().filter(|_| tool.effect != Effect::Read) else {
            return Ok(());
        };
        let (limit, call) = (attempts.limit(Instant::now(), self.trail), self.call);
        let take = |write: &mut Write| {
            write.holds.clone_from(&claim.holds);
            if write.run.as_deref() != call.caller.run.as_deref() {
                write.run = call.caller.run.as_deref().map(str::to_owned);
                write.steps = call.step.into_iter().collect();
            }
        };
        claim.open.begin(WriteState::Running, tool, limit, take).await
    }

    /// Stores how an attempt ended. If that fails, the ledger still says "running", which is a doubt.
    async fn record(&self, change: impl FnOnce(&mut Write, &[Hold])) {
        if let Some(claim) = &self.claim
            && let Err(unsaved) = claim.open.0.save(|write| change(write, &claim.holds)).await
        {
            tracing::error!(target: "resilience", "the outcome of a write was not stored: {}", JournalError::from(unsaved));
        }
    }

    pub(super) async fn finish(&mut self, tool: &Mounted, output: &Output) {
        self.doubt = None;
        self.record(|write, holds| {
            // A read that stood in for a write must not bind that write's key.
            let binds = tool.effect != Effect::Read || write.called == tool.name();
            write.holds = holds.iter().copied().filter(|hold| hold.is_key && binds).collect();
            write.state = WriteState::Done;
            if !write.is_void() {
                write.conclude(Verdict::Happened(output.clone()));
            }
        })
        .await;
    }

    pub(super) async fn record_refusal(&mut self, tool: &Mounted, error: Option<&ToolError>) {
        if tool.effect == Effect::Read {
            return;
        }
        let in_doubt = self.doubt.is_some();
        // A gateway's 503 can lie, so the hold stays as a reminder for `verify`.
        let suspect = tool.options.verify && error.is_some_and(|error| error.signal().falls_back());
        self.claim.iter_mut().for_each(|claim| claim.was_refused = suspect);
        self.record(|write, _| {
            write.interrupt();
            write.error = error.cloned();
            if !in_doubt {
                (write.state, write.settling) = (WriteState::NotDone, Duration::ZERO);
                write.holds.retain(|_| suspect);
            }
        })
        .await;
    }

    /// `cut_off` says that the work may still be going on. `result` is one that failed `check`.
    pub(super) async fn record_doubt(
        &mut self,
        tool: &Mounted,
        error: &ToolError,
        cut_off: bool,
        result: Option<Output>,
    ) {
        if tool.effect == Effect::Read {
            return;
        }
        let was_in_doubt = self.doubt.is_some();
        self.doubt = Some(Doubt { write: self.key(), effect: tool.effect });
        self.record(|write, holds| {
            write.interrupt();
            (write.state, write.holds, write.error) =
                (WriteState::InDoubt, holds.to_vec(), Some(error.clone()));
            write.result = result.or(write.result.take());
            if !cut_off && !was_in_doubt {
                write.settling = Duration::ZERO;
            }
        })
        .await;
    }

    /// Whether there is a `verify`, and something for it to find out.
    pub(super) fn can_verify(&self, tool: &Mounted) -> bool {
        let open = |claim: &Claim<'_>| {
            (self.doubt.is_some() || claim.was_refused)
                && claim.open.0.read(|write| write.result.is_none())
        };
        tool.options.verify && self.claim.as_deref().is_some_and(open)
    }

    /// Asks `verify`, and takes the result that it finds.
    pub(super) async fn verify(
        &mut self,
        tool: &Mounted,
        patient: bool,
    ) -> Result<Option<Output>, Halt> {
        let Some(output) = self.look(tool, patient).await? else { return Ok(None) };
        Ok(Some(self.accept(tool, output).await?))
    }

    /// Asks `verify`, and lifts the doubt if the write did not happen.
    async fn look(&mut self, tool: &Mounted, patient: bool) -> Result<Option<Output>, Halt> {
        let Some(claim) = &mut self.claim else { return Ok(None) };
        claim.was_refused = false;
        let write = claim.open.0.read(Write::clone);
        match verify::ask(tool, &write, self.call.caller, self.trail, patient).await {
            Verdict::Happened(output) => return Ok(Some(output)),
            Verdict::DidNotHappen if self.doubt.is_some() => {
                claim.open.0.save(|write| write.conclude(Verdict::DidNotHappen)).await?;
                self.doubt = None;
            }
            Verdict::DidNotHappen | Verdict::CannotTell => {}
        }
        Ok(None)
    }
}
