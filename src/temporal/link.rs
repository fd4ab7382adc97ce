//! An activity's way to the ledger, which its workflow holds.
//!
//! A put is a signal, which is durable once Temporal has taken it, and then a query for its receipt.
//! An update would do both at once, but a workflow may have only 2,000 of those.

use std::collections::VecDeque;
use std::future::ready;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use resilience_core::id::Id;
use resilience_core::output::Output;
use resilience_core::write::{JournalError, Ledger, Stored, Write, WriteState};
use serde::de::DeserializeOwned;

use super::rpc::{self, Execution};
use super::wire::{Need, PAYLOAD, Put, Question, check_size, encode, has_secret, size};

#[derive(Clone)]
pub(super) struct Link(Arc<Inner>);

struct Inner {
    workflow: Execution,
    activity: u64,
    outbox: Mutex<Outbox>,
    /// Keeps the puts in order.
    sending: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Outbox {
    unsent: VecDeque<Put>,
    receipts: Vec<bool>,
    /// The version of the write that the workflow knows this activity to be running.
    running: Option<u64>,
    /// The run's claims when the activity was started, until a put shows whether they have changed.
    claims: Option<Vec<Id>>,
}

impl Link {
    pub(super) fn new(workflow: Execution, activity: u64, claims: Option<Vec<Id>>) -> Self {
        let outbox = Mutex::new(Outbox { claims, ..Outbox::default() });
        Self(Arc::new(Inner { workflow, activity, outbox, sending: Default::default() }))
    }

    fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.0.outbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The puts that have to go along with the activity's result.
    pub(super) fn unsent(&self) -> Vec<Put> {
        let mut puts = Vec::from(self.outbox().unsent.clone());
        // A success and its delivery arrive together, so the history needs the result only once.
        if let [success, delivery] = &mut puts[..]
            && success.write.is_under_way()
            && success.write.version == delivery.replaces
        {
            std::mem::swap(&mut success.write, &mut delivery.write);
            puts.pop();
        }
        puts
    }

    pub(super) async fn read<T: DeserializeOwned>(&self, need: Need) -> Result<T, JournalError> {
        self.flush().await?;
        self.ask(need).await
    }

    async fn ask<T: DeserializeOwned>(&self, need: Need) -> Result<T, JournalError> {
        rpc::ask(&self.0.workflow, Question::Of(self.0.activity, need)).await
    }

    pub(super) async fn flush(&self) -> Result<(), JournalError> {
        let _turn = self.0.sending.lock().await;
        loop {
            let Some(put) = self.outbox().unsent.front().cloned() else { return Ok(()) };
            rpc::put(&self.0.workflow, &put).await?;
            let is_taken: bool = self.ask(Need::Receipt(put.number)).await?;
            let is_running = put.write.is_under_way();
            let mut outbox = self.outbox();
            outbox.unsent.pop_front();
            outbox.receipts.push(is_taken);
            outbox.running = (is_taken && is_running).then_some(put.write.version);
        }
    }
}

/// Readies a write for the history.
fn fit(mut write: Write) -> Result<Write, JournalError> {
    if size(&write) > PAYLOAD
        && let Some(result) = &mut write.result
    {
        let bytes = result.text().len();
        *result = Output::missing(&format!(
            "It was done. Its result of {bytes} bytes was too large to keep."
        ));
    }
    check_size("the write's record", &write)?;
    // Scrubbing would not do: `verify` and the compensation need the very same values.
    if has_secret(&encode(&write)?) {
        return Err(JournalError::new(
            "the write's arguments or snapshot hold a registered secret, which must not enter Temporal's history",
        ));
    }
    Ok(write)
}

impl Ledger for Link {
    fn find(&self, id: Option<Id>, claims: &[Id]) -> Stored<'_, Vec<Write>> {
        let are_free = |taken: &Vec<Id>| !claims.iter().any(|claim| taken.contains(claim));
        if id.is_none() && self.outbox().claims.as_ref().is_some_and(are_free) {
            return Box::pin(ready(Ok(Vec::new())));
        }
        Box::pin(self.read(Need::Find(id, claims.to_vec())))
    }

    fn family(&self, family: Id, limit: u16) -> Stored<'_, Vec<Write>> {
        Box::pin(self.read(Need::Family(family, limit)))
    }

    fn writes<'a>(&'a self, _run: &'a str) -> Stored<'a, Vec<Write>> {
        Box::pin(self.read(Need::Writes))
    }

    fn put(&self, write: Write, replaces: u64) -> Stored<'static, bool> {
        let write = match fit(write) {
            Ok(write) => write,
            Err(error) => return Box::pin(ready(Err(error))),
        };
        let mut outbox = self.outbox();
        outbox.claims = None;
        // A success can travel with the activity's result, since nobody else may change a running write.
        // If that result is lost, the write still reads as running, and so becomes a doubt.
        let can_wait = matches!(write.state, WriteState::Done | WriteState::Undone)
            && outbox.unsent.is_empty()
            && outbox.running == Some(replaces);
        let number = outbox.receipts.len() + outbox.unsent.len();
        outbox.unsent.push_back(Put { activity: self.0.activity, number, write, replaces });
        if can_wait {
            return Box::pin(ready(Ok(true)));
        }
        let link = self.clone();
        Box::pin(async move {
            link.flush().await?;
            Ok(link.outbox().receipts.get(number) == Some(&true))
        })
    }

    fn notices_losses(&self) -> bool {
        true
    }
}
