//! How far the last plan got, so that the next need not go through the messages that are left out.
//!
//! It holds for as long as the conversation only grows. A plan without it comes to the same cuts.

use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub(crate) struct Bookmark {
    pub(super) cut: Cut,
    /// The note that stands in for the messages that are left out, and what it was written from.
    pub(super) note: Option<(NoteBasis, Arc<str>)>,
}

impl Bookmark {
    /// What it says of the first `count` messages alone.
    pub(crate) fn within(self, count: usize) -> Self {
        let cut = Some(self.cut).filter(|cut| cut.moved_at <= count).unwrap_or_default();
        Self { cut, note: self.note.filter(|((_, left_out, _), _)| *left_out <= count) }
    }
}

/// The size that overflowed, how many messages are left out, and how many of them a summary covers.
pub(super) type NoteBasis = (usize, usize, Option<usize>);

/// Which messages are left out, and on what terms that was found.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cut {
    pub(super) overflowed: usize,
    pub(super) room: usize,
    pub(super) prompt: usize,
    /// The messages before this one are left out.
    pub(super) first: usize,
    /// Where the turn ends at which `first` last moved.
    pub(super) moved_at: usize,
}

impl Cut {
    /// This cut, if a plan on these terms would pass through it, or else none.
    pub(super) fn resumed(self, overflowed: usize, room: usize, prompt: usize) -> Self {
        // A prompt is not weighed, so a cut after one prompt may be none after the next.
        let has_same_weights = prompt == self.prompt || self.moved_at <= prompt.min(self.prompt);
        let holds = (overflowed, room) == (self.overflowed, self.room) && has_same_weights;
        Self { overflowed, room, prompt, ..if holds { self } else { Self::default() } }
    }
}
