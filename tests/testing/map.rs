//! A store as a user would write it, over a map.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use resilience::store::{Change, Error, Record, Scan, Store};
use tokio::task::yield_now;
use tokio::time::Instant;

type Row = (i64, String, Instant);

#[derive(Clone, Default)]
pub(crate) struct Map(pub(crate) Arc<Mutex<BTreeMap<String, Row>>>);

impl Store for Map {
    async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>, Error> {
        yield_now().await;
        let rows = self.0.lock().unwrap();
        let record = |(key, (version, value, written)): (&String, &Row)| Record {
            key: key.clone(),
            version: *version,
            value: value.clone(),
            age: written.elapsed(),
        };
        let read = |Scan { first, last, limit }: &Scan| {
            rows.range(first.clone()..=last.clone()).take(*limit as usize).map(record).collect()
        };
        Ok(scans.iter().map(read).collect())
    }

    async fn commit(&self, version: i64, changes: &[Change]) -> Result<bool, Error> {
        yield_now().await;
        let mut rows = self.0.lock().unwrap();
        if changes.iter().any(|change| rows.get(&change.key).map(|row| row.0) != change.expected) {
            return Ok(false);
        }
        for Change { key, value, .. } in changes.iter().cloned() {
            match value {
                Some(value) => rows.insert(key, (version, value, Instant::now())),
                None => rows.remove(&key),
            };
        }
        Ok(true)
    }
}
