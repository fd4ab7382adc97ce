//! What earlier turns have worked out about a conversation's first messages, so that a turn's work
//! does not grow with them. It is never saved, and a turn without it comes to the same result.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::HashSet;
use foldhash::quality::RandomState;

use crate::id::Id;
use crate::journal::Spool;
use crate::model::{Bookmark, Message};
use crate::secrets::registrations;

#[derive(Clone, Default)]
pub(super) struct Memo {
    /// How many messages it covers. They have been mended.
    count: usize,
    fingerprint: u64,
    /// How many secrets had been registered when those messages were scrubbed.
    registrations: u64,
    pub(super) call_ids: HashSet<Id>,
    /// How many messages a journal has as the start of an input, and in which parts.
    pub(super) stored: Option<(usize, Spool)>,
    pub(super) bookmark: Bookmark,
}

impl Memo {
    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn holds_for(&self, messages: &[Message]) -> bool {
        messages.get(..self.count).is_some_and(|known| fingerprint(known, 0) == self.fingerprint)
    }

    /// Starts over if a secret has been registered, since that may stand in any message.
    pub(super) fn begin_turn(&mut self) {
        let registrations = registrations();
        if registrations != self.registrations {
            *self = Self { registrations, ..Self::default() };
        }
    }

    /// Goes on to cover all of `messages`, whose new calls have these `ids`.
    pub(super) fn cover(&mut self, messages: &[Message], ids: impl Iterator<Item = Id>) {
        self.fingerprint ^= fingerprint(messages, self.count);
        self.count = messages.len();
        self.call_ids.extend(ids);
    }
}

/// Of the messages from `first` on. Each is hashed with its position, so that the parts can be combined.
fn fingerprint(messages: &[Message], first: usize) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let (hasher, placed) = (&*HASHER, messages.iter().enumerate().skip(first));
    placed.fold(0, |all, message| all ^ hasher.hash_one(message))
}

/// A conversation equals its saved copy.
impl PartialEq for Memo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memo").finish_non_exhaustive()
    }
}
