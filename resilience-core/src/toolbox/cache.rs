use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use crate::id::Id;
use crate::sync::lock;

/// What an entry costs beyond its value.
const OVERHEAD: usize = 320;

/// Values that expire, within a budget of bytes. The oldest make room.
pub(crate) struct Cache<V> {
    budget: usize,
    is_empty: AtomicBool,
    state: Mutex<State<V>>,
}

struct State<V> {
    /// Not a hash table, which doubles under steady churn even when it holds no more.
    entries: BTreeMap<Id, Entry<V>>,
    by_age: BTreeMap<u64, Id>,
    puts: u64,
    bytes: usize,
}

struct Entry<V> {
    value: V,
    stored: Instant,
    lifetime: Duration,
    source: Option<Id>,
    put: u64,
    bytes: usize,
}

impl<V: Clone> Cache<V> {
    pub(crate) fn new(budget: usize) -> Self {
        let state = State { entries: BTreeMap::new(), by_age: BTreeMap::new(), puts: 0, bytes: 0 };
        Self { budget, is_empty: AtomicBool::new(true), state: Mutex::new(state) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.is_empty.load(Relaxed)
    }

    /// The value and its age.
    pub(crate) fn get(&self, key: Id) -> Option<(V, Duration)> {
        let mut state = lock(&self.state);
        self.trim(&mut state);
        let entry = state.entries.get(&key)?;
        let age = entry.stored.elapsed();
        (age <= entry.lifetime).then(|| (entry.value.clone(), age))
    }

    pub(crate) fn put(
        &self,
        key: Id,
        value: V,
        bytes: usize,
        lifetime: Duration,
        source: Option<Id>,
    ) {
        let mut state = lock(&self.state);
        state.remove(key);
        let (bytes, put) = (bytes + OVERHEAD, state.puts);
        if bytes <= self.budget {
            state
                .entries
                .insert(key, Entry { value, stored: Instant::now(), lifetime, source, put, bytes });
            state.by_age.insert(put, key);
            state.puts += 1;
            state.bytes += bytes;
        }
        self.trim(&mut state);
    }

    pub(crate) fn remove_from(&self, source: Id) {
        let mut state = lock(&self.state);
        let found = state.entries.iter().filter(|(_, entry)| entry.source == Some(source));
        for key in found.map(|(key, _)| *key).collect::<Vec<_>>() {
            state.remove(key);
        }
    }

    fn trim(&self, state: &mut State<V>) {
        while let Some(&oldest) = state.by_age.values().next() {
            let expired = state
                .entries
                .get(&oldest)
                .is_some_and(|entry| entry.stored.elapsed() > entry.lifetime);
            if !expired && state.bytes <= self.budget {
                break;
            }
            state.remove(oldest);
        }
        self.is_empty.store(state.entries.is_empty(), Relaxed);
    }
}

impl<V> State<V> {
    fn remove(&mut self, key: Id) {
        if let Some(entry) = self.entries.remove(&key) {
            self.by_age.remove(&entry.put);
            self.bytes -= entry.bytes;
        }
    }
}
