//! A run's place in its conversation, and the storing of its turn.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::head::Head;
use super::story::{Assembled, Entry, Stories, Story};
use crate::agent::transcript::Transcript;
use crate::agent::{Answer, Conversation, Stopped, StoppedRun};
use crate::call::Degraded;
use crate::id::Id;
use crate::journal::shelf::Shelf;
use crate::journal::{Note, RunRecord, RunStatus, ShelfAccess, parts};
use crate::model::{Message, UNDONE};
use crate::run::{Report, Run, Sealed, Stop};
use crate::write::JournalError;

pub(in crate::agent) struct Seat {
    pub(super) record: RunRecord,
    pub(super) story: Arc<Story>,
    /// The parts that the run has added so far. Those before them are what it continues.
    pub(super) own: Range<usize>,
    /// Whether it leads the queue. Otherwise its turn is over, and it is only replayed.
    pub(super) is_leading: bool,
}

impl Seat {
    pub(in crate::agent) fn earlier(&self, stories: &Stories) -> Conversation {
        self.story.concluded(self.own.start, stories.assembled.take(self.record.thread))
    }

    /// Stores the turn, and only then finishes its run, so that no finished turn can be missing.
    pub(in crate::agent) async fn leave<T>(
        self,
        run: &Run,
        stories: &Stories,
        mut result: Result<Answer<T>, Stopped>,
    ) -> Result<Answer<T>, Stopped> {
        let (whole, is_finished, may_leave) = match &mut result {
            Ok(Answer { conversation, degraded, .. }) => {
                let has_stopped =
                    matches!(degraded, Some(Degraded::Limit(_) | Degraded::LastResort));
                let is_finished = !has_stopped && conversation.waiting.is_none();
                (self.keep_only_turn(conversation), is_finished, true)
            }
            Err(Stopped(stopped)) => {
                let may_leave = !stays_queued(&stopped.reason);
                (self.keep_only_turn(&mut stopped.conversation), false, may_leave)
            }
        };
        let stored = async {
            if self.is_leading && may_leave {
                self.store(run, stories, whole, is_finished).await?;
            }
            if is_finished { run.set_status(RunStatus::Finished).await } else { Ok(()) }
        };
        let Err(reason) = stored.await else { return result };
        run.note(&reason).await;
        Err(Stopped::from(match result {
            Ok(Answer { run_id, conversation, usage, new_usage, report, .. }) => {
                StoppedRun { reason, run_id, conversation, usage, new_usage, report }
            }
            Err(stopped) => StoppedRun { reason, ..stopped.into_inner() },
        }))
    }

