//! Reads and deletes a conversation that the journal holds.

use std::sync::Arc;

use super::head::{Head, thread_of};
use super::story::Story;
use crate::agent::Conversation;
use crate::journal::shelf::Shelf;
use crate::journal::{Journal, ShelfAccess, parts};
use crate::sync::BoxFuture;
use crate::write::JournalError;

/// A conversation in a journal. Awaiting it gives the turns that have ended, and none if the id is new.
#[derive(Clone, Debug)]
#[must_use = "a conversation is read only when this is awaited"]
pub struct StoredConversation {
    journal: Journal,
    id: String,
    scope: Option<String>,
}

impl Journal {
    /// The conversation of the tasks that name `id` with [`Task::conversation`](crate::agent::Task::conversation).
    pub fn conversation(&self, id: impl Into<String>) -> StoredConversation {
        StoredConversation { journal: self.clone(), id: id.into(), scope: None }
    }
}

impl StoredConversation {
    /// The scope of those tasks. The same id names another conversation in each scope.
    pub fn scope(self, scope: impl Into<String>) -> Self {
        Self { scope: Some(scope.into()), ..self }
    }

    /// Deletes it, so that the next message starts afresh. A turn that is under way is not stored.
    /// Its runs, with their prompts and replies, stay until they are [pruned](Journal::prune).
    pub async fn delete(self) -> Result<(), JournalError> {
        let clear = |head: &mut Head, shelf: &mut dyn Shelf| {
            std::mem::take(head).last.map_or(Ok(()), |last| parts::release(shelf, last))
        };
        let thread = thread_of(self.scope.as_deref(), &self.id);
        Head::change(&*self.journal.0, thread, ShelfAccess::Synced, clear).await.map(drop)
    }
}

impl IntoFuture for StoredConversation {
    type Output = Result<Conversation, JournalError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let thread = thread_of(self.scope.as_deref(), &self.id);
            let (_, story) = Story::latest(&*self.journal.0, thread, None, Arc::default()).await?;
            Ok(story.conversation(story.parts.len(), None))
        })
    }
}
