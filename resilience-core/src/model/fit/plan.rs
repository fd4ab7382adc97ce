//! Chooses what a request shortens and leaves out.
//!
//! The cuts are found by going through the conversation as it grew, and cutting deep whenever it
//! got too large. So they stay where they are for many turns, and a prompt cache keeps its prefix.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::bookmark::{Bookmark, Cut};
use super::gap::{self, IsWrite};
use super::shorten::{Keep, size};
use super::summary::Summary;
use crate::model::Message;

/// The least that the model reads of a result which it has not seen yet.
const LEAST_NEWS: usize = 500;

/// What is known of one model's context.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    /// The least size of messages that has overflowed.
    pub(in crate::model) overflowed: usize,
    /// How many messages the conversation had then.
    pub(in crate::model) since: usize,
}

/// By the model's label.
pub(crate) type Windows = BTreeMap<String, Window>;

impl Window {
    fn sixteenths(self, count: usize) -> usize {
        self.overflowed / 16 * count
    }

    /// What stands in for the messages that are left out.
    fn gap(self) -> usize {
        self.sixteenths(2).clamp(600, 32_000)
    }

    /// How long a summary may be.
    pub(super) fn summary(self) -> usize {
        self.gap() / 2
    }

    fn old(self) -> Keep {
        Keep { data: (self.overflowed / 64).clamp(100, 2000), prose: self.sixteenths(2).max(200) }
    }
}

pub(in crate::model) struct Plan<'a> {
    messages: &'a [Message],
    /// The position of the run's own prompt, which is never cut.
    prompt: usize,
    window: Window,
    /// The messages before this one are left out.
    first: usize,
    /// Those before this one are shortened.
    first_whole: usize,
    /// What is kept of the others.
    recent: Keep,
    /// Where the turn begins at which the cuts last moved.
    moved_at: usize,
}

impl<'a> Plan<'a> {
    /// `None` if nothing needs to be cut.
    pub(in crate::model) fn new(
        messages: &'a [Message],
        prompt: usize,
        window: Window,
        bookmark: &mut Bookmark,
    ) -> Option<Self> {
        let prompt_size = size(messages.get(prompt..=prompt)?);
        let take_room = |room: usize, message| room.checked_sub(Keep::ALL.size(message));
        if messages.iter().rev().try_fold(window.sixteenths(14), take_room).is_some() {
            return None;
        }
        let (first, first_whole, moved_at) = (0, 0, 0);
        let mut plan =
            Self { messages, prompt, window, first, first_whole, recent: Keep::ALL, moved_at };
        let last = plan.last_turn();
        let news = &messages[last.max(prompt + 1)..];
        if prompt_size + size(news) >= window.sixteenths(15) {
            plan.recent = share(news, window.overflowed.saturating_sub(prompt_size) / 2);
            plan.moved_at = last;
        }
        let news_size: usize = news.iter().map(|message| plan.recent.size(message)).sum();
        let room = window.sixteenths(14).saturating_sub(window.gap() + prompt_size + news_size);
        // Rounding keeps the cuts in place while the latest turns differ in size.
        let rounded = room - room % window.sixteenths(1).max(1);
        let start =
            bookmark.cut.resumed(window.overflowed, rounded.min(window.sixteenths(10)), prompt);
        bookmark.cut = plan.leave_out(last, start);
        (plan.first, plan.moved_at) =
            (bookmark.cut.first, plan.moved_at.max(bookmark.cut.moved_at));
        plan.shorten(last, rounded);
        Some(plan)
    }

    fn last_turn(&self) -> usize {
        self.messages.iter().rposition(|message| !matches!(message, Message::Tool(_))).unwrap_or(0)
    }

    /// The user's messages in `range`, and the model's, each with the results of its calls.
    fn turns(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let mut end = range.start;
        self.messages[range].chunk_by(|_, next| matches!(next, Message::Tool(_))).map(move |turn| {
            end += turn.len();
            end - turn.len()..end
        })
    }

    /// The size of a turn. The prompt has room of its own.
    fn weigh(&self, turn: &Range<usize>, keep: Keep) -> usize {
        let others = turn.clone().filter(|index| *index != self.prompt);
        others.map(|index| keep.size(&self.messages[index])).sum()
    }

