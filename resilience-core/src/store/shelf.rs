//! The journal's shelf as records of a store.

use super::cache::Slot;
use super::keys;
use super::transaction::Transaction;
use super::value::{Result, checked};
use crate::id::Id;
use crate::journal::Shelf;
use crate::write::JournalError;

pub(super) struct Records<'t, 'a> {
    transaction: &'t mut Transaction<'a>,
    /// How many more parts it may follow a chain by. Each takes a read of its own.
    reach: u32,
    pub(super) has_postponed: bool,
}

impl<'t, 'a> Records<'t, 'a> {
    pub(super) fn new(transaction: &'t mut Transaction<'a>) -> Self {
        Self { transaction, reach: 2, has_postponed: false }
    }
}

impl Shelf for Records<'_, '_> {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<String>>> {
        let slots = Vec::from_iter(keys.iter().map(|key| self.transaction.seen(&keys::shelf(key))));
        let json = |slot: Option<Slot>| match slot {
            Some(slot) => slot.map(|r| Ok(checked(&r)?.into())).transpose(),
            None => Err(JournalError::new("a record has yet to be read")),
        };
        slots.into_iter().map(json).collect()
    }

    fn put(&mut self, key: &str, json: String) -> Result<()> {
        self.transaction.put_json(&keys::shelf(key), &json);
        Ok(())
    }

    fn delete(&mut self, key: &str) -> Result<()> {
        self.transaction.delete(&keys::shelf(key));
        Ok(())
    }

    fn postpone_release(&mut self, part: Id) -> Result<bool> {
        if self.reach > 0 {
            self.reach -= 1;
            return Ok(false);
        }
        self.has_postponed = true;
        self.transaction.put(&format!("{}{}", keys::RELEASES, Id::unique()), &part).map(|()| true)
    }
}
