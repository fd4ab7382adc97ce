//! The journal's operations as jobs for the committer.

use std::any::Any;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::changes::{Changes, Mark};
use super::contract::{Record, Scan};
use super::driver::oust;
use super::job::Fence;
use super::link::Link;
use super::runs::{self, Head, Taken};
use super::shelf::Records;
use super::transaction::Transaction;
use super::value::{Result, decode, json};
use super::writes::{self, StoredWrite};
use super::{keys, listing, spending};
use crate::event::Event;
use crate::id::Id;
use crate::journal::{
    self, Amendment, Charge, EVENTS_AT_ONCE, Filter, Opening, Recent, RecentRuns, RunRecord,
    ShelfAccess, ShelfWork, StepRecord, has_recorded, missing, parts,
};
use crate::time::Timestamp;
use crate::write::{Ledger, Stored, Write};

/// The pauses, in milliseconds, before a run counts as another driver's. One that has just been
/// dropped there is free only with that driver's next commit.
const HANDOVER: [u64; 5] = [5, 15, 40, 140, 300];

/// How many records of a list one job reads, so that live runs get their turns in between.
const PAGE: u32 = 512;

const PRUNED_AT_ONCE: usize = 32;

type RecentWrites = Recent<(Mark, Vec<StoredWrite>)>;

/// A journal over a [`Store`](super::Store), or the view of it that the holder of a lease has.
#[derive(Clone)]
pub(super) struct Adapter {
    link: Arc<Link>,
    fence: Option<Arc<Fence>>,
    /// The run that it has the lease of.
    run: Option<Arc<str>>,
    /// Whether that lease has created the run.
    is_creator: bool,
    recent: Arc<(RecentRuns, RecentWrites)>,
}

struct Lease {
    link: Arc<Link>,
    fence: Arc<Fence>,
    run: Arc<str>,
    id: Id,
    may_be_stored: bool,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.fence.close();
        if self.may_be_stored {
            let (run, id) = (Arc::clone(&self.run), self.id);
            self.link.insist(move |transaction| runs::release(transaction, &run, id));
        }
        self.link.leases.fetch_sub(1, Relaxed);
    }
}

impl Adapter {
    pub(super) fn new(link: Link) -> Self {
        Self {
            link: Arc::new(link),
            fence: None,
            run: None,
            is_creator: false,
            recent: Arc::default(),
        }
    }

