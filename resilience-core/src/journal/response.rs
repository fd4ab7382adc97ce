//! What a run is told about a step, as a journal stores it.

use serde::{Deserialize, Serialize};

use super::note::Note;
use crate::approval::Decision;
use crate::call::{Outcome, Status};
use crate::error::{Signal, ToolError};
use crate::model::Completion;
use crate::policy::Waits;
use crate::time::Timestamp;
use crate::write::{Step, Write};

/// What a host answers. Journals store these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// A call's outcome, and the waits that servers have asked for.
    Tool(Outcome, Waits),
    /// A sub-agent is at work in this step, since this time. A `Tool` ends the step.
    Delegated(Step, Timestamp),
    /// A model step's end, and the waits that servers have asked for.
    Model(Box<Completion>, Waits),
    /// A guardrail's objection, if it has one.
    Guard(Option<ToolError>),
    /// The decision, if one has been made.
    Approval(Option<Decision>),
    /// A message of the user's, or that it was taken.
    Note(Note),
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
    /// Whether it is a call's failure that left or met a doubt.
    pub(crate) fn has_doubt(&self) -> bool {
        matches!(self, Self::Tool(outcome, _) if outcome.status() == Status::Feedback && outcome.doubt().is_some())
    }

    /// Whether it is a failure that time, or the settling of a doubt, may have mended.
    pub fn may_have_passed(&self) -> bool {
        match self {
            Self::Tool(outcome, _) if outcome.status() == Status::Feedback => {
                outcome.doubt().is_some()
                    || outcome.error().is_some_and(|error| error.signal().falls_back())
            }
            response => matches!(response, Self::Failure(_)),
        }
    }

    /// Whether a resumed run takes it as given. What stopped the run is tried afresh instead.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Tool(outcome, _) => outcome.status() != Status::Stopped,
            Self::Model(completion, _) => completion.reply.is_ok() || completion.is_given_up,
            Self::Guard(objection) => !objection.as_ref().is_some_and(is_outage),
            Self::Approval(decision) => decision.is_some(),
            Self::Note(_) | Self::Time(_) | Self::Value(_) | Self::Failure(_) => true,
            Self::Delegated(..) | Self::Writes(_) | Self::Done => false,
        }
    }
}

/// Whether a guardrail failed to judge, rather than objected.
pub(crate) fn is_outage(error: &ToolError) -> bool {
    let signal = error.signal();
    signal.is_retryable() || signal.stops_run() || signal == Signal::Quota
}
