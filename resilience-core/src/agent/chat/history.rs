//! A run's history, with the messages that its conversation had before it.

use std::sync::Arc;

use super::story::Story;
use crate::agent::{Conversation, Input};
use crate::journal::{History, Journal, RunRecord, with_input};
use crate::write::JournalError;

impl Journal {
    /// All that is held about one run. Its input has the earlier turns of its conversation.
    pub async fn history(&self, run: &str) -> Result<History, JournalError> {
        let mut history = self.bare_history(run).await?;
        history.run = with_input(&*self.0, history.run).await?;
        if let Some(earlier) = self.turns_before(&history.run).await?
            && let Ok(input) = Input::of(&history.run)
        {
            let input = serde_json::to_string(&Input { earlier, ..input });
            history.run.input = Some(input.map_err(JournalError::new)?);
        }
        Ok(history)
    }

    /// `None` unless `run` has a turn in a conversation that the journal still holds.
    async fn turns_before(&self, run: &RunRecord) -> Result<Option<Conversation>, JournalError> {
        if run.conversation.is_none() {
            return Ok(None);
        }
        let recent = &self.0.recent().stories;
        let known = recent.get(run.thread).and_then(|story| story.downcast().ok());
        let (head, story) =
            Story::latest(&*self.0, run.thread, None, known.unwrap_or_default()).await?;
        recent.put(run.thread, Arc::clone(&story) as _, story.bytes());
        let under_way = head.is_led_by(&run.id).then_some(story.parts.len());
        let start = story.parts_of(run).map(|own| own.start).or(under_way);
        Ok(start.map(|start| story.concluded(start, None)))
    }
}
