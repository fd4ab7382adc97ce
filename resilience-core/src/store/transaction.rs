//! What a job sees of the store, and what it wants changed.
//!
//! A job never waits. A record that has not been read counts as absent and is noted as a miss, and
//! the job runs again once all misses of its batch have been read together.

use std::collections::BTreeMap;
use std::ops::Bound::Included;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache::{Cache, Slot};
use super::contract::{Record, Scan};
use super::outage::Outage;
use super::value::{Result, decode, json, wrap};
use crate::id::Id;

/// What has been read since all jobs of a batch were submitted.
#[derive(Default)]
pub(super) struct Fresh {
    /// Each with the number of the read that gave it.
    records: HashMap<String, (Slot, u32)>,
    scans: HashMap<Scan, Vec<Arc<Record>>>,
    pub(super) reads: u32,
}

/// What one pass over the jobs of a batch has come to.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) edits: BTreeMap<String, Edit>,
    pub(super) misses: HashSet<Scan>,
    /// The keys that have to come from the last read.
    pub(super) simultaneous: HashSet<String>,
}

pub(super) struct Edit {
    pub(super) expected: Option<i64>,
    pub(super) new: Slot,
    pub(super) is_cached: bool,
}

/// When the result of a job counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Valid {
    Now,
    /// It saw changes of earlier jobs, and has to wait only for those that somebody awaits.
    AfterAwaited,
    /// It made a change, or saw one of an earlier job.
    AfterCommit,
    /// It has to run again after the commit, and later jobs may overtake it.
    Never,
}

/// One run of one job. Its commit checks only the records that it changes.
pub(super) struct Transaction<'a> {
    /// Who commits it.
    pub(super) driver: Id,
    /// Changes after each conflict, so that drivers which have a choice of records move apart.
    pub(super) lane: u64,
    pub(super) outage: Option<Outage>,
    cache: &'a Cache,
    fresh: &'a Fresh,
    plan: &'a mut Plan,
    edits: BTreeMap<String, Edit>,
    recalled: Vec<String>,
    valid: Valid,
}

impl Fresh {
    pub(super) fn add(&mut self, scans: Vec<Scan>, found: Vec<Vec<Record>>, cache: &mut Cache) {
        self.reads += 1;
        for (scan, records) in scans.into_iter().zip(found) {
            let mut records: Vec<_> = records.into_iter().map(Arc::new).collect();
            if scan.first == scan.last {
                let slot = records.pop();
                cache.insert(scan.first, slot.clone());
                self.records.insert(scan.last, (slot, self.reads));
                continue;
            }
            for record in &records {
                self.records.insert(record.key.clone(), (Some(Arc::clone(record)), self.reads));
            }
            self.scans.insert(scan, records);
        }
    }
}

impl<'a> Transaction<'a> {
    pub(super) fn new(
        (driver, lane, outage): (Id, u64, Option<Outage>),
        cache: &'a Cache,
        fresh: &'a Fresh,
        plan: &'a mut Plan,
    ) -> Self {
        let (edits, recalled) = Default::default();
        Self { driver, lane, outage, cache, fresh, plan, edits, recalled, valid: Valid::Now }
    }

    /// Adds its changes to the plan, unless it `has_failed`.
    pub(super) fn finish(mut self, has_failed: bool) -> Valid {
        if has_failed || self.valid == Valid::Never {
            self.edits.clear();
        }
        // No commit would check these.
        let unchecked = self.recalled.iter().filter(|key| !self.edits.contains_key(*key));
        self.plan.misses.extend(unchecked.map(|key| Scan::of(key)));
        if !self.edits.is_empty() {
            self.await_commit();
        }
        self.plan.edits.extend(self.edits);
        self.valid
    }

    pub(super) fn await_commit(&mut self) {
        self.valid = self.valid.max(Valid::AfterCommit);
    }

    /// Lets the result so far count before the changes that nobody awaits are committed.
    pub(super) fn trust_unawaited(&mut self) {
        if self.valid == Valid::AfterCommit {
            self.valid = Valid::AfterAwaited;
        }
    }

