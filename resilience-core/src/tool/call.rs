//! The path of one call, from the model's words to the words for the model.

use std::pin::pin;
use std::sync::Arc;

use super::execute::{Execution, Halt};
use super::function::Bound;
use super::mount::Mounted;
use super::{
    CallerData, Degraded, Effect, Ledger, OnError, Outcome, Output, Status, Step, Toolbox,
};
use crate::arguments::Accepted;
use crate::error::{Signal, ToolError, scrub_secrets};
use crate::event::EventKind;
use crate::id::Id;
use crate::policy::{CallState, contain_call};
use crate::telemetry::CallWatch;

/// On whose behalf calls are made.
#[derive(Clone)]
pub(crate) struct Caller {
    /// Whose keys, doubts and cached results these are: the scope's, or else the run's.
    pub(crate) owner: Id,
    pub(crate) run: Option<Arc<str>>,
    pub(crate) scope: Option<Arc<str>>,
    pub(crate) data: Option<CallerData>,
    pub(crate) ledger: Arc<dyn Ledger>,
    /// Many callers that cannot be told apart.
    pub(crate) is_anonymous: bool,
}

impl Caller {
    pub(super) fn bare(ledger: Arc<dyn Ledger>) -> Self {
        Self {
            owner: Id::of(&["bare"]),
            run: None,
            scope: None,
            data: None,
            ledger,
            is_anonymous: false,
        }
    }
}

pub(crate) struct Call<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) name: &'a str,
    pub(crate) arguments: &'a str,
    /// The canonical arguments that somebody has approved.
    pub(crate) approved: Option<&'a str>,
    pub(crate) step: Option<Step>,
    /// The write that this very step was busy with when its run was interrupted.
    pub(crate) resumes: Option<Id>,
}

impl<'a> Call<'a> {
    pub(super) fn bare(caller: &'a Caller, name: &'a str, arguments: &'a str) -> Self {
        Self { caller, name, arguments, approved: None, step: None, resumes: None }
    }
}

impl Toolbox {
    pub(crate) async fn perform(&self, call: &Call<'_>, state: &mut CallState<'_>) -> Outcome {
        let resolved = self.0.names.resolve(call.name, self.limits());
        let known = resolved.as_ref().ok().map(|(index, _)| self.0.tools[*index].name());
        let name = known.unwrap_or(call.name);
        let watch = CallWatch::tool(state.origin, known, call.arguments);
        if state.is_observed() {
            state.emit(
                name,
                EventKind::Called { arguments: scrub_secrets(call.arguments).into_owned() },
            );
        }
        let mut outcome = match resolved {
            Err(refusal) => Outcome::refusal(Signal::InvalidInput, refusal.feedback),
            Ok((index, renamed)) => {
                let tool = &self.0.tools[index];
                match self.read(tool, call.arguments) {
                    Err(refused) => refused,
                    Ok(Accepted { text, mut repairs, bound }) => {
                        if let Some(renamed) = renamed {
                            repairs.insert(0, renamed);
                        }
                        repairs.iter().for_each(|repair| {
                            let _entered = watch.enter();
                            state.emit(name, EventKind::Repaired(repair.clone()))
                        });
                        state.limit(tool.options.deadline);
                        let mut execution = Execution::new(&self.0, call, state);
                        let result = watch.around(pin!(execution.run(tool, &text, bound))).await;
                        let mut outcome = self.conclude(tool, &text, result, &mut execution);
                        if !repairs.is_empty() {
                            let details = outcome.details_mut();
                            details.repairs = repairs;
                            details.name = Some(name.to_owned());
                            details.arguments.get_or_insert_with(|| scrub_secrets(&text).into());
                        }
                        outcome
                    }
                }
            }
        };
        outcome.attempts = state.attempts;
        super::trace::report(watch, state.origin, known, &outcome);
        if state.is_observed() {
            state.emit(name, outcome.event());
        }
        outcome
    }

