//! A set of strings to search for, which changes one string at a time.
//!
//! An automaton would have to be rebuilt at each change. Here a few bytes from the start of each
//! string, its anchors, go into a Bloom filter of atomic words. A search samples the text against
//! that filter, and only on a hit takes the read lock of one bucket among thousands.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

use xxhash_rust::xxh3::xxh3_64;

use crate::secrets::span::Span;

/// Shorter strings would match everywhere.
pub(super) const MIN_BYTES: usize = 4;

/// The width of a sample, and how far apart samples are. A string of `width + stride - 1` bytes
/// covers a whole sample wherever it lies, and is sought with the first grid that it is long enough for.
const GRIDS: [(usize, usize); 3] = [(8, 8), (4, 4), (3, 2)];

const ANCHOR_BUCKETS: usize = 1 << 14;
const STRING_BUCKETS: usize = 1 << 12;

pub(super) struct Index {
    /// One word for each bucket of `anchors`.
    filter: Box<[AtomicU64]>,
    anchors: Box<[Bucket<Anchor>]>,
    strings: Box<[Bucket<Box<[u8]>>]>,
    strings_per_grid: [AtomicUsize; GRIDS.len()],
}

/// Strings that begin alike and are equally long share their anchors, which keeps a bucket small.
#[derive(Clone, Copy, PartialEq)]
struct Anchor {
    hash: u64,
    offset: usize,
    length: usize,
}

impl Index {
    pub(super) fn new() -> Self {
        Self {
            filter: (0..ANCHOR_BUCKETS).map(|_| AtomicU64::new(0)).collect(),
            anchors: (0..ANCHOR_BUCKETS).map(|_| Bucket(RwLock::default())).collect(),
            strings: (0..STRING_BUCKETS).map(|_| Bucket(RwLock::default())).collect(),
            strings_per_grid: Default::default(),
        }
    }

    /// Changes must not run side by side. Searches may run beside them.
    pub(super) fn add(&self, string: &str) {
        let string = string.as_bytes();
        self.bucket_of(string).add(string.into());
        self.strings_per_grid[grid_of(string)].fetch_add(1, Relaxed);
        for anchor in anchors(string) {
            self.anchors[slot(anchor.hash)].add(anchor);
            self.filter[slot(anchor.hash)].fetch_or(bits(anchor.hash), Relaxed);
        }
    }

    /// Undoes one [`add`](Self::add).
    pub(super) fn remove(&self, string: &str) {
        let string = string.as_bytes();
        self.bucket_of(string).remove(&string.into());
        self.strings_per_grid[grid_of(string)].fetch_sub(1, Relaxed);
        for anchor in anchors(string) {
            let (bucket, mut word) = (&self.anchors[slot(anchor.hash)], 0);
            bucket.remove(&anchor);
            bucket.for_each(|kept| word |= bits(kept.hash));
            self.filter[slot(anchor.hash)].store(word, Relaxed);
        }
    }

    pub(super) fn find(&self, text: &[u8]) -> Vec<Span> {
        let mut spans = Vec::new();
        self.sample::<0>(text, &mut spans);
        self.sample::<1>(text, &mut spans);
        self.sample::<2>(text, &mut spans);
        spans
    }

    #[inline]
    fn sample<const GRID: usize>(&self, text: &[u8], spans: &mut Vec<Span>) {
        if self.strings_per_grid[GRID].load(Relaxed) == 0 {
            return;
        }
        let ((width, stride), filter) = (GRIDS[GRID], &self.filter[..ANCHOR_BUCKETS]);
        let mut at = 0;
        while let Some(sample) = text.get(at..at + width) {
            let hash = hash(sample);
            let word = filter[slot(hash)].load(Relaxed);
            if word & bits(hash) == bits(hash) {
                self.confirm(text, at, hash, spans);
            }
            at += stride;
        }
    }

    #[cold]
    fn confirm(&self, text: &[u8], at: usize, hash: u64, spans: &mut Vec<Span>) {
        self.anchors[slot(hash)].for_each(|anchor| {
            if anchor.hash == hash
                && let Some(start) = at.checked_sub(anchor.offset)
                && let Some(candidate) = text.get(start..start + anchor.length)
            {
                self.bucket_of(candidate).for_each(|string| {
                    spans.extend((**string == *candidate).then_some(start..start + anchor.length));
                });
            }
        });
    }

    fn bucket_of(&self, string: &[u8]) -> &Bucket<Box<[u8]>> {
        &self.strings[xxh3_64(string) as usize % STRING_BUCKETS]
    }
}

fn grid_of(string: &[u8]) -> usize {
    GRIDS
        .iter()
        .position(|(width, stride)| string.len() >= width + stride - 1)
        .unwrap_or(GRIDS.len() - 1)
}

fn anchors(string: &[u8]) -> impl Iterator<Item = Anchor> {
    let length = string.len();
    let (width, stride) = GRIDS[grid_of(string)];
    let samples = string.windows(width).take(stride).enumerate();
    samples.map(move |(offset, sample)| Anchor { hash: hash(sample), offset, length })
}

/// Fibonacci hashing of at most eight bytes. Only the high bits are well mixed.
#[inline]
fn hash(sample: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..sample.len()].copy_from_slice(sample);
    u64::from_le_bytes(word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline]
fn slot(hash: u64) -> usize {
    (hash >> (64 - ANCHOR_BUCKETS.ilog2())) as usize
}

#[inline]
fn bits(hash: u64) -> u64 {
    1 << (hash >> 44 & 63) | 1 << (hash >> 38 & 63)
}

/// Items, each with how often it was added.
struct Bucket<T>(RwLock<Vec<(T, usize)>>);

impl<T: PartialEq> Bucket<T> {
    fn add(&self, item: T) {
        let mut items = self.0.write().unwrap_or_else(PoisonError::into_inner);
        match items.iter_mut().find(|(kept, _)| *kept == item) {
            Some((_, count)) => *count += 1,
            None => items.push((item, 1)),
        }
    }

    fn remove(&self, item: &T) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).retain_mut(|(kept, count)| {
            *count -= usize::from(kept == item);
            *count > 0
        });
    }

    fn for_each(&self, mut visit: impl FnMut(&T)) {
        let items = self.0.read().unwrap_or_else(PoisonError::into_inner);
        items.iter().for_each(|(item, _)| visit(item));
    }
}
