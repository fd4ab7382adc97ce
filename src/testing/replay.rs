//! Drives an agent with the replies and outcomes that a journal recorded.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt;
use std::future::pending;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use resilience_core::agent::Input;
use resilience_core::journal::{Note, Response};
use resilience_core::model::Streamed;
use resilience_core::run::{Actor, Performed, Request, RunContext, Sealed};
use resilience_core::write::MemoryLedger;

use super::lock;
use crate::journal::{History, RunStatus, Step, StepKind, StepRecord};
use crate::{
    Agent, Answer, Degraded, EventKind, Id, Run, Signal, Status, Stop, Stopped, Toolbox,
    scrub_secrets,
};

/// Where and how an agent does not do what its recording did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divergence {
    /// The recorded step that does not fit, or `None` if it is the run as a whole.
    pub step: Option<u64>,
    /// The difference, in words.
    pub difference: String,
}

/// Runs `agent` on the recorded task, with the recorded replies, outcomes and approvals in place of
/// its models, its tools and people. No journal is read or changed.
///
/// The inner result is what [`Agent::run`] gives, so a run that stopped replays as [`Stopped`].
pub async fn replay<T>(
    agent: &Agent<T>,
    history: &History,
) -> Result<Result<Answer<T>, Stopped>, Divergence> {
    let record = &history.run;
    let input = record.input.as_deref().and_then(|json| serde_json::from_str::<Input>(json).ok());
    let input = input.ok_or_else(|| overall(format!("`{}` is not an agent's run", record.id)))?;
    let tape = Tape::new(history);
    let run = Run::hosted(record.id.clone(), record.thread, agent.worker(), &tape);
    let result = agent.drive(&run, input, Streamed::No, pin!(pending())).await;

    let progress = lock(&tape.progress);
    if let Some(divergence) = &progress.divergence {
        return Err(divergence.clone());
    }
    let now = match &result {
        Ok(_) if progress.has_finished => "the agent now finishes".to_owned(),
        Ok(_) => "the agent now gives its last resort".to_owned(),
        Err(stopped) => format!("the agent now stops ({})", stopped.reason),
    };
    // A run that answers a later message may leave its requests for approval as they are.
    if let Some(next) = progress.next_of(|kind| kind != StepKind::Approval) {
        return Err(at(next, format!("the recording goes on with {}, but {now}", describe(next))));
    }
    // A run that is still marked as running was interrupted, so how it would have ended is open.
    match (record.status, progress.has_finished) {
        (RunStatus::Running, _) | (RunStatus::Finished, true) => Ok(result),
        (RunStatus::Finished, false) => Err(overall(format!("the recording finished, but {now}"))),
        (_, true) => Err(overall(format!("the recording stopped, but {now}"))),
        (_, false) => Ok(result),
    }
}

/// A host that answers from a recording.
struct Tape<'a> {
    history: &'a History,
    notes: Vec<Note>,
    progress: Mutex<Progress<'a>>,
}

#[derive(Default)]
struct Progress<'a> {
    /// The steps that have not been asked for yet, by their fingerprints.
    left: HashMap<Id, VecDeque<&'a StepRecord>>,
    divergence: Option<Divergence>,
    has_finished: bool,
}

impl<'a> Progress<'a> {
    fn next(&self) -> Option<&'a StepRecord> {
        self.next_of(|_| true)
    }

    fn next_of(&self, counts: impl Fn(StepKind) -> bool) -> Option<&'a StepRecord> {
        let next = self.left.values().filter_map(VecDeque::front).copied();
        next.filter(|next| counts(next.kind)).min_by_key(|next| next.step.number)
    }
}

impl<'a> Tape<'a> {
    fn new(history: &'a History) -> Self {
        // A step that was tried again after a stop has several records. The last is what the run
        // went on with, except that of two decisions the first stands.
        let mut steps = BTreeMap::new();
        for record in &history.steps {
            if matches!(
                record.kind,
                StepKind::Model | StepKind::Tool | StepKind::SubAgent | StepKind::Approval
            ) {
                let kept = steps.entry(record.step.number).or_insert(record);
                if kept.decision().is_none() {
                    *kept = record;
                }
            }
        }
        let mut progress = Progress::default();
        let mut skipped = HashSet::new();
        for record in steps.into_values() {
            let is_skipped = record.step.parent.is_some_and(|task| skipped.contains(&task));
            if is_skipped || is_taken_as_given(record) {
                skipped.insert(record.step.number);
            }
            if is_skipped {
                continue;
            }
            progress.left.entry(record.step.content).or_default().push_back(record);
        }
        let notes = history.steps.iter().filter_map(|record| match &record.response {
            Response::Note(note) => Some(note.clone()),
            _ => None,
        });
        Self { history, notes: notes.collect(), progress: Mutex::new(progress) }
    }

