//! A conversation's messages, as the parts that its runs have added.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::head::Head;
use crate::agent::Conversation;
use crate::id::Id;
use crate::journal::shelf::{Result, parse};
use crate::journal::{Backend, Recent, RunRecord, parts};
use crate::time::Timestamp;

/// The stories that an agent has last worked on, by their thread.
pub(in crate::agent) type Stories = Recent<Arc<Story>>;

/// Some messages of one run.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) run: String,
    /// Tells the run from a later one that got its id after it was pruned.
    pub(super) started: Timestamp,
    /// The tasks whose messages have joined the run while it awaited approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) joined: Vec<String>,
    /// The run had not answered when it stored this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_unfinished: bool,
    /// In a run's last entry, its other fields are those of the whole conversation at that point.
    pub(super) said: Conversation,
}

pub(super) struct Part {
    pub(super) id: Id,
    pub(super) entry: Entry,
    bytes: usize,
}

#[derive(Default)]
pub(in crate::agent) struct Story {
    pub(super) parts: Vec<Arc<Part>>,
}

impl Story {
    /// The head, unless that has just been `seen`, and its story. No part that is `known` is read again.
    pub(super) async fn latest(
        store: &dyn Backend,
        thread: Id,
        seen: Option<Head>,
        known: Arc<Self>,
    ) -> Result<(Head, Arc<Self>)> {
        let mut head = match seen {
            Some(head) => head,
            None => Head::read(store, thread).await?,
        };
        loop {
            let error = match Self::read(store, head.last, Arc::clone(&known)).await {
                Ok(story) => return Ok((head, story)),
                Err(error) => error,
            };
            // A turn that was stored meanwhile may have replaced the last parts.
            if std::mem::replace(&mut head, Head::read(store, thread).await?).last == head.last {
                return Err(error);
            }
        }
    }

    async fn read(store: &dyn Backend, last: Option<Id>, known: Arc<Self>) -> Result<Arc<Self>> {
        let Some(last) = last else { return Ok(Arc::default()) };
        if known.last() == Some(last) {
            return Ok(known);
        }
        let ids: HashSet<_> = known.parts.iter().map(|part| part.id).collect();
        let (shared, new) = parts::read(store, last, &ids).await?;
        let shared = known.parts.iter().rposition(|part| Some(part.id) == shared);
        known.continued(shared.map_or(0, |index| index + 1), &new).map(Arc::new)
    }

    /// Its first `kept` parts, and then those with these ids and texts.
    pub(super) fn continued(&self, kept: usize, new: &[(Id, String)]) -> Result<Self> {
        let mut parts = self.parts[..kept].to_vec();
        for (id, text) in new {
            let entry = parse(&id.to_string(), text)?;
            parts.push(Arc::new(Part { id: *id, entry, bytes: 512 + text.len() }));
        }
        Ok(Self { parts })
    }

    pub(super) fn last(&self) -> Option<Id> {
        self.parts.last().map(|part| part.id)
    }

    pub(super) fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.bytes).sum()
    }

    /// The parts that `run` has added, if it has had its turn.
    pub(super) fn parts_of(&self, run: &RunRecord) -> Option<Range<usize>> {
        let is_own =
            |part: &Arc<Part>| part.entry.started == run.started && part.entry.run == run.id;
        let end = self.parts.iter().rposition(is_own)? + 1;
        Some(end - self.parts[..end].iter().rev().take_while(|part| is_own(part)).count()..end)
    }

    /// The run that the message of the task `id` has joined.
    pub(super) fn host_of(&self, id: &str) -> Option<&str> {
        let has_it = |part: &&Arc<Part>| part.entry.joined.iter().any(|joined| joined == id);
        self.parts.iter().rfind(has_it).map(|part| &*part.entry.run)
    }

    /// The run that awaited approval at the end of the last turn.
    pub(super) fn waiting(&self) -> Option<&str> {
        self.parts.last()?.entry.said.waiting.as_deref()
    }

    /// How many messages the parts in `range` have.
    pub(super) fn count(&self, range: Range<usize>) -> usize {
        self.parts[range].iter().map(|part| part.entry.said.messages.len()).sum()
    }

    /// The conversation as it was after the first `count` parts.
    pub(super) fn conversation(&self, count: usize) -> Conversation {
        let mut all = Conversation::from(Vec::with_capacity(self.count(0..count)));
        for Entry { said, .. } in self.parts[..count].iter().map(|part| &part.entry) {
            all.note_lapse();
            all.messages.extend_from_slice(&said.messages);
            all.waiting.clone_from(&said.waiting);
        }
        let state = self.parts[..count].last().map(|last| last.entry.said.state());
        Conversation { messages: all.messages, ..state.unwrap_or_default() }
    }

    /// The same, once no run can await approval in it any more.
    pub(super) fn concluded(&self, count: usize) -> Conversation {
        let mut conversation = self.conversation(count);
        conversation.note_lapse();
        Conversation { waiting: None, ..conversation }
    }
}
