//! The ledger in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::sync::Mutex;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::{JournalError, Ledger, Write, WriteState};
use crate::id::Id;
use crate::sync::{BoxFuture, lock};
use crate::time::Timestamp;

/// How long the key or the doubt of a call outside any run lasts.
const BARE_LIFETIME: Duration = Duration::from_secs(600);

/// Keeps writes within a budget of bytes.
///
/// The oldest of those that no unfinished run needs make room. A doubt never does: when only such
/// writes are left, a new one is refused.
#[derive(Debug)]
pub struct MemoryLedger {
    budget: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    slots: HashMap<Id, Box<Slot>>,
    holds: HashMap<Id, Id>,
    runs: HashMap<String, HashSet<Id>>,
    spare: BTreeMap<u64, Id>,
    expiring: BTreeSet<(Timestamp, Id)>,
    starts: u64,
    /// How many writes hold back a call that has no key.
    blocking: usize,
    bytes: usize,
}

#[derive(Debug)]
struct Slot {
    write: Write,
    order: u64,
    expires: Option<Timestamp>,
}

impl Default for MemoryLedger {
    fn default() -> Self {
        Self::new(64 << 20)
    }
}

impl MemoryLedger {
    /// A ledger that keeps about this many bytes.
    pub fn new(budget: usize) -> Self {
        Self { budget, state: Mutex::default() }
    }

    /// Does what [`Ledger::put`] does, at once. Hands the write back if there is no room for it.
    pub(crate) fn store(&self, write: Write, replaces: u64) -> Result<bool, Box<Write>> {
        let mut state = lock(&self.state);
        state.expire();
        let stored = state.slots.get(&write.id).map(|slot| (slot.write.version, slot.order));
        let taken = write
            .holds
            .iter()
            .any(|hold| state.holds.get(&hold.id).is_some_and(|owner| *owner != write.id));
        if taken || stored.map_or(0, |(version, _)| version) != replaces {
            return Ok(false);
        }
        // The outcome of a write that has started is always taken, so only a new one can be refused.
        let is_new = stored.is_none() && write.state == WriteState::Running;
        while stored.is_none() && state.bytes + size(&write) > self.budget {
            match state.spare.values().next() {
                Some(&oldest) => state.remove(oldest),
                None if is_new => return Err(Box::new(write)),
                None => break,
            }
        }
        state.remove(write.id);
        if !write.is_void() {
            state.starts += 1;
            let kept =
                stored.filter(|_| write.state != WriteState::Running).map(|(_, order)| order);
            let order = kept.unwrap_or(state.starts);
            state.insert(write, order);
        }
        Ok(true)
    }

    pub(crate) fn full() -> JournalError {
        JournalError::new(
            "the memory for writes is full of doubts and unfinished runs; settle or finish some",
        )
    }

    /// Lets the settled writes of a run that is over make room for others.
    pub(crate) fn release(&self, run: &str) {
        let mut state = lock(&self.state);
        let settled = state.of(run).filter(|slot| !slot.write.is_in_doubt());
        let spare: Vec<_> = settled.map(|slot| (slot.order, slot.write.id)).collect();
        state.spare.extend(spare);
    }

    /// Removes the writes of a run that `unwanted` picks.
    pub(crate) fn remove_from(&self, run: &str, unwanted: impl Fn(&Write) -> bool) {
        let mut state = lock(&self.state);
        let ids: Vec<_> =
            state.of(run).filter(|slot| unwanted(&slot.write)).map(|slot| slot.write.id).collect();
        ids.into_iter().for_each(|id| state.remove(id));
    }

    pub(crate) fn has_doubt(&self, run: &str) -> bool {
        lock(&self.state).of(run).any(|slot| slot.write.is_in_doubt())
    }

    pub(super) fn holds_only_keys(&self) -> bool {
        lock(&self.state).blocking == 0
    }

