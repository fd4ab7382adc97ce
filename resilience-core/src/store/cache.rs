//! The records that were last seen, so that a change needs no read before its commit.

use std::sync::Arc;

use foldhash::HashMap;

use super::contract::Record;

/// The size of each of the two generations.
const BYTES: usize = 4 << 20;

/// A record, or that there is none.
pub(super) type Slot = Option<Arc<Record>>;

/// Anything in it may be out of date.
#[derive(Default)]
pub(super) struct Cache {
    newer: HashMap<String, Slot>,
    older: HashMap<String, Slot>,
    bytes: usize,
}

impl Cache {
    pub(super) fn get(&self, key: &str) -> Option<&Slot> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub(super) fn insert(&mut self, key: String, slot: Slot) {
        if self.bytes > BYTES {
            (self.older, self.bytes) = (std::mem::take(&mut self.newer), 0);
        }
        self.bytes += 256 + slot.as_ref().map_or(0, |record| record.value.len());
        self.newer.insert(key, slot);
    }
}
