//! What an agent is asked.

use serde::{Deserialize, Serialize};

use super::Conversation;
use super::overrides::Overrides;
use crate::id::Id;
use crate::journal::RunRecord;
use crate::model::Image;
use crate::run::Stop;
use crate::secrets::scrub_secrets;

/// What an agent is asked. A journal keeps it, so that a run can be resumed by its id alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub(super) prompt: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) images: Vec<Image>,
    #[serde(default)]
    pub(super) earlier: Conversation,
    #[serde(default, skip_serializing_if = "Overrides::is_empty")]
    pub(super) overrides: Overrides,
    /// The part of `overrides` that a resumed task has stated.
    #[serde(skip)]
    pub(super) amendments: Overrides,
}

impl Input {
    /// A prompt with its images, after an earlier conversation that may be empty.
    pub fn new(prompt: &str, images: Vec<Image>, earlier: Conversation) -> Self {
        Self { prompt: scrub_secrets(prompt).into_owned(), images, earlier, ..Self::default() }
    }

    /// That of a stored run.
    pub(super) fn of(run: &RunRecord) -> Result<Self, Stop> {
        let stored = run.input.as_deref().and_then(|json| serde_json::from_str(json).ok());
        stored.ok_or_else(|| Stop::Diverged(format!("`{}` is not an agent's run", run.id)))
    }

    /// The [`RunRecord::thread`](crate::journal::RunRecord::thread) of the conversation that it continues.
    pub fn thread(&self) -> Option<Id> {
        self.earlier.thread
    }
}
