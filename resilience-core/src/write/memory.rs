//! The ledger in memory.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::sync::Mutex;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use resilience_rules::Effect;

use super::ledger::{JournalError, Ledger, Stored};
use super::record::{Write, WriteState};
use crate::id::Id;
use crate::sync::lock;
use crate::time::Timestamp;

/// How long the key or the doubt of a call outside any run lasts.
const BARE_LIFETIME: Duration = Duration::from_secs(600);

/// Keeps writes within a budget of bytes.
///
/// The oldest make room, unless their conversation is pinned or they are doubts that hold a repeat
/// back. When only such writes are left, a new one is refused.
#[derive(Debug)]
pub struct MemoryLedger {
    budget: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    slots: HashMap<Id, Box<Slot>>,
    claims: HashMap<Id, Id>,
    runs: HashMap<String, HashSet<Id>>,
    families: BTreeMap<(Id, u64), Id>,
    /// The writes that may make room, by their order.
    spare: BTreeMap<u64, Id>,
    pins: HashMap<Id, Pin>,
    expiring: BTreeSet<(Timestamp, Id)>,
    /// For each scope, the bytes of the doubts that cannot make room.
    doubted: HashMap<String, usize>,
    starts: u64,
    bytes: usize,
}

#[derive(Debug)]
struct Slot {
    write: Write,
    order: u64,
    bytes: usize,
    expires: Option<Timestamp>,
}

/// Keeps the writes of one conversation.
#[derive(Debug, Default)]
struct Pin {
    runs: usize,
    /// Those that would be spare without the pin.
    kept: BTreeMap<u64, Id>,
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
        let stored = state.slots.get(&write.id).map(|slot| (slot.write.version, slot.order));
        let mut owners = write.claims.iter().filter_map(|claim| state.claims.get(&claim.id));
        if owners.any(|owner| *owner != write.id) || stored.map_or(0, |old| old.0) != replaces {
            return Ok(false);
        }
        // One huge result must not push out the writes of everyone else.
        let bytes = write.size().min(self.budget / 4);
        // The outcome of a write that has started is always taken, so only a new one can be refused.
        while stored.is_none() && state.bytes + bytes > self.budget {
            match state.spare.values().next() {
                Some(&oldest) => state.remove(oldest),
                None if write.state == WriteState::Running => return Err(Box::new(write)),
                None => break,
            }
        }
        state.remove(write.id);
        if !write.is_void() {
            state.starts += 1;
            let kept = stored.filter(|_| write.state != WriteState::Running).map(|old| old.1);
            let order = kept.unwrap_or(state.starts);
            state.insert(write, order, bytes);
        }
        Ok(true)
    }

    /// Refuses a new write of a scope whose doubts have taken their share, so that others can write.
    pub(crate) fn check_share(&self, write: &Write, replaces: u64) -> Result<(), JournalError> {
        let is_new = replaces == 0 && write.state == WriteState::Running;
        let is_spent = |scope: &&String| {
            lock(&self.state).doubted.get(*scope).is_some_and(|bytes| *bytes > self.budget / 4)
        };
        write.scope.as_ref().filter(|scope| is_new && is_spent(scope)).map_or(Ok(()), |scope| {
            Err(JournalError::new(format_args!(
                "the doubts of the scope `{scope}` fill its share of the memory; settle some"
            )))
        })
    }

    pub(crate) fn full() -> JournalError {
        JournalError::new(
            "the memory for writes is full of doubts and unfinished runs; settle or finish some",
        )
    }

    /// Keeps the writes of a conversation, for the sake of one of its runs.
    pub(crate) fn pin(&self, thread: Id) {
        lock(&self.state).pins.entry(thread).or_default().runs += 1;
    }

    /// Returns whether that was the conversation's last pin.
    pub(crate) fn unpin(&self, thread: Id) -> bool {
        let State { pins, spare, .. } = &mut *lock(&self.state);
        let Entry::Occupied(mut pin) = pins.entry(thread) else { return true };
        pin.get_mut().runs -= 1;
        let is_last = pin.get().runs == 0;
        if is_last {
            spare.extend(pin.remove().kept);
        }
        is_last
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

    pub(crate) fn unsettled(&self) -> Vec<Write> {
        let state = lock(&self.state);
        in_order(state.slots.values().map(Box::as_ref).filter(|slot| slot.write.is_unsettled()))
    }
}

fn in_order<'a>(slots: impl Iterator<Item = &'a Slot>) -> Vec<Write> {
    let mut slots: Vec<_> = slots.collect();
    slots.sort_by_key(|slot| slot.order);
    slots.dedup_by_key(|slot| slot.order);
    slots.into_iter().map(|slot| slot.write.clone()).collect()
}

