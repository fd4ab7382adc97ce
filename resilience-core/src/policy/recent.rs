//! A map of bounded size, which forgets the entries that were not renewed.

use std::hash::Hash;

use foldhash::HashMap;

/// The map holds twice this many entries at most.
const GENERATION: usize = 4096;

#[derive(Debug)]
pub(super) struct Recent<K, V> {
    young: HashMap<K, V>,
    old: HashMap<K, V>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { young: HashMap::default(), old: HashMap::default() }
    }
}

impl<K: Eq + Hash, V> Recent<K, V> {
    pub(super) fn is_empty(&self) -> bool {
        self.young.is_empty() && self.old.is_empty()
    }

    pub(super) fn get(&mut self, key: &K) -> Option<&mut V> {
        self.young.get_mut(key).or_else(|| self.old.get_mut(key))
    }

    /// The entry, made by `new` if there is none. It outlives the next [`age`](Self::age).
    pub(super) fn renew(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        let value = self.remove(&key).unwrap_or_else(new);
        if self.young.len() >= GENERATION {
            self.age();
        }
        self.young.entry(key).or_insert(value)
    }

    pub(super) fn remove(&mut self, key: &K) -> Option<V> {
        self.young.remove(key).or_else(|| self.old.remove(key))
    }

    /// Forgets what was not renewed since the last call.
    pub(super) fn age(&mut self) {
        self.old = std::mem::take(&mut self.young);
    }
}

#[test]
fn it_keeps_what_is_renewed_and_a_bounded_number_of_others() {
    let mut map = Recent::default();
    for key in 1..10 * GENERATION {
        map.renew(key, || 0);
        *map.renew(0, || 0) += 1;
        assert!(map.young.len() + map.old.len() <= 2 * GENERATION);
    }
    assert_eq!(map.get(&0).copied(), Some(10 * GENERATION - 1));
}
