//! Serves one run's requests, and kills its process at seeded points until the run has ended.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

use crate::audit::{Fault, audit};
use crate::service::{Ledger, Phase, Request, receive};
use crate::victim::{Ending, ORDERS, Orders, Protection, Script};

pub(crate) const SIGKILL: i32 = 9;

/// After this many kills a run is left to end, since one with no journal starts over each time.
const MOST_KILLS: usize = 12;

/// Where a kill falls, in relation to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Moment {
    /// It is sent, and never lands.
    Before,
    /// It is sent, and lands when the next process may already be looking for it.
    During,
    /// It has landed, and has not been answered.
    After,
    /// Within 3 ms of its answer, while the process records it and the next call's intent.
    Between,
}

impl Moment {
    pub(crate) const ALL: [Self; 4] = [Self::Before, Self::During, Self::After, Self::Between];
}

#[derive(Debug)]
pub(crate) struct Kill {
    pub(crate) phase: Phase,
    pub(crate) moment: Moment,
}

#[derive(Debug)]
#[expect(dead_code, reason = "a failed test prints all of it")]
pub(crate) struct Trial {
    seed: u64,
    pub(crate) faults: Vec<Fault>,
    pub(crate) kills: Vec<Kill>,
    script: Script,
    ledger: Ledger,
    ending: Ending,
}

#[derive(Clone, Copy)]
struct Plan {
    /// How many requests are served first. With `None` the kill comes while the process starts.
    spared: Option<usize>,
    moment: Moment,
    lag: Duration,
}

pub(crate) async fn trial(seed: u64, protection: Protection) -> Trial {
    let script = Script { is_agent: seed & 1 == 1, aborts: seed & 2 == 2, protection };
    let directory = tempfile::tempdir().unwrap();
    let journal = directory.path().join("journal.db");
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut ledger, mut kills) = (Ledger::default(), Vec::new());
    let ending = loop {
        let plan = (kills.len() < MOST_KILLS).then(|| Plan {
            spared: random.usize(..10).checked_sub(1),
            moment: random.choice(Moment::ALL).unwrap(),
            lag: Duration::from_micros(random.u64(..3000)),
        });
        match life(&journal, script, &mut ledger, plan).await {
            Ok(ending) => break ending,
            Err(kill) => kills.push(kill),
        }
    };
    ledger.close();
    // A run that has ended does nothing more, however often it is started.
    if protection == Protection::Full {
        life(&journal, script, &mut ledger, None).await.unwrap();
    }
    Trial { seed, faults: audit(script, &ledger, &ending), kills, script, ledger, ending }
}

/// One process, from its start to the end of the run or to its death.
async fn life(
    journal: &Path,
    script: Script,
    ledger: &mut Ledger,
    plan: Option<Plan>,
) -> Result<Ending, Kill> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let service = listener.local_addr().unwrap();
    let mut child = spawn(&Orders { journal: journal.to_owned(), service, script });
    ledger.greet();
    if let Some(Plan { spared: None, lag, .. }) = plan {
        tokio::time::sleep(lag * 20).await;
        return Err(kill(child, Phase::Start, Moment::Before).await);
    }
    let mut served = 0;
    loop {
        let mut stream = tokio::select! {
            accepted = listener.accept() => accepted.unwrap().0,
            status = child.wait() => panic!("the child ended by itself: {status:?}"),
        };
        let request: Request = receive(&mut stream).await;
        let (phase, received) = (request.phase(), Instant::now());
        ledger.see(&request);
        if let Request::End(ending) = request {
            kill(child, phase, Moment::After).await;
            return Ok(ending);
        }
        // A rollback is short and comes last, so its requests count for more.
        served += if phase == Phase::Rollback { 3 } else { 1 };
        let due = plan.filter(|plan| plan.spared < Some(served));
        match due.map(|plan| plan.moment) {
            Some(Moment::Before) => {}
            Some(Moment::During) => ledger.delay(request, received),
            Some(Moment::After) => _ = ledger.answer(request),
            Some(Moment::Between) | None => {
                stream.write_all(ledger.answer(request).to_string().as_bytes()).await.unwrap();
                stream.shutdown().await.unwrap();
            }
        }
        if let Some(Plan { moment, lag, .. }) = due {
            // Tokio's timers are too coarse for this.
            std::thread::sleep(lag);
            return Err(kill(child, phase, moment).await);
        }
    }
}

fn spawn(orders: &Orders) -> Child {
    Command::new(std::env::current_exe().unwrap())
        .args(["child", "--exact", "--ignored", "--nocapture"])
        .env(ORDERS, serde_json::to_string(orders).unwrap())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

async fn kill(mut child: Child, phase: Phase, moment: Moment) -> Kill {
    child.start_kill().unwrap();
    assert_eq!(child.wait().await.unwrap().signal(), Some(SIGKILL));
    Kill { phase, moment }
}
