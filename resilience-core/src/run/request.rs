//! All that a run's logic may ask of the world.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::approval::Terms;
use crate::call::Handback;
use crate::id::Id;
use crate::journal::{Note, Response, RunStatus, StepKind, StopReason};
use crate::model::{Brief, Message, Route, Streamed};
use crate::policy::Waits;
use crate::time::Timestamp;
use crate::write::{Step, Write};

/// What a run asks of its host.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request<'a> {
    /// Call a tool, with its policies. Answered by [`Response::Tool`].
    Tool {
        /// The id of the model's call, or else empty.
        #[serde(default, skip_serializing_if = "str::is_empty")]
        id: Cow<'a, str>,
        /// As the model wrote it.
        name: Cow<'a, str>,
        /// As the model wrote them.
        arguments: Cow<'a, str>,
        /// The canonical arguments that have been approved.
        approved: Option<String>,
        /// The same write stands earlier in the model's reply, so this one is not run.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_duplicate: bool,
        /// An earlier call of the reply awaits approval, so this one is not run. It is answered by
        /// [`Response::Done`] unless it needs approval too.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_ahead: bool,
        /// What servers have asked of this run so far.
        waits: Waits,
    },
    /// Turn a call away, unless the journal holds its outcome. Answered by [`Response::Tool`].
    Refuse {
        /// The id of the model's call, or else empty.
        #[serde(default, skip_serializing_if = "str::is_empty")]
        id: Cow<'a, str>,
        /// As the model wrote it.
        name: Cow<'a, str>,
        /// As the model wrote them.
        arguments: Cow<'a, str>,
        /// What the model is told.
        why: String,
    },
    /// Begin a sub-agent's task. Answered by [`Response::Delegated`], or by [`Response::Tool`] if it has ended.
    Delegate {
        /// The id of the model's call, or else empty.
        #[serde(default, skip_serializing_if = "str::is_empty")]
        id: Cow<'a, str>,
        /// As the model wrote it.
        name: Cow<'a, str>,
        /// As the model wrote them.
        arguments: Cow<'a, str>,
    },
    /// End a sub-agent's task. Answered by [`Response::Tool`].
    Conclude {
        /// The id of the model's call, or else empty.
        #[serde(default, skip_serializing_if = "str::is_empty")]
        id: Cow<'a, str>,
        /// The step that `Delegate` began.
        step: Step,
        /// When it was begun or taken up again.
        started: Timestamp,
        /// As in `Delegate`.
        name: Cow<'a, str>,
        /// As in `Delegate`.
        arguments: Cow<'a, str>,
        /// What came of it.
        handback: Handback,
    },
    /// Get the next reply from the agent's models. Answered by [`Response::Model`].
    Model {
        /// The conversation so far. Until the run stops, it only grows.
        messages: Cow<'a, [Message]>,
        /// Whether to stream.
        streamed: Streamed,
        /// A result has been cut, so the tool that reads the rest is on offer.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        offers_pager: bool,
        /// From the last step's completion.
        route: Route,
        /// What else the step has to know of the run.
        #[serde(default)]
        brief: Box<Brief>,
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
    /// Wait for a decision on a call. Answered by [`Response::Approval`], or by [`Stop::Approval`](super::Stop::Approval).
    Approval {
        /// The tool's name.
        tool: String,
        /// The canonical arguments.
        arguments: String,
        /// What goes into the request if it is new.
        terms: Terms,
    },
    /// Store a note.
    Note(Note),
    /// Read the clock. Answered by [`Response::Time`].
    Now,
    /// Sleep until then.
    Sleep(Timestamp),
    /// Record where the run stands. [`RunStatus::RollingBack`] first waits for the calls under way.
    Status(RunStatus),
    /// Record that the run has stopped, and why.
    Stopped(RunStatus, StopReason),
    /// List the run's writes, and then those with these ids. Answered by [`Response::Writes`].
    Writes(Vec<Id>),
    /// Put the doubts and keys of an earlier conversation into the ledger, unless they are there.
    /// Answered by [`Response::Writes`], with the doubts that are still open in another scope.
    Restore(Cow<'a, [Write]>),
    /// Ask `verify` about a write in doubt.
    Resolve(Id),
    /// Compensate a write.
    Undo(Id),
}

impl Request<'_> {
    /// The id of the model's call that it serves.
    pub(super) fn call_id(&self) -> Option<&str> {
        match self {
            Self::Tool { id, .. }
            | Self::Refuse { id, .. }
            | Self::Delegate { id, .. }
            | Self::Conclude { id, .. } => Some(&**id).filter(|id| !id.is_empty()),
            _ => None,
        }
    }

    /// The kind and the fingerprint by which a resumed run finds it again, if it is a step.
    /// `parent` is the step that it is nested in.
    pub fn identity(&self, parent: Option<u64>) -> Option<(StepKind, Id)> {
        let (kind, content) = match self {
            Self::Tool { name, arguments, approved, .. } => {
                let approved = approved.as_deref().unwrap_or_default();
                (StepKind::Tool, Id::of(&["tool", name, arguments, approved]))
            }
            // The same as a tool's, so that a run is told the same again under another cap.
            Self::Refuse { name, arguments, .. } => {
                (StepKind::Tool, Id::of(&["tool", name, arguments, ""]))
            }
            // The same as a tool's, so that a finished task still answers once its sub-agent is gone.
            Self::Delegate { name, arguments, .. } | Self::Conclude { name, arguments, .. } => {
                (StepKind::SubAgent, Id::of(&["tool", name, arguments, ""]))
            }
            Self::Model { .. } => (StepKind::Model, Id::of(&["model"])),
            Self::Guard { index, text } => {
                (StepKind::Guardrail, Id::of(&["guard", &index.to_string(), text]))
            }
            Self::Approval { tool, arguments, .. } => {
                (StepKind::Approval, Id::of(&["approval", tool, arguments]))
            }
            Self::Now => (StepKind::Clock, Id::of(&["now"])),
            Self::Resolve(write) | Self::Undo(write) => (StepKind::Rollback, write.and("rollback")),
            Self::Note(_)
            | Self::Sleep(_)
            | Self::Status(_)
            | Self::Stopped(..)
            | Self::Writes(_)
            | Self::Restore(_) => return None,
        };
        Some((kind, parent.map_or(content, |parent| content.and(&parent.to_string()))))
    }
}

/// A response, and where it came from.
#[derive(Debug)]
pub struct Performed {
    /// The response.
    pub response: Response,
    /// Whether it dates from before the run was resumed. Such steps count against no limit.
    pub replayed: bool,
}