    fn own_messages<'a>(&self, whole: &'a Conversation) -> &'a [Message] {
        whole.messages.get(self.story.count(0..self.own.start)..).unwrap_or_default()
    }

    /// Leaves the run's own turn in `conversation`, and returns the whole.
    fn keep_only_turn(&self, conversation: &mut Conversation) -> Conversation {
        let messages = self.own_messages(conversation).to_vec();
        let turn = Conversation { messages, is_one_turn: true, ..conversation.state() };
        std::mem::replace(conversation, turn)
    }

    /// Adds the turn, unless the conversation has been deleted or has gone on meanwhile.
    async fn store(
        self,
        run: &Run,
        stories: &Stories,
        conversation: Conversation,
        is_finished: bool,
    ) -> Result<(), JournalError> {
        let (Self { story, own, .. }, messages) = (&self, self.own_messages(&conversation));
        // A resumed run that stops before it has caught up knows less than the journal does.
        if !is_finished && messages.len() < story.count(own.clone()) {
            Head::requeue(run.host.store(), run.thread, run.id(), Head::leave).await?;
            return Ok(());
        }
        let (kept, entries) = self.entries(run, messages, conversation.state(), is_finished);
        let mut ids = Vec::from_iter(story.parts[..kept].iter().map(|part| part.id));
        let mut new = Vec::new();
        for entry in entries {
            let text = serde_json::to_string(&entry).map_err(JournalError::new)?;
            let id = ids.last().unwrap_or(&run.thread).and(&text);
            ids.push(id);
            new.push((id, text));
        }
        let Self { record: RunRecord { id, thread, .. }, story, is_leading, .. } = self;
        // Without a second owner, the story grows in place.
        drop(stories.stories.take(thread));
        let (last, story) = (story.last(), story.continued(kept, &new)?);
        let (parts, bytes) = ((story.parts.len(), story.last()), story.bytes());
        stories.stories.put(thread, story, bytes);
        if is_finished {
            stories.assembled.put(thread, Assembled { parts, conversation }, bytes);
        }
        let change = move |head: &mut Head, shelf: &mut dyn Shelf| {
            let may_add = if is_leading { head.is_led_by(&id) } else { head.queue.is_empty() };
            if may_add && head.last == last {
                parts::hold(shelf, &ids, &Vec::from_iter(new.iter().map(|(_, text)| &**text)))?;
                last.into_iter().try_for_each(|last: Id| parts::release(shelf, last))?;
                head.last = ids.last().copied();
            }
            if is_leading {
                head.leave(&id);
            }
            Ok(())
        };
        Head::change(run.host.store(), thread, ShelfAccess::Synced, change).await.map(drop)
    }

    /// How many of the story's parts stay, and the entries that follow them.
    fn entries(
        &self,
        run: &Run,
        mut messages: &[Message],
        state: Conversation,
        is_finished: bool,
    ) -> (usize, Vec<Entry>) {
        let (mut kept, mut listed) = (self.own.start, HashSet::new());
        while kept + 1 < self.own.end
            && let Entry { said, joined, .. } = &*self.story.parts[kept].entry
            && let Some(rest) = messages.strip_prefix(&said.messages[..])
        {
            listed.extend(joined);
            (kept, messages) = (kept + 1, rest);
        }
        let mut joined = run.host.notes(|notes| {
            let ids = notes.iter().filter_map(Note::posted).map(|posted| &posted.id);
            Vec::from_iter(ids.filter(|id| !listed.contains(id)).cloned())
        });
        // A resumed run may change its last reply's results, so those get a part of their own.
        let last_reply = messages.iter().rposition(|message| !matches!(message, Message::Tool(_)));
        let (settled, open) = messages.split_at(last_reply.filter(|_| !is_finished).unwrap_or(0));
        let settled = (!settled.is_empty()).then(|| Conversation::from(settled.to_vec()));
        let said = settled.into_iter().chain([Conversation { messages: open.to_vec(), ..state }]);
        let entry = |said| {
            let (run, joined) = (self.record.id.clone(), std::mem::take(&mut joined));
            Entry { run, started: self.record.started, joined, is_unfinished: !is_finished, said }
        };
        (kept, said.map(entry).collect())
    }
}

/// Whether a run that stops so keeps its place, as after a crash.
pub(super) fn stays_queued(stop: &Stop) -> bool {
    matches!(stop, Stop::Journal(_) | Stop::Shutdown)
}

/// Tells the conversation of `run` what a rollback has undone, if its turn is the last.
pub(in crate::agent) async fn note_rollback(
    run: &Run,
    record: RunRecord,
    report: &Report,
) -> Result<(), JournalError> {
    let (_, story) = Story::latest(run.host.store(), run.thread, None, Arc::default()).await?;
    let Some(own) = story.parts_of(&record).filter(|own| own.end == story.parts.len()) else {
        return Ok(());
    };
    let mut conversation = story.concluded(own.end, None);
    conversation.update(report);
    if !matches!(conversation.messages.last(), Some(Message::Tool(last)) if last.text.contains(UNDONE))
    {
        let mut transcript = Transcript::mend(conversation.messages, Default::default());
        transcript.note_undone(&report.undone);
        conversation.messages = transcript.messages;
    }
    let seat = Seat { record, story, own, is_leading: false };
    seat.store(run, &Stories::default(), conversation, false).await
}
