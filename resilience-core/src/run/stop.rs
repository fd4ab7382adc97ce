//! Why a run stops, and what it leaves behind.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::approval::Approval;
use crate::call::{Outcome, Status};
use crate::error::{Signal, ToolError};
use crate::id::Id;
use crate::journal::{RunStatus, StopReason};
use crate::limit::Limit;
use crate::write::{JournalError, Write, WriteState};

/// How much of an error a run's record keeps.
const REASON_BYTES: usize = 500;

/// Why a run does not go on. Unless it was rolled back, nothing is undone, and unless it was
/// closed, it can be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// A tool failed in a way that only a person can mend: `auth` or `bug`.
    Tool {
        /// Its name.
        tool: String,
        /// The failure.
        error: ToolError,
    },
    /// No model gave a usable reply.
    Model(ToolError),
    /// A call awaits a decision.
    Approval(Approval),
    /// One of the agent's limits was reached.
    Limit(Limit),
    /// A guardrail objected to the input or the answer, or could not judge it.
    Guardrail(ToolError),
    /// The application cancelled it.
    Cancelled,
    /// It was aborted and has been rolled back, for good. The error is that of `on_error = fail`.
    RolledBack(Option<ToolError>),
    /// What it now asks for does not fit what its journal holds.
    Diverged(String),
    /// Another process or task is driving it.
    Busy,
    /// The journal failed, or does not hold the run.
    Journal(JournalError),
    /// Its process is shutting down, and has left it to another.
    Shutdown,
    /// It was closed, or a later turn of its conversation took over. It takes no new step.
    Closed,
}

impl Stop {
    pub(super) fn finished(run: &str) -> Self {
        Self::Diverged(format!("`{run}` has already finished, so it takes no new step or rollback"))
    }

    /// What the journal keeps of it. `None` if it leaves the run's status to something else.
    pub(crate) fn reason(&self) -> Option<StopReason> {
        let may_pass = |error: &ToolError| {
            use Signal::*;
            matches!(error.signal(), Transient | RateLimit | Timeout | Quota)
        };
        let text = || {
            let text = self.to_string();
            text[..text.floor_char_boundary(REASON_BYTES)].to_owned()
        };
        Some(match self {
            Self::Approval(_) | Self::RolledBack(_) | Self::Busy | Self::Closed => return None,
            Self::Cancelled => StopReason::Cancelled,
            Self::Shutdown => StopReason::Shutdown,
            Self::Limit(limit) => StopReason::Limit(*limit),
            Self::Guardrail(error) if error.signal() == Signal::Rejected => StopReason::Guardrail,
            Self::Journal(_) => StopReason::Outage(text()),
            Self::Tool { error, .. } | Self::Model(error) | Self::Guardrail(error)
                if may_pass(error) =>
            {
                StopReason::Outage(text())
            }
            _ => StopReason::Fault(text()),
        })
    }

    /// The stop that an outcome calls for. A rollback has then yet to be done.
    pub(crate) fn demanded_by(tool: &str, outcome: &Outcome) -> Option<Self> {
        match outcome.status() {
            Status::Stopped => outcome
                .error()
                .map(|error| Self::Tool { tool: tool.to_owned(), error: error.clone() }),
            Status::Aborted => Some(Self::RolledBack(outcome.error().cloned())),
            _ => None,
        }
    }
}

impl RunStatus {
    /// Whether `run`, which stands here, takes on `next` when its logic asks for that.
    #[doc(hidden)]
    pub fn changes_to(self, next: Self, run: &str) -> Result<bool, Stop> {
        match (self, next) {
            _ if !next.is_final() => Ok(!self.is_final()),
            (Self::Finished | Self::Closed, Self::Finished) => Ok(false),
            (Self::Finished, _) => Err(Stop::finished(run)),
            (_, Self::Finished) if self.is_aborted() => Err(Stop::RolledBack(None)),
            _ => Ok(true),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool { tool, error } => {
                write!(f, "`{tool}` stopped the run ({}): {error}", error.signal())
            }
            Self::Model(error) => {
                write!(f, "no model gave a usable reply ({}): {error}", error.signal())
            }
            Self::Approval(Approval { tool, step, .. }) => {
                write!(f, "`{tool}` awaits approval at step {step}")
            }
            Self::Limit(limit) => limit.fmt(f),
            Self::Guardrail(error) => write!(f, "a guardrail stopped the run: {error}"),
            Self::Cancelled => f.write_str("the run was cancelled"),
            Self::RolledBack(Some(error)) => write!(f, "the run was rolled back: {error}"),
            Self::RolledBack(None) => f.write_str("the run was rolled back"),
            Self::Diverged(why) => write!(f, "the run cannot go on: {why}"),
            Self::Shutdown => {
                f.write_str("the run was handed over, because its process is shutting down")
            }
            Self::Closed => f.write_str("the run was closed, or a later turn took over"),
            Self::Busy => f.write_str("the run is being driven elsewhere"),
            Self::Journal(error) => write!(f, "the journal failed: {error}"),
        }
    }
}

impl std::error::Error for Stop {}

impl From<JournalError> for Stop {
    fn from(error: JournalError) -> Self {
        Self::Journal(error)
    }
}

/// Why a typed call, or a step of your own, has no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallError {
    /// It failed, and changed nothing.
    Failed(ToolError),
    /// It failed, but the write of this id may have happened.
    InDoubt(Id, ToolError),
    /// It failed, and its `on_error` says to go on without it.
    Skipped(ToolError),
    /// The run does not go on.
    Stopped(Stop),
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => write!(f, "the call failed ({}): {error}", error.signal()),
            Self::InDoubt(write, error) => {
                write!(f, "the write {write} may have happened: {error}")
            }
            Self::Skipped(error) => write!(f, "the call was skipped: {error}"),
            Self::Stopped(stop) => stop.fmt(f),
        }
    }
}

impl std::error::Error for CallError {}

impl From<Stop> for CallError {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

/// What a run has done to the world, as far as anyone knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Writes, or compensations, that may have happened. They are the application's to settle.
    pub doubts: Vec<Write>,
    /// Writes that are in place. After a rollback these have no compensation, or one that was
    /// refused with [`Write::error`].
    pub standing: Vec<Write>,
    /// Writes that were compensated.
    pub undone: Vec<Write>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (standing, undone, doubts) =
            (self.standing.len(), self.undone.len(), self.doubts.len());
        write!(f, "writes: {standing} in place, {undone} undone, {doubts} in doubt")
    }
}

impl Report {
    /// Of another run's writes, only the doubts that held this run back are its business.
    pub(super) fn concerns(run: &str, write: &Write) -> bool {
        write.is_in_doubt() || write.run.as_deref() == Some(run)
    }

    #[doc(hidden)]
    pub fn of(run: &str, writes: Vec<Write>) -> Self {
        let mut report = Self::default();
        for write in writes.into_iter().filter(|write| Self::concerns(run, write)) {
            if write.is_in_doubt() {
                report.doubts.push(write);
            } else if write.stands() {
                report.standing.push(write);
            } else if write.state == WriteState::Undone {
                report.undone.push(write);
            }
        }
        report
    }
}
