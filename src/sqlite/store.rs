//! The journal's operations as jobs for the writer.

use std::any::Any;
use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use resilience_core::journal::{
    Amendment, Backend, Filter, Opening, RecentRuns, RunRecord, ShelfAccess, ShelfWork, StepKind,
    StepRecord, has_recorded,
};
use resilience_core::write::{Ledger, Stored, Write};
use rusqlite::Connection;

use super::error::Result;
use super::file::{self, IfMissing};
use super::lease::Driver;
use super::writer::{Access, Pending, Writer, blocking};
use super::{events, runs, shelf, spending, writes};
use crate::{Event, Id, Timestamp};

/// The pauses, in milliseconds, before a run counts as another driver's. One that has just been
/// dropped there is free only when that driver's queue has been worked off.
const HANDOVER: [u64; 5] = [2, 10, 40, 150, 300];

/// How many runs one transaction prunes, so that live runs get their turns in between.
const PRUNED_AT_ONCE: u32 = 256;

pub(super) struct SqliteStore(Arc<Shared>);

struct Shared {
    writer: Writer,
    leases: Mutex<Leases>,
    recent: RecentRuns,
    writes: Arc<writes::Decoded>,
}

#[derive(Default)]
struct Leases {
    open: HashSet<String>,
    issued: i64,
}

/// Keeps other tasks from a run, and once it is in the table, other processes.
struct Lease {
    shared: Arc<Shared>,
    run: String,
    /// Keeps a release that had to be retried from ending a later lease.
    serial: i64,
}

enum Found {
    Run(Box<RunRecord>),
    Busy,
    Missing,
}

impl SqliteStore {
    pub(super) fn start(path: &Path, if_missing: IfMissing) -> Result<Self> {
        let (connection, path) = file::connect(path, if_missing)?;
        let writer = Writer::start(connection, path)?;
        let (leases, recent, writes) = Default::default();
        Ok(Self(Arc::new(Shared { writer, leases, recent, writes })))
    }

    fn ask<T: Send + 'static>(
        &self,
        access: Access,
        work: impl Fn(&Connection) -> Result<T> + Send + 'static,
    ) -> Stored<'static, T> {
        Box::pin(self.0.writer.submit(access, move |db, _| work(db)).wait())
    }
}

impl Shared {
    fn leases(&self) -> MutexGuard<'_, Leases> {
        self.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    fn take(shared: &Arc<Shared>, run: &str) -> Option<Self> {
        let mut leases = shared.leases();
        leases.issued += 1;
        let is_free = leases.open.insert(run.to_owned());
        is_free.then(|| Self {
            shared: Arc::clone(shared),
            run: run.to_owned(),
            serial: leases.issued,
        })
    }

    fn register(&self, new: Option<RunRecord>) -> Pending<Found> {
        let (id, serial) = (self.run.clone(), self.serial);
        self.shared.writer.submit(Access::Write, move |db, driver| {
            let record = match (runs::get(db, &id)?, &new) {
                (Some(stored), _) => stored,
                (None, Some(new)) => runs::create(db, new).map(|()| new.clone())?,
                (None, None) => return Ok(Found::Missing),
            };
            if !driver.acquire(db, &id, serial)? {
                return Ok(Found::Busy);
            }
            Ok(Found::Run(Box::new(record)))
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (run, serial) = (self.run.clone(), self.serial);
        self.shared.writer.insist(move |db, driver| driver.release(db, &run, serial));
        self.shared.leases().open.remove(&self.run);
    }
}

impl Ledger for SqliteStore {
    fn has_recorded<'a>(&'a self, write: &'a Write) -> Stored<'a, bool> {
        has_recorded(self, write)
    }

    fn find(&self, id: Option<Id>, claims: &[Id]) -> Stored<'_, Vec<Write>> {
        let claims = claims.to_vec();
        self.ask(Access::Read, move |db| writes::find(db, id, &claims))
    }

    fn family(&self, family: Id, limit: u16) -> Stored<'_, Vec<Write>> {
        self.ask(Access::Read, move |db| writes::of_family(db, family, limit))
    }

    fn writes<'a>(&'a self, run: &'a str) -> Stored<'a, Vec<Write>> {
        let (run, decoded) = (run.to_owned(), Arc::clone(&self.0.writes));
        self.ask(Access::Read, move |db| writes::of_run(db, &run, &decoded))
    }

    fn put(&self, write: Write, replaces: u64) -> Stored<'static, bool> {
        self.ask(Access::Synced, move |db| writes::put(db, &write, replaces))
    }
}

