//! What a journal keeps of runs and their steps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::note::Note;
use super::response::Response;
use super::spool::Spool;
use super::standing::{Agenda, Origin, StopReason, is_default};
use crate::approval::Decision;
use crate::call::Outcome;
use crate::error::ToolError;
use crate::event::Event;
use crate::id::Id;
use crate::model::{Reply, Usage};
use crate::secrets::hide_secrets;
use crate::time::Timestamp;
use crate::write::{Step, Write};

/// A run in a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunRecord {
    /// Its id.
    pub id: String,
    /// The scope that the application named.
    pub scope: Option<String>,
    /// The id of its [conversation](super::Journal::conversation), if the journal holds that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// Where it stands.
    pub status: RunStatus,
    /// The name of the agent or the runner that drives it, if that has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// Why it stopped, until it is resumed. Version 0.1.0 kept no reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<StopReason>,
    /// When it was first started.
    pub started: Timestamp,
    /// When its status last changed.
    pub updated: Timestamp,
    /// The first 200 characters of an agent's prompt, with secrets hidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// What an agent was asked, as JSON. Only a [`History`](super::History) has it.
    pub input: Option<String>,
    /// The first messages, if the `input` of a new run omits them because an earlier run has stored them.
    #[serde(skip)]
    pub(crate) omitted: Option<Arc<Spool>>,
    /// Owns the keys and doubts where there is no scope. The runs of one conversation share it.
    #[doc(hidden)]
    pub thread: Id,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) origin: Origin,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) agenda: Agenda,
}

impl RunRecord {
    #[doc(hidden)]
    pub fn new(
        id: String,
        scope: Option<String>,
        input: Option<String>,
        thread: Id,
        now: Timestamp,
    ) -> Self {
        let (status, prompt) = (RunStatus::Running, input.as_deref().map(beginning_of_prompt));
        let (conversation, agent, reason, origin, agenda) = Default::default();
        Self {
            id,
            scope,
            conversation,
            status,
            agent,
            reason,
            started: now,
            updated: now,
            prompt,
            input,
            omitted: None,
            thread,
            origin,
            agenda,
        }
    }

    /// The run as it is stored and listed.
    #[doc(hidden)]
    #[must_use]
    pub fn without_input(mut self) -> Self {
        let input = self.input.take();
        self.omitted = None;
        self.prompt = self.prompt.or_else(|| input.as_deref().map(beginning_of_prompt));
        self
    }
}