    fn ask<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Stored<'static, T> {
        match self.fence.as_ref().map_or(Ok(()), |fence| fence.admit()) {
            Ok(()) => self.link.submit(self.fence.clone(), work),
            Err(closed) => Box::pin(ready(Err(closed))),
        }
    }

    /// Goes through the records under `prefix`, and gathers what `read` makes of each page.
    async fn list<T: Send + 'static>(
        &self,
        prefix: &str,
        read: impl Fn(&mut Transaction<'_>, &[Arc<Record>]) -> Result<Vec<T>> + Copy + Send + 'static,
    ) -> Result<Vec<T>> {
        let (mut all, mut next) = (Vec::new(), Some(Scan::under(prefix, PAGE)));
        while let Some(scan) = next {
            let page = self.ask(move |transaction| {
                let records = transaction.scan(&scan);
                let rest = records.get(PAGE as usize - 1).map(|last| scan.after(&last.key));
                Ok((read(transaction, &records)?, rest))
            });
            let (page, rest) = page.await?;
            all.extend(page);
            next = rest;
        }
        Ok(all)
    }

    async fn listed_writes(&self, prefix: &str) -> Result<Vec<Write>> {
        Ok(self.in_order(&mut self.list(prefix, writes::named).await?))
    }

    /// Of a run that has been resumed, only the writes that have changed since the last time are read.
    async fn writes_of(&self, run: &str) -> Result<Vec<Write>> {
        let (keys, key) = (keys::Run::of(run), Id::digest(run));
        if self.is_creator && self.run.as_deref() == Some(run) {
            return self.listed_writes(&keys.writes()).await;
        }
        let (mark, found) = self.recent.1.take(key).unzip();
        let changed = self.ask(move |transaction| {
            let Some(log) = transaction.get::<Changes>(&keys.changes())? else {
                return Ok((None, None));
            };
            let read = |id| Ok((id, transaction.get::<StoredWrite>(&keys::write(id))?));
            let ids = mark.and_then(|mark| log.since(mark));
            let changed = ids.map(|ids| ids.into_iter().map(read).collect::<Result<Vec<_>>>());
            Ok((Some(log.mark()), changed.transpose()?))
        });
        let (mark, changed) = changed.await?;
        let mut found = match found.zip(changed) {
            Some((mut found, changed)) => {
                found.retain(|stored| changed.iter().all(|(id, _)| *id != stored.write.id));
                let changed = changed.into_iter().filter_map(|(_, stored)| stored);
                found.extend(changed.filter(|stored| stored.write.run.as_deref() == Some(run)));
                found
            }
            None => self.list(&keys.writes(), writes::named).await?,
        };
        let writes = self.in_order(&mut found);
        if let Some(mark) = mark {
            self.recent.1.put(
                key,
                (mark, found),
                256 + writes.iter().map(Write::size).sum::<usize>(),
            );
        }
        Ok(writes)
    }

    fn in_order(&self, found: &mut [StoredWrite]) -> Vec<Write> {
        found.sort_by_key(|stored| stored.order);
        // The writes that a run goes on to make come after these, whatever this machine's clock says.
        found.last().inspect(|last| _ = self.link.order.fetch_max(last.order, Relaxed));
        found.iter().map(|stored| stored.write.clone()).collect()
    }

    fn next_order(&self) -> u64 {
        let now = Timestamp::from(SystemTime::now()).as_micros().unsigned_abs();
        self.link.order.fetch_max(now, Relaxed);
        self.link.order.fetch_add(1, Relaxed) + 1
    }

    async fn take(&self, id: &str, new: Option<RunRecord>) -> Result<Opening> {
        let prepared = Arc::new(new.clone());
        self.link.leases.fetch_add(1, Relaxed);
        let (link, fence) = (Arc::clone(&self.link), Arc::default());
        let mut lease =
            Lease { link, fence, run: id.into(), id: Id::unique(), may_be_stored: true };
        let mut pauses = HANDOVER.into_iter().map(Duration::from_millis);
        let taken = loop {
            let (run, name, new) = (Arc::clone(&lease.run), lease.id, Arc::clone(&prepared));
            let (taken, driver) = (self.ask(move |transaction| {
                let taken = runs::take_lease(transaction, &run, name, Option::as_ref(&new))?;
                Ok((taken, transaction.driver))
            }))
            .await?;
            lease.fence.hold(driver);
            match pauses.next() {
                Some(pause) if taken == Taken::BusyElsewhere => self.link.pause(pause).await,
                _ => break taken,
            }
        };
        let (fence, run) = (Some(Arc::clone(&lease.fence)), Some(Arc::clone(&lease.run)));
        let fenced = Self { fence, run, is_creator: taken == Taken::Created, ..self.clone() };
        let record = match (taken, new) {
            (Taken::Created, Some(new)) => new,
            (Taken::Found, _) => {
                journal::Backend::run(&fenced, id).await?.ok_or_else(|| missing(id))?
            }
            _ => {
                lease.may_be_stored = false;
                return Ok(if taken == Taken::Missing { Opening::Missing } else { Opening::Busy });
            }
        };
        Ok(Opening::Opened { record, lease: Box::new(lease), fenced: Some(Arc::new(fenced)) })
    }

    async fn history(
        &self,
        id: &str,
        skipped: u64,
    ) -> Result<Option<(RunRecord, Vec<StepRecord>)>> {
        let (keys, id, mut steps) = (keys::Run::of(id), id.to_owned(), Vec::new());
        let page = |first| {
            self.ask(move |transaction| {
                runs::page(transaction, keys, (&keys.steps(), |head| head.steps), (first, PAGE))
            })
        };
        // The status is read first, so that a run which has ended comes with all of its steps.
        let run = self.ask(move |transaction| runs::get(transaction, &id));
        let Some(run) = run.await? else { return Ok(None) };
        let is_same = |(head, _): &(Head, _)| head.started == run.started.as_micros();
        while let Some((head, records)) =
            page(skipped + steps.len() as u64 + 1).await?.filter(is_same)
        {
            for record in records {
                steps.push(decode(&record)?);
            }
            if skipped + steps.len() as u64 >= head.steps {
                return Ok(Some((run, steps)));
            }
        }
        Ok(None)
    }

    async fn listed_runs(&self, filter: Filter) -> Result<Vec<RunRecord>> {
        let (started, id) = &filter.first;
        // Ids that begin alike are ordered by their fingerprints, so a page goes on from the last one's place.
        let (mut next, mut filter) = match id.strip_suffix('\0') {
            Some(last) => (Some(keys::place(*started, last) + " "), filter.clone()),
            None => (Some(keys::moment(*started)), filter.clone()),
        };
        filter.first.1.clear();
        let mut runs = Vec::new();
        while let Some(first) = next.filter(|_| runs.len() < filter.limit) {
            let (filter, count) = (filter.clone(), (filter.limit - runs.len()).min(PAGE as usize));
            let page = move |transaction: &mut Transaction<'_>| {
                listing::page(transaction, &filter, &first, count as u32)
            };
            let (page, rest) = self.ask(page).await?;
            runs.extend(page);
            next = rest;
        }
        Ok(runs)
    }

    async fn release_postponed(&self) -> Result<()> {
        loop {
            let entries = self.list(keys::RELEASES, |_, entries| Ok(entries.to_vec())).await?;
            if entries.is_empty() {
                return Ok(());
            }
            let release = |entry: Arc<Record>| {
                self.ask(move |transaction| {
                    let Some(part) = transaction.get(&entry.key)? else { return Ok(()) };
                    transaction.delete(&entry.key);
                    parts::release(&mut Records::new(transaction), part)
                })
            };
            for some in entries.chunks(PRUNED_AT_ONCE) {
                for job in Vec::from_iter(some.iter().cloned().map(release)) {
                    job.await?;
                }
            }
        }
    }

    async fn prune_all(&self, before: Timestamp) -> Result<usize> {
        let old = self.list(keys::RUNS, move |_, records| {
            let runs =
                records.iter().map(|record| decode(record)).collect::<Result<Vec<RunRecord>>>()?;
            let runs = runs.into_iter();
            Ok(runs.filter(|run| runs::is_old(run, before)).map(|run| run.id).collect())
        });
        let mut pruned = 0;
        for ids in old.await?.chunks(PRUNED_AT_ONCE) {
            let prune =
                |id: String| self.ask(move |transaction| runs::prune(transaction, &id, before));
            for job in Vec::from_iter(ids.iter().cloned().map(prune)) {
                pruned += usize::from(job.await?);
            }
        }
        self.release_postponed().await?;
        self.list(keys::IMPORTS, delete_orphans).await?;
        self.list(keys::DRIVERS, |transaction, records| {
            let ids = records.iter().filter_map(|record| keys::driver_of(&record.key));
            ids.map(|driver| oust(transaction, driver)).collect()
        })
        .await?;
        Ok(pruned)
    }
}

