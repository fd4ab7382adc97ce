//! One call on its way through the policies, and its attempts at one candidate.

use super::alternatives::Course;
use super::attempt::{Attempter, Miss};
use super::claims;
use super::request::Call;
use crate::error::ToolError;
use crate::output::{Output, Verdict};
use crate::policy::{Attempts, CallState};
use crate::tool::Bound;
use crate::toolbox::{Candidate, Chain, Toolbox};
use crate::write::{Halt, Intent, JournalError, Purpose, Receipt, Write, admit};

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
    pub(super) toolbox: &'a Toolbox,
    pub(super) chain: &'a Chain,
    pub(super) call: &'a Call<'a>,
    pub(super) state: &'e mut CallState<'t>,
    pub(super) receipt: &'e mut Receipt,
    /// What the gate is asked. A call that is harmless to repeat and has no key asks nothing.
    pub(super) intent: Option<Box<Intent<'e>>>,
    /// The canonical arguments, if they have yet to be approved.
    pub(super) unapproved: Option<String>,
    pub(super) source: Source,
}

/// Where a result comes from, if not from the call as it was asked.
#[derive(Default)]
pub(super) struct Source {
    pub(super) tool: Option<String>,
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
        let (intent, unapproved, source) = Default::default();
        Self { toolbox, chain, call, state, receipt, intent, unapproved, source }
    }

    pub(super) async fn run(
        &mut self,
        arguments: &'e str,
        bound: Bound<'a>,
    ) -> Result<Output, Failure> {
        let (first, inner) = (&self.chain.first, &self.toolbox.0);
        if first.options.approval {
            let canonical = first.canonical(arguments);
            self.unapproved = Some(canonical).filter(|asked| !self.call.is_approved_as(asked));
        }
        if !first.is_harmless || !first.options.key.is_empty() {
            let intent =
                self.intent.insert(claims::intent(self.call, first, arguments.into()).into());
            if let Some(claim) = intent.claims.last() {
                let joined =
                    inner.shared.queue.join(claim.id, self.state.deadline, inner.defaults.queue);
                self.receipt.keep(Box::pin(joined).await.map_err(Failure::Final)?);
            }
        }
        if let Some(routes) = &self.chain.routes {
            let pick = routes.router.pick();
            if pick.seat != 0 || self.intent.is_some() || first.options.hedges() {
                return Box::pin(self.routed(routes, pick, arguments, bound)).await;
            }
            self.announce(routes, pick);
        }
        let mut attempter = self.attempter(first, arguments);
        match self.attempts(&mut attempter, Some(bound)).await {
            Err(failure @ Failure::Failed(_))
                if first.options.correct || !self.chain.fallbacks.is_empty() =>
            {
                let course = Course { order: self.chain.order(0), ..Course::new(self) };
                Box::pin(self.alternatives(arguments, arguments, failure, course)).await
            }
            result => result,
        }
    }

    pub(super) fn attempter<'r>(
        &self,
        tool: &'a Candidate,
        arguments: &'r str,
    ) -> Attempter<'a, 'r> {
        Attempter {
            toolbox: self.toolbox,
            caller: self.call.caller,
            tool,
            arguments,
            attempts: Attempts::new(&tool.policies, tool.name())
                .split_by(tool.options.breaker_by.as_ref(), arguments),
            unapproved: self.unapproved.is_some().then_some(self.chain),
            announcement: None,
            key: None,
            known: None,
        }
    }

    /// A read that stands in for a write must not bind that write's key, so it passes no gate.
    pub(super) fn is_gated(&self, tool: &Candidate) -> bool {
        self.intent.is_some() && (!tool.is_harmless || std::ptr::eq(tool, &self.chain.first))
    }

    pub(super) async fn attempts(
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
                    return Err(Failure::Approval(self.unapproved.clone().unwrap_or_default()));
                }
                Err(Miss::Done(output)) => break Ok(output),
                Err(Miss::Belated(output)) => {
                    self.intent.iter_mut().for_each(|intent| intent.is_belated = true);
                    break Ok(output);
                }
                Err(Miss::Failed { error, is_retryable }) => {
                    let may_retry = is_retryable && !error.signal().stops_run();
                    let attempts = &attempter.attempts;
                    if !may_retry || !Box::pin(attempts.back_off(&error, self.state)).await {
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
                self.receipt.replace(receipt);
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
}

impl From<JournalError> for Failure {
    fn from(error: JournalError) -> Self {
        Self::Journal(error)
    }
}
