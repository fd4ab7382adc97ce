//! The path of one call, from the model's words to the words for the model.

use std::pin::pin;

use resilience_rules::Effect;

use super::execution::{Execution, Failure, Source};
use super::hiding;
use super::outcome::{Degraded, Outcome, Status};
use super::request::Call;
use crate::arguments::Accepted;
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::id::Id;
use crate::model::DOUBT;
use crate::output::Output;
use crate::policy::{CallState, contain_call};
use crate::secrets::{hide_secrets, scrub_secrets};
use crate::telemetry::CallWatch;
use crate::tool::{Bound, OnError};
use crate::toolbox::{Candidate, Toolbox};
use crate::write::{Receipt, Write};

const DUPLICATE: &str = "An identical call stands earlier in this reply, so this one was not run. \
    If you mean a further one, make it in your next reply.";

/// However small `max_output` is, an error keeps a sentence or two.
const SHORTEST_FEEDBACK: usize = 200;

impl Toolbox {
    /// Whoever passes the outcome on has to [`deliver`](Receipt::deliver) the `receipt`.
    pub(crate) async fn perform(
        &self,
        call: &Call<'_>,
        state: &mut CallState<'_>,
        receipt: &mut Receipt,
    ) -> Outcome {
        let resolved = self.0.names.find(call.name);
        let known = resolved.as_ref().map(|(index, _)| self.0.chains[*index].first.name());
        let name = known.unwrap_or(call.name);
        let watch = CallWatch::tool(state.origin, known, call.arguments);
        if state.is_observed() {
            state.emit(
                name,
                EventKind::Called { arguments: hide_secrets(call.arguments).into_owned() },
            );
        }
        let mut outcome = match resolved {
            None => {
                let refusal = Box::pin(self.refuse_name_by_meaning(call.name)).await;
                Outcome::refusal(Signal::InvalidInput, refusal.feedback)
            }
            Some(_) if call.is_duplicate => {
                Outcome::refusal(Signal::Rejected, DUPLICATE.to_owned())
            }
            Some((index, renamed)) => {
                let chain = &self.0.chains[index];
                let tool = &chain.first;
                match self.read(tool, call.arguments) {
                    Err(refused) => refused,
                    Ok(Accepted { text, .. })
                        if let Some(advice) = hiding::objection(call, chain, &text) =>
                    {
                        Outcome::refusal(Signal::Rejected, advice)
                    }
                    Ok(Accepted { text, mut repairs, bound }) => {
                        if let Some(renamed) = renamed {
                            repairs.insert(0, renamed);
                        }
                        repairs.iter().for_each(|repair| {
                            let _entered = watch.enter();
                            state.emit(name, EventKind::Repaired(repair.clone()))
                        });
                        state.limit(tool.options.deadline);
                        let mut execution = Execution::new(self, chain, call, state, receipt);
                        let result = watch.around(pin!(execution.run(&text, bound))).await;
                        let mut outcome = self.conclude(tool, &text, result, &mut execution);
                        drop(execution);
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
        tool: &'a Candidate,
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
        tool: &Candidate,
        arguments: &str,
        result: Result<Output, Failure>,
        execution: &mut Execution<'_, '_, '_>,
    ) -> Outcome {
        let (name, call, caller) = (tool.name(), execution.call, execution.call.caller);
        let success = |mut output, degraded: &[Option<Degraded>]| {
            let unhidden = self.hide(call, tool, &mut output, degraded.iter().any(Option::is_some));
            let mut outcome = Outcome::success(name, output, degraded, tool.options.max_output);
            if unhidden.is_some() {
                outcome.details_mut().unhidden = unhidden;
            }
            outcome
        };
        let stale = (tool.options.stale.filter(|_| !caller.is_anonymous))
            .map(|lifetime| (caller.owner.and(name).and(&tool.canonical(arguments)), lifetime));
        let error = match result {
            Ok(output) => {
                let Source { tool: answerer, corrected, is_stored } =
                    std::mem::take(&mut execution.source);
                let mut fallback = answerer.filter(|answerer| answerer != name);
                // A tool that `route` may pick is as good as the one that was called.
                let peer = fallback.take_if(|answerer| {
                    execution.chain.find(answerer).is_some_and(|tool| tool.seat.is_some())
                });
                let stored = is_stored.then_some(Degraded::Stored);
                let corrected = corrected.map(|arguments| hide_secrets(&arguments).into_owned());
                if let Some((key, lifetime)) = stale.filter(|_| corrected.is_none()) {
                    let run = caller.requester.run.as_deref().map(|run| Id::of(&[run]));
                    self.0.shared.stale.put(key, output.clone(), output.size(), lifetime, run);
                }
                let mut outcome = success(
                    output,
                    &[fallback.map(Degraded::Fallback), corrected.map(Degraded::Corrected), stored],
                );
                if peer.is_some() {
                    outcome.details_mut().peer = peer;
                }
                return outcome;
            }
            Err(Failure::Approval(arguments)) => return Outcome::needs_approval(tool, arguments),
            Err(Failure::Journal(error)) => {
                let text = format!("`{name}` was stopped, because its record cannot be kept.");
                return Outcome::failure(Status::Stopped, text, error.into());
            }
            Err(Failure::InDoubt(write, error)) => {
                return self.word_failure(call, tool, error, Some(&write));
            }
            Err(Failure::Failed(error) | Failure::Final(error) | Failure::Held(error)) => error,
        };
        if let Some((key, _)) = stale.filter(|_| tool.falls_back_on(&error))
            && let Some((output, age)) = self.0.shared.stale.get(key)
        {
            return success(output, &[Some(Degraded::Stale(age))]);
        }
        self.word_failure(call, tool, error, None)
    }

    fn word_failure(
        &self,
        call: &Call<'_>,
        tool: &Candidate,
        error: ToolError,
        doubt: Option<&Write>,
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
        let (feedback, advice) = error.whole_feedback();
        let feedback = hiding::with_placeholders(call, feedback);
        let mut text = format!("`{}` failed: ", tool.name());
        let body = text.len()..text.len() + feedback.len();
        text.extend([feedback, advice]);
        if let Some(doubt) = doubt {
            text.extend(["\nIt ", DOUBT, " anyway. "]);
            text.push_str(if doubt.claims.is_empty() {
                "Find out whether it did before you repeat it."
            } else if doubt.effect == Effect::Idempotent && tool.effect == Effect::Idempotent {
                "Only the very same call is safe to repeat."
            } else {
                "Do not repeat it or do it another way: say that its outcome is unknown."
            });
        }
        if status == Status::Skipped {
            text.push_str("\nThis step was skipped. Go on without it.");
        }
        let mut outcome = Outcome::failure(status, text, error);
        if let Some(limit) = tool.options.max_output {
            outcome.cut(body, limit.max(SHORTEST_FEEDBACK));
        }
        outcome.details_mut().doubt = doubt.map(|doubt| doubt.id);
        outcome
    }
}
