//! Why a run stopped, and what else decides whether it may go on.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::record::{RunRecord, RunStatus, StepRecord};
use crate::approval::Decision;
use crate::limit::Limit;
use crate::time::Timestamp;

/// Why a run stopped, as its journal keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The models, a guardrail's judge or the journal were down, with this error.
    Outage(String),
    /// Its process shut down, and left it to another.
    Shutdown,
    /// The application cancelled it.
    Cancelled,
    /// It reached this limit.
    Limit(Limit),
    /// A guardrail objected.
    Guardrail,
    /// The agent answered with its last resort.
    LastResort,
    /// It met this error, which only a person can mend, such as a bad key or a bug.
    Fault(String),
    /// Recovery used up its tries.
    GaveUp,
    /// The run of this id went on with its conversation.
    TakenOver(String),
}

/// How a run was started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    /// Stands in for the name of an agent that has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outline: Option<Outline>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_data: bool,
    /// It keeps its events, even if its process dies before the first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_followed: bool,
    /// The unfinished run that its conversation names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) follows: Option<String>,
}

/// The fingerprints of an agent's system prompt and of the names of its tools.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub(crate) system: u32,
    /// Sorted.
    pub(crate) tools: Vec<u32>,
}

/// What tells recovery when to resume a run, without reading its steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Agenda {
    pub(crate) resumptions: u64,
    /// How many decisions on approvals have been made.
    pub(crate) decisions: u64,
    /// How many had been made when the run was last opened before it was suspended.
    pub(crate) decisions_seen: u64,
    /// When the first of the requests that it waits on expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<Timestamp>,
    /// How often in a row recovery has taken it up without a step being finished.
    pub(crate) tries: u32,
    /// How many steps were finished at the last of those tries.
    pub(crate) progress: usize,
}

/// A change to a stored run. A store may try it on several copies, and gives it no input.
pub type Amendment = Arc<dyn Fn(&mut RunRecord) + Send + Sync>;

impl StopReason {
    pub(crate) fn status(&self) -> RunStatus {
        match self {
            Self::Outage(_) | Self::Shutdown => RunStatus::Interrupted,
            Self::TakenOver(_) => RunStatus::Closed,
            _ => RunStatus::Stopped,
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Outage(error) | Self::Fault(error) => f.write_str(error),
            Self::Shutdown => f.write_str("its process shut down"),
            Self::Cancelled => f.write_str("it was cancelled"),
            Self::Limit(limit) => limit.fmt(f),
            Self::Guardrail => f.write_str("a guardrail objected"),
            Self::LastResort => f.write_str("the agent gave its last resort"),
            Self::GaveUp => f.write_str("recovery used up its tries"),
            Self::TakenOver(run) => write!(f, "the later turn `{run}` took over"),
        }
    }
}

impl RunRecord {
    /// When it ended, if it has. A run that waits for a person to mend something has not.
    #[doc(hidden)]
    pub fn ended(&self) -> Option<Timestamp> {
        use StopReason::*;
        let has_ended = match self.status {
            RunStatus::Stopped => {
                matches!(self.reason, Some(Cancelled | Limit(_) | Guardrail | LastResort))
            }
            status => status.is_over(),
        };
        has_ended.then_some(self.updated)
    }
}

impl StepRecord {
    /// What a store changes about the run, together with appending this.
    #[doc(hidden)]
    pub fn amendment(&self) -> Option<Amendment> {
        // A run records an expiry itself, and acts on it at once.
        self.decision().filter(|decision| **decision != Decision::Expired)?;
        Some(Arc::new(|run| run.agenda.decisions += 1))
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