    fn play(&self, request: &Request<'_>, actor: &Actor) -> Result<&'a StepRecord, Divergence> {
        let recorded = {
            let mut progress = lock(&self.progress);
            let taken = request
                .identity(actor.parent)
                .and_then(|(_, content)| progress.left.get_mut(&content)?.pop_front());
            taken.ok_or_else(|| self.unrecorded(request, progress.next()))?
        };
        if let Request::Tool { name, arguments, approved, is_duplicate: false, .. } = request {
            let change =
                change(actor.worker.tools(), name, arguments, approved.is_some(), recorded);
            change.map_or(Ok(()), |change| Err(at(recorded, change)))?;
        }
        Ok(recorded)
    }

    fn unrecorded(&self, request: &Request<'_>, next: Option<&StepRecord>) -> Divergence {
        let asked = match request {
            Request::Tool { name, .. } | Request::Delegate { name, .. } => {
                format!("calls `{name}`")
            }
            Request::Approval { tool, .. } => format!("asks for approval of `{tool}`"),
            _ => "asks the model".to_owned(),
        };
        match next {
            Some(next) => {
                at(next, format!("the recording has {}, but the agent {asked}", describe(next)))
            }
            None if self.history.run.status == RunStatus::Finished => {
                overall(format!("the recording finished, but the agent now {asked}"))
            }
            None => overall(format!("the recording breaks off where the agent {asked}")),
        }
    }
}

/// Whether it is a sub-agent's task that was refused, or that a time limit may have ended.
fn is_taken_as_given(record: &StepRecord) -> bool {
    let outcome = record.outcome().filter(|_| record.kind == StepKind::SubAgent);
    outcome.is_some_and(|outcome| {
        outcome.degraded() == Some(&Degraded::LastResort)
            || outcome.error().is_some_and(|error| {
                matches!(error.signal(), Signal::Timeout | Signal::InvalidInput)
            })
    })
}

/// How today's tools take a recorded call differently, if they do.
fn change(
    tools: &Toolbox,
    name: &str,
    arguments: &str,
    is_approved: bool,
    recorded: &StepRecord,
) -> Option<String> {
    let outcome = recorded.outcome()?;
    let was_attempted =
        recorded.events.iter().any(|event| matches!(event.kind, EventKind::Attempted { .. }));
    let was_refused = !was_attempted
        && outcome.error().is_some_and(|error| error.signal() == Signal::InvalidInput);
    let was_held = outcome.status() == Status::NeedsApproval;
    let change = match tools.judge(name, arguments) {
        Err(_) if was_refused => return None,
        Err(feedback) => format!("was accepted, but is now refused: {feedback}"),
        Ok(_) if was_refused => "was refused, but is now accepted".to_owned(),
        Ok(tool) if was_held && !tool.needs_approval() => {
            "needed approval, but now runs without it".to_owned()
        }
        Ok(tool) if tool.always_needs_approval() && was_attempted && !is_approved => {
            "ran without approval, but now needs it".to_owned()
        }
        Ok(_) => return None,
    };
    Some(format!("{} {change}", describe(recorded)))
}

impl Sealed for &Tape<'_> {
    async fn perform(&self, request: Request<'_>, actor: &Actor) -> Result<Performed, Stop> {
        let History { run, writes, .. } = self.history;
        let is_recorded = |(_, content)| {
            lock(&self.progress).left.get(&content).is_some_and(|left| !left.is_empty())
        };
        if let Request::Model { brief, .. } = &request
            && let Some(limit) = brief.limit().filter(|_| lock(&self.progress).next().is_none())
        {
            return Err(Stop::Limit(limit));
        }
        let response = match &request {
            // Only a look ahead that found something leaves a record.
            Request::Tool { is_ahead: true, .. }
                if !request.identity(actor.parent).is_some_and(is_recorded) =>
            {
                Response::Done
            }
            Request::Tool { .. }
            | Request::Refuse { .. }
            | Request::Delegate { .. }
            | Request::Model { .. }
            | Request::Approval { .. } => {
                let recorded = self.play(&request, actor).map_err(|divergence| {
                    let stop = Stop::Diverged(divergence.to_string());
                    lock(&self.progress).divergence.get_or_insert(divergence);
                    stop
                })?;
                if recorded.response == Response::Approval(None) {
                    return Err(Stop::Approval(recorded.approval(&run.id)));
                }
                let is_task = recorded.kind == StepKind::SubAgent;
                match &request {
                    Request::Delegate { .. } if is_task && !is_taken_as_given(recorded) => {
                        Response::Delegated(recorded.step, recorded.started)
                    }
                    _ if is_task => {
                        return Ok(Performed {
                            response: recorded.response.clone(),
                            replayed: true,
                        });
                    }
                    _ => recorded.response.clone(),
                }
            }
            // Guardrails and sub-agents are the agent's own logic, which is what a replay tests.
            Request::Guard { .. } | Request::Conclude { .. } => {
                let context = RunContext::new(run, Arc::new(MemoryLedger::default()), None, None);
                actor.worker.perform(&request, &context, Step::unrecorded(), None).await?.response
            }
            // No time passes, so no sub-agent's time limit is reached.
            Request::Sleep(_) => pending().await,
            Request::Writes(_) => Response::Writes(writes.clone()),
            Request::Restore(_) => Response::Writes(Vec::new()),
            Request::Status(status) => {
                lock(&self.progress).has_finished = *status == RunStatus::Finished;
                Response::Done
            }
            _ => Response::Done,
        };
        // As fresh steps, they count against the agent's limits.
        Ok(Performed { response, replayed: false })
    }

    fn notes<T>(&self, read: impl FnOnce(&[Note]) -> T) -> T {
        read(&self.notes)
    }

    async fn join<F: Future<Output = ()>>(&self, futures: Vec<F>) {
        for future in futures {
            future.await;
        }
    }

    async fn exclusively<F: Future>(&self, work: F) -> F::Output {
        work.await
    }
}

fn describe(record: &StepRecord) -> String {
    match record.kind {
        StepKind::Tool | StepKind::SubAgent => format!("the call of `{}`", record.name),
        StepKind::Approval => format!("the approval of `{}`", record.name),
        _ => format!("a request to `{}`", record.name),
    }
}

fn at(record: &StepRecord, difference: String) -> Divergence {
    Divergence { step: Some(record.step.number), ..overall(difference) }
}

fn overall(difference: String) -> Divergence {
    Divergence { step: None, difference: scrub_secrets(&difference).into_owned() }
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            Some(step) => write!(f, "the replay diverged at step {step}: {}", self.difference),
            None => write!(f, "the replay diverged: {}", self.difference),
        }
    }
}

impl std::error::Error for Divergence {}
