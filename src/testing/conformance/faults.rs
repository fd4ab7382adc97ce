//! A journal whose way to its store fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use tokio::time::sleep;

use super::Checked;
use super::shop::{Shop, call, order};
use crate::Stop;
use crate::store::{self, Change, Error, Options, Record, Scan, Store};

const LEASE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Switches {
    is_cut: AtomicBool,
    /// Of each five commits, one is lost on its way and one on its way back.
    is_lossy: AtomicBool,
    commits: AtomicU32,
}

struct Faulty<S>(S, Arc<Switches>);

impl<S: Store> Store for Faulty<S> {
    async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>, Error> {
        match self.1.is_cut.load(SeqCst) {
            true => Err("cut off".into()),
            false => self.0.read(scans).await,
        }
    }

    async fn commit(&self, version: i64, changes: &[Change]) -> Result<bool, Error> {
        let turn = self.1.is_lossy.load(SeqCst).then(|| self.1.commits.fetch_add(1, SeqCst) % 5);
        if turn == Some(0) || self.1.is_cut.load(SeqCst) {
            return Err("the request was lost".into());
        }
        let is_made = self.0.commit(version, changes).await?;
        if turn == Some(3) { Err("the answer was lost".into()) } else { Ok(is_made) }
    }
}

pub(super) async fn a_commit_without_an_answer_repeats_nothing<S: Store>(
    connect: &impl AsyncFn() -> S,
) -> Checked {
    let (shop, switches) = (Shop::default(), Arc::<Switches>::default());
    let journal = store::open(Faulty(connect().await, Arc::clone(&switches))).await?;
    switches.is_lossy.store(true, SeqCst);
    let (run, tools) = (shop.start(&journal, "lossy").await?, ["charge", "mail", "look"].repeat(3));
    let mut results = Vec::new();
    for (number, tool) in tools.iter().enumerate() {
        results.push(call(&run, tool, number).await?);
    }
    run.finish().await?;
    ensure_eq!(shop.calls(), results, "the calls");
    let history = journal.history("lossy").await?;
    ensure_eq!((history.steps.len(), history.writes.len()), (9, 6), "the steps and the writes");
    ensure_eq!(journal.prune(Duration::ZERO).await?, 1, "the runs pruned");
    Ok(())
}

pub(super) async fn a_lease_is_renewed_then_expires_and_is_fenced<S: Store>(
    connect: &impl AsyncFn() -> S,
) -> Checked {
    let (shop, switches) = (Shop::default(), Arc::<Switches>::default());
    let first =
        Options::new().lease(LEASE).open(Faulty(connect().await, Arc::clone(&switches))).await?;
    let second = store::open(connect().await).await?;
    let old = shop.start(&first, "fenced").await?;
    call(&old, "mail", "before").await?;
    sleep(LEASE).await;
    let start = shop.runner(&second)?.start().id("fenced").scope("fenced");
    ensure_eq!(start.await.err(), Some(Stop::Busy), "taking a run whose driver is alive");

    switches.is_cut.store(true, SeqCst);
    sleep(LEASE).await;
    let new = shop.start(&second, "fenced").await?;
    switches.is_cut.store(false, SeqCst);
    for tool in ["charge", "look"] {
        let is_stopped = matches!(old.call(tool, &order("late")).await, Err(Stop::Journal(_)));
        ensure_eq!(is_stopped, true, "whether a run stops that has lost its lease");
    }
    ensure_eq!(old.finish().await.is_err(), true, "whether it is kept from finishing");
    call(&new, "mail", "before").await?;
    ensure_eq!(shop.calls(), ["mail before", "look late"], "the calls");
    ensure_eq!(first.history("fenced").await?.steps.len(), 1, "the steps");
    new.finish().await?;
    ensure_eq!(second.prune(Duration::ZERO).await?, 1, "the runs pruned");
    Ok(())
}
