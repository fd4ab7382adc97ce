//! Takes a call through its candidates: the tool, its corrections, and its fallbacks with theirs.

use std::borrow::Cow;

use resilience_rules::Effect;

use super::attempt::{Attempter, Miss};
use super::claims;
use super::request::Call;
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::id::Id;
use crate::output::{Output, Verdict};
use crate::policy::{Attempts, CallState};
use crate::sync::BoxFuture;
use crate::tool::Bound;
use crate::toolbox::{Candidate, Chain, Toolbox};
use crate::write::{Claim, Halt, Intent, JournalError, Purpose, Receipt, Refusal, Write, admit};

/// How often `correct` may amend the arguments in one call.
const CORRECTIONS: u32 = 3;

/// Why a call has no result.
pub(super) enum Failure {
    /// Nothing was done, so another candidate may take over.
    Failed(ToolError),
    /// Another key's doubt holds this candidate, so it is passed over.
    Held(ToolError),
    /// No other candidate may take over.
    Final(ToolError),
    InDoubt(Box<Write>, ToolError),
    /// These canonical arguments await approval.
    Approval(String),
    Journal(JournalError),
}

/// One call on its way through the policies.
pub(super) struct Execution<'a, 'e, 't> {
    toolbox: &'a Toolbox,
    chain: &'a Chain,
    pub(super) call: &'a Call<'a>,
    state: &'e mut CallState<'t>,
    receipt: &'e mut Receipt,
    /// What the gate is asked. A call that is harmless to repeat and has no key asks nothing.
    intent: Option<Box<Intent<'e>>>,
    /// The canonical arguments, if they have yet to be approved.
    unapproved: Option<String>,
    pub(super) answered_by: Option<String>,
    /// The arguments that `correct` put in place of the caller's.
    pub(super) corrected: Option<String>,
    pub(super) is_stored: bool,
}

