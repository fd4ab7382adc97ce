//! The store in one table.

use std::fmt;
use std::time::Duration;

use sqlx::Row;
use tokio::time::timeout;

use super::connection::Source;
use super::sql::{HOLDS_ANY_TEXT, Schema};
use crate::store::{Change, Error, Record, Scan, Store};
use crate::{JournalError, hide_secrets};

/// How long connecting and creating the table may take.
const PATIENCE: Duration = Duration::from_secs(30);

/// A [`Store`] in PostgreSQL, for wrapping in one of your own. [`Options::store`](super::Options::store) makes it.
pub struct PostgresStore {
    source: Source,
    schema: Schema,
}

impl PostgresStore {
    pub(super) async fn open(
        source: Source,
        schema: Schema,
        creates: bool,
    ) -> Result<Self, JournalError> {
        let store = Self { source, schema };
        let prepared = timeout(PATIENCE, store.prepare(creates)).await;
        match prepared.unwrap_or_else(|_| Err("the server did not answer".into())) {
            Ok(()) => Ok(store),
            Err(error) => Err(JournalError::new(format_args!(
                "cannot open the journal in PostgreSQL: {}",
                hide_secrets(&error.to_string())
            ))),
        }
    }

    /// A role that may not create anything can use a journal that is there.
    async fn prepare(&self, creates: bool) -> Result<(), Error> {
        if !self.is_true(HOLDS_ANY_TEXT.to_owned()).await? {
            return Err("the database cannot hold every text; use one with ENCODING 'UTF8'".into());
        }
        match self.is_true(self.schema.has_journal()).await? {
            true => Ok(()),
            false if creates => Ok(self.source.query(self.schema.create()).await.map(drop)?),
            false => Err(format!("there is none in the schema `{}`", self.schema.name()).into()),
        }
    }

    async fn is_true(&self, sql: String) -> Result<bool, Error> {
        Ok(self.source.query(sql).await?.first().ok_or("the server gave no answer")?.try_get(0)?)
    }
}

impl Store for PostgresStore {
    async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>, Error> {
        let mut found = vec![Vec::new(); scans.len()];
        for row in self.source.query(self.schema.read(scans)).await? {
            let index = usize::try_from(row.try_get::<i64, _>(0)? - 1)?;
            found.get_mut(index).ok_or("the server answered another scan")?.push(Record {
                key: row.try_get(1)?,
                version: row.try_get(2)?,
                age: Duration::from_micros(row.try_get::<i64, _>(3)?.try_into().unwrap_or(0)),
                value: row.try_get(4)?,
            });
        }
        Ok(found)
    }

    async fn commit(&self, version: i64, changes: &[Change]) -> Result<bool, Error> {
        self.is_true(self.schema.commit(version, changes)).await
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("schema", &self.schema.name()).finish_non_exhaustive()
    }
}