    fn known(&mut self, key: &str) -> Option<Slot> {
        if let Some(edit) = self.edits.get(key).or_else(|| self.plan.edits.get(key)) {
            let slot = edit.new.clone();
            self.await_commit();
            return Some(slot);
        }
        self.fresh.records.get(key).map(|(slot, _)| slot.clone())
    }

    /// The record as it is now.
    pub(super) fn record(&mut self, key: &str) -> Slot {
        self.known(key).unwrap_or_else(|| {
            self.plan.misses.insert(Scan::of(key));
            None
        })
    }

    pub(super) fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        self.record(key).map(|record| decode(&record)).transpose()
    }

    /// Like [`get`](Self::get). All records that are read so are as of one moment.
    pub(super) fn get_simultaneous<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        if !self.plan.edits.contains_key(key) {
            self.plan.simultaneous.insert(key.to_owned());
            if self.fresh.records.get(key).is_some_and(|(_, read)| *read != self.fresh.reads) {
                self.plan.misses.insert(Scan::of(key));
            }
        }
        self.get(key)
    }

    fn recalled(&mut self, key: &str, is_likely_new: bool) -> Slot {
        if let Some(slot) = self.known(key) {
            return slot;
        }
        let Some(slot) = self.cache.get(key).cloned().or(is_likely_new.then_some(None)) else {
            return self.record(key);
        };
        self.recalled.push(key.to_owned());
        slot
    }

    /// Like [`get`](Self::get), but needs no read if the job goes on to change the record, and it
    /// has been seen before or `is_likely_new`.
    pub(super) fn recall<T: DeserializeOwned>(
        &mut self,
        key: &str,
        is_likely_new: bool,
    ) -> Result<Option<T>> {
        self.recalled(key, is_likely_new).map(|record| decode(&record)).transpose()
    }

    /// Like [`recall`](Self::recall), but `None` tells a miss from a record that is absent.
    pub(super) fn seen(&mut self, key: &str) -> Option<Slot> {
        let is_seen = self.known(key).is_some() || self.cache.get(key).is_some();
        Some(self.recalled(key, false)).filter(|_| is_seen)
    }

    /// The records in a range. No job whose place in the order matters may use this.
    pub(super) fn scan(&mut self, scan: &Scan) -> Vec<Arc<Record>> {
        let range = (Included(scan.first.as_str()), Included(scan.last.as_str()));
        if self.plan.edits.range::<str, _>(range).next().is_some() {
            self.valid = Valid::Never;
            return Vec::new();
        }
        if scan.first == scan.last {
            return Vec::from_iter(self.record(&scan.first));
        }
        self.fresh.scans.get(scan).cloned().unwrap_or_else(|| {
            self.plan.misses.insert(scan.clone());
            Vec::new()
        })
    }

    pub(super) fn put(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        json(value).map(|json| self.put_json(key, &json))
    }

    pub(super) fn put_json(&mut self, key: &str, json: &str) {
        self.edit(key, Some(json), true);
    }

    /// Stores a record that no later job is going to change.
    pub(super) fn put_final(&mut self, key: &str, json: &str) {
        self.edit(key, Some(json), false);
    }

    pub(super) fn delete(&mut self, key: &str) {
        if self.recalled(key, false).is_some() {
            self.edit(key, None, true);
        }
    }

    fn edit(&mut self, key: &str, json: Option<&str>, is_cached: bool) {
        let expected = match self.edits.get(key).or_else(|| self.plan.edits.get(key)) {
            Some(earlier) => earlier.expected,
            None => self.recalled(key, true).map(|record| record.version),
        };
        let new = json.map(|json| {
            let (key, value) = (key.to_owned(), wrap(key, json));
            Arc::new(Record { key, version: 0, value, age: Duration::ZERO })
        });
        self.edits.insert(key.to_owned(), Edit { expected, new, is_cached });
    }
}
