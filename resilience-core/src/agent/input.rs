//! What an agent is asked.

use serde::{Deserialize, Serialize};

use super::Conversation;
use super::overrides::Overrides;
use crate::id::Id;
use crate::journal::{RunRecord, Spool};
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
        Self {
            prompt: scrub_secrets(prompt).into_owned(),
            images,
            earlier: earlier.taken_back(),
            ..Self::default()
        }
    }

    /// That of a stored run.
    pub(super) fn of(run: &RunRecord) -> Result<Self, Stop> {
        let stored = run.input.as_deref().and_then(|json| serde_json::from_str(json).ok());
        stored.ok_or_else(|| Stop::Diverged(format!("`{}` is not an agent's run", run.id)))
    }

    pub(super) fn json(&self) -> Option<String> {
        serde_json::to_string(self).ok()
    }

    /// Its JSON without the messages that an earlier run in `scope` has stored, and those as they are stored.
    pub(super) fn abridged(&mut self, scope: Option<&str>) -> (Option<String>, Option<Spool>) {
        let Conversation { messages, memo, .. } = &mut self.earlier;
        memo.stored.take_if(|(_, stored)| !stored.is_in(scope));
        let Some((count, stored)) = memo.stored.clone() else { return (self.json(), None) };
        let later = messages.split_off(count);
        let first = std::mem::replace(messages, later);
        let json = self.json();
        let mut later = std::mem::replace(&mut self.earlier.messages, first);
        self.earlier.messages.append(&mut later);
        (json, Some(stored))
    }

    /// Notes that a run in `scope` has stored it.
    pub(super) fn note_stored(&mut self, scope: Option<&str>) {
        let Conversation { messages, memo, .. } = &mut self.earlier;
        // One message always stays in the input, since a list cannot go on with nothing.
        let (first, end) =
            (memo.stored.as_ref().map_or(0, |it| it.0), memo.count().saturating_sub(1));
        if first < end
            && let Ok(list) = serde_json::to_string(&messages[first..end])
        {
            let (count, stored) = memo.stored.get_or_insert_with(|| (0, Spool::of_messages(scope)));
            stored.push(&list[1..list.len() - 1]);
            *count = end;
        }
    }

    /// The [`RunRecord::thread`](crate::journal::RunRecord::thread) of the conversation that it continues.
    pub fn thread(&self) -> Option<Id> {
        self.earlier.thread
    }
}
