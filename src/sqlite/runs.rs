//! The tables `runs` and `steps`.

use resilience_core::journal::{
    Amendment, Charge, Filter, RunRecord, StepRecord, delete_input, keep_input,
};
use rusqlite::Connection;

use super::error::{Error, Result};
use super::record::{all, decode, encode, execute, one};
use super::{shelf, spending};
use crate::Timestamp;

/// In a file of format 1, it comes with its input.
pub(super) fn get(db: &Connection, id: &str) -> Result<Option<RunRecord>> {
    one(db, "SELECT record, checksum FROM runs WHERE id = ?", [id], decode)
}

fn save(db: &Connection, run: &RunRecord) -> Result<()> {
    let (record, checksum) = encode(run)?;
    let (ended, started) = (run.ended().map(Timestamp::as_micros), run.started);
    let sql =
        "INSERT INTO runs VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE
               SET ended = ?2, record = ?3, checksum = ?4, started = ?5, status = ?6, scope = ?7";
    let row =
        (&run.id, ended, record, checksum, started.as_micros(), run.status.code(), &run.scope);
    execute(db, sql, row).map(drop)
}

pub(super) fn list(db: &Connection, filter: &Filter) -> Result<Vec<RunRecord>> {
    let read = |row: &rusqlite::Row<'_>| decode(row).map(RunRecord::without_input);
    // A journal of format 1 gets its indexes with its first change.
    if !db.table_exists(None, "shelf")? {
        return Ok(filter.page(all(db, "SELECT record, checksum FROM runs", [], read)?));
    }
    let scope = if filter.scope.is_some() { "scope = ?1" } else { "?1 IS NULL" };
    let sql = format!(
        "SELECT started, id, number FROM runs
         WHERE {scope} AND status = ?2 AND (started, id) >= (?3, ?4) AND started < ?5
         ORDER BY started, id LIMIT ?6"
    );
    let (mut found, (first, id)) = (Vec::<(i64, String, i64)>::new(), &filter.first);
    let limit = i64::try_from(filter.limit).unwrap_or(i64::MAX);
    for status in filter.lanes() {
        let params = (&filter.scope, status.code(), first, id, filter.end, limit);
        found.extend(all(db, &sql, params, |row| Ok(row.try_into()?))?);
    }
    found.sort();
    let sql = "SELECT record, checksum FROM runs WHERE number = ?";
    let page = found.iter().take(filter.limit);
    page.filter_map(|(.., number)| one(db, sql, [number], read).transpose()).collect()
}

pub(super) fn create(db: &Connection, run: &RunRecord) -> Result<()> {
    shelf::with(db, |shelf| keep_input(shelf, run))?;
    save(db, &run.clone().without_input())
}

/// Stores the runs of format 1 anew. A damaged one stays as it is, and holds up no other.
pub(super) fn migrate(db: &Connection) -> Result<()> {
    for id in
        all(db, "SELECT id FROM runs ORDER BY number", [], |row| Ok(row.get::<_, String>(0)?))?
    {
        match get(db, &id) {
            Err(Error::Damaged(_)) => {}
            run => run?.iter().try_for_each(|run| create(db, run))?,
        }
    }
    Ok(())
}

pub(super) fn amend(db: &Connection, id: &str, change: &Amendment) -> Result<()> {
    let mut run = get(db, id)?.ok_or_else(|| Error::NoRun(id.to_owned()))?;
    change(&mut run);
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
    step.amendment().map_or(Ok(()), |change| amend(db, run, &change))?;
    let (record, checksum) = encode(step)?;
    let sql = "INSERT INTO steps VALUES (?, ?, ?, ?)";
    execute(db, sql, (number, position, record, checksum)).map(drop)
}

pub(super) fn steps(db: &Connection, run: &str, skipped: u64) -> Result<Vec<StepRecord>> {
    let sql = "SELECT record, checksum, position FROM steps
               WHERE run = (SELECT number FROM runs WHERE id = ?) AND position > ?
               ORDER BY position";
    let mut expected = skipped.cast_signed();
    all(db, sql, (run, expected), |row| {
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

pub(super) fn delete(db: &Connection, number: i64, id: &str) -> Result<()> {
    execute(db, "DELETE FROM events WHERE run = ?", [number])?;
    execute(db, "DELETE FROM steps WHERE run = ?", [number])?;
    execute(db, "DELETE FROM runs WHERE number = ?", [number])?;
    shelf::with(db, |shelf| delete_input(shelf, id))
}
