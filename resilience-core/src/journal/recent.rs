//! What was last read of a journal, so that only the news need be read again.

use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;

use crate::id::Id;
use crate::sync::lock;

/// The size of each of the two generations.
const BYTES: usize = 16 << 20;

/// Forgets the values that have not been put back for longest.
pub struct Recent<T>(Mutex<Generations<T>>);

struct Generations<T> {
    newer: HashMap<Id, (T, usize)>,
    older: HashMap<Id, (T, usize)>,
    bytes: usize,
}

impl<T> Generations<T> {
    fn remove(&mut self, key: Id) -> Option<T> {
        let newer = self.newer.remove(&key).inspect(|(_, bytes)| self.bytes -= bytes);
        newer.or_else(|| self.older.remove(&key)).map(|(value, _)| value)
    }
}

impl<T> fmt::Debug for Recent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recent").finish_non_exhaustive()
    }
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::new(Generations { newer: HashMap::new(), older: HashMap::new(), bytes: 0 }))
    }
}

impl<T: Clone> Recent<T> {
    /// A copy of a value.
    pub fn get(&self, key: Id) -> Option<T> {
        let kept = lock(&self.0);
        kept.newer.get(&key).or_else(|| kept.older.get(&key)).map(|(value, _)| value.clone())
    }

    /// Takes a value out, so that it can be changed without a copy.
    pub fn take(&self, key: Id) -> Option<T> {
        lock(&self.0).remove(key)
    }

    /// Keeps a value of this size.
    pub fn put(&self, key: Id, value: T, bytes: usize) {
        let kept = &mut *lock(&self.0);
        kept.remove(key);
        if kept.bytes > BYTES {
            (kept.older, kept.bytes) = (std::mem::take(&mut kept.newer), 0);
        }
        kept.bytes += bytes;
        kept.newer.insert(key, (value, bytes));
    }
}
