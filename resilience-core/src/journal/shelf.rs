//! JSON under keys, which every store keeps beside its runs. Inputs and conversations are built on it.

use std::any::Any;
use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::backend::Backend;
use crate::id::Id;
use crate::write::JournalError;

pub(crate) type Result<T> = std::result::Result<T, JournalError>;

/// The records as one transaction sees them.
pub trait Shelf {
    /// A store that has yet to read one of them fails this, and then runs the transaction again.
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<String>>>;

    /// Creates or replaces a record.
    fn put(&mut self, key: &str, json: String) -> Result<()>;

    /// Deletes a record.
    fn delete(&mut self, key: &str) -> Result<()>;

    /// Whether the store takes it upon itself to release `part` in a later transaction.
    fn postpone_release(&mut self, _part: Id) -> Result<bool> {
        Ok(false)
    }
}

/// A transaction. It may run several times, and its last result counts.
pub type ShelfWork = Box<dyn Fn(&mut dyn Shelf) -> Result<Box<dyn Any + Send>> + Send>;

/// What a transaction does to the shelf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ShelfAccess {
    /// It only reads.
    Read,
    /// Its change may be lost in a power cut, together with all later ones.
    Write,
    /// Its change has to outlast a power cut.
    Synced,
}

impl dyn Shelf + '_ {
    pub(crate) fn read<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let json = self.get(&[key.to_owned()])?.pop().flatten();
        json.map(|json| parse(key, &json)).transpose()
    }

    pub(crate) fn write(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        self.put(key, serde_json::to_string(value).map_err(JournalError::new)?)
    }
}

/// Runs `work` as one transaction of `store`.
pub(crate) async fn transact<T: Send + 'static>(
    store: &dyn Backend,
    access: ShelfAccess,
    work: impl Fn(&mut dyn Shelf) -> Result<T> + Send + 'static,
) -> Result<T> {
    let output = store.shelve(access, Box::new(move |shelf| Ok(Box::new(work(shelf)?)))).await?;
    let output = output.downcast().map_err(|_| JournalError::new("the store mixed up its answers"));
    Ok(*output?)
}

pub(crate) fn parse<T: DeserializeOwned>(key: &str, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| damaged(key, &format!("cannot be read: {error}")))
}

pub(crate) fn damaged(key: &str, how: &str) -> JournalError {
    JournalError::new(format_args!("the journal is damaged: the record `{key}` {how}"))
}

/// The shelf of a journal in memory.
#[derive(Default)]
pub(super) struct MemoryShelf {
    records: HashMap<String, Box<str>>,
    pub(super) bytes: usize,
}

/// What a record costs beside its JSON.
const OVERHEAD: usize = 128;

impl Shelf for MemoryShelf {
    fn get(&mut self, keys: &[String]) -> Result<Vec<Option<String>>> {
        Ok(keys.iter().map(|key| self.records.get(key).map(|json| (**json).to_owned())).collect())
    }

    fn put(&mut self, key: &str, json: String) -> Result<()> {
        self.bytes += OVERHEAD + json.len();
        let old = self.records.insert(key.to_owned(), json.into());
        self.bytes -= old.map_or(0, |old| OVERHEAD + old.len());
        Ok(())
    }

    fn delete(&mut self, key: &str) -> Result<()> {
        self.bytes -= self.records.remove(key).map_or(0, |old| OVERHEAD + old.len());
        Ok(())
    }
}
