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

/// What an agent keeps of the conversations that it has last worked on, by their thread.
#[derive(Default)]
pub(in crate::agent) struct Stories {
    pub(super) stories: Recent<Arc<Story>>,
    pub(super) assembled: Recent<Assembled>,
}

/// The messages of a story's first parts, in one piece.
#[derive(Clone)]
pub(super) struct Assembled {
    /// How many parts those are, and the id of the last.
    pub(super) parts: (usize, Option<Id>),
    pub(super) conversation: Conversation,
}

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

#[derive(Clone)]
pub(super) struct Part {
    pub(super) id: Id,
    pub(super) entry: Arc<Entry>,
    /// The messages and the bytes of the story up to its end.
    total: (usize, usize),
}

#[derive(Clone, Default)]
pub(in crate::agent) struct Story {
    pub(super) parts: Vec<Part>,
    /// The fingerprints of all the runs that its parts have named. A new run needs no search.
    named: HashSet<Id>,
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
        known.continued(shared.map_or(0, |index| index + 1), &new)
    }

    /// Its first `kept` parts, and then those with these ids and texts.
    pub(super) fn continued(
        mut self: Arc<Self>,
        kept: usize,
        new: &[(Id, String)],
    ) -> Result<Arc<Self>> {
        let story = Arc::make_mut(&mut self);
        story.parts.truncate(kept);
        for (id, text) in new {
            let entry: Arc<Entry> = parse(&id.to_string(), text)?;
            story.named.extend(entry.joined.iter().chain([&entry.run]).map(|run| Id::digest(run)));
            let (messages, bytes) = story.total(story.parts.len());
            let total = (messages + entry.said.messages.len(), bytes + 512 + text.len());
            story.parts.push(Part { id: *id, entry, total });
        }
        Ok(self)
    }

    /// The messages and the bytes of the first `count` parts.
    fn total(&self, count: usize) -> (usize, usize) {
        self.parts[..count].last().map_or((0, 0), |part| part.total)
    }

    pub(super) fn last(&self) -> Option<Id> {
        self.parts.last().map(|part| part.id)
    }

    pub(super) fn bytes(&self) -> usize {
        self.total(self.parts.len()).1
    }

    /// The parts that `run` has added, if it has had its turn.
    pub(super) fn parts_of(&self, run: &RunRecord) -> Option<Range<usize>> {
        self.named.get(&Id::digest(&run.id))?;
        let is_own = |part: &Part| part.entry.started == run.started && part.entry.run == run.id;
        let end = self.parts.iter().rposition(is_own)? + 1;
        Some(end - self.parts[..end].iter().rev().take_while(|part| is_own(part)).count()..end)
    }

    /// The run that the message of the task `id` has joined.
    pub(super) fn host_of(&self, id: &str) -> Option<&str> {
        self.named.get(&Id::digest(id))?;
        let has_it = |part: &&Part| part.entry.joined.iter().any(|joined| joined == id);
        self.parts.iter().rfind(has_it).map(|part| &*part.entry.run)
    }

    /// The run that awaited approval at the end of the last turn.
    pub(super) fn waiting(&self) -> Option<&str> {
        self.parts.last()?.entry.said.waiting.as_deref()
    }

    /// How many messages the parts in `range` have.
    pub(super) fn count(&self, range: Range<usize>) -> usize {
        self.total(range.end).0 - self.total(range.start).0
    }

    /// The conversation as it was after the first `count` parts. It goes on from `start` if it can.
    pub(super) fn conversation(&self, count: usize, start: Option<Assembled>) -> Conversation {
        let parts = &self.parts[..count];
        let is_start = |&Assembled { parts: (count, last), .. }: &Assembled| {
            parts.get(..count).is_some_and(|first| first.last().map(|part| part.id) == last)
        };
        let (first, mut all) =
            start.filter(is_start).map(|it| (it.parts.0, it.conversation)).unwrap_or_default();
        for Entry { said, .. } in parts[first..].iter().map(|part| &*part.entry) {
            all.note_lapse();
            all.messages.extend_from_slice(&said.messages);
            all.waiting.clone_from(&said.waiting);
        }
        let state = parts.last().map(|last| last.entry.said.state());
        Conversation { messages: all.messages, memo: all.memo, ..state.unwrap_or_default() }
    }

    /// The same, once no run can await approval in it any more.
    pub(super) fn concluded(&self, count: usize, start: Option<Assembled>) -> Conversation {
        let mut conversation = self.conversation(count, start);
        conversation.note_lapse();
        Conversation { waiting: None, ..conversation }
    }
}