/// The prompt stands first in an input, so the conversation after it need not be parsed.
fn beginning_of_prompt(input: &str) -> String {
    let json = input.strip_prefix(r#"{"prompt":"#).unwrap_or_default();
    let text = String::deserialize(&mut serde_json::Deserializer::from_str(json));
    let text = text.unwrap_or_default();
    // A credential is recognised only while it is whole.
    hide_secrets(&text[..text.floor_char_boundary(16 << 10)]).chars().take(200).collect()
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It is being driven, or was until its process died or its task was dropped.
    Running,
    /// It awaits an approval.
    Suspended,
    /// It stopped for its [`reason`](RunRecord::reason), and goes on only if the application says so.
    Stopped,
    /// Its rollback has begun. Resuming it resumes the rollback.
    RollingBack,
    /// It was rolled back.
    RolledBack,
    /// It finished.
    Finished,
    /// An outage or a shutdown interrupted it. Recovery resumes it.
    Interrupted,
    /// It was closed, or a later turn took over. It takes no new step, and nothing was undone.
    Closed,
}

impl RunStatus {
    /// Every status.
    #[doc(hidden)]
    pub const ALL: &[Self] = &[
        Self::Running,
        Self::Suspended,
        Self::Stopped,
        Self::RollingBack,
        Self::RolledBack,
        Self::Finished,
        Self::Interrupted,
        Self::Closed,
    ];

    /// What stores list it under. It never changes, and each is in [`ALL`](Self::ALL).
    #[doc(hidden)]
    pub fn code(self) -> u8 {
        match self {
            Self::Running => 1,
            Self::Suspended => 2,
            Self::Stopped => 3,
            Self::RollingBack => 4,
            Self::RolledBack => 5,
            Self::Finished => 6,
            Self::Interrupted => 7,
            Self::Closed => 8,
        }
    }

    /// Whether it has ended or stopped, so that nothing may resume it unasked.
    pub fn is_over(self) -> bool {
        self.is_concluded() || self == Self::Stopped
    }

    /// Whether it has ended for good.
    #[doc(hidden)]
    pub fn is_concluded(self) -> bool {
        matches!(self, Self::RolledBack | Self::Finished | Self::Closed)
    }

    /// Whether its rollback has begun or ended.
    #[doc(hidden)]
    pub fn is_aborted(self) -> bool {
        matches!(self, Self::RollingBack | Self::RolledBack)
    }

    /// Whether it takes no new call.
    #[doc(hidden)]
    pub fn is_final(self) -> bool {
        self.is_aborted() || self.is_concluded()
    }
}

/// One step of a run. A step that was tried again after a stop, or decided on, has several records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepRecord {
    /// Which step it is.
    pub step: Step,
    /// What sort of step it is.
    pub kind: StepKind,
    /// The tool, the model or your own step.
    pub name: String,
    /// A call's arguments as they were written, with registered secrets scrubbed.
    pub arguments: String,
    /// When it began.
    pub started: Timestamp,
    /// When it ended.
    pub ended: Timestamp,
    /// Its attempts, waits, repairs and fallbacks.
    pub events: Vec<Event>,
    /// What the run was told.
    #[doc(hidden)]
    pub response: Response,
}

/// What sort of step a [`StepRecord`] describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepKind {
    /// A tool call.
    Tool,
    /// A sub-agent's task. Its steps name this one as their [`parent`](Step::parent).
    SubAgent,
    /// A model call.
    Model,
    /// A guardrail function.
    Guardrail,
    /// A request for approval, or the decision on it.
    Approval,
    /// A message that the user wrote while the run awaited approval, or a score. Its step has the number 0.
    Message,
    /// A reading of the clock.
    Clock,
    /// A step of your own.
    Own,
    /// A part of a rollback.
    Rollback,
}

impl StepRecord {
    /// The record of a `note` that is made now.
    pub(crate) fn of_note(name: &str, note: Note) -> Self {
        let (step, kind, now) = (Step::unrecorded(), StepKind::Message, Timestamp::now());
        let (name, response) = (name.to_owned(), Response::Note(note));
        let (arguments, events) = Default::default();
        Self { step, kind, name, arguments, started: now, ended: now, events, response }
    }

    /// A tool call's outcome.
    pub fn outcome(&self) -> Option<&Outcome> {
        match &self.response {
            Response::Tool(outcome, _) => Some(outcome),
            _ => None,
        }
    }

    /// Whether the last step of `write` has ended as a success in these `records`.
    pub(crate) fn show_success_of(records: &[Self], write: &Write) -> bool {
        let last = records.iter().rfind(|record| write.steps.last() == Some(&record.step));
        last.and_then(Self::outcome).is_some_and(Outcome::is_success)
    }

    /// A model call's reply, or why there was none.
    pub fn reply(&self) -> Option<Result<&Reply, &ToolError>> {
        match &self.response {
            Response::Model(completion, _) => Some(completion.reply.as_ref()),
            _ => None,
        }
    }

    /// What a model call used, in all its attempts.
    pub fn usage(&self) -> Option<Usage> {
        match &self.response {
            Response::Model(completion, _) => Some(completion.usage),
            _ => None,
        }
    }

    /// The decision on a request for approval.
    pub fn decision(&self) -> Option<&Decision> {
        match &self.response {
            Response::Approval(decision) => decision.as_ref(),
            _ => None,
        }
    }
}
