use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::Conversation;
use crate::call::Degraded;
use crate::model::Usage;
use crate::run::{Report, Stop};

/// How an agent's run ended well.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer<T = String> {
    /// The model's final text, or the typed value that the agent asks for.
    pub output: T,
    /// How it falls short: a fallback model gave it, it was cut off, a limit ended the work,
    /// or it is the last resort.
    pub degraded: Option<Degraded>,
    /// The run's id.
    pub run_id: String,
    /// The transcript, to save or to continue. Of a conversation that the journal holds, this turn.
    pub conversation: Conversation,
    /// The tokens of the whole run.
    pub usage: Usage,
    /// The part of `usage` that is new since the run was last started or resumed. Bill this.
    #[serde(default)]
    pub new_usage: Usage,
    /// The run's writes and doubts.
    pub report: Report,
}

/// An agent's run that ended without an answer. Its fields are those of [`StoppedRun`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stopped(pub(super) Box<StoppedRun>);

/// What a [`Stopped`] holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoppedRun {
    /// Why it stopped.
    pub reason: Stop,
    /// The id by which [`Agent::resume`](super::Agent::resume) takes it up again.
    pub run_id: String,
    /// The transcript so far, in which every call has a result.
    pub conversation: Conversation,
    /// The tokens so far.
    pub usage: Usage,
    /// The part of `usage` that is new since the run was last started or resumed. Bill this.
    #[serde(default)]
    pub new_usage: Usage,
    /// The run's writes and doubts.
    pub report: Report,
}

impl Stopped {
    /// A run that stopped before its first step.
    #[doc(hidden)]
    pub fn at_once(reason: Stop, run_id: String, conversation: Conversation) -> Self {
        Self(Box::new(StoppedRun {
            reason,
            run_id,
            conversation,
            usage: Usage::default(),
            new_usage: Usage::default(),
            report: Report::default(),
        }))
    }

    /// Takes its parts.
    pub fn into_inner(self) -> StoppedRun {
        *self.0
    }
}

impl From<StoppedRun> for Stopped {
    fn from(run: StoppedRun) -> Self {
        Self(Box::new(run))
    }
}

impl Deref for Stopped {
    type Target = StoppedRun;

    fn deref(&self) -> &StoppedRun {
        &self.0
    }
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason.fmt(f)?;
        match self.report.doubts.len() {
            0 => Ok(()),
            1 => f.write_str("; 1 write is in doubt"),
            count => write!(f, "; {count} writes are in doubt"),
        }
    }
}

impl std::error::Error for Stopped {}
