//! The inner policies of a tool in their fixed order: retry, `verify`, `before`, the function, `check`.

use std::sync::Mutex;

use tokio::time::Instant;

use super::execute::{Execution, Halt};
use super::function::{Bound, mismatch};
use super::mount::Mounted;
use super::{Attempt, Before, Context, Effect, Output};
use crate::arguments::Input;
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::id::Id;
use crate::policy::Attempts;
use crate::sync::lock;

/// An attempt that failed, and whether another may follow.
struct Failed {
    error: ToolError,
    retryable: bool,
}

/// What the function itself did, whatever a user's policy made of it.
#[derive(Default)]
struct Witness {
    context: Option<Context>,
    /// Set only under a user's policy, which can hide the function's result.
    fate: Option<Fate>,
}

enum Fate {
    NotStarted,
    Started,
    Succeeded,
    Failed(ToolError),
}

/// How an attempt ended, as far as its effect goes.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Succeeded,
    Refused,
    Failed,
    /// The work may still be going on.
    CutOff,
}

impl<'a> Execution<'a, '_> {
    pub(super) async fn attempts(
        &mut self,
        tool: &'a Mounted,
        arguments: &str,
        mut bound: Option<Bound<'a>>,
    ) -> Result<Output, Halt> {
        let mut attempts = Attempts::new(&tool.policies, tool.name());
        loop {
            let failed = match self.attempt(tool, arguments, bound.take(), &mut attempts).await? {
                Ok(output) => return Ok(output),
                Err(failed) => failed,
            };
            if let Some(output) = Box::pin(self.recover(tool, failed, &attempts)).await? {
                return Ok(output);
            }
        }
    }

    /// After a failure: gives the result that `verify` found, or `None` for another attempt.
    async fn recover(
        &mut self,
        tool: &'a Mounted,
        failed: Failed,
        attempts: &Attempts<'_>,
    ) -> Result<Option<Output>, Halt> {
        let Failed { error, retryable } = failed;
        if error.signal().stops_run() {
            return Err(error.into());
        }
        let can_verify = self.can_verify(tool);
        let again = retryable
            && (can_verify || !self.is_held_back())
            && attempts.back_off(&error, self.state).await;
        // The lookup comes after the pause, so that it is as late as it can be.
        if can_verify && (again || self.doubt.is_some() || tool.has_alternatives()) {
            let patient = !again || tool.effect == Effect::Write;
            if let Some(output) = self.verify(tool, patient).await? {
                return Ok(Some(output));
            }
        }
        if again && !self.is_held_back() { Ok(None) } else { Err(error.into()) }
    }

    fn is_held_back(&self) -> bool {
        self.doubt.is_some_and(|doubt| doubt.effect == Effect::Write)
    }

    async fn attempt(
        &mut self,
        tool: &'a Mounted,
        arguments: &str,
        mut bound: Option<Bound<'a>>,
        attempts: &mut Attempts<'_>,
    ) -> Result<Result<Output, Failed>, Halt> {
        let spec = tool.spec();
        if spec.hooks.before.is_some()
            && let Some(answer) = Box::pin(self.before(tool, arguments, attempts)).await
        {
            return Ok(answer);
        }
        let clearance = match attempts.clear(self.state).await {
            Ok(clearance) => clearance,
            Err(error) => return Ok(Err(Failed { error, retryable: false })),
        };
        if self.claim.is_some() {
            Box::pin(self.begin(tool, attempts)).await?;
        }

        let has_context = spec.function.wants_context || !spec.policies.is_empty();
        let key = has_context.then(|| self.key());
        let entry = self
            .claim
            .as_ref()
            .filter(|_| has_context && tool.effect != Effect::Read)
            .map(|claim| claim.entry());
        let (caller, witness) = (self.call.caller, Mutex::new(Witness::default()));
        let start = |number, limit| {
            let context = key.map(|key| Context::new(caller, key, number, limit, entry.clone()));
            invoke(tool, arguments, bound.take(), context, &witness)
        };
        let result = attempts.make(clearance, self.state, start).await;

        let needs_judging =
            self.claim.is_some() || spec.hooks.check.is_some() || !spec.policies.is_empty();
        if result.is_ok() && !needs_judging {
            self.doubt = None;
            return Ok(result.map_err(|error| Failed { error, retryable: false }));
        }
        let witness = std::mem::take(&mut *lock(&witness));
        Ok(Box::pin(self.judge(tool, result, witness, attempts)).await)
    }

    /// Runs `before`, which answers in place of the attempt or returns `None`.
    async fn before(
        &mut self,
        tool: &Mounted,
        arguments: &str,
        attempts: &mut Attempts<'_>,
    ) -> Option<Result<Output, Failed>> {
        let before = tool.spec().hooks.before.as_ref()?;
        let error = match before.call(arguments, self.hook_context(attempts), ()).await {
            Ok(Before::Go) => return None,
            Ok(Before::Done(output)) => {
                // It is this call's doing, and so this run's to undo, only if an earlier attempt may have done it.
                if self.doubt.is_some() {
                    self.finish(tool, &output).await;
                }
                return Some(Ok(output));
            }
            Ok(Before::Refuse(reason)) => ToolError::new(Signal::Rejected, reason),
            Err(error) => error,
        };
        attempts.count(&error, self.state);
        Some(Err(Failed { retryable: attempts.covers(&error), error }))
    }

    /// Applies `check`, and records what the attempt means for the write.
    async fn judge(
        &mut self,
        tool: &Mounted,
        result: Result<Output, ToolError>,
        witness: Witness,
        attempts: &Attempts<'_>,
    ) -> Result<Output, Failed> {
        let committed = witness.context.as_ref().is_some_and(Context::has_committed);
        let ending_of = |error: &ToolError| match error {
            _ if error.proves_refusal() && !committed => Ending::Refused,
            _ if error.ending() == crate::error::Ending::Lost => Ending::CutOff,
            _ => Ending::Failed,
        };
        let ending = match (&witness.fate, &result) {
            (None | Some(Fate::Succeeded), Ok(_)) => Ending::Succeeded,
            (Some(Fate::Failed(error)), _) | (None, Err(error)) => ending_of(error),
            (Some(Fate::NotStarted), Err(error)) if committed => ending_of(error),
            (Some(Fate::NotStarted), _) => Ending::Refused,
            (Some(Fate::Started), _) => Ending::CutOff,
            (Some(Fate::Succeeded), Err(_)) => Ending::Failed,
        };
        let error = match result {
            Ok(output) if ending == Ending::Succeeded => {
                return self.accept(tool, output).await.map_err(|error| {
                    // A plain message from `check` means "not good enough", which another try may mend.
                    let retryable = attempts.covers(&error) || error.signal() == Signal::Unknown;
                    Failed { error, retryable }
                });
            }
            // A policy may answer in the function's place, but not over a doubt.
            Ok(output) if ending == Ending::Refused || tool.effect == Effect::Read => {
                self.record_refusal(tool, None).await;
                return Ok(output);
            }
            Ok(_) => match witness.fate {
                Some(Fate::Failed(error)) => error,
                _ => ToolError::new(Signal::Timeout, "a policy gave up on it"),
            },
            Err(error) => error,
        };
        if ending == Ending::Refused {
            self.record_refusal(tool, Some(&error)).await;
        } else {
            self.record_doubt(tool, &error, ending == Ending::CutOff, None).await;
        }
        Err(Failed { retryable: attempts.covers(&error), error })
    }

    /// Takes a result that passes `check`. A write whose result does not has still happened.
    pub(super) async fn accept(
        &mut self,
        tool: &Mounted,
        output: Output,
    ) -> Result<Output, ToolError> {
        if let Some(check) = &tool.spec().hooks.check {
            let context = self.hook_context(&Attempts::new(&tool.policies, tool.name()));
            if let Err(error) = check.call("{}", context, output.clone()).await {
                self.state.emit(tool.name(), EventKind::Unfit { error: error.clone() });
                self.record_doubt(tool, &error, false, Some(output)).await;
                return Err(error);
            }
        }
        self.finish(tool, &output).await;
        Ok(output)
    }

    pub(super) fn key(&mut self) -> Id {
        match &self.claim {
            Some(claim) => claim.id(),
            None => *self.key.get_or_insert_with(Id::random),
        }
    }

    pub(super) fn hook_context(&mut self, attempts: &Attempts<'_>) -> Context {
        let limit = attempts.limit(Instant::now(), self.state);
        Context::new(self.call.caller, self.key(), attempts.next_number(), limit, None)
    }
}

