//! What a database has to do for a journal.

use std::time::Duration;

/// Why a [`Store`] could not answer.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// Versioned records under ordered keys.
///
/// A journal makes one call at a time, and drops one that takes too long. Other journals, in this
/// process or another, may use the same records meanwhile.
pub trait Store: Send + Sync + 'static {
    /// The records of each scan, in the order of their keys' bytes.
    ///
    /// All scans see the same moment, and every commit that had returned before this call.
    fn read(&self, scans: &[Scan]) -> impl Future<Output = Result<Vec<Vec<Record>>, Error>> + Send;

    /// Makes all of `changes` durably, and gives `version` to the records that it writes. Answers
    /// `false` and makes none if any record is not as [`expected`](Change::expected).
    ///
    /// The changes are sorted by key, and no key occurs twice. After an error or a drop, all of them
    /// or none may be made, even later. The journal finds out which.
    fn commit(
        &self,
        version: i64,
        changes: &[Change],
    ) -> impl Future<Output = Result<bool, Error>> + Send;
}

/// A value in a [`Store`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Up to 200 bytes of printable ASCII.
    pub key: String,
    /// That of the commit which wrote it.
    pub version: i64,
    /// Text without NUL, which has to come back byte for byte.
    pub value: String,
    /// How long ago it was written, by the store's clock.
    pub age: Duration,
}

/// Asks for the records from one key to another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    /// The least key, included.
    pub first: String,
    /// The greatest key, included. It is never less than `first`.
    pub last: String,
    /// Only this many, from the least key on.
    pub limit: u32,
}

/// Creates, replaces or deletes one record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The record's key.
    pub key: String,
    /// The version that it must have, or `None` if it must not exist.
    pub expected: Option<i64>,
    /// Its new value, or `None` to delete it. A deletion always expects a version.
    pub value: Option<String>,
}

impl Scan {
    pub(super) fn of(key: &str) -> Self {
        Self { first: key.to_owned(), last: key.to_owned(), limit: 1 }
    }

    pub(super) fn under(prefix: &str, limit: u32) -> Self {
        Self { first: prefix.to_owned(), last: format!("{prefix}~"), limit }
    }

    /// What is left of it after the record at `key`.
    pub(super) fn after(&self, key: &str) -> Self {
        Self { first: format!("{key} "), ..self.clone() }
    }
}
