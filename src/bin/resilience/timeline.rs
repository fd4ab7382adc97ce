//! One run, step by step. The terminal, the page and JSON all show this.

use std::collections::HashSet;
use std::time::Duration;

use resilience::journal::{History, StepKind, StepRecord};
use resilience::model::{Reply, Usage};
use resilience::{
    Decision, Degraded, Effect, Event, EventKind, Outcome, Signal, Status, Timestamp, ToolError,
    hide_secrets,
};
use resilience_core::journal::{Note, Response};
use serde::Serialize;

use crate::nesting::nest;
use crate::records::{ApprovalSummary, RunSummary, WriteSummary};
use crate::text::{Millis, as_rfc3339};

#[derive(Serialize)]
pub(crate) struct Timeline<'a> {
    pub(crate) run: RunSummary<'a>,
    pub(crate) usage: Usage,
    /// In the order in which they began, with those of a sub-agent right after its task.
    pub(crate) steps: Vec<Row<'a>>,
    pub(crate) writes: Vec<WriteSummary<'a>>,
    pub(crate) approvals: Vec<ApprovalSummary>,
}

#[derive(Serialize)]
pub(crate) struct Row<'a> {
    pub(crate) step: u64,
    /// The sub-agent's task that it is a step of.
    pub(crate) parent: Option<u64>,
    #[serde(skip)]
    pub(crate) depth: usize,
    pub(crate) kind: StepKind,
    pub(crate) name: &'a str,
    #[serde(serialize_with = "as_rfc3339")]
    pub(crate) started: Timestamp,
    #[serde(rename = "duration_ms")]
    pub(crate) duration: Millis,
    pub(crate) outcome: Ending,
    pub(crate) signal: Option<Signal>,
    pub(crate) arguments: &'a str,
    /// A result, feedback, a reply or the reason for a denial.
    pub(crate) text: String,
    pub(crate) cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) decided_by: Option<&'a str>,
    pub(crate) events: Vec<Mark<'a>>,
}

/// How a step ended.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Ok,
    /// It succeeded after an attempt had failed.
    Recovered,
    Fallback,
    Stale,
    Failed,
    Skipped,
    /// A sub-agent's task has yet to end.
    Unfinished,
    InDoubt,
    AwaitsApproval,
    /// It awaited approval, and no longer does.
    Asked,
    Approved,
    Edited,
    Denied,
    Expired,
    Verified,
    Undone,
    NotUndone,
}

/// An event, with the time that it took.
#[derive(Serialize)]
pub(crate) struct Mark<'a> {
    pub(crate) kind: MarkKind,
    pub(crate) name: &'a str,
    #[serde(serialize_with = "as_rfc3339")]
    pub(crate) started: Timestamp,
    #[serde(rename = "duration_ms")]
    pub(crate) duration: Millis,
    pub(crate) signal: Option<Signal>,
    pub(crate) text: String,
    #[serde(skip)]
    pub(crate) is_attempt: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MarkKind {
    Attempt,
    Failure,
    Wait,
    Repair,
    Fallback,
    Verification,
    Rollback,
    Note,
}

impl<'a> Timeline<'a> {
    pub(crate) fn of(history: &'a History) -> Self {
        let approvals = Vec::from_iter(history.approvals().into_iter().map(ApprovalSummary::of));
        let waiting: HashSet<_> = approvals.iter().map(|approval| approval.step).collect();
        // The request for approval that follows such a call says the same.
        let is_held = |record: &&StepRecord| {
            record.outcome().is_some_and(|outcome| outcome.status() == Status::NeedsApproval)
        };
        let is_bookkeeping =
            |record: &StepRecord| matches!(record.response, Response::Note(Note::Taken(_)));
        let records =
            history.steps.iter().filter(|record| !is_held(record) && !is_bookkeeping(record));
        let mut steps: Vec<_> =
            records.map(|record| Row::of(record, waiting.contains(&record.step.number))).collect();
        steps.sort_by_key(|row| (row.started, row.step));
        let steps = nest(steps);

        let mut usage = Usage::default();
        for record in &history.steps {
            if let Response::Model(completion, _) = &record.response {
                usage += completion.usage;
            }
        }
        let writes = history.writes.iter().filter(|write| write.effect != Effect::Read);
        let writes = writes.map(WriteSummary::of).collect();
        Self { run: RunSummary::of(&history.run), usage, steps, writes, approvals }
    }
}

