//! Starts and signals the replicas, and stands in for their clients.

use std::collections::{HashMap, HashSet};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::Instant;

use super::replica::{SETUP, Setup};

pub(super) const REPLICAS: usize = 3;

/// How long a client waits for a ticket to be accepted before it tries another replica.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(2);

/// What the replicas have printed.
#[derive(Default)]
pub(super) struct Log {
    pub(super) accepted: HashSet<u32>,
    pub(super) resumed: usize,
    pub(super) fenced: usize,
}

pub(super) struct Fleet {
    setup: String,
    replicas: Vec<Child>,
    /// When each ticket was last sent.
    sent: HashMap<u32, Instant>,
    pub(super) log: Arc<Mutex<Log>>,
}

impl Fleet {
    pub(super) async fn start(setup: &Setup) -> Self {
        let (setup, (replicas, sent, log)) =
            (serde_json::to_string(setup).unwrap(), <_>::default());
        let mut fleet = Self { setup, replicas, sent, log };
        for _ in 0..REPLICAS {
            let replica = fleet.spawn().await;
            fleet.replicas.push(replica);
        }
        fleet
    }

    async fn spawn(&self) -> Child {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "replicas::replica::process", "--nocapture", "--quiet"]);
        command.env(SETUP, &self.setup).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut replica = command.kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(replica.stdout.take().unwrap()).lines();
        while lines.next_line().await.unwrap().expect("a replica did not start") != "ready" {}
        let log = Arc::clone(&self.log);
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let mut log = log.lock().unwrap();
                log.accepted
                    .extend(line.strip_prefix("accepted ").map(|n| n.parse::<u32>().unwrap()));
                log.resumed += usize::from(line == "resumed");
                log.fenced += usize::from(line == "fenced");
            }
        });
        replica
    }

    pub(super) async fn send(&mut self, ticket: u32, replica: usize) {
        self.sent.insert(ticket, Instant::now());
        let input = self.replicas[replica].stdin.as_mut().unwrap();
        input.write_all(format!("{ticket}\n").as_bytes()).await.expect("a replica has died");
    }

    /// A ticket that has been accepted is never sent again, so only recovery can finish it.
    pub(super) async fn resend_unaccepted(&mut self) {
        let accepted = self.log.lock().unwrap().accepted.clone();
        self.sent.retain(|ticket, _| !accepted.contains(ticket));
        for (ticket, sent) in self.sent.clone() {
            if sent.elapsed() > CLIENT_TIMEOUT {
                self.send(ticket, fastrand::usize(..REPLICAS)).await;
            }
        }
    }

    pub(super) async fn signal(&self, replica: usize, name: &str) {
        let kill = format!("kill -{name} {}", self.replicas[replica].id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }

    pub(super) async fn crash(&mut self, replica: usize) {
        self.replicas[replica].kill().await.unwrap();
        self.replicas[replica] = self.spawn().await;
    }

    pub(super) async fn redeploy(&mut self, replica: usize) {
        self.terminate(replica).await;
        self.replicas[replica] = self.spawn().await;
    }

    pub(super) async fn terminate(&mut self, replica: usize) {
        self.signal(replica, "TERM").await;
        assert!(self.replicas[replica].wait().await.unwrap().success(), "a shutdown was not clean");
    }
}