/// Runs the function once, inside the user's own policies.
async fn invoke<'a>(
    tool: &'a Mounted,
    arguments: &str,
    bound: Option<Bound<'a>>,
    context: Option<Context>,
    witness: &Mutex<Witness>,
) -> Result<Output, ToolError> {
    let spec = tool.spec();
    let bound = bound
        .map_or_else(|| spec.function.bind(Input::accepted(arguments)).map_err(mismatch), Ok)?;
    let function = match bound {
        Bound::Ready(function) => function,
        Bound::NeedsContext(start) => start(context.clone().unwrap_or_default()),
    };
    let function = async {
        function.await.map_err(|error| {
            match spec.hooks.classify.as_ref().and_then(|classify| classify(&error)) {
                Some(signal) => error.with_signal(signal),
                None => error,
            }
        })
    };
    let Some(context) = context else { return function.await };
    let _running = context.running();
    lock(witness).context = Some(context.clone());
    if spec.policies.is_empty() {
        return function.await;
    }
    lock(witness).fate = Some(Fate::NotStarted);
    let function = Box::pin(async {
        lock(witness).fate = Some(Fate::Started);
        let result = function.await;
        lock(witness).fate = Some(
            result.as_ref().map_or_else(|error| Fate::Failed(error.clone()), |_| Fate::Succeeded),
        );
        result
    });
    let attempt = Attempt {
        tool: tool.name(),
        effect: tool.effect,
        arguments,
        context: &context,
        policies: &spec.policies,
        function,
    };
    Box::pin(attempt.run()).await
}