    fn read<'a>(
        &self,
        tool: &'a Mounted,
        arguments: &'a str,
    ) -> Result<Accepted<'a, Bound<'a>>, Outcome> {
        match tool.read(arguments, self.limits()) {
            Ok(Ok(accepted)) => Ok(accepted),
            Ok(Err(refusal)) => Err(Outcome::refusal(Signal::InvalidInput, refusal.feedback)),
            Err(bug) => Err(Outcome::failure(Status::Stopped, bug.feedback(), bug)),
        }
    }

    fn conclude(
        &self,
        tool: &Mounted,
        arguments: &str,
        result: Result<Output, Halt>,
        execution: &mut Execution<'_, '_>,
    ) -> Outcome {
        let (name, caller) = (tool.name(), execution.call.caller);
        let success = |output, degraded: &[Option<Degraded>]| {
            Outcome::success(name, output, degraded, tool.options.max_output)
        };
        let stale = (tool.options.stale.filter(|_| !caller.is_anonymous))
            .map(|lifetime| (caller.owner.and(name).and(&tool.canonical(arguments)), lifetime));
        let error = match result {
            Ok(output) => {
                let fallback = execution.answered_by.take().filter(|answerer| answerer != name);
                let corrected = execution
                    .corrected
                    .take()
                    .map(|arguments| scrub_secrets(&arguments).into_owned());
                if let Some((key, lifetime)) = stale.filter(|_| corrected.is_none()) {
                    let run = caller.run.as_deref().map(|run| Id::of(&[run]));
                    self.0.shared.stale.put(key, output.clone(), output.text.len(), lifetime, run);
                }
                return success(
                    output,
                    &[fallback.map(Degraded::Fallback), corrected.map(Degraded::Corrected)],
                );
            }
            Err(Halt::Approval(arguments)) => return Outcome::needs_approval(name, arguments),
            Err(Halt::Journal(error)) => {
                let text = format!("`{name}` was stopped, because its record cannot be kept.");
                return Outcome::failure(Status::Stopped, text, error.into());
            }
            Err(Halt::Contended) => {
                ToolError::new(Signal::Transient, "other processes keep taking this write")
                    .with_hint("Another call is doing the same work.")
            }
            Err(Halt::Failed(error) | Halt::HeldBack(error)) => error,
        };
        if let Some((key, _)) = stale.filter(|_| tool.falls_back_on(&error))
            && let Some((output, age)) = self.0.shared.stale.get(key)
        {
            return success(output, &[Some(Degraded::Stale(age))]);
        }
        self.word_failure(tool, error, execution)
    }

    fn word_failure(
        &self,
        tool: &Mounted,
        error: ToolError,
        execution: &Execution<'_, '_>,
    ) -> Outcome {
        let decided =
            tool.spec().hooks.on_error.as_ref().map(|decide| contain_call(|| decide(&error)));
        let (decision, error) = match decided.unwrap_or(Ok(self.0.defaults.on_error)) {
            Ok(decision) => (decision, error),
            Err(bug) => (OnError::Recover, bug),
        };
        let status = match decision {
            OnError::Recover if error.signal().stops_run() => Status::Stopped,
            OnError::Recover => Status::Feedback,
            OnError::Fail => Status::Aborted,
            OnError::Skip => Status::Skipped,
        };
        let mut text = format!("`{}` failed: {}", tool.name(), error.feedback());
        if let Some(doubt) = execution.doubt {
            text.push_str(match doubt.effect {
                Effect::Write => {
                    "\nIt may have happened anyway. Do not repeat it or do it another way: say that its outcome is unknown."
                }
                _ => "\nIt may have happened anyway. Only the very same call is safe to repeat.",
            });
        }
        if status == Status::Skipped {
            text.push_str("\nThis step was skipped. Go on without it.");
        }
        let mut outcome = Outcome::failure(status, text, error);
        outcome.details_mut().doubt = execution.doubt.map(|doubt| doubt.write);
        outcome
    }
}
