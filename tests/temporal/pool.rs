//! Worker processes on a task queue of their own. Each is this binary, running [`worker`].

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use resilience::temporal::sdk::{ClientOptions, ConnectionOptions, GrpcCompression, Url};
use resilience::temporal::{self, Client, Handle, Temporal, Worker};
use resilience::{CallError, Run, register_secret};
use serde::{Deserialize, Serialize};

use crate::service::Service;
use crate::shop::{SECRET, Shop, follow};

const ORDERS: &str = "TEMPORAL_TEST_WORKER";

#[derive(Serialize, Deserialize)]
struct Orders {
    queue: String,
    service: std::net::SocketAddr,
    version: Version,
}

/// The code that a worker runs.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Version {
    First,
    /// Its workflow begins with another call, and its agent `brief` has a higher limit.
    Second,
}

pub(crate) fn address() -> String {
    format!("http://{}", std::env::var("TEMPORAL_ADDRESS").expect("run this through .ci/temporal"))
}

pub(crate) async fn sdk() -> temporal::sdk::Client {
    let connection = ConnectionOptions::new(Url::parse(&address()).unwrap())
        .grpc_compression(GrpcCompression::None)
        .build();
    temporal::sdk::Client::connect(connection, ClientOptions::new("default").build()).await.unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "the entry point of the worker processes"]
async fn worker() {
    let Ok(orders) = std::env::var(ORDERS) else { return };
    let Orders { queue, service, version } = serde_json::from_str(&orders).unwrap();
    register_secret(SECRET);
    let (shop, is_new) = (Shop { service }, version == Version::Second);
    let versioned = async move |run: &Run<Temporal>, plan: String| {
        follow(run, if is_new { format!("quote new; {plan}") } else { plan }).await
    };
    let typed = async |run: &Run<Temporal>, bytes: usize| {
        let outcome = run.call("export", &format!(r#"{{"item": "{bytes}"}}"#)).await?;
        outcome.value::<String>().map(|text| text.len()).map_err(CallError::Failed)
    };
    // The pipe closes when the test ends, however it does.
    let orphaned = tokio::task::spawn_blocking(|| std::io::stdin().lines().count());
    Worker::new(&Client::connect(&address(), queue).await.unwrap())
        .agent("agent", shop.agent().build().unwrap())
        .agent("brief", shop.agent().max_steps(if is_new { 9 } else { 2 }).build().unwrap())
        .agent("hasty", shop.agent().time_limit(Duration::from_secs(8)).build().unwrap())
        .agent("team", crate::team::lead(shop).build().unwrap())
        .agent("seeker", crate::search::seeker(shop).build().unwrap())
        .agent("frugal", crate::limits::frugal(shop).build().unwrap())
        .workflow("workflow", shop.tools(), follow)
        .workflow("versioned", shop.tools(), versioned)
        .workflow("typed", shop.tools(), typed)
        .data(|run| format!("the owner of {run}"))
        .lost_after(Duration::from_secs(3))
        .run_until(async { drop(orphaned.await) })
        .await
        .unwrap();
}

pub(crate) struct Pool {
    pub(crate) service: Service,
    pub(crate) client: Client,
    pub(crate) version: Version,
    pub(crate) queue: String,
    workers: Vec<Child>,
}

impl Pool {
    pub(crate) async fn start(workers: usize) -> Self {
        let queue = format!("queue-{:x}", fastrand::u64(..));
        let client = Client::connect(&address(), &queue).await.unwrap();
        let service = Service::start().await;
        let mut pool =
            Self { service, client, version: Version::First, queue, workers: Vec::new() };
        (0..workers).for_each(|_| pool.add());
        pool
    }

    pub(crate) fn add(&mut self) {
        let orders = Orders {
            queue: self.queue.clone(),
            service: self.service.address,
            version: self.version,
        };
        let worker = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "pool::worker", "--ignored", "--nocapture"])
            .env(ORDERS, serde_json::to_string(&orders).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn();
        self.workers.push(worker.unwrap());
    }

    pub(crate) fn processes(&self) -> Vec<u32> {
        self.workers.iter().map(Child::id).collect()
    }

    pub(crate) fn kill(&mut self, process: u32) {
        for mut worker in self.workers.extract_if(.., |worker| worker.id() == process) {
            worker.kill().unwrap();
            worker.wait().unwrap();
        }
    }

    /// Kills every worker, and starts one of `version`.
    pub(crate) fn replace_all(&mut self, version: Version) {
        self.processes().into_iter().for_each(|process| self.kill(process));
        self.version = version;
        self.add();
    }

    pub(crate) async fn run(&self, name: &str, input: impl Serialize) -> Handle {
        self.client.start(name, input).await.unwrap()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.processes().into_iter().for_each(|process| self.kill(process));
    }
}