impl<'a: 'e, 'e, 't> Execution<'a, 'e, 't> {
    pub(super) fn new(
        toolbox: &'a Toolbox,
        chain: &'a Chain,
        call: &'a Call<'a>,
        state: &'e mut CallState<'t>,
        receipt: &'e mut Receipt,
    ) -> Self {
        let (intent, unapproved, answered_by, corrected) = (None, None, None, None);
        Self {
            toolbox,
            chain,
            call,
            state,
            receipt,
            intent,
            unapproved,
            answered_by,
            corrected,
            is_stored: false,
        }
    }

    pub(super) async fn run(
        &mut self,
        arguments: &'e str,
        bound: Bound<'a>,
    ) -> Result<Output, Failure> {
        let (first, inner) = (&self.chain.first, &self.toolbox.0);
        if first.options.approval {
            let canonical = first.canonical(arguments);
            self.unapproved = Some(canonical).filter(|asked| self.call.approved != Some(asked));
        }
        let mut _place = None;
        if !first.is_harmless || !first.options.key.is_empty() {
            let intent =
                self.intent.insert(claims::intent(self.call, first, arguments.into()).into());
            if let Some(claim) = intent.claims.last() {
                let joined =
                    inner.shared.queue.join(claim.id, self.state.deadline, inner.defaults.queue);
                _place = Some(Box::pin(joined).await.map_err(Failure::Final)?);
            }
        }
        let mut attempter = self.attempter(first, arguments);
        match self.attempts(&mut attempter, Some(bound)).await {
            Err(Failure::Failed(error))
                if first.options.correct || !self.chain.fallbacks.is_empty() =>
            {
                Box::pin(self.alternatives(arguments, error)).await
            }
            result => result,
        }
    }

    fn attempter<'r>(&self, tool: &'a Candidate, arguments: &'r str) -> Attempter<'a, 'r> {
        Attempter {
            toolbox: self.toolbox,
            caller: self.call.caller,
            tool,
            arguments,
            attempts: Attempts::new(&tool.policies, tool.name()),
            lacks_approval: self.unapproved.is_some(),
            announcement: None,
            key: None,
            known: None,
        }
    }

    /// A read that stands in for a write must not bind that write's key, so it passes no gate.
    fn is_gated(&self, tool: &Candidate) -> bool {
        self.intent.is_some() && (!tool.is_harmless || std::ptr::eq(tool, &self.chain.first))
    }

    async fn attempts(
        &mut self,
        attempter: &mut Attempter<'a, '_>,
        mut bound: Option<Bound<'a>>,
    ) -> Result<Output, Failure> {
        let is_gated = self.is_gated(attempter.tool);
        let result = loop {
            let attempted = match is_gated {
                true => Box::pin(self.gated_attempt(attempter, bound.take())).await?,
                false => attempter.read(bound.take(), self.state).await,
            };
            match attempted {
                Ok(output) => return Ok(output),
                Err(Miss::Unapproved) => {
                    return Err(Failure::Approval(self.unapproved.take().unwrap_or_default()));
                }
                Err(Miss::Done(output)) => break Ok(output),
                Err(Miss::Failed { error, is_retryable }) => {
                    let may_retry = is_retryable && !error.signal().stops_run();
                    if !may_retry
                        || !Box::pin(attempter.attempts.back_off(&error, self.state)).await
                    {
                        break Err(error);
                    }
                }
            }
        };
        match is_gated {
            true => Box::pin(self.review(attempter, result)).await,
            false => result.map_err(Failure::Failed),
        }
    }

    async fn gated_attempt(
        &mut self,
        attempter: &mut Attempter<'a, '_>,
        bound: Option<Bound<'a>>,
    ) -> Result<Result<Output, Miss>, Failure> {
        let caller = self.call.caller;
        while let Some(intent) = &mut self.intent {
            let admitted = match admit(intent, &caller.ledger, attempter, self.state).await {
                Ok(admitted) => admitted,
                Err(Halt::Declined(miss)) => return Ok(Err(miss)),
                Err(Halt::UndoFirst(write)) => {
                    let attempts = self.state.attempts;
                    let undo = self.toolbox.roll_back(&write, Purpose::Undo, caller, self.state);
                    Box::pin(undo).await?.map_err(Failure::Final)?;
                    self.state.attempts = attempts;
                    continue;
                }
                Err(Halt::Redirected(write)) => return self.redirect(write).await.map(Ok),
                Err(halt) => return self.obey(halt, None).map(Ok),
            };
            let written = attempter.write(admitted, bound, intent.has_key(), self.state).await?;
            return Ok(written.map(|(output, receipt)| {
                *self.receipt = receipt;
                output
            }));
        }
        Ok(attempter.read(bound, self.state).await)
    }

    /// Asks the ledger, and `verify` if need be, what the attempts at a write have left behind.
    async fn review(
        &mut self,
        attempter: &mut Attempter<'a, '_>,
        result: Result<Output, ToolError>,
    ) -> Result<Output, Failure> {
        let Some(intent) = &mut self.intent else { return result.map_err(Failure::Failed) };
        attempter.known = match &result {
            // What `before` found is this call's doing only if an earlier attempt may have done it.
            Ok(found) => {
                intent.verified.clear();
                Some(Verdict::Happened(found.clone()).into())
            }
            // A bug or a bad key has to be seen, even if the write went through.
            Err(error) => error.signal().stops_run().then(|| Verdict::CannotTell.into()),
        };
        intent.purpose = Purpose::Review;
        match admit(intent, &self.call.caller.ledger, attempter, self.state).await {
            Ok(_) | Err(Halt::Nothing) => result.map_err(Failure::Failed),
            Err(halt) => self.obey(halt, result.err()),
        }
    }

    /// Words the gate's decision. `error` is how this call's last attempt failed.
    fn obey(&mut self, halt: Halt<Miss>, error: Option<ToolError>) -> Result<Output, Failure> {
        let rejected = |text: &str| ToolError::new(Signal::Rejected, text);
        let (write, refusal) = match halt {
            Halt::Answered(write, receipt) => {
                *self.receipt = receipt;
                return Ok(self.answer(*write));
            }
            Halt::Refused(write, refusal, receipt) => {
                *self.receipt = receipt;
                (write, refusal)
            }
            Halt::Redirected(write) | Halt::UndoFirst(write) => (write, Refusal::InDoubt),
            Halt::Journal(error) => return Err(error.into()),
            Halt::Contended(error) => return Err(Failure::Final(error)),
            Halt::Declined(_) | Halt::Nothing => {
                return Err(Failure::Final(rejected("It was not run.")));
            }
        };
        let unknown =
            || rejected("The outcome of an earlier call is unknown, so this one was not run.");
        Err(match refusal {
            Refusal::InDoubt => {
                let own = write.error.clone().filter(|_| self.is_own(&write));
                Failure::InDoubt(write, error.or(own).unwrap_or_else(unknown))
            }
            Refusal::FallbackHeld => Failure::Held(unknown()),
            Refusal::KeyUsed => {
                let key = self.toolbox.maker_of(&write).map(|tool| tool.options.key.join("`, `"));
                let key = key.filter(|key| !key.is_empty());
                let key = key.unwrap_or_else(|| self.chain.first.options.key.join("`, `"));
                Failure::Final(rejected(&format!(
                    "It was already done for this `{key}` with other arguments, so this call was not run."
                )))
            }
            Refusal::Happened => {
                let caller = self.call.caller;
                let is_private = caller.is_anonymous || caller.requester.is_stranger_to(&write);
                let result = write.result.filter(|_| !is_private);
                let result = result.map(|result| format!(" The earlier result: {}", result.text()));
                Failure::Final(rejected(&format!(
                    "An earlier call whose outcome was unknown did happen, so this one was not run. \
                     Call again only if you mean a further one.{}",
                    result.unwrap_or_default()
                )))
            }
        })
    }

    fn is_own(&self, write: &Write) -> bool {
        self.intent.as_ref().is_some_and(|intent| intent.own == Some(write.id))
    }

    /// Takes the result of a write that has happened.
    fn answer(&mut self, write: Write) -> Output {
        self.credit(&write);
        self.is_stored = !self.is_own(&write);
        if self.is_stored && self.call.caller.is_anonymous {
            (self.answered_by, self.corrected, self.is_stored) = (None, None, false);
            let text = "This was already done, so it was not done again.".to_owned();
            return Output { text, is_json: false };
        }
        write.result.unwrap_or_else(|| Output::missing("It was done. Its result was not kept."))
    }

    /// Notes which candidate, with which arguments, the result comes from.
    fn credit(&mut self, write: &Write) {
        let is_this_call = self.intent.as_ref().is_some_and(|intent| intent.asked == write.asked);
        let as_it_ran = Id::of(&[&write.tool]).with(write.digest());
        if is_this_call && write.tool == write.called && write.asked != as_it_ran {
            self.corrected = Some(write.arguments.clone());
        }
        self.answered_by = Some(write.tool.clone());
    }

    /// Repeats an idempotent write in doubt by the fallback or with the correction that it ran with.
    fn redirect(&mut self, write: Box<Write>) -> BoxFuture<'_, Result<Output, Failure>> {
        Box::pin(async move {
            let tool =
                self.chain.find(&write.tool).filter(|tool| tool.effect == Effect::Idempotent);
            let Some(tool) = tool.filter(|tool| !tool.is_harmless) else {
                return self.obey(Halt::Redirected(write), None);
            };
            self.credit(&write);
            self.turn_to(tool, &write.arguments, &self.claims());
            match self.attempts(&mut self.attempter(tool, &write.arguments), None).await {
                Err(Failure::Failed(error)) => Err(Failure::Final(error)),
                result => result,
            }
        })
    }

    fn claims(&self) -> Vec<Claim> {
        self.intent.as_ref().map(|intent| intent.claims.clone()).unwrap_or_default()
    }

    /// Points the intent at an alternative, which carries the claims of the `path` that led to it.
    fn turn_to(&mut self, tool: &'a Candidate, arguments: &str, path: &[Claim]) {
        if let (true, Some(intent)) = (self.is_gated(tool), &mut self.intent) {
            let next = claims::intent(self.call, tool, Cow::Owned(arguments.to_owned()));
            claims::continue_from(intent, next, path);
        }
    }

    async fn alternatives(
        &mut self,
        arguments: &str,
        mut error: ToolError,
    ) -> Result<Output, Failure> {
        let (chain, mut path) = (self.chain, self.claims());
        // For each candidate so far that was tried: the candidate, and the deadline that it had.
        let mut tried = vec![Some((&chain.first, self.state.deadline))];
        error = match self.corrections(&chain.first, arguments, error, &path).await {
            Err(Failure::Failed(error)) => error,
            result => return result,
        };
        for fallback in &chain.fallbacks {
            tried.push(None);
            let (tool, Some((parent, deadline))) = (&fallback.candidate, tried[fallback.parent])
            else {
                continue;
            };
            self.state.deadline = deadline;
            if !parent.falls_back_on(&error) || !self.state.has_time_after(Default::default()) {
                continue;
            }
            let Ok(accepted) =
                tool.read(arguments, self.toolbox.limits()).map_err(Failure::Final)?
            else {
                continue;
            };
            self.state.limit(tool.options.deadline);
            self.turn_to(tool, &accepted.text, &path);
            let gained = self.claims().into_iter().filter(|claim| !claim.is_wide);
            path.extend(gained.filter(|claim| !path.contains(claim)).collect::<Vec<_>>());
            (self.answered_by, self.corrected) = (Some(tool.name().to_owned()), None);

            let fell_back =
                EventKind::FellBack { to: tool.name().to_owned(), signal: error.signal() };
            let mut attempter = self.attempter(tool, &accepted.text);
            attempter.announcement = Some((parent.name(), fell_back).into());
            let result = match self.attempts(&mut attempter, None).await {
                Err(Failure::Held(_)) => continue,
                Err(Failure::Failed(next)) => {
                    self.corrections(tool, &accepted.text, next, &path).await
                }
                result => result,
            };
            let Err(Failure::Failed(next)) = result else { return result };
            error = next;
            tried.last_mut().into_iter().for_each(|last| *last = Some((tool, self.state.deadline)));
        }
        Err(Failure::Failed(error))
    }

    async fn corrections(
        &mut self,
        tool: &'a Candidate,
        arguments: &str,
        mut error: ToolError,
        path: &[Claim],
    ) -> Result<Output, Failure> {
        // An approval covers exact arguments, also where a fallback takes over.
        let correct = tool.spec().hooks.correct.as_ref().filter(|_| self.call.approved.is_none());
        let mut arguments = arguments.to_owned();
        for _ in 0..CORRECTIONS {
            let Some(correct) = correct.filter(|_| !error.signal().stops_run()) else { break };
            let context = self.attempter(tool, &arguments).hook_context(self.state);
            let amended = match correct.call(&arguments, context, error.clone()).await {
                Ok(Some(amended)) => amended,
                Err(fatal) if fatal.signal().stops_run() => return Err(Failure::Final(fatal)),
                Ok(None) | Err(_) => break,
            };
            let Ok(accepted) =
                tool.read(&amended, self.toolbox.limits()).map_err(Failure::Final)?
            else {
                break;
            };
            arguments = accepted.text.into_owned();
            self.turn_to(tool, &arguments, path);
            self.corrected = Some(arguments.clone());
            let mut attempter = self.attempter(tool, &arguments);
            attempter.announcement = Some((tool.name(), EventKind::Corrected).into());
            match self.attempts(&mut attempter, None).await {
                Err(Failure::Failed(next)) => error = next,
                Err(Failure::Held(_)) => break,
                result => return result,
            }
        }
        Err(Failure::Failed(error))
    }
}

impl From<JournalError> for Failure {
    fn from(error: JournalError) -> Self {
        Self::Journal(error)
    }
}