impl Backend for SqliteStore {
    fn open<'a>(&'a self, id: &'a str, new: Option<RunRecord>) -> Stored<'a, Opening> {
        let Some(lease) = Lease::take(&self.0, id) else {
            return Box::pin(async { Ok(Opening::Busy) });
        };
        let mut pending = lease.register(new.clone());
        Box::pin(async move {
            let mut pauses = HANDOVER.into_iter().map(Duration::from_millis);
            loop {
                let pause = match (pending.wait().await?, pauses.next()) {
                    (Found::Run(record), _) => {
                        let lease = Box::new(lease);
                        return Ok(Opening::Opened { record: *record, lease, fenced: None });
                    }
                    (Found::Missing, _) => return Ok(Opening::Missing),
                    (Found::Busy, None) => return Ok(Opening::Busy),
                    (Found::Busy, Some(pause)) => pause,
                };
                // The other driver needs real time, also where tokio's clock is paused.
                let sleep = move || {
                    std::thread::sleep(pause);
                    Ok(())
                };
                blocking(sleep).await?;
                pending = lease.register(new.clone());
            }
        })
    }

    fn append(&self, run: &str, step: StepRecord) -> Stored<'static, ()> {
        // These steps skip the fsync: a resumed run can redo them safely, since the ledger guards
        // every write. A model's reply and a person's decision cannot be reproduced.
        let access = match step.kind {
            StepKind::Tool | StepKind::Guardrail | StepKind::Clock | StepKind::Rollback => {
                Access::Write
            }
            _ => Access::Synced,
        };
        let run = run.to_owned();
        self.ask(access, move |db| runs::append(db, &run, &step))
    }

    fn add_event(&self, run: &str, event: Event) {
        let run = run.to_owned();
        self.0.writer.insist(move |db, _| events::add(db, &run, &event));
    }

    fn events(&self, run: &str, first: u64) -> Stored<'_, Vec<Event>> {
        let run = run.to_owned();
        self.ask(Access::Read, move |db| events::from(db, &run, first))
    }

    fn amend(&self, run: &str, change: Amendment) -> Stored<'static, ()> {
        let run = run.to_owned();
        self.ask(Access::Synced, move |db| runs::amend(db, &run, &change))
    }

    fn is_driven(&self, run: &str) -> Stored<'static, bool> {
        let run = run.to_owned();
        let look = move |db: &Connection, driver: &Driver| driver.is_driven(db, &run);
        Box::pin(self.0.writer.submit(Access::Read, look).wait())
    }

    fn runs(&self, filter: Filter) -> Stored<'_, Vec<RunRecord>> {
        self.ask(Access::Read, move |db| runs::list(db, &filter))
    }

    fn run<'a>(&'a self, id: &'a str) -> Stored<'a, Option<RunRecord>> {
        let id = id.to_owned();
        self.ask(Access::Read, move |db| runs::get(db, &id))
    }

    fn shelve(&self, access: ShelfAccess, work: ShelfWork) -> Stored<'_, Box<dyn Any + Send>> {
        let access = match access {
            ShelfAccess::Read => Access::Read,
            ShelfAccess::Write => Access::Write,
            ShelfAccess::Synced => Access::Synced,
        };
        self.ask(access, move |db| shelf::with(db, &work))
    }

    fn steps<'a>(
        &'a self,
        run: &'a str,
        skipped: u64,
    ) -> Stored<'a, Option<(RunRecord, Vec<StepRecord>)>> {
        let run = run.to_owned();
        self.ask(Access::Read, move |db| {
            runs::get(db, &run)?
                .map(|record| Ok((record, runs::steps(db, &run, skipped)?)))
                .transpose()
        })
    }

    fn recent(&self) -> &RecentRuns {
        &self.0.recent
    }

    fn unsettled(&self) -> Stored<'_, Vec<Write>> {
        self.ask(Access::Read, writes::unsettled)
    }

    fn spent(&self, account: Id, minute: i64) -> Stored<'_, u64> {
        self.ask(Access::Read, move |db| spending::since(db, account, minute))
    }

    fn flush(&self) -> Stored<'_, ()> {
        self.ask(Access::Read, |_| Ok(()))
    }

    fn prune(&self, before: Timestamp) -> Stored<'_, usize> {
        let shared = Arc::clone(&self.0);
        let prune_after = move |after| {
            shared.writer.submit(Access::Shrink, move |db, driver| prune(db, driver, before, after))
        };
        let mut pending = prune_after(0);
        Box::pin(blocking(move || {
            let mut total = 0;
            while let (pruned, Some(last)) = pending.block()? {
                total += pruned;
                pending = prune_after(last);
            }
            Ok(total)
        }))
    }
}

/// Prunes some runs after number `after`. Returns how many, and the last that it looked at.
fn prune(
    db: &Connection,
    driver: &Driver,
    before: Timestamp,
    after: i64,
) -> Result<(usize, Option<i64>)> {
    let ended = runs::ended(db, before, after, PRUNED_AT_ONCE)?;
    let mut pruned = 0;
    for (number, id) in &ended {
        if driver.is_free(db, id)? && writes::delete_settled(db, id)? {
            runs::delete(db, *number, id)?;
            pruned += 1;
        }
    }
    if ended.is_empty() {
        writes::delete_orphans(db)?;
    }
    Ok((pruned, ended.last().map(|(number, _)| *number)))
}
