//! Writes, their claims, and the lists that name them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::changes;
use super::contract::{Record, Scan};
use super::keys;
use super::transaction::Transaction;
use super::value::{Result, damaged, decode};
use crate::id::Id;
use crate::write::{Write, WriteState};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredWrite {
    /// Grows with each start of a write.
    pub(super) order: u64,
    /// It was first stored by another run than its own, which may not be in the journal.
    pub(super) is_import: bool,
    pub(super) write: Write,
}

impl StoredWrite {
    /// The keys of the records that name it.
    fn mentions(&self) -> Vec<String> {
        let Write { id, run, family, claims, .. } = &self.write;
        let lists = [
            run.as_deref().map(|run| keys::Run::of(run).writes()),
            family.map(|family| keys::numbered(&keys::family(family), !self.order)),
            self.write.is_unsettled().then(|| keys::DOUBTS.to_owned()),
            self.is_import.then(|| keys::IMPORTS.to_owned()),
        ];
        let entries = lists.into_iter().flatten().map(|list| format!("{list}{id}"));
        entries.chain(claims.iter().map(|claim| keys::claim(claim.id))).collect()
    }

    pub(super) fn delete(&self, transaction: &mut Transaction<'_>) {
        self.mentions().iter().for_each(|key| transaction.delete(key));
        transaction.delete(&keys::write(self.write.id));
    }
}

pub(super) fn find(
    transaction: &mut Transaction<'_>,
    id: Option<Id>,
    claims: &[Id],
) -> Result<Vec<Write>> {
    let mut owners = Vec::new();
    for claim in claims {
        let owner: Option<Id> = transaction.get_simultaneous(&keys::claim(*claim))?;
        owners.extend(owner.map(|owner| (*claim, owner)));
    }
    let mut found = Vec::<Write>::new();
    for id in id.into_iter().chain(owners.iter().map(|(_, owner)| *owner)) {
        if found.iter().all(|write| write.id != id) {
            let stored: Option<StoredWrite> = transaction.get_simultaneous(&keys::write(id))?;
            found.extend(stored.map(|stored| stored.write));
        }
    }
    if found.is_empty() {
        // A claim that a delivery releases is free in truth, and the put that takes it comes later.
        // So the two can share a commit.
        transaction.trust_unawaited();
    }
    let is_held = |claim: Id| found.iter().flat_map(|write| &write.claims).any(|c| c.id == claim);
    match owners.into_iter().find(|(claim, _)| !is_held(*claim)) {
        Some((claim, _)) => Err(damaged(&keys::claim(claim), "names the wrong write")),
        None => Ok(found),
    }
}

/// The writes that `entries` name, unless they have gone since.
pub(super) fn named(
    transaction: &mut Transaction<'_>,
    entries: &[Arc<Record>],
) -> Result<Vec<StoredWrite>> {
    let mut found = Vec::new();
    for entry in entries {
        let stored: Option<StoredWrite> = transaction.get(&keys::write(decode(entry)?))?;
        found.extend(stored.filter(|stored| stored.mentions().contains(&entry.key)));
    }
    Ok(found)
}

pub(super) fn of_family(
    transaction: &mut Transaction<'_>,
    family: Id,
    limit: u16,
) -> Result<Vec<Write>> {
    let entries = transaction.scan(&Scan::under(&keys::family(family), limit.into()));
    Ok(named(transaction, &entries)?.into_iter().map(|stored| stored.write).collect())
}

/// Does what `Ledger::put` promises. The run `unlogged` is known to have no log of its changes.
pub(super) fn put(
    transaction: &mut Transaction<'_>,
    new: &StoredWrite,
    replaces: u64,
    unlogged: Option<&str>,
) -> Result<bool> {
    let (id, key) = (new.write.id, keys::write(new.write.id));
    let old: Option<StoredWrite> = transaction.recall(&key, replaces == 0)?;
    if old.as_ref().map_or(0, |old| old.write.version) != replaces {
        return Ok(false);
    }
    let earlier_run = old
        .as_ref()
        .and_then(|old| old.write.run.clone())
        .filter(|run| new.write.run.as_ref() != Some(run));
    let runs = Vec::from_iter(earlier_run.into_iter().chain(new.write.run.clone()));
    let log = |transaction: &mut Transaction<'_>| {
        let mut logged = runs.iter().filter(|run| unlogged != Some(run));
        logged.try_for_each(|run| changes::note(transaction, run, id)).map(|()| true)
    };
    if new.write.is_void() {
        old.inspect(|old| old.delete(transaction));
        return log(transaction);
    }
    let mut new = new.clone();
    if let Some(old) = &old {
        new.is_import = old.is_import;
        if new.write.state != WriteState::Running {
            new.order = old.order;
        }
    }
    let (had, has) = (old.map(|old| old.mentions()).unwrap_or_default(), new.mentions());
    let gained = || has.iter().filter(|key| !had.contains(key));
    for key in gained() {
        if transaction.recall::<Id>(key, true)?.is_some_and(|owner| owner != id) {
            return Ok(false);
        }
    }
    gained().try_for_each(|key| transaction.put(key, &id))?;
    had.iter().filter(|key| !has.contains(key)).for_each(|key| transaction.delete(key));
    transaction.put(&key, &new)?;
    log(transaction)
}
