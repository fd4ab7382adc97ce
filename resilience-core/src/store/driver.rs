//! One journal as the others see it: a record that each of its commits replaces.
//!
//! That one comparison renews all its leases, and fences them, since whoever takes one over deletes
//! the record. It also tells whether a commit whose answer was lost has been made.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::contract::{Change, Error, Record, Scan, Store};
use super::keys;
use super::outage::Outage;
use super::transaction::Transaction;
use super::value::{Result, decode, wrap};
use crate::id::{Id, random};
use crate::secrets::hide_secrets;
use crate::sync::lock;
use crate::write::JournalError;

/// The longest wait for one call of the store.
const CALL: Duration = Duration::from_secs(10);

pub(super) struct Driver<S> {
    store: S,
    lease: Duration,
    pub(super) id: Id,
    /// That of its record, once it has one.
    version: Option<i64>,
    /// When the last commit that is known to have been made was sent.
    renewed: Instant,
    outage: Mutex<Option<Outage>>,
}

/// A commit that has been sent.
#[derive(Clone, Copy)]
pub(super) struct Sent {
    pub(super) version: i64,
    /// The version of the commit that rules this one out.
    rival: i64,
}

pub(super) enum Fate {
    Made,
    /// It was not made, and never will be.
    Void,
    /// The driver has lost its leases, and with them the means to tell.
    Unknown,
}

impl Sent {
    pub(super) fn new() -> Self {
        Self { version: new_version(), rival: new_version() }
    }
}

impl<S: Store> Driver<S> {
    pub(super) fn new(store: S, lease: Duration) -> Self {
        let (renewed, outage) = (Instant::now(), Mutex::default());
        Self { store, lease, id: Id::random(), version: None, renewed, outage }
    }

    pub(super) fn outage(&self) -> Option<Outage> {
        *lock(&self.outage)
    }

    pub(super) fn renewal(&self) -> Option<Instant> {
        self.version.map(|_| self.renewed + self.lease / 4)
    }

    pub(super) async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>> {
        let found = self.call(self.store.read(scans)).await?;
        let fits = |(scan, records): (&Scan, &Vec<Record>)| {
            records.iter().all(|record| scan.first <= record.key && record.key <= scan.last)
                && records.is_sorted_by(|a, b| a.key < b.key)
        };
        if found.len() != scans.len() || !scans.iter().zip(&found).all(fits) {
            return Err(JournalError::new("the store's answer does not match what it was asked"));
        }
        Ok(found)
    }

    pub(super) async fn get(&self, key: &str) -> Result<Option<Record>> {
        Ok(self.read(&[Scan::of(key)]).await?.into_iter().flatten().next())
    }

    /// Creates a record unless there is one, with no regard to any lease.
    pub(super) async fn create(&self, key: &str, json: &str) -> Result<Option<i64>> {
        let change = Change { key: key.to_owned(), expected: None, value: Some(wrap(key, json)) };
        let version = new_version();
        Ok(self.call(self.store.commit(version, &[change])).await?.then_some(version))
    }

    /// Creates its record, unless it has one. A later commit could not tell a new record from one
    /// that has been deleted.
    pub(super) async fn register(&mut self) -> Result<()> {
        if self.version.is_none() {
            let created = self.create(&keys::driver(self.id), &self.value()).await;
            (self.version, self.renewed) = (created.clone().unwrap_or_default(), Instant::now());
            if self.version.is_none() {
                self.start_over();
                created?;
                return Err(JournalError::new("the store refused a new record"));
            }
        }
        Ok(())
    }

    /// `changes` are sorted. After an error, [`settle`](Self::settle) has to come next.
    pub(super) async fn commit(&mut self, version: i64, changes: &mut Vec<Change>) -> Result<bool> {
        let (key, sent) = (keys::driver(self.id), Instant::now());
        let own = Change { expected: self.version, value: Some(wrap(&key, &self.value())), key };
        changes.insert(changes.partition_point(|change| change.key < own.key), own);
        let is_made = self.call(self.store.commit(version, changes)).await?;
        if is_made {
            (self.version, self.renewed) = (Some(version), sent);
        }
        Ok(is_made)
    }

    /// Finds out what has become of a commit, and rules it out if it is still on its way.
    pub(super) async fn settle(&mut self, sent: Sent) -> Result<Fate> {
        if self.commit(sent.rival, &mut Vec::new()).await? {
            return Ok(Fate::Void);
        }
        let found = self.get(&keys::driver(self.id)).await?.map(|record| record.version);
        let fate = match found {
            Some(version) if version == sent.version => Fate::Made,
            Some(version) if version == sent.rival => Fate::Void,
            _ if found == self.version => {
                return Err(JournalError::new("the store refused a commit for no reason"));
            }
            _ => {
                self.start_over();
                return Ok(Fate::Unknown);
            }
        };
        self.version = found;
        Ok(fate)
    }

    /// Takes note of what was read after a conflict. An older version of its record means that the
    /// store has lost commits, which ends the leases too.
    pub(super) fn notice(&mut self, key: &str, found: Option<&Record>) {
        if key == keys::driver(self.id) && found.map(|record| record.version) != self.version {
            tracing::warn!(target: "resilience", "the journal has lost its leases");
            self.start_over();
        }
    }

    /// Gives up every lease. Those that nobody has taken expire.
    pub(super) fn start_over(&mut self) {
        (self.id, self.version) = (Id::random(), None);
    }

    pub(super) async fn retire(self) {
        if self.version.is_some() {
            let change = Change { key: keys::driver(self.id), expected: self.version, value: None };
            _ = self.call(self.store.commit(new_version(), &[change])).await;
        }
    }

    async fn call<T>(
        &self,
        call: impl Future<Output = std::result::Result<T, Error>>,
    ) -> Result<T> {
        let late = |_| JournalError::new(format_args!("the store did not answer within {CALL:?}"));
        let failed = |error: Error| JournalError::new(hide_secrets(&error.to_string()));
        let began = Instant::now();
        let answer = timeout(CALL, call).await.map_err(late).and_then(|it| it.map_err(failed));
        let mut outage = lock(&self.outage);
        *outage = Outage::after_call(*outage, began, answer.is_err());
        answer
    }

    fn value(&self) -> String {
        self.lease.as_millis().to_string()
    }
}

/// Whether `driver` can commit no more after this transaction, which ends it if its time is up.
pub(super) fn oust(transaction: &mut Transaction<'_>, driver: Id) -> Result<bool> {
    let has_expired = !is_alive(transaction, driver)?;
    if has_expired {
        transaction.delete(&keys::driver(driver));
    }
    Ok(has_expired)
}

/// Whether the leases of `driver` still count.
pub(super) fn is_alive(transaction: &mut Transaction<'_>, driver: Id) -> Result<bool> {
    if driver == transaction.driver {
        return Ok(true);
    }
    let Some(record) = transaction.record(&keys::driver(driver)) else { return Ok(false) };
    let (age, lease) = (record.age, Duration::from_millis(decode(&record)?));
    Ok(age <= lease || transaction.outage.is_some_and(|outage| outage.excuses(age, lease)))
}

fn new_version() -> i64 {
    (random() >> 1 | 1).cast_signed()
}
