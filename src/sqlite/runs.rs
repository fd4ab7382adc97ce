//! The tables `runs` and `steps`.

use resilience_core::journal::{Charge, RunRecord, RunStatus, StepRecord};
use rusqlite::Connection;

use super::error::{Error, Result};
use super::record::{all, decode, encode, execute, one};
use super::spending;
use crate::Timestamp;

pub(super) fn get(db: &Connection, id: &str) -> Result<Option<RunRecord>> {
    one(db, "SELECT record, checksum FROM runs WHERE id = ?", [id], decode)
}

pub(super) fn oldest_first(db: &Connection) -> Result<Vec<RunRecord>> {
    let mut runs: Vec<RunRecord> = all(db, "SELECT record, checksum FROM runs", [], decode)?;
    runs.sort_by(|a, b| (a.started, &a.id).cmp(&(b.started, &b.id)));
    Ok(runs)
}

pub(super) fn save(db: &Connection, run: &RunRecord) -> Result<()> {
    let (record, checksum) = encode(run)?;
    let ended = run.status.is_over().then(|| run.updated.as_micros());
    let sql = "INSERT INTO runs VALUES (NULL, ?1, ?2, ?3, ?4) ON CONFLICT (id)
               DO UPDATE SET ended = ?2, record = ?3, checksum = ?4";
    execute(db, sql, (&run.id, ended, record, checksum)).map(drop)
}

pub(super) fn set_status(db: &Connection, id: &str, to: RunStatus, at: Timestamp) -> Result<()> {
    let mut run = get(db, id)?.ok_or_else(|| Error::NoRun(id.to_owned()))?;
    (run.status, run.updated) = (to, at);
    save(db, &run)
}

pub(super) fn append(db: &Connection, run: &str, step: &StepRecord) -> Result<()> {
    let sql = "SELECT number, (SELECT ifnull(max(position), 0) + 1 FROM steps WHERE run = number)
               FROM runs WHERE id = ?";
    let place = one(db, sql, [run], |row| Ok(<(i64, i64)>::try_from(row)?))?;
    let (number, position) = place.ok_or_else(|| Error::NoRun(run.to_owned()))?;
    if step.usage().is_some_and(|usage| usage.cost() > 0.0)
        && let Some(charge) = get(db, run)?.and_then(|run| Charge::of(&run, step))
    {
        spending::add(db, charge)?;
    }
    let (record, checksum) = encode(step)?;
    let sql = "INSERT INTO steps VALUES (?, ?, ?, ?)";
    execute(db, sql, (number, position, record, checksum)).map(drop)
}

pub(super) fn steps(db: &Connection, run: &str) -> Result<Vec<StepRecord>> {
    let sql = "SELECT record, checksum, position FROM steps
               WHERE run = (SELECT number FROM runs WHERE id = ?) ORDER BY position";
    let mut expected = 0;
    all(db, sql, [run], |row| {
        expected += 1;
        if row.get::<_, i64>(2)? != expected {
            return Err(Error::Damaged(format!("record {expected} of `{run}` is missing")));
        }
        decode(row)
    })
}

/// The numbers and ids of the next runs after number `after` that were over by `before`.
pub(super) fn ended(
    db: &Connection,
    before: Timestamp,
    after: i64,
    limit: u32,
) -> Result<Vec<(i64, String)>> {
    let sql = "SELECT number, id FROM runs WHERE number > ? AND ended <= ? ORDER BY number LIMIT ?";
    all(db, sql, (after, before.as_micros(), limit), |row| Ok(row.try_into()?))
}

pub(super) fn delete(db: &Connection, number: i64) -> Result<()> {
    execute(db, "DELETE FROM events WHERE run = ?", [number])?;
    execute(db, "DELETE FROM steps WHERE run = ?", [number])?;
    execute(db, "DELETE FROM runs WHERE number = ?", [number]).map(drop)
}
