//! The unit that breakers, budgets and queues keep from hurting others.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::id::Id;

/// A scope, or else a conversation. The default stands for all bare calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tenant(u64);

impl Tenant {
    /// The lowest bit tells a scope from a conversation.
    pub(crate) fn new(owner: Id, is_scope: bool) -> Self {
        Self(FixedState::default().hash_one(owner) << 1 | u64::from(is_scope))
    }

    /// The tenant if it is a scope, and one value for all that have none.
    pub(super) fn scope(self) -> Self {
        if self.0 & 1 == 1 { self } else { Self::default() }
    }
}
