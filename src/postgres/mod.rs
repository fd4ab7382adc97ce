#![doc = include_str!("../../docs/postgres.md")]

mod connection;
mod options;
mod sql;
mod store;

pub use self::options::Options;
pub use self::store::PostgresStore;
use crate::{Journal, JournalError};

/// Opens the journal in the database at `url` with the default [`Options`], and creates it if there is none.
pub async fn connect(url: &str) -> Result<Journal, JournalError> {
    Options::new().connect(url).await
}