    /// Moves `cut` on until the turns before `last` fit its room once they are shortened.
    fn leave_out(&self, last: usize, mut cut: Cut) -> Cut {
        let (old, mut oldest, mut total) = (self.window.old(), self.turns(cut.first..last), 0);
        for turn in self.turns(cut.first..last) {
            total += self.weigh(&turn, old);
            if total <= cut.room {
                continue;
            }
            while cut.first < turn.end
                && (total > cut.room / 2 || is_answer(&self.messages[cut.first]))
                && let Some(gone) = oldest.next()
            {
                total -= self.weigh(&gone, old);
                cut.first = gone.end;
            }
            cut.moved_at = turn.end;
        }
        cut
    }

    /// Shortens so many of the remaining turns before `last` that they fit `room`.
    fn shorten(&mut self, last: usize, room: usize) {
        let (mut oldest, mut total) = (self.turns(self.first..last), 0);
        self.first_whole = if self.recent.data == usize::MAX { self.first } else { last };
        for turn in self.turns(self.first_whole..last) {
            total += self.weigh(&turn, Keep::ALL);
            if total <= room {
                continue;
            }
            while self.first_whole < turn.end
                && total > room / 3 * 2
                && let Some(old) = oldest.next()
            {
                total -= self.weigh(&old, Keep::ALL) - self.weigh(&old, self.window.old());
                self.first_whole = old.end;
            }
            self.moved_at = self.moved_at.max(turn.end);
        }
    }

    /// How many of the first messages are left out. The prompt alone does not count, since it comes back.
    pub(in crate::model) fn left_out(&self) -> usize {
        if self.first > usize::from(self.prompt == 0) { self.first } else { 0 }
    }

    /// Whether the prompt takes all the room, so that no deeper cut and no summary would help.
    pub(in crate::model) fn is_barest(&self) -> bool {
        size(&self.messages[self.prompt..=self.prompt]) >= self.window.sixteenths(15)
    }

    /// Whether this request cuts elsewhere than the one before it.
    pub(in crate::model) fn is_new(&self) -> bool {
        self.moved_at >= self.last_turn()
    }

    pub(in crate::model) fn apply(
        &self,
        summary: Option<&Summary>,
        is_write: IsWrite<'_>,
        bookmark: &mut Bookmark,
    ) -> Vec<Message> {
        let Self { messages, prompt, window, first, .. } = *self;
        let mut shown = Vec::with_capacity(messages.len() - first + 3);
        if self.left_out() > 0 {
            if let opening @ Message::User { .. } = &messages[0] {
                let keep = Keep { prose: window.gap() / 4, ..window.old() };
                shown.push(if prompt == 0 { opening.clone() } else { keep.apply(opening) });
            }
            let basis = (window.overflowed, first, summary.map(|summary| summary.covers));
            let write = || gap::note(&messages[..first], summary, is_write, window.gap() / 4);
            bookmark.note.take_if(|(written_from, _)| *written_from != basis);
            let (_, note) = bookmark.note.get_or_insert_with(|| (basis, write().into()));
            shown.push(Message::user(&**note));
        }
        if prompt < first && (prompt > 0 || shown.is_empty()) {
            shown.push(messages[prompt].clone());
        }
        for (index, message) in messages.iter().enumerate().skip(first) {
            let mut message = match index {
                _ if index == prompt => message.clone(),
                _ if index < self.first_whole => window.old().apply(message),
                _ => self.recent.apply(message),
            };
            // Signed reasoning is bound to the history before it, which has changed since.
            if let Message::Assistant(reply) = &mut message
                && (index <= self.moved_at || index < window.since)
            {
                reply.native = None;
            }
            shown.push(message);
        }
        shown
    }
}

/// The most that each part of `messages` can keep within `room`. Small parts stay whole.
fn share(messages: &[Message], room: usize) -> Keep {
    let of = |bytes| Keep { data: bytes, prose: bytes };
    let fits =
        |bytes| messages.iter().map(|message| of(bytes).size(message)).sum::<usize>() <= room;
    let mut bytes = room;
    while bytes > LEAST_NEWS && !fits(bytes) {
        bytes -= bytes / 8;
    }
    of(bytes.max(LEAST_NEWS))
}

/// An answer makes no sense without its question.
fn is_answer(message: &Message) -> bool {
    matches!(message, Message::Assistant(reply) if reply.calls.is_empty())
}
