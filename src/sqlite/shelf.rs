//! The table `shelf`.

use resilience_core::journal::Shelf;
use rusqlite::Connection;

use super::error::{Error, Result};
use super::record::{checked, checksum, execute, one};
use crate::JournalError;

struct Table<'a> {
    db: &'a Connection,
    /// What SQLite reported, which the writer has to tell apart.
    failure: Option<Error>,
}

pub(super) fn with<T>(
    db: &Connection,
    work: impl FnOnce(&mut dyn Shelf) -> std::result::Result<T, JournalError>,
) -> Result<T> {
    let mut table = Table { db, failure: None };
    work(&mut table).map_err(|error| table.failure.unwrap_or(Error::Journal(error)))
}

impl Table<'_> {
    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> std::result::Result<T, JournalError> {
        work(self.db).map_err(|error| {
            self.failure = Some(error);
            JournalError::new("the file failed")
        })
    }
}

impl Shelf for Table<'_> {
    fn get(&mut self, keys: &[String]) -> std::result::Result<Vec<Option<String>>, JournalError> {
        let sql = "SELECT record, checksum FROM shelf WHERE key = ?";
        self.attempt(|db| {
            let text = |row: &rusqlite::Row<'_>| Ok(String::from_utf8_lossy(checked(row)?).into());
            match keys.iter().map(|key| one(db, sql, [key], text)).collect() {
                // A journal of format 1 gets the table with its first change.
                Err(_) if !db.table_exists(None, "shelf")? => Ok(vec![None; keys.len()]),
                found => found,
            }
        })
    }

    fn put(&mut self, key: &str, json: String) -> std::result::Result<(), JournalError> {
        let sql = "INSERT INTO shelf VALUES (?1, ?2, ?3)
                   ON CONFLICT (key) DO UPDATE SET record = ?2, checksum = ?3";
        self.attempt(|db| execute(db, sql, (key, &json, checksum(json.as_bytes()))).map(drop))
    }

    fn delete(&mut self, key: &str) -> std::result::Result<(), JournalError> {
        self.attempt(|db| execute(db, "DELETE FROM shelf WHERE key = ?", [key]).map(drop))
    }
}
