//! A sub-agent's task: its loop runs within the parent's, and what came of it is worded for the parent's model.

use std::fmt::Write as _;
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use super::awaited::Awaited;
use super::meter::Meter;
use super::task::Settings;
use super::team::TASK;
use super::{Agent, Conversation, Stopped, StoppedRun};
use crate::call::{Degraded, Delegated, Handback};
use crate::error::Signal;
use crate::model::{DOUBT, MADE, Message, ToolCall};
use crate::run::{Delegation, Host, Limit, Report, Run, Stop, ToolStep};
use crate::secrets::{hide_secrets, scrub_secrets};
use crate::toolbox::Toolbox;
use crate::write::Write;

/// How much the parent's model reads of the arguments of each write.
const SHOWN_ARGUMENTS: usize = 300;

/// A call that gives a sub-agent a task.
pub(super) struct Assignment<'a> {
    name: &'a str,
    agent: &'a Agent,
    task: String,
    awaited: Awaited,
}

/// How a sub-agent's loop ended, and its transcript.
pub(super) type Ending = (Result<(String, Option<Degraded>), Stop>, Vec<Message>);

impl<T> Settings<T> {
    /// The sub-agent that a call by this name reaches among `tools`.
    pub(super) fn sub_agent(&self, tools: &Toolbox, name: &str) -> Option<(&String, &Agent)> {
        if self.sub_agents.is_empty() {
            return None;
        }
        self.sub_agents.get_key_value(tools.find(name)?.name())
    }

    /// A call with bad arguments is no assignment. The toolbox refuses it like any other.
    pub(super) fn assignment(
        &self,
        tools: &Toolbox,
        call: &ToolCall,
        awaited: &Awaited,
    ) -> Option<Assignment<'_>> {
        let (name, agent) = self.sub_agent(tools, &call.name)?;
        let accepted = tools.find(name)?.read(&call.arguments, tools.limits()).ok()?.ok()?;
        let arguments: serde_json::Value = serde_json::from_str(&accepted.text).ok()?;
        Some(Assignment {
            name,
            agent,
            task: scrub_secrets(arguments[TASK].as_str()?).into_owned(),
            awaited: awaited.below(),
        })
    }
}

impl Assignment<'_> {
    /// Has the sub-agent do its task as a step of `run`. An error stops that whole run.
    pub(super) async fn carry_out<H: Host>(
        self,
        run: &Run<H>,
        parent: &Arc<Meter>,
        call: &ToolCall,
    ) -> Result<ToolStep, Stop> {
        let Self { name, agent, task, awaited } = self;
        let open = match run.delegate(name, call).await? {
            Delegation::Open(open) => open,
            Delegation::Ended(step) => return Ok(step),
        };
        if open.replayed {
            parent.take_back_call();
        }
        let meter = parent.below(agent.settings.limits.clone());
        let overdue = pin!(async {
            let Some(limit) = agent.settings.limits.time else { return pending().await };
            open.run.reach(open.since.after(limit)).await.err().unwrap_or(Stop::Limit(Limit::Time))
        });
        let (result, messages) =
            Box::pin(agent.assist(&open.run, &meter, task, awaited, overdue)).await;
        super::trace::report_sub_agent(&open.run, meter.usage(), result.as_ref().err());
        let result = match result {
            Ok(answer) => Ok(answer),
            Err(stop) => match failure(&stop, parent) {
                Some(signal) => Err((stop, signal)),
                None => return Err(stop),
            },
        };

        let may_write = !run.worker().tools().only_reads(name);
        let report =
            Report::of(run.id(), if may_write { open.writes().await? } else { Vec::new() });
        let answer = result.or_else(|(reason, signal)| {
            let (run_id, conversation) = (run.id().to_owned(), Conversation::from(messages));
            let (usage, new_usage, report) = (meter.usage(), meter.new_usage(), report.clone());
            let stopped = Stopped::from(StoppedRun {
                reason,
                run_id,
                conversation,
                usage,
                new_usage,
                report,
            });
            let answer = agent.last_resort(stopped).map(|answer| (answer.output, answer.degraded));
            answer.map_err(|stopped| (why(&stopped.reason), signal))
        });
        let task =
            Delegated { usage: meter.usage(), calls_of: meter.calls_of(), ..Delegated::default() };
        run.conclude(&open, call, word(name, answer, &report, task)).await
    }
}

/// The signal of a stop that ends only the sub-agent's task, so that the parent's model can go on.
fn failure(stop: &Stop, parent: &Meter) -> Option<Signal> {
    match stop {
        Stop::Limit(limit) if parent.has_used_up(*limit) => None,
        Stop::Limit(Limit::Time) => Some(Signal::Timeout),
        Stop::Limit(_) => Some(Signal::Rejected),
        Stop::Model(error) => Some(error.signal()).filter(|signal| !signal.stops_run()),
        Stop::Guardrail(error) => Some(error.signal()).filter(|signal| *signal == Signal::Rejected),
        _ => None,
    }
}

/// A provider's error is not for a model to read, and a guardrail's may quote what it blocked.
fn why(stop: &Stop) -> String {
    match stop {
        Stop::Model(error) => format!("its model gave no usable reply ({})", error.signal()),
        Stop::Guardrail(_) => "a guardrail objected to the task or to the answer".to_owned(),
        stop => stop.to_string(),
    }
}

/// The parent's model hears of doubts whatever the sub-agent says, and of all writes if it did not finish.
fn word(
    name: &str,
    answer: Result<(String, Option<Degraded>), (String, Signal)>,
    report: &Report,
    task: Delegated,
) -> Handback {
    let (mut text, failure, degraded) = match answer {
        Ok((text, None | Some(Degraded::Fallback(_)))) => (text, None, None),
        Ok((text, degraded)) => (format!("[`{name}` did not finish.]\n{text}"), None, degraded),
        Err((why, signal)) => (format!("`{name}` did not finish: {why}."), Some(signal), None),
    };
    if failure.is_some() || degraded.is_some() {
        list(&mut text, MADE, &report.standing);
    }
    list(&mut text, &format!("These calls {DOUBT}. Do not have them made again:"), &report.doubts);
    Handback { text, failure, degraded, task }
}

fn list(text: &mut String, heading: &str, writes: &[Write]) {
    if !writes.is_empty() {
        text.extend(["\n", heading]);
    }
    for Write { called, arguments, .. } in writes {
        let arguments = hide_secrets(arguments);
        let shown = &arguments[..arguments.floor_char_boundary(SHOWN_ARGUMENTS)];
        let more = if shown.len() < arguments.len() { "…" } else { "" };
        let _ = write!(text, "\n- `{called}` {shown}{more}");
    }
}