impl<'a> Row<'a> {
    fn of(record: &'a StepRecord, is_waiting: bool) -> Self {
        let says_more = |event: &&Event| {
            !matches!(event.kind, EventKind::Asked(_) | EventKind::Decided { by: None, .. })
        };
        let events: Vec<_> = record.events.iter().filter(says_more).map(Mark::of).collect();
        let has = |kind| events.iter().any(|mark| mark.kind == kind);
        let success = if has(MarkKind::Failure) { Ending::Recovered } else { Ending::Ok };
        let (outcome, text, error) = match &record.response {
            Response::Tool(outcome, _) => {
                (tool_ending(outcome, success), outcome.text().to_owned(), outcome.error())
            }
            Response::Model(completion, _) => match &completion.reply {
                Ok(reply) if has(MarkKind::Fallback) => (Ending::Fallback, spoken(reply), None),
                Ok(reply) => (success, spoken(reply), None),
                Err(error) => (Ending::Failed, String::new(), Some(error)),
            },
            Response::Guard(Some(error)) | Response::Failure(error) => {
                (Ending::Failed, String::new(), Some(error))
            }
            Response::Approval(decision) => match decision {
                None if is_waiting => (Ending::AwaitsApproval, String::new(), None),
                None => (Ending::Asked, String::new(), None),
                Some(Decision::Approve) => (Ending::Approved, String::new(), None),
                Some(Decision::Deny(reason)) => (Ending::Denied, reason.clone(), None),
                Some(Decision::Edit(arguments)) => (Ending::Edited, arguments.clone(), None),
                Some(_) => (Ending::Expired, String::new(), None),
            },
            Response::Note(Note::Posted(message)) => (success, message.text.clone(), None),
            Response::Note(Note::Scored(score)) => (success, score.to_string(), None),
            Response::Delegated(..) => (Ending::Unfinished, String::new(), None),
            Response::Value(json) => (success, json.clone(), None),
            _ => match record.events.last().map(|event| &event.kind) {
                Some(EventKind::Compensated { error: None }) => {
                    (Ending::Undone, String::new(), None)
                }
                Some(EventKind::Compensated { error }) => {
                    (Ending::NotUndone, String::new(), error.as_ref())
                }
                Some(EventKind::Verified { happened: None }) => {
                    (Ending::InDoubt, String::new(), None)
                }
                Some(EventKind::Verified { .. }) => (Ending::Verified, String::new(), None),
                _ => (success, String::new(), None),
            },
        };
        // A decision is a moment: the time before it was a person's, not the run's.
        let started = if record.decision().is_some() { record.ended } else { record.started };
        Self {
            step: record.step.number,
            parent: record.step.parent,
            depth: 0,
            kind: record.kind,
            name: &record.name,
            started,
            duration: Millis(record.ended.since(started)),
            outcome,
            signal: error.map(ToolError::signal),
            arguments: &record.arguments,
            text: hide_secrets(&text).into_owned(),
            decided_by: record.decided_by(),
            cause: error.map(ToString::to_string),
            events,
        }
    }

    /// Whether it is just one attempt that went well, so that its events tell nothing.
    pub(crate) fn is_plain(&self) -> bool {
        self.events.iter().all(|mark| mark.kind == MarkKind::Attempt)
    }
}

fn tool_ending(outcome: &Outcome, success: Ending) -> Ending {
    match outcome.degraded() {
        _ if outcome.doubt().is_some() => Ending::InDoubt,
        Some(Degraded::Fallback(_)) => Ending::Fallback,
        Some(Degraded::Stale(_)) => Ending::Stale,
        Some(Degraded::LastResort) => Ending::Fallback,
        Some(Degraded::Skipped) => Ending::Skipped,
        _ if outcome.is_success() => success,
        _ => Ending::Failed,
    }
}

fn spoken(reply: &Reply) -> String {
    let calls = reply.calls.iter().map(|call| call.name.as_str()).collect::<Vec<_>>().join(", ");
    match (reply.text.trim(), calls.as_str()) {
        (text, "") => text.to_owned(),
        ("", calls) => format!("→ {calls}"),
        (text, calls) => format!("{text} → {calls}"),
    }
}

impl<'a> Mark<'a> {
    fn of(event: &'a Event) -> Self {
        let (mut started, mut duration, mut signal) = (event.at, Duration::ZERO, None);
        let kind = match &event.kind {
            EventKind::Attempted { elapsed, error, .. } => {
                // An attempt is recorded when it ends.
                let began = std::time::SystemTime::from(event.at).checked_sub(*elapsed);
                started = began.map_or(event.at, Timestamp::from);
                (duration, signal) = (*elapsed, error.as_ref().map(ToolError::signal));
                // The attempts of a hook are named after its tool, as in `charge.verify`.
                match event.name.rsplit_once('.') {
                    _ if error.is_some() => MarkKind::Failure,
                    Some((_, "verify" | "verify_compensation")) => MarkKind::Verification,
                    Some((_, "compensate")) => MarkKind::Rollback,
                    _ => MarkKind::Attempt,
                }
            }
            EventKind::Waiting { wait, .. } => {
                duration = *wait;
                MarkKind::Wait
            }
            EventKind::FellBack { signal: cause, .. } => {
                signal = Some(*cause);
                MarkKind::Fallback
            }
            EventKind::Repaired(_) | EventKind::Corrected | EventKind::Shrunk => MarkKind::Repair,
            EventKind::Verified { .. } => MarkKind::Verification,
            EventKind::Compensated { error: None } => MarkKind::Rollback,
            EventKind::Compensated { error: Some(error) } | EventKind::Unfit { error } => {
                signal = Some(error.signal());
                MarkKind::Failure
            }
            _ => MarkKind::Note,
        };
        let (name, text) = (&event.name, event.kind.to_string());
        let is_attempt = matches!(event.kind, EventKind::Attempted { .. });
        Self { kind, name, started, duration: Millis(duration), signal, text, is_attempt }
    }
}
