//! The tables `runs` and `steps`.

use resilience_core::journal::{Charge, RunRecord, RunStatus, StepRecord};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::parts::{self, Shared};
use super::record::{all, decode, encode, execute, one};
use super::spending;
use crate::Timestamp;

/// A run as its row has it.
#[derive(Serialize, Deserialize)]
struct Row {
    #[serde(flatten)]
    run: RunRecord,
    /// What its input lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shared: Option<Shared>,
}

impl Row {
    fn find(db: &Connection, id: &str) -> Result<Option<Self>> {
        one(db, "SELECT record, checksum FROM runs WHERE id = ?", [id], decode)
    }

    fn whole(self, db: &Connection) -> Result<RunRecord> {
        let Self { mut run, shared } = self;
        if let (Some(input), Some(shared)) = (&mut run.input, shared) {
            *input = parts::restore(db, input, shared, run.scope.as_deref())?;
        }
        Ok(run)
    }

    fn save(&self, db: &Connection) -> Result<()> {
        let (Self { run, shared }, (record, checksum)) = (self, encode(self)?);
        let ended = run.status.is_over().then(|| run.updated.as_micros());
        let part = shared.map(|shared| shared.last.to_string());
        let sql = "INSERT INTO runs VALUES (NULL, ?1, ?2, ?3, ?4, ?5) ON CONFLICT (id)
                   DO UPDATE SET ended = ?2, record = ?3, checksum = ?4";
        execute(db, sql, (&run.id, ended, record, checksum, part)).map(drop)
    }
}

pub(super) fn get(db: &Connection, id: &str) -> Result<Option<RunRecord>> {
    Row::find(db, id)?.map(|row| row.whole(db)).transpose()
}

pub(super) fn oldest_first(db: &Connection) -> Result<Vec<RunRecord>> {
    let whole = |row: &rusqlite::Row<'_>| decode::<Row>(row)?.whole(db);
    let mut runs = all(db, "SELECT record, checksum FROM runs", [], whole)?;
    runs.sort_by(|a, b| (a.started, &a.id).cmp(&(b.started, &b.id)));
    Ok(runs)
}

pub(super) fn create(db: &Connection, run: &RunRecord) -> Result<()> {
    let mut row = Row { run: run.clone(), shared: None };
    if let Some(input) = &run.input
        && let Some((rest, shared)) = parts::share(db, input, run.scope.as_deref())?
    {
        (row.run.input, row.shared) = (Some(rest), Some(shared));
    }
    row.save(db)
}

pub(super) fn set_status(db: &Connection, id: &str, to: RunStatus, at: Timestamp) -> Result<()> {
    let mut row = Row::find(db, id)?.ok_or_else(|| Error::NoRun(id.to_owned()))?;
    (row.run.status, row.run.updated) = (to, at);
    row.save(db)
}

pub(super) fn append(db: &Connection, run: &str, step: &StepRecord) -> Result<()> {
    let sql = "SELECT number, (SELECT ifnull(max(position), 0) + 1 FROM steps WHERE run = number)
               FROM runs WHERE id = ?";
    let place = one(db, sql, [run], |row| Ok(<(i64, i64)>::try_from(row)?))?;
    let (number, position) = place.ok_or_else(|| Error::NoRun(run.to_owned()))?;
    if step.usage().is_some_and(|usage| usage.cost() > 0.0)
        && let Some(charge) = Row::find(db, run)?.and_then(|row| Charge::of(&row.run, step))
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
    let sql = "DELETE FROM runs WHERE number = ? RETURNING part";
    parts::release(db, one(db, sql, [number], |row| Ok(row.get(0)?))?.flatten())
}
