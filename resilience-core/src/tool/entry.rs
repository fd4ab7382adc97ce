//! One write's record while somebody works on it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::execute::Halt;
use super::mount::Mounted;
use super::{Call, JournalError, Ledger, Write, WriteState};
use crate::error::ToolError;
use crate::id::Id;
use crate::sync::{BoxFuture, lock};
use crate::time::Timestamp;

/// How long the ledger is expected to need, at most, to record that an attempt starts.
const SLACK: Duration = Duration::from_millis(250);

/// A write, and the ledger that keeps it.
pub(super) struct Entry {
    ledger: Arc<dyn Ledger>,
    write: Mutex<Write>,
}

/// An entry that is being worked on. Dropped in mid-attempt, it leaves a doubt behind.
pub(super) struct Open(pub(super) Arc<Entry>);

impl Write {
    /// Makes it a write of the run that `call` belongs to, which now answers for it.
    pub(super) fn pass_to(&mut self, call: &Call<'_>) {
        if self.run.as_deref() != call.caller.run.as_deref() {
            self.run = call.caller.run.as_deref().map(str::to_owned);
            self.steps = call.step.into_iter().collect();
        }
    }
    /// A write that has not been started or stored.
    pub(super) fn blank(call: &Call<'_>, tool: &Mounted, asked: Id, arguments: String) -> Self {
        let caller = call.caller;
        Self {
            id: Id::random(),
            state: WriteState::NotDone,
            called: tool.name().to_owned(),
            tool: tool.name().to_owned(),
            arguments,
            effect: tool.effect,
            run: caller.run.as_deref().map(str::to_owned),
            scope: caller.scope.as_deref().map(str::to_owned),
            started: Timestamp::now(),
            result: None,
            error: None,
            snapshot: None,
            version: 0,
            holds: Vec::new(),
            steps: call.step.into_iter().collect(),
            asked,
            compensable: tool.options.compensate,
            ends: None,
            settling: Duration::ZERO,
            was_settled: false,
            may_be_foreign: false,
        }
    }
}

impl Entry {
    pub(super) fn read<T>(&self, read: impl FnOnce(&Write) -> T) -> T {
        read(&lock(&self.write))
    }

    pub(super) fn submit(
        &self,
        change: impl FnOnce(&mut Write),
    ) -> BoxFuture<'static, Result<bool, JournalError>> {
        let mut write = lock(&self.write);
        change(&mut write);
        if write.is_void() && write.version == 0 {
            return Box::pin(std::future::ready(Ok(true)));
        }
        let replaces = write.renew();
        let put = self.ledger.put(write.clone(), replaces);
        if write.is_void() {
            write.version = 0;
        }
        put
    }

    /// Changes the write, and waits until that is durable.
    pub(super) async fn save(&self, change: impl FnOnce(&mut Write)) -> Result<(), Unsaved> {
        if self.submit(change).await.map_err(Unsaved::Journal)? {
            Ok(())
        } else {
            Err(Unsaved::Contended)
        }
    }

    /// Stores the write's first snapshot. One that the ledger refuses must not spoil later puts.
    pub(super) async fn keep_snapshot(&self, snapshot: String) -> Result<(), Unsaved> {
        let (version, is_first) = self.read(|write| (write.version, write.snapshot.is_none()));
        let saved = self.save(|write| _ = write.snapshot.get_or_insert(snapshot)).await;
        if saved.is_err() && is_first {
            let mut write = lock(&self.write);
            (write.version, write.snapshot) = (version, None);
        }
        saved
    }
}

pub(super) enum Unsaved {
    Journal(JournalError),
    Contended,
}

impl From<Unsaved> for JournalError {
    fn from(unsaved: Unsaved) -> Self {
        match unsaved {
            Unsaved::Journal(error) => error,
            Unsaved::Contended => Self::new("another process changed the write's record"),
        }
    }
}

impl From<Unsaved> for ToolError {
    fn from(unsaved: Unsaved) -> Self {
        JournalError::from(unsaved).into()
    }
}

impl From<Unsaved> for Halt {
    fn from(unsaved: Unsaved) -> Self {
        match unsaved {
            Unsaved::Journal(error) => Self::Journal(error),
            Unsaved::Contended => Self::Contended,
        }
    }
}

impl Open {
    pub(super) fn new(ledger: &Arc<dyn Ledger>, write: Write) -> Self {
        Self(Arc::new(Entry { ledger: Arc::clone(ledger), write: Mutex::new(write) }))
    }

    /// Durably records that an attempt starts now. Only then may it run.
    pub(super) async fn begin(
        &self,
        state: WriteState,
        tool: &Mounted,
        limit: Option<Instant>,
        change: impl Fn(&mut Write),
    ) -> Result<(), Unsaved> {
        let limit = limit.filter(|_| !self.0.ledger.notices_losses());
        let time = limit.map(|limit| limit.saturating_duration_since(Instant::now()));
        let mut slack = SLACK;
        loop {
            let now = Timestamp::now();
            let saved = self.0.save(|write| {
                write.ends = time.map(|time| now.after(slack).after(time));
                (write.state, write.settling) = (state, tool.settling_time());
                if state == WriteState::Running {
                    write.started = now;
                }
                change(write);
            });
            saved.await?;
            // The attempt's clock starts only now. If it could outlast the stored `ends`, another
            // process would take it for dead, and might run the write again.
            let took = Timestamp::now().since(now);
            if took <= slack || time.is_none() {
                return Ok(());
            }
            slack = took.saturating_mul(2);
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if self.0.read(|write| matches!(write.state, WriteState::Running | WriteState::Undoing)) {
            drop(self.0.submit(|write| _ = write.interrupt()));
        }
    }
}
