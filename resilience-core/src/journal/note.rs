//! What a journal keeps of the messages that reach an agent's run while it awaits approval,
//! and of its scores.

use serde::{Deserialize, Serialize};

use crate::approval::Approval;
use crate::id::Id;
use crate::image::Image;

/// A record that is no step: the logic reads it when it is ready, and does not ask for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    /// The user wrote.
    Posted(Posted),
    /// The run took the oldest message that it had not taken.
    Taken(Taken),
    /// The application has scored the run, from 0 to 1.
    Scored(f64),
}

/// A user's message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Posted {
    /// The id of the task that brought it, so that a repeat of that task posts nothing.
    pub id: String,
    /// The words.
    pub text: String,
    /// The pictures that go with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The system prompt, the model and the tools that its task has set, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

/// How the approvals stood when a message was taken. A replay has to see them so again, whatever
/// has been decided since.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Taken {
    /// The requests that were found undecided, each with how many like it had been used before.
    pub(crate) undecided: Vec<(Approval, u32)>,
    /// The fingerprints of the calls that had been asked about, and had not run.
    pub(crate) calls: Vec<Id>,
}

impl Note {
    /// The message, if it is one.
    pub fn posted(&self) -> Option<&Posted> {
        match self {
            Self::Posted(posted) => Some(posted),
            _ => None,
        }
    }

    pub(crate) fn taken(&self) -> Option<&Taken> {
        match self {
            Self::Taken(taken) => Some(taken),
            _ => None,
        }
    }
}
