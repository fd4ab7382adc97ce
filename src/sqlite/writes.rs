//! The tables `writes`, and `holds` for their claims.

use std::collections::HashMap;

use resilience_core::journal::Recent;
use resilience_core::write::{Write, WriteState};
use rusqlite::Connection;

use super::error::{Error, Result};
use super::record::{all, decode, encode, execute, one};
use crate::Id;

/// A run with fewer writes has them decoded each time.
const MANY: usize = 8;

fn get(db: &Connection, id: Id) -> Result<Option<Write>> {
    one(db, "SELECT record, checksum FROM writes WHERE id = ?", [id.to_string()], decode)
}

pub(super) fn find(db: &Connection, id: Option<Id>, claims: &[Id]) -> Result<Vec<Write>> {
    let mut found = Vec::from_iter(id.map(|id| get(db, id)).transpose()?.flatten());
    for claim in claims {
        if !found.iter().flat_map(|write| &write.claims).any(|held| held.id == *claim) {
            found.extend(holder(db, *claim)?);
        }
    }
    Ok(found)
}

fn holder(db: &Connection, hold: Id) -> Result<Option<Write>> {
    // The outer join turns a hold that has lost its write into an error.
    let sql = "SELECT record, checksum FROM holds LEFT JOIN writes ON writes.id = holds.write
               WHERE holds.id = ?";
    match one::<Write>(db, sql, [hold.to_string()], decode)? {
        Some(write) if write.claims.iter().all(|held| held.id != hold) => {
            Err(Error::Damaged(format!("the hold {hold} names the wrong write")))
        }
        holder => Ok(holder),
    }
}

/// The writes of long runs, by their checksums.
pub(super) type Decoded = Recent<HashMap<i64, Write>>;

/// Only the writes that have changed since the last time are decoded.
pub(super) fn of_run(db: &Connection, run: &str, recent: &Decoded) -> Result<Vec<Write>> {
    let key = Id::of(&[run]);
    let mut known = recent.take(key).unwrap_or_default();
    let sql = "SELECT record, checksum FROM writes WHERE run = ? ORDER BY position";
    let found = all(db, sql, [run], |row| {
        let checksum = row.get(1).unwrap_or_default();
        Ok((checksum, known.remove(&checksum).map_or_else(|| decode(row), Ok)?))
    })?;
    if found.len() >= MANY {
        let bytes = found.iter().map(|(_, write)| write.size()).sum();
        recent.put(key, found.iter().cloned().collect(), bytes);
    }
    Ok(found.into_iter().map(|(_, write)| write).collect())
}

pub(super) fn of_family(db: &Connection, family: Id, limit: u16) -> Result<Vec<Write>> {
    let sql = "SELECT record, checksum FROM writes WHERE family = ? ORDER BY position DESC LIMIT ?";
    all(db, sql, (family.to_string(), limit), decode)
}

/// The column `in_doubt` also marks the writes that are to be looked at again.
pub(super) fn unsettled(db: &Connection) -> Result<Vec<Write>> {
    all(db, "SELECT record, checksum FROM writes WHERE in_doubt ORDER BY position", [], decode)
}

/// Does what `Ledger::put` promises.
pub(super) fn put(db: &Connection, write: &Write, replaces: u64) -> Result<bool> {
    let stored = get(db, write.id)?;
    if stored.as_ref().map_or(0, |stored| stored.version) != replaces {
        return Ok(false);
    }
    let held = stored.as_ref().map_or(&[][..], |stored| &stored.claims);
    let gained: Vec<_> = write.claims.iter().filter(|hold| !held.contains(hold)).collect();
    for hold in &gained {
        if holder(db, hold.id)?.is_some_and(|holder| holder.id != write.id) {
            return Ok(false);
        }
    }

    let id = write.id.to_string();
    for lost in held.iter().filter(|hold| !write.claims.contains(hold)) {
        execute(db, "DELETE FROM holds WHERE id = ?", [lost.id.to_string()])?;
    }
    for hold in gained {
        execute(db, "INSERT OR IGNORE INTO holds VALUES (?, ?)", (hold.id.to_string(), &id))?;
    }
    // A restarted write gets a new rowid, so that rowids stay in the order of starting.
    if stored.is_some() && (write.is_void() || write.state == WriteState::Running) {
        execute(db, "DELETE FROM writes WHERE id = ?", [&id])?;
    }
    if !write.is_void() {
        let (record, checksum) = encode(write)?;
        let sql = "INSERT INTO writes VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id)
                   DO UPDATE SET run = ?2, in_doubt = ?3, record = ?4, checksum = ?5, family = ?6";
        let family = write.family.map(|family| family.to_string());
        execute(db, sql, (&id, &write.run, write.is_unsettled(), record, checksum, family))?;
    }
    Ok(true)
}

/// Deletes the writes of a run unless one is in doubt, and returns whether it did.
pub(super) fn delete_settled(db: &Connection, run: &str) -> Result<bool> {
    let sql = "SELECT record, checksum FROM writes WHERE run = ?";
    if all(db, sql, [run], decode)?.iter().any(Write::is_in_doubt) {
        return Ok(false);
    }
    execute(db, "DELETE FROM holds WHERE write IN (SELECT id FROM writes WHERE run = ?)", [run])?;
    execute(db, "DELETE FROM writes WHERE run = ?", [run])?;
    Ok(true)
}

/// Deletes the settled writes that conversations brought along from runs which are not in the journal.
pub(super) fn delete_orphans(db: &Connection) -> Result<()> {
    let orphans = "FROM writes WHERE NOT in_doubt AND run NOT IN (SELECT id FROM runs)";
    execute(db, &format!("DELETE FROM holds WHERE write IN (SELECT id {orphans})"), [])?;
    execute(db, &format!("DELETE {orphans}"), []).map(drop)
}