/// Deletes the settled writes that conversations brought along from runs which are not in the journal.
fn delete_orphans(transaction: &mut Transaction<'_>, entries: &[Arc<Record>]) -> Result<Vec<()>> {
    for stored in writes::named(transaction, entries)? {
        let head = stored.write.run.as_deref().map(|run| keys::Run::of(run).head());
        if !stored.write.is_in_doubt() && head.is_some_and(|key| transaction.record(&key).is_none())
        {
            stored.delete(transaction);
        }
    }
    Ok(Vec::new())
}

impl Ledger for Adapter {
    fn has_recorded<'a>(&'a self, write: &'a Write) -> Stored<'a, bool> {
        has_recorded(self, write)
    }

    fn find(&self, id: Option<Id>, claims: &[Id]) -> Stored<'_, Vec<Write>> {
        let claims = claims.to_vec();
        self.ask(move |transaction| writes::find(transaction, id, &claims))
    }

    fn writes<'a>(&'a self, run: &'a str) -> Stored<'a, Vec<Write>> {
        Box::pin(self.writes_of(run))
    }

    fn family(&self, family: Id, limit: u16) -> Stored<'_, Vec<Write>> {
        self.ask(move |transaction| writes::of_family(transaction, family, limit))
    }

    fn put(&self, write: Write, replaces: u64) -> Stored<'static, bool> {
        let is_import = write.run.as_deref() != self.run.as_deref();
        let stored = StoredWrite { order: self.next_order(), is_import, write };
        let unlogged = self.run.clone().filter(|_| self.is_creator);
        self.ask(move |transaction| {
            writes::put(transaction, &stored, replaces, unlogged.as_deref())
        })
    }
}

