//! The two steps of a rollback for one write: settle its doubt, and compensate it.

use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;

use super::invoke::Circumstances;
use super::lookup::look_up;
use crate::error::{Ending, Progress, Signal, ToolError};
use crate::event::EventKind;
use crate::id::Id;
use crate::policy::{Attempts, CallState, Clearance};
use crate::sync::BoxFuture;
use crate::tool::{Caller, Context, OpenWrite, Undo};
use crate::toolbox::{Candidate, Toolbox};
use crate::write::{
    Applicant, Finding, Halt, Intent, JournalError, Permit, Purpose, Receipt, Write, WriteState,
    admit,
};

impl Toolbox {
    /// Resolves or undoes `write`. An inner error says why its compensation could not even start.
    ///
    /// A compensation is a write too: the gate lets it be repeated only if it did not happen.
    pub(crate) async fn roll_back(
        &self,
        write: &Write,
        purpose: Purpose,
        caller: &Caller,
        state: &mut CallState<'_>,
    ) -> Result<Result<(), ToolError>, JournalError> {
        let tool = self.maker_of(write);
        let policies = tool.map(Candidate::upkeep).unwrap_or_default();
        let name = format!("{}.compensate", write.tool);
        let mut undoer = Undoer { tool, caller, attempts: Attempts::new(&policies, &name) };
        let mut intent = Intent::about(write, purpose, &caller.requester);
        if let Some(tool) = tool {
            intent.settling = tool.settling_time();
            intent.compensable |= tool.options.compensate;
        }
        if purpose == Purpose::Undo {
            // The rollback has resolved all of its doubts first.
            intent.mark_verified(write);
        }

        let mut failure = None;
        loop {
            let (permit, clearance) =
                match admit(&mut intent, &caller.ledger, &mut undoer, state).await {
                    Ok(admitted) => admitted,
                    Err(Halt::Journal(error)) => return Err(error),
                    Err(Halt::Declined(error) | Halt::Contended(error)) => return Ok(Err(error)),
                    Err(_) if failure.is_none() => return Ok(Ok(())),
                    Err(_) => break,
                };
            let Err((error, may_repeat)) = undoer.attempt(write, permit, clearance, state).await?
            else {
                break;
            };
            let attempts = &undoer.attempts;
            if !(may_repeat && attempts.covers(&error) && attempts.back_off(&error, state).await) {
                intent.purpose = Purpose::Resolve;
            }
            failure = Some(error);
        }
        let is_undone = |write: Write| write.state == WriteState::Undone;
        if failure.is_some() && caller.ledger.get(write.id).await?.is_some_and(is_undone) {
            failure = None;
        }
        state.emit(&write.tool, EventKind::Compensated { error: failure });
        Ok(Ok(()))
    }
}

struct Undoer<'a> {
    tool: Option<&'a Candidate>,
    caller: &'a Caller,
    attempts: Attempts<'a>,
}

impl<'a> Undoer<'a> {
    /// Runs the compensation once. An error comes with whether the gate might allow another attempt.
    async fn attempt(
        &mut self,
        write: &Write,
        permit: Permit,
        clearance: Clearance<'a>,
        state: &mut CallState<'_>,
    ) -> Result<Result<(), (ToolError, bool)>, JournalError> {
        let (hooks, caller) = (self.tool.map(|tool| &tool.spec().hooks), self.caller);
        let key = Write::compensation_key(write.id);
        let open = &OpenWrite {
            entry: Arc::clone(permit.entry()),
            progress: Progress::new(key, Arc::clone(permit.entry())),
        };
        let undo = &permit.read(Undo::of);
        let start = |number, limit| async move {
            let lost = || format!("the toolbox has lost the compensation of `{}`", write.tool);
            let hook = hooks.and_then(|hooks| hooks.compensate.as_ref());
            let (hook, undo) = hook
                .zip(undo.clone())
                .ok_or_else(|| ToolError::new(Signal::Bug, lost()).refused())?;
            let context = Context::new(caller, key, number, limit, Some(open.clone()));
            open.progress.track(pin!(hook.call(&write.arguments, context, undo))).await
        };
        let Err(error) = self.attempts.make(clearance, state, start).await else {
            permit.succeed(None).await.into_iter().for_each(Receipt::deliver);
            return Ok(Ok(()));
        };
        let (progress, has_key) = (&*open.progress, write.has_key());
        let ending = Circumstances { progress, has_key, retries_on_trust: false }.ending_of(&error);
        permit.fail(ending, Some(error.clone()), open.progress.has_committed()).await?;
        let can_look = hooks.is_some_and(|hooks| hooks.verify_compensation.is_some());
        Ok(Err((error, can_look || ending == Ending::Refused)))
    }
}

impl<'a> Applicant for Undoer<'a> {
    type Ready = Clearance<'a>;
    type Objection = ToolError;

    async fn prepare(
        &mut self,
        _: Id,
        state: &mut CallState<'_>,
    ) -> Result<(Self::Ready, Option<Instant>), ToolError> {
        Ok((self.attempts.clear(state).await?, self.attempts.limit(Instant::now(), state)))
    }

    fn look_up<'s>(
        &'s mut self,
        write: &'s Write,
        state: &'s mut CallState<'_>,
    ) -> BoxFuture<'s, Option<Finding>> {
        Box::pin(async move { look_up(self.tool?, self.caller, write, state).await })
    }
}
