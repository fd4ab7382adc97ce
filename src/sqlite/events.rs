//! The table `events`.

use resilience_core::event::Event;
use resilience_core::journal::EVENTS_AT_ONCE;
use rusqlite::Connection;

use super::error::Result;
use super::record::{all, decode, encode, execute};

pub(super) fn add(db: &Connection, run: &str, event: &Event) -> Result<()> {
    let (record, checksum) = encode(event)?;
    let sql = "INSERT INTO events
               SELECT number, (SELECT ifnull(max(position), 0) + 1 FROM events WHERE run = number), ?, ?
               FROM runs WHERE id = ?";
    execute(db, sql, (record, checksum, run)).map(drop)
}

pub(super) fn from(db: &Connection, run: &str, first: u64) -> Result<Vec<Event>> {
    // A journal of format 1 gets the table with its first change.
    if !db.table_exists(None, "events")? {
        return Ok(Vec::new());
    }
    let sql = "SELECT record, checksum, position FROM events
               WHERE run = (SELECT number FROM runs WHERE id = ?) AND position >= ?
               ORDER BY position LIMIT ?";
    let first = i64::try_from(first).unwrap_or(i64::MAX);
    all(db, sql, (run, first, EVENTS_AT_ONCE), |row| {
        let mut event: Event = decode(row)?;
        event.number = row.get::<_, i64>(2)?.unsigned_abs();
        Ok(event)
    })
}
