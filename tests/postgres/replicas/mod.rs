//! Three processes share a journal while they and its server are killed, paused and restarted.
//! No other test can run meanwhile.

mod audit;
mod bank;
mod fleet;
mod replica;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::journal::RunStatus;
use resilience::{Decision, Journal};
use tokio::process::Command;
use tokio::time::{Instant, sleep};

use self::audit::{Findings, audit, duplicates};
use self::fleet::{Fleet, REPLICAS};
use self::replica::{LEASE, Setup};
use crate::{connect, fresh, setting};

/// How many tickets are sent just before each fault.
const WAVE: u32 = 18;

/// How long no run may finish before the rest count as stuck.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    /// SIGSTOP until the others have finished the replica's runs.
    LongPause,
    /// SIGSTOP for one to two leases, so that the replica wakes while the others take over.
    ShortPause,
    /// A graceful shutdown and a new process.
    Redeploy(usize),
    /// A restart of the server in this mode of `pg_ctl`.
    Database(&'static str),
}

const FAULTS: [Fault; 9] = [
    Fault::LongPause,
    Fault::Kill,
    Fault::Database("immediate"),
    Fault::Redeploy(0),
    Fault::Redeploy(1),
    Fault::Redeploy(2),
    Fault::ShortPause,
    Fault::Database("fast"),
    Fault::Kill,
];

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server"]
async fn three_replicas_finish_every_run_once() {
    let runs = std::env::var("REPLICA_RUNS").map(|runs| runs.parse().unwrap());
    let mut campaign = Campaign::start(true).await;
    let runs = runs.unwrap_or(WAVE * FAULTS.len() as u32);
    for fault in FAULTS.into_iter().cycle().take(runs.div_ceil(WAVE) as usize) {
        campaign.strike(fault, WAVE.min(runs - campaign.tickets)).await;
    }
    assert_eq!(campaign.end().await, Findings::default());
    assert!(campaign.fleet.log.lock().unwrap().resumed > 0, "no fault has met a run");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server"]
async fn without_the_fence_a_paused_replica_repeats_a_write() {
    let mut campaign = Campaign::start(false).await;
    let mut duplicated = Vec::new();
    while duplicated.is_empty() {
        assert!(campaign.faults.len() < 12, "nothing was done twice");
        campaign.strike(Fault::LongPause, WAVE).await;
        sleep(LEASE).await;
        duplicated = duplicates(&campaign.books.lock().unwrap().entries);
    }
    println!("{} pauses without the fence repeated {duplicated:?}", campaign.faults.len());
}

struct Campaign {
    fleet: Fleet,
    books: Arc<Mutex<bank::Books>>,
    journal: Journal,
    tickets: u32,
    faults: Vec<Fault>,
    began: Instant,
}

impl Campaign {
    async fn start(is_fenced: bool) -> Self {
        let (url, (bank, books)) = (fresh("POSTGRES_URL"), bank::open().await);
        let journal = connect(&url).await;
        let fleet = Fleet::start(&Setup { url, bank, is_fenced }).await;
        Self { fleet, books, journal, tickets: 0, faults: Vec::new(), began: Instant::now() }
    }

    /// Spreads `count` new tickets over the replicas, and causes `fault` while those work on them.
    async fn strike(&mut self, fault: Fault, count: u32) {
        let booked = |books: &Mutex<bank::Books>| books.lock().unwrap().entries.len();
        let goal = booked(&self.books) + fastrand::usize(1..=count as usize);
        for ticket in self.tickets..self.tickets + count {
            self.fleet.send(ticket, ticket as usize % REPLICAS).await;
        }
        self.tickets += count;
        let sent = Instant::now();
        while booked(&self.books) < goal && sent.elapsed() < LEASE * 5 {
            sleep(Duration::from_millis(2)).await;
        }
        sleep(Duration::from_millis(fastrand::u64(..100))).await;
        let victim = fastrand::usize(..REPLICAS);
        match fault {
            Fault::Kill => self.fleet.crash(victim).await,
            Fault::LongPause | Fault::ShortPause => {
                self.fleet.signal(victim, "STOP").await;
                sleep(LEASE.mul_f64(1.0 + fastrand::f64())).await;
                if matches!(fault, Fault::LongPause) {
                    self.await_runs().await;
                }
                self.fleet.signal(victim, "CONT").await;
            }
            Fault::Redeploy(replica) => self.fleet.redeploy(replica).await,
            Fault::Database(mode) => {
                let mut restart = Command::new(setting("POSTGRES_CONTROL"));
                assert!(restart.args(["restart", "-m", mode]).status().await.unwrap().success());
            }
        }
        self.faults.push(fault);
        self.act_as_users().await;
    }

    async fn act_as_users(&mut self) {
        self.fleet.resend_unaccepted().await;
        for run in self.journal.runs().status(RunStatus::Suspended).await.unwrap() {
            for call in self.journal.history(&run.id).await.unwrap().approvals() {
                self.journal.decide(&call, Decision::Approve).await.unwrap();
            }
        }
    }

    /// Waits until every run has finished, or none does any more.
    async fn await_runs(&mut self) {
        let (mut finished, mut progressed) = (0, Instant::now());
        while finished < self.tickets as usize && progressed.elapsed() < PATIENCE {
            self.act_as_users().await;
            sleep(Duration::from_millis(200)).await;
            let now = self.journal.runs().status(RunStatus::Finished).await.unwrap().len();
            if now > finished {
                (finished, progressed) = (now, Instant::now());
            }
        }
    }

    async fn end(&mut self) -> Findings {
        self.await_runs().await;
        for replica in 0..REPLICAS {
            self.fleet.terminate(replica).await;
        }
        let (took, books) =
            (self.began.elapsed(), std::mem::take(&mut *self.books.lock().unwrap()));
        let findings = audit(self.tickets, &books.entries, &self.journal).await;
        let log = self.fleet.log.lock().unwrap();
        println!("{} runs and {} faults in {took:.0?}", self.tickets, self.faults.len());
        println!("{} resumed by recovery, {} stopped by the fence", log.resumed, log.fenced);
        let bank::Books { entries, lookups, too_late } = books;
        println!("{} effects, {lookups} lookups, {too_late} requests too late", entries.len());
        findings
    }
}
