//! All that a run's logic may ask of the world.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{RunStatus, StepKind, Stop};
use crate::error::ToolError;
use crate::id::Id;
use crate::model::{Completion, Message, Route, Streamed};
use crate::policy::Waits;
use crate::time::Timestamp;
use crate::tool::{Outcome, Write};

/// Where a run lives. Its futures need not be `Send`, and the run's logic starts no timer or task.
pub trait Host {
    /// Does what is asked, or repeats the response from before an interruption.
    fn perform(&self, request: Request<'_>) -> impl Future<Output = Result<Performed, Stop>>;

    /// Awaits all of `futures` together.
    fn join<F: Future<Output = ()>>(&self, futures: Vec<F>) -> impl Future<Output = ()>;

    /// Awaits `work` once no other work of this run is inside this method. Rollbacks go through it.
    fn exclusively<F: Future>(&self, work: F) -> impl Future<Output = F::Output>;
}

/// What a run asks of its host.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request<'a> {
    /// Call a tool, with its policies. Answered by [`Response::Tool`].
    Tool {
        /// As the model wrote it.
        name: Cow<'a, str>,
        /// As the model wrote them.
        arguments: Cow<'a, str>,
        /// The canonical arguments that have been approved.
        approved: Option<String>,
        /// What servers have asked of this run so far.
        waits: Waits,
    },
    /// Get the next reply from the agent's models. Answered by [`Response::Model`].
    Model {
        /// The conversation so far. Until the run stops, it only grows.
        messages: Cow<'a, [Message]>,
        /// Whether to stream.
        streamed: Streamed,
        /// From the last step's completion.
        route: Route,
        /// What servers have asked of this run so far.
        waits: Waits,
    },
    /// Run one of the agent's own guardrail functions. Answered by [`Response::Guard`].
    Guard {
        /// Which one.
        index: usize,
        /// What it judges.
        text: Cow<'a, str>,
    },
    /// Wait for a decision on a call. Answered by [`Response::Approval`], or by [`Stop::Approval`].
    Approval {
        /// The tool's name.
        tool: String,
        /// The canonical arguments.
        arguments: String,
    },
    /// Read the clock. Answered by [`Response::Time`].
    Now,
    /// Sleep until then.
    Sleep(Timestamp),
    /// Record where the run stands. [`RunStatus::RollingBack`] first waits for the calls under way.
    Status(RunStatus),
    /// List the run's writes, and then those with these ids. Answered by [`Response::Writes`].
    Writes(Vec<Id>),
    /// Put the doubts of an earlier conversation into the ledger, unless they are there.
    /// Answered by [`Response::Writes`], with those that are still open in another scope.
    Restore(Vec<Write>),
    /// Ask `verify` about a write in doubt.
    Resolve(Id),
    /// Compensate a write.
    Undo(Id),
}

impl Request<'_> {
    /// The kind and the fingerprint by which a resumed run finds it again, if it is a step.
    pub fn identity(&self) -> Option<(StepKind, Id)> {
        Some(match self {
            Self::Tool { name, arguments, approved, .. } => {
                let approved = approved.as_deref().unwrap_or_default();
                (StepKind::Tool, Id::of(&["tool", name, arguments, approved]))
            }
            Self::Model { .. } => (StepKind::Model, Id::of(&["model"])),
            Self::Guard { index, text } => {
                (StepKind::Guardrail, Id::of(&["guard", &index.to_string(), text]))
            }
            Self::Approval { tool, arguments } => {
                (StepKind::Approval, Id::of(&["approval", tool, arguments]))
            }
            Self::Now => (StepKind::Clock, Id::of(&["now"])),
            Self::Resolve(write) | Self::Undo(write) => (StepKind::Rollback, write.and("rollback")),
            Self::Sleep(_) | Self::Status(_) | Self::Writes(_) | Self::Restore(_) => return None,
        })
    }
}

/// What a host answers. Journals store these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// A call's outcome, and the waits that servers have asked for.
    Tool(Outcome, Waits),
    /// A model step's end, and the waits that servers have asked for.
    Model(Box<Completion>, Waits),
    /// A guardrail's objection, if it has one.
    Guard(Option<ToolError>),
    /// The decision, if one has been made.
    Approval(Option<Decision>),
    /// The time.
    Time(Timestamp),
    /// The JSON of a user's own step.
    Value(String),
    /// The failure of a user's own step.
    Failure(ToolError),
    /// Writes.
    Writes(Vec<Write>),
    /// There is nothing to report.
    Done,
}

impl Response {
    /// Whether it is a failure that time, or the settling of a doubt, may have mended.
    pub fn may_have_passed(&self) -> bool {
        match self {
            Self::Tool(outcome, _) if outcome.status() == crate::tool::Status::Feedback => {
                outcome.doubt().is_some()
                    || outcome.error().is_some_and(|error| error.signal().falls_back())
            }
            response => matches!(response, Self::Failure(_)),
        }
    }
    /// Whether a resumed run takes it as given. What stopped the run is tried afresh instead.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Tool(outcome, _) => outcome.status() != crate::tool::Status::Stopped,
            Self::Model(completion, _) => completion.reply.is_ok(),
            Self::Guard(objection) => !objection.as_ref().is_some_and(is_outage),
            Self::Approval(decision) => decision.is_some(),
            Self::Time(_) | Self::Value(_) | Self::Failure(_) => true,
            Self::Writes(_) | Self::Done => false,
        }
    }
}

/// Whether a guardrail failed to judge, rather than objected.
pub(crate) fn is_outage(error: &ToolError) -> bool {
    let signal = error.signal();
    signal.is_retryable() || signal.stops_run() || signal == crate::error::Signal::Quota
}

/// A response, and where it came from.
#[derive(Debug)]
pub struct Performed {
    /// The response.
    pub response: Response,
    /// Whether it dates from before the run was resumed. Such steps count against no limit.
    pub replayed: bool,
}

/// A person's answer to a request for approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The call may run, once, with exactly the arguments that were shown.
    Approve,
    /// It may not. The model reads the reason.
    Deny(String),
}
