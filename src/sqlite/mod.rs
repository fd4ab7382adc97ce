#![doc = include_str!("../../docs/durability.md")]

mod error;
mod events;
mod file;
mod lease;
mod record;
mod runs;
mod shelf;
mod spending;
mod store;
mod writer;
mod writes;

use std::path::Path;

use self::file::IfMissing;
use self::store::SqliteStore;
use crate::{Journal, JournalError};

/// Opens the journal at `path`, and creates it if there is none. Several processes may share it.
///
/// A file that is damaged, newer than this library or no journal is refused, and left as it is.
pub async fn open(path: impl AsRef<Path>) -> Result<Journal, JournalError> {
    start(path.as_ref(), IfMissing::Create).await
}

/// Opens the journal at `path` as [`open`] does, but never creates one.
pub async fn open_existing(path: impl AsRef<Path>) -> Result<Journal, JournalError> {
    start(path.as_ref(), IfMissing::Refuse).await
}

async fn start(path: &Path, if_missing: IfMissing) -> Result<Journal, JournalError> {
    let path = path.to_owned();
    let open = move || SqliteStore::start(&path, if_missing).map_err(|error| error.at(&path));
    writer::blocking(open).await.map(Journal::new)
}
