//! The attempts at one candidate: `before`, approval, the shared policies, the function and `check`.

use std::sync::{Arc, Mutex};

use resilience_rules::Effect;
use tokio::time::Instant;

use super::invoke::{Circumstances, Fate, invoke};
use super::lookup::{check, look_up};
use crate::error::{Ending, Progress, Signal, ToolError};
use crate::event::EventKind;
use crate::id::Id;
use crate::output::{Output, Verdict};
use crate::policy::{Attempts, CallState, Clearance};
use crate::sync::{BoxFuture, lock};
use crate::tool::{Before, Bound, Caller, Context, OpenWrite};
use crate::toolbox::{Candidate, Chain, Toolbox};
use crate::write::{Applicant, Finding, JournalError, Permit, Receipt, Write};

/// Makes the attempts at one candidate with one set of arguments.
pub(super) struct Attempter<'a, 'r> {
    pub(super) toolbox: &'a Toolbox,
    pub(super) caller: &'a Caller,
    pub(super) tool: &'a Candidate,
    pub(super) arguments: &'r str,
    pub(super) attempts: Attempts<'a>,
    /// The chain whose `approval` has yet to be asked about these arguments.
    pub(super) unapproved: Option<&'a Chain>,
    /// The fallback or the correction to report, once nothing is in its way.
    pub(super) announcement: Option<Box<(&'a str, EventKind)>>,
    /// The idempotency key. That of a write comes from the gate.
    pub(super) key: Option<Id>,
    /// What the gate is told in place of an answer of `verify`.
    pub(super) known: Option<Box<Verdict<Output>>>,
}

/// Why an attempt gave no result of its own.
pub(super) enum Miss {
    Failed {
        error: ToolError,
        is_retryable: bool,
    },
    /// `before` has the result.
    Done(Output),
    /// It succeeded after another caller had given it up, so the ledger knows what became of it.
    Belated(Output),
    Unapproved,
}

impl<'a> Attempter<'a, '_> {
    /// Everything that comes before the function. An error means that nothing was sent.
    pub(super) async fn clear(&mut self, state: &mut CallState<'_>) -> Result<Clearance<'a>, Miss> {
        if let Some(announcement) = self.announcement.take() {
            state.emit(announcement.0, announcement.1);
        }
        if self.tool.spec().hooks.before.is_some() || self.unapproved.is_some() {
            Box::pin(self.screen(state)).await?;
        }
        let cleared = self.attempts.clear(state).await;
        cleared.map_err(|error| Miss::Failed { error, is_retryable: false })
    }

    /// `before` comes first, so that nobody approves a call that it would refuse.
    pub(super) async fn screen(&mut self, state: &mut CallState<'_>) -> Result<(), Miss> {
        self.before(state).await?;
        match self.unapproved.take() {
            Some(chain) => self.need_no_approval(chain, state).await,
            None => Ok(()),
        }
    }

    pub(super) async fn before(&mut self, state: &mut CallState<'_>) -> Result<(), Miss> {
        let Some(before) = &self.tool.spec().hooks.before else { return Ok(()) };
        let error = match before.call(self.arguments, self.hook_context(state), ()).await {
            Ok(Before::Go) => return Ok(()),
            Ok(Before::Done(output)) => return Err(Miss::Done(output)),
            Ok(Before::Refuse(reason)) => ToolError::new(Signal::Rejected, reason).refused(),
            Err(error) => error,
        };
        self.attempts.count(&error, state);
        Err(self.failed(error))
    }

    pub(super) fn hook_context(&mut self, state: &CallState<'_>) -> Context {
        let limit = self.attempts.limit(Instant::now(), state);
        let key = *self.key.get_or_insert_with(Id::unique);
        Context::new(self.caller, key, self.attempts.next_number(), limit, None)
    }

    fn failed(&self, error: ToolError) -> Miss {
        Miss::Failed { is_retryable: self.attempts.covers(&error), error }
    }

    /// A plain message from `check` means "not good enough", which another try may mend.
    fn unfit(&self, error: ToolError) -> Miss {
        let is_retryable = self.attempts.covers(&error) || error.signal() == Signal::Unknown;
        Miss::Failed { error, is_retryable }
    }

    async fn run(
        &mut self,
        mut clearance: Clearance<'a>,
        (arguments, mut bound): (&str, Option<Bound<'a>>),
        write: Option<&OpenWrite>,
        fate: &Mutex<Fate>,
        state: &mut CallState<'_>,
    ) -> Result<Output, ToolError> {
        let (tool, caller, spec) = (self.tool, self.caller, self.tool.spec());
        let has_context = spec.function.wants_context || !spec.policies.is_empty();
        let key = has_context.then(|| *self.key.get_or_insert_with(Id::unique));
        let slot = spec.function.is_blocking.then(|| clearance.share_slot()).flatten();
        let start = |number, limit| {
            let context = key.map(|key| Context::new(caller, key, number, limit, write.cloned()));
            context.iter().zip(&slot).for_each(|(context, slot)| context.occupy(slot));
            invoke(tool, arguments, bound.take(), context, write, fate)
        };
        self.attempts.make(clearance, state, start).await
    }

    /// One attempt at a tool that is harmless to repeat.
    pub(super) async fn read(
        &mut self,
        bound: Option<Bound<'a>>,
        state: &mut CallState<'_>,
    ) -> Result<Output, Miss> {
        let (clearance, fate) = (self.clear(state).await?, Mutex::default());
        let result = self.run(clearance, (self.arguments, bound), None, &fate, state).await;
        let output = result.map_err(|error| self.failed(error))?;
        if self.tool.spec().hooks.check.is_some() {
            Box::pin(check(self.tool, &output, state)).await.map_err(|error| self.unfit(error))?;
        }
        Ok(output)
    }

    /// One attempt at a write. Its ending is in the ledger when this returns.
    pub(super) async fn write(
        &mut self,
        (permit, clearance): (Permit, Clearance<'a>),
        bound: Option<Bound<'a>>,
        has_key: bool,
        state: &mut CallState<'_>,
    ) -> Result<Result<(Output, Receipt), Miss>, JournalError> {
        let (tool, fate) = (self.tool, Mutex::default());
        let progress = Progress::new(permit.id(), Arc::clone(permit.entry()));
        let write = OpenWrite { entry: Arc::clone(permit.entry()), progress };
        // A repeat under the same idempotency key has to be the very same request.
        let other =
            |write: &Write| (write.arguments != self.arguments).then(|| write.arguments.clone());
        let earlier = permit.read(other).flatten();
        let request = earlier.as_deref().map_or((self.arguments, bound), |earlier| (earlier, None));
        let result = self.run(clearance, request, Some(&write), &fate, state).await;

        let retries_on_trust = tool.retries_on_trust();
        let circumstances = Circumstances { progress: &write.progress, has_key, retries_on_trust };
        let (ending, result) = circumstances.judge(std::mem::take(&mut *lock(&fate)), result);
        let may_have_happened = !matches!(ending, Some(Ending::Refused | Ending::Answered));
        if let Some(outer) = Progress::current().filter(|_| may_have_happened && !tool.is_harmless)
        {
            // This call is a step of another write's function.
            outer.commit();
        }
        let miss = match (ending, result) {
            (None, Ok(output)) => match check(tool, &output, state).await {
                Ok(()) => {
                    return Ok(match permit.succeed(Some(&output)).await {
                        Some(receipt) => Ok((output, receipt)),
                        None => Err(Miss::Belated(output)),
                    });
                }
                Err(error) => {
                    permit.unfit(output, error.clone()).await?;
                    self.unfit(error)
                }
            },
            (ending, result) => {
                let may_land = write.progress.has_committed() || tool.options.settle.is_some();
                permit.fail(ending.unwrap_or(Ending::Lost), result.clone().err(), may_land).await?;
                match result {
                    Ok(output) => return Ok(Ok((output, Receipt::default()))),
                    Err(error) => self.failed(error),
                }
            }
        };
        // Only a refusal proves that a retry is safe, unless `verify` can be asked first.
        let is_stuck =
            ending != Some(Ending::Refused) && tool.effect == Effect::Write && !tool.options.verify;
        Ok(Err(match miss {
            Miss::Failed { error, .. } if is_stuck => Miss::Failed { error, is_retryable: false },
            miss => miss,
        }))
    }
}

impl<'a> Applicant for Attempter<'a, '_> {
    type Ready = Clearance<'a>;
    type Objection = Miss;

    async fn prepare(
        &mut self,
        key: Id,
        state: &mut CallState<'_>,
    ) -> Result<(Self::Ready, Option<Instant>), Miss> {
        self.key = Some(key);
        Ok((self.clear(state).await?, self.attempts.limit(Instant::now(), state)))
    }

    fn look_up<'s>(
        &'s mut self,
        write: &'s Write,
        state: &'s mut CallState<'_>,
    ) -> BoxFuture<'s, Option<Finding>> {
        Box::pin(async move {
            match self.known.as_deref() {
                Some(Verdict::CannotTell) => None,
                Some(verdict) => {
                    Some(Finding { verdict: verdict.clone(), is_exact: true, objection: None })
                }
                None => look_up(self.toolbox.maker_of(write)?, self.caller, write, state).await,
            }
        })
    }
}