impl journal::Backend for Adapter {
    fn open<'a>(&'a self, id: &'a str, new: Option<RunRecord>) -> Stored<'a, Opening> {
        Box::pin(self.take(id, new))
    }

    fn append(&self, run: &str, step: StepRecord) -> Stored<'static, ()> {
        let amount = step.usage().map_or(0, |usage| usage.cost_billionths);
        let change = step.amendment();
        let (run, cost, step) = (run.to_owned(), (Charge::minute(step.ended), amount), json(&step));
        self.ask(move |transaction| {
            change.iter().try_for_each(|change| runs::amend(transaction, &run, change))?;
            runs::append(transaction, &run, step.as_ref().map_err(Clone::clone)?, cost)
        })
    }

    fn append_derivable(&self, run: &str, step: StepRecord) -> Stored<'static, ()> {
        // The record shares the next commit. If it is given up, the fence stops all that follows it.
        let Some(fence) = &self.fence else { return self.append(run, step) };
        drop(self.append(run, step));
        Box::pin(ready(fence.admit()))
    }

    fn add_event(&self, run: &str, event: Event) {
        if let (run, Ok(event)) = (run.to_owned(), json(&event)) {
            drop(self.ask(move |transaction| runs::add_event(transaction, &run, &event)));
        }
    }

    fn events(&self, run: &str, first: u64) -> Stored<'_, Vec<Event>> {
        let (keys, range) = (keys::Run::of(run), (first.max(1), EVENTS_AT_ONCE.into()));
        let page = self.ask(move |transaction| {
            runs::page(transaction, keys, (&keys.events(), |head| head.events), range)
        });
        Box::pin(async move {
            let records = page.await?.map(|(_, records)| records).unwrap_or_default();
            let numbered = records.iter().zip(range.0..=u64::MAX);
            numbered.map(|(record, number)| Ok(Event { number, ..decode(record)? })).collect()
        })
    }

    fn amend(&self, run: &str, change: Amendment) -> Stored<'static, ()> {
        let run = run.to_owned();
        self.ask(move |transaction| runs::amend(transaction, &run, &change))
    }

    fn is_driven(&self, run: &str) -> Stored<'static, bool> {
        let keys = keys::Run::of(run);
        self.ask(move |transaction| runs::is_driven(transaction, keys))
    }

    fn runs(&self, filter: Filter) -> Stored<'_, Vec<RunRecord>> {
        Box::pin(self.listed_runs(filter))
    }

    fn run<'a>(&'a self, id: &'a str) -> Stored<'a, Option<RunRecord>> {
        let id = id.to_owned();
        self.ask(move |transaction| runs::get(transaction, &id))
    }

    fn shelve(&self, _: ShelfAccess, work: ShelfWork) -> Stored<'_, Box<dyn Any + Send>> {
        let job = self.ask(move |transaction| {
            let mut records = Records::new(transaction);
            Ok((work(&mut records)?, records.has_postponed))
        });
        Box::pin(async {
            let (output, has_postponed) = job.await?;
            if has_postponed {
                self.release_postponed().await?;
            }
            Ok(output)
        })
    }

    fn steps<'a>(
        &'a self,
        run: &'a str,
        skipped: u64,
    ) -> Stored<'a, Option<(RunRecord, Vec<StepRecord>)>> {
        Box::pin(self.history(run, skipped))
    }

    fn recent(&self) -> &RecentRuns {
        &self.recent.0
    }

    fn unsettled(&self) -> Stored<'_, Vec<Write>> {
        Box::pin(self.listed_writes(keys::DOUBTS))
    }

    fn spent(&self, account: Id, minute: i64) -> Stored<'_, u64> {
        self.ask(move |transaction| spending::since(transaction, account, minute))
    }

    fn prune(&self, before: Timestamp) -> Stored<'_, usize> {
        Box::pin(self.prune_all(before))
    }

    fn flush(&self) -> Stored<'_, ()> {
        self.ask(|transaction| {
            transaction.await_commit();
            Ok(())
        })
    }
}
