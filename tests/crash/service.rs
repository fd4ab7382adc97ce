//! The ledger service. It does whatever it is asked, as often as it is asked.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::victim::Ending;

/// How long a request of a killed process may stay under way.
pub(crate) const LATENESS: Duration = Duration::from_millis(300);

pub(crate) const FIRST_ROWS: &str = "old rows";

/// Rows that the service refuses.
pub(crate) const BAD_ROWS: &str = "bad rows";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// A model call, a read or a workflow's own step, by its label. Answered by the rows.
    Read(String),
    Apply(Entry),
    /// Whether there is an entry of this name and key.
    Find(String, String),
    /// The rows, for a snapshot.
    Rows,
    End(Ending),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) key: String,
    /// What the table holds afterwards, if it changes the table.
    pub(crate) rows: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Start,
    Read,
    Write,
    Lookup,
    Rollback,
    End,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) entries: Vec<Entry>,
    /// Calls that were made again after their process had gone on to another.
    pub(crate) repeated: Vec<String>,
    late: Vec<(Instant, Entry)>,
    finished: BTreeSet<String>,
    current: Option<String>,
}

impl Request {
    pub(crate) async fn send<T: DeserializeOwned>(self, service: SocketAddr) -> T {
        let mut stream = TcpStream::connect(service).await.unwrap();
        stream.write_all(&serde_json::to_vec(&self).unwrap()).await.unwrap();
        stream.shutdown().await.unwrap();
        receive(&mut stream).await
    }

    pub(crate) fn phase(&self) -> Phase {
        match self {
            Self::Read(_) => Phase::Read,
            Self::Apply(entry) if entry.name.starts_with("undo") => Phase::Rollback,
            Self::Apply(_) | Self::Rows => Phase::Write,
            Self::Find(..) => Phase::Lookup,
            Self::End(_) => Phase::End,
        }
    }
}

pub(crate) async fn receive<T: DeserializeOwned>(stream: &mut TcpStream) -> T {
    let mut json = Vec::new();
    stream.read_to_end(&mut json).await.unwrap();
    serde_json::from_slice(&json).unwrap()
}

impl Ledger {
    /// A new process has made no call yet.
    pub(crate) fn greet(&mut self) {
        self.current = None;
    }

    /// Takes note of a request, whatever becomes of it.
    pub(crate) fn see(&mut self, request: &Request) {
        let now = Instant::now();
        for (_, entry) in self.late.extract_if(.., |(due, _)| *due <= now).collect::<Vec<_>>() {
            self.apply(entry);
        }
        let call = match request {
            Request::Read(label) => label.clone(),
            Request::Apply(entry) => entry.key.clone(),
            Request::End(_) => String::new(),
            Request::Find(..) | Request::Rows => return,
        };
        if self.finished.contains(&call) {
            self.repeated.push(format!("{request:?}"));
        }
        self.finished.extend(self.current.replace(call.clone()).filter(|last| *last != call));
    }

    pub(crate) fn answer(&mut self, request: Request) -> Value {
        match request {
            Request::Read(_) | Request::Rows => json!(self.rows()),
            Request::Apply(entry) => json!(self.apply(entry)),
            Request::Find(name, key) => json!(self.has(&name, &key)),
            Request::End(_) => Value::Null,
        }
    }

    /// Lets a request land only when its process has been dead for a while.
    pub(crate) fn delay(&mut self, request: Request, received: Instant) {
        if let Request::Apply(entry) = request {
            self.late.push((received + LATENESS, entry));
        }
    }

    /// Lands all that is still under way.
    pub(crate) fn close(&mut self) {
        for (_, entry) in std::mem::take(&mut self.late) {
            self.apply(entry);
        }
    }

    pub(crate) fn rows(&self) -> &str {
        self.entries.iter().rev().find_map(|entry| entry.rows.as_deref()).unwrap_or(FIRST_ROWS)
    }

    fn has(&self, name: &str, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.name == name && entry.key == key)
    }

    /// Returns whether it was accepted. Only reservations honour their idempotency key.
    fn apply(&mut self, entry: Entry) -> bool {
        let is_accepted = entry.rows.as_deref() != Some(BAD_ROWS);
        if is_accepted && !(entry.name == "reserve" && self.has(&entry.name, &entry.key)) {
            self.entries.push(entry);
        }
        is_accepted
    }
}
