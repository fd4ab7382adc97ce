//! The ledger service. It does whatever it is asked, as often as it is asked.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use resilience::ToolError;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Verb {
    Read,
    Apply,
    Find,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) verb: Verb,
    pub(crate) run: String,
    /// Such as `charge order`.
    pub(crate) entry: String,
    pub(crate) process: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// It takes effect, and is never answered.
    LostReply,
    /// It takes no effect, and is never answered.
    LostRequest,
    /// It is refused with this HTTP status.
    Status(u16),
}

#[derive(Default)]
struct Ledger {
    seen: Vec<Request>,
    applied: Vec<Request>,
    faults: HashMap<String, Fault>,
    latency_ms: u64,
}

#[derive(Clone)]
pub(crate) struct Service {
    pub(crate) address: SocketAddr,
    ledger: Arc<Mutex<Ledger>>,
}

impl Request {
    /// Answers whether the entry is there.
    pub(crate) async fn send(self, service: SocketAddr) -> Result<bool, ToolError> {
        let mut stream = TcpStream::connect(service).await.unwrap();
        stream.write_all(&serde_json::to_vec(&self).unwrap()).await.unwrap();
        stream.shutdown().await.unwrap();
        match stream.read_u16().await.unwrap() {
            200 => Ok(true),
            204 => Ok(false),
            status => Err(ToolError::from_http(status, &Default::default(), "")),
        }
    }
}

impl Service {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let service = Self { address: listener.local_addr().unwrap(), ledger: Arc::default() };
        let serving = service.clone();
        tokio::spawn(async move {
            loop {
                tokio::spawn(serving.clone().serve(listener.accept().await.unwrap().0));
            }
        });
        service
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    async fn serve(self, mut stream: TcpStream) {
        let mut json = Vec::new();
        let _ = stream.read_to_end(&mut json).await;
        let Ok(request) = serde_json::from_slice::<Request>(&json) else { return };
        let (fault, latency_ms) = {
            let mut ledger = self.ledger();
            ledger.seen.push(request.clone());
            let fault = (request.verb != Verb::Find).then(|| ledger.faults.remove(&request.entry));
            (fault.flatten(), ledger.latency_ms)
        };
        let travel = || sleep(Duration::from_millis(fastrand::u64(..=latency_ms)));
        travel().await;
        if request.verb == Verb::Apply && matches!(fault, None | Some(Fault::LostReply)) {
            self.ledger().applied.push(request.clone());
        }
        let status = match fault {
            Some(Fault::LostReply | Fault::LostRequest) => std::future::pending().await,
            Some(Fault::Status(status)) => status,
            None if request.verb == Verb::Find
                && !self.applied(&request.run).contains(&request.entry) =>
            {
                204
            }
            None => 200,
        };
        travel().await;
        let _ = stream.write_u16(status).await;
    }

    /// The next request for `entry` meets `fault`.
    pub(crate) fn fail(&self, entry: &str, fault: Fault) {
        self.ledger().faults.insert(entry.to_owned(), fault);
    }

    /// Each way takes up to this long.
    pub(crate) fn set_latency(&self, milliseconds: u64) {
        self.ledger().latency_ms = milliseconds;
    }

    /// What a run has done, in order.
    pub(crate) fn applied(&self, run: &str) -> Vec<String> {
        let ledger = self.ledger();
        ledger
            .applied
            .iter()
            .filter(|request| request.run == run)
            .map(|request| request.entry.clone())
            .collect()
    }

    pub(crate) fn seen(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.ledger().seen.iter().filter(|request| matches(request)).cloned().collect()
    }

    /// How often `entry` was sent, lookups aside.
    pub(crate) fn count(&self, entry: &str) -> usize {
        self.seen(|request| request.verb != Verb::Find && request.entry == entry).len()
    }

    /// Waits for the first request for `entry`, and returns the process that sent it.
    pub(crate) async fn sender_of(&self, entry: &str) -> u32 {
        let first = async {
            loop {
                if let Some(request) = self.seen(|request| request.entry == entry).first() {
                    return request.process;
                }
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(Duration::from_secs(120), first).await.expect(entry)
    }
}