    pub(crate) fn doubts(&self) -> Vec<Write> {
        let state = lock(&self.state);
        let mut slots: Vec<_> =
            state.slots.values().filter(|slot| slot.write.is_in_doubt()).collect();
        slots.sort_by_key(|slot| slot.order);
        slots.into_iter().map(|slot| slot.write.clone()).collect()
    }

    fn find(
        &self,
        id: impl FnOnce(&State) -> Option<Id>,
    ) -> BoxFuture<'_, Result<Option<Write>, JournalError>> {
        let mut state = lock(&self.state);
        state.expire();
        Box::pin(ready(Ok(id(&state)
            .and_then(|id| state.slots.get(&id))
            .map(|slot| slot.write.clone()))))
    }
}

impl Ledger for MemoryLedger {
    fn get(&self, id: Id) -> BoxFuture<'_, Result<Option<Write>, JournalError>> {
        self.find(|_| Some(id))
    }

    fn holder(&self, hold: Id) -> BoxFuture<'_, Result<Option<Write>, JournalError>> {
        self.find(|state| state.holds.get(&hold).copied())
    }

    fn writes<'a>(&'a self, run: &'a str) -> BoxFuture<'a, Result<Vec<Write>, JournalError>> {
        let state = lock(&self.state);
        let mut slots: Vec<_> = state.of(run).collect();
        slots.sort_by_key(|slot| slot.order);
        Box::pin(ready(Ok(slots.into_iter().map(|slot| slot.write.clone()).collect())))
    }

    fn put(&self, write: Write, replaces: u64) -> BoxFuture<'static, Result<bool, JournalError>> {
        Box::pin(ready(self.store(write, replaces).map_err(|_| Self::full())))
    }
}

impl State {
    fn of(&self, run: &str) -> impl Iterator<Item = &Slot> {
        self.runs
            .get(run)
            .into_iter()
            .flatten()
            .filter_map(|id| self.slots.get(id))
            .map(Box::as_ref)
    }

    fn insert(&mut self, write: Write, order: u64) {
        let id = write.id;
        self.bytes += size(&write);
        self.blocking += usize::from(write.holds.iter().any(|hold| !hold.is_key));
        self.holds.extend(write.holds.iter().map(|hold| (hold.id, id)));
        let is_bare = write.run.is_none();
        let needed = write.stands() && write.compensable
            || write.state == WriteState::Done && !write.holds.is_empty();
        if !write.is_in_doubt() && (is_bare || !needed) {
            self.spare.insert(order, id);
        }
        let expires = (is_bare && write.state != WriteState::Running)
            .then(|| Timestamp::now().after(BARE_LIFETIME));
        self.expiring.extend(expires.map(|expires| (expires, id)));
        if let Some(run) = &write.run {
            self.runs.entry(run.clone()).or_default().insert(id);
        }
        self.slots.insert(id, Box::new(Slot { write, order, expires }));
    }

    fn remove(&mut self, id: Id) {
        let Some(slot) = self.slots.remove(&id) else { return };
        self.bytes -= size(&slot.write);
        self.blocking -= usize::from(slot.write.holds.iter().any(|hold| !hold.is_key));
        self.spare.remove(&slot.order);
        for hold in &slot.write.holds {
            self.holds.remove(&hold.id);
        }
        if let Some(expires) = slot.expires {
            self.expiring.remove(&(expires, id));
        }
        if let Some(run) = &slot.write.run
            && self.runs.get_mut(run).is_some_and(|writes| writes.remove(&id) && writes.is_empty())
        {
            self.runs.remove(run);
        }
    }

    fn expire(&mut self) {
        while let Some(&(_, id)) =
            self.expiring.first().filter(|(expires, _)| expires.remaining().is_zero())
        {
            self.remove(id);
        }
    }
}

fn size(write: &Write) -> usize {
    let result = write.result.as_ref().map_or(0, |result| result.text.len());
    let error = if write.error.is_some() { 512 } else { 0 };
    2 * size_of::<Slot>()
        + write.arguments.len()
        + result
        + error
        + write.snapshot.as_ref().map_or(0, String::len)
}