impl Ledger for MemoryLedger {
    fn find(&self, id: Option<Id>, claims: &[Id]) -> Stored<'_, Vec<Write>> {
        let mut state = lock(&self.state);
        state.expire();
        let owners = claims.iter().filter_map(|claim| state.claims.get(claim));
        Box::pin(ready(Ok(in_order(state.slots_of(id.iter().chain(owners))))))
    }

    fn writes<'a>(&'a self, run: &'a str) -> Stored<'a, Vec<Write>> {
        Box::pin(ready(Ok(in_order(lock(&self.state).of(run)))))
    }

    fn family(&self, family: Id, limit: u16) -> Stored<'_, Vec<Write>> {
        let state = lock(&self.state);
        let latest =
            state.families.range((family, 0)..=(family, u64::MAX)).rev().take(limit.into());
        Box::pin(ready(Ok(in_order(state.slots_of(latest.map(|(_, id)| id))))))
    }

    fn put(&self, write: Write, replaces: u64) -> Stored<'static, bool> {
        Box::pin(ready(self.store(write, replaces).map_err(|_| Self::full())))
    }
}

impl State {
    fn slots_of<'a>(&'a self, ids: impl Iterator<Item = &'a Id>) -> impl Iterator<Item = &'a Slot> {
        ids.filter_map(|id| self.slots.get(id)).map(Box::as_ref)
    }

    fn of(&self, run: &str) -> impl Iterator<Item = &Slot> {
        self.slots_of(self.runs.get(run).into_iter().flatten())
    }

    fn insert(&mut self, write: Write, order: u64, bytes: usize) {
        let id = write.id;
        self.bytes += bytes;
        self.claims.extend(write.claims.iter().map(|claim| (claim.id, id)));
        self.families.extend(write.family.map(|family| ((family, order), id)));
        if let Some(scope) = doubting_scope(&write) {
            *self.doubted.entry(scope.clone()).or_default() += bytes;
        }
        if !holds_back(&write) && !write.is_under_way() {
            // A pin serves a rollback, a report or a repeat, and a write may be of use to none of them.
            let is_needed = write.is_unsettled()
                || write.stands() && write.is_compensable()
                || write.state == WriteState::Done && !write.claims.is_empty();
            let pin =
                write.thread.filter(|_| is_needed).and_then(|thread| self.pins.get_mut(&thread));
            pin.map_or(&mut self.spare, |pin| &mut pin.kept).insert(order, id);
        }
        let expires = (write.run.is_none() && !write.is_under_way())
            .then(|| Timestamp::now().after(BARE_LIFETIME));
        self.expiring.extend(expires.map(|expires| (expires, id)));
        if let Some(run) = &write.run {
            match self.runs.get_mut(run) {
                Some(writes) => _ = writes.insert(id),
                None => _ = self.runs.insert(run.clone(), HashSet::from_iter([id])),
            }
        }
        self.slots.insert(id, Box::new(Slot { write, order, bytes, expires }));
    }

    fn remove(&mut self, id: Id) {
        let Some(slot) = self.slots.remove(&id) else { return };
        let Slot { write, order, bytes, expires } = &*slot;
        self.bytes -= bytes;
        self.spare.remove(order);
        if let Some(scope) = doubting_scope(write)
            && let Entry::Occupied(mut doubted) = self.doubted.entry(scope.clone())
        {
            *doubted.get_mut() -= bytes;
            if *doubted.get() == 0 {
                doubted.remove();
            }
        }
        if let Some(pin) = write.thread.and_then(|thread| self.pins.get_mut(&thread)) {
            pin.kept.remove(order);
        }
        for claim in &write.claims {
            self.claims.remove(&claim.id);
        }
        if let Some(family) = write.family {
            self.families.remove(&(family, *order));
        }
        if let Some(expires) = expires {
            self.expiring.remove(&(*expires, id));
        }
        if let Some(run) = &write.run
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

fn holds_back(write: &Write) -> bool {
    write.is_in_doubt() && write.effect == Effect::Write && !write.claims.is_empty()
}

fn doubting_scope(write: &Write) -> Option<&String> {
    write.scope.as_ref().filter(|_| holds_back(write) && !write.is_under_way())
}

impl Write {
    /// About how many bytes it takes in memory.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        let result = self.result.as_ref().map_or(0, |result| result.size());
        let error = if self.error.is_some() { 512 } else { 0 };
        2 * size_of::<Slot>()
            + self.arguments.len()
            + result
            + error
            + self.snapshot.as_ref().map_or(0, String::len)
    }
}
