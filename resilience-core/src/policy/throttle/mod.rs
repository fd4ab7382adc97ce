//! Limits how many attempts run at once and how many start in a period.

mod capacity;
mod lanes;
mod round;

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};

use resilience_rules::Rate;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use self::capacity::{Capacity, Change, Ticket};
use self::lanes::Lanes;
use super::{CallState, Sample, Tenant};
use crate::error::{Signal, ToolError};
use crate::sync::{lock, until};

/// How many calls may wait where no other length is stated.
pub(crate) const DEFAULT_QUEUE: usize = 10_000;

#[derive(Debug)]
pub(crate) struct Throttle {
    lanes: Arc<Mutex<Lanes>>,
    adapts: bool,
    /// Held by the one waiting call that keeps the timer of the rate limit.
    timer: tokio::sync::Mutex<()>,
}

/// The place of one running attempt, which is free again when this is dropped.
pub(crate) struct Entry<'a> {
    throttle: &'a Throttle,
    tenant: Tenant,
    /// `None` once the attempt has ended.
    ticket: Option<Ticket>,
    /// What frees the place instead, if it is shared.
    slot: Option<Arc<Slot>>,
}

/// A place that a thread can keep after its attempt is over.
pub(crate) struct Slot(Arc<Mutex<Lanes>>, Tenant);

/// A call in the queue. Dropped, it leaves, and passes on a place that it was just given.
struct Waiter<'a> {
    throttle: &'a Throttle,
    tenant: Tenant,
    number: u64,
    turn: oneshot::Receiver<Ticket>,
}

impl Throttle {
    /// If it `adapts`, `concurrency` is the bound of the limit that it finds.
    pub(crate) fn new(
        concurrency: Option<u32>,
        adapts: bool,
        rate: Option<Rate>,
        queue_length: usize,
    ) -> Option<Self> {
        (concurrency.is_some() || adapts || rate.is_some()).then(|| {
            let bound = concurrency.unwrap_or(u32::MAX);
            let lanes = Lanes::new(bound, adapts.then(Capacity::default), rate, queue_length);
            Self { lanes: Arc::new(lanes.into()), adapts, timer: tokio::sync::Mutex::new(()) }
        })
    }

    /// A place, if one is free for `tenant` this instant.
    pub(crate) fn try_enter(&self, tenant: Tenant) -> Option<Entry<'_>> {
        let ticket = lock(&self.lanes).try_start(tenant)?;
        Some(self.entry(tenant, ticket))
    }

    pub(crate) async fn enter(&self, state: &CallState<'_>) -> Result<Entry<'_>, ToolError> {
        let tenant = state.tenant;
        let expected = lock(&self.lanes).expected_wait(tenant);
        let busy = |why: &str| {
            let error = ToolError::new(Signal::RateLimit, why);
            match expected {
                Some(wait) => error.with_retry_after(wait),
                None => error,
            }
        };
        if expected.is_some_and(|wait| !state.tolerates(wait)) {
            return Err(busy("the tool's own rate limit leaves no turn soon enough"));
        }
        let (number, turn) = lock(&self.lanes).join(tenant);
        let mut waiter = Waiter { throttle: self, tenant, number, turn };
        let mut timer = pin!(self.keep_time());
        let turn = poll_fn(|cx| {
            let _pending = timer.as_mut().poll(cx);
            Pin::new(&mut waiter.turn).poll(cx)
        });
        match until(state.deadline, pin!(turn)).await {
            Some(Ok(ticket)) => Ok(self.entry(tenant, ticket)),
            Some(Err(_turned_away)) => Err(busy("too many calls are queued")),
            None => Err(busy("the deadline passed in the queue")),
        }
    }

    fn entry(&self, tenant: Tenant, ticket: Ticket) -> Entry<'_> {
        Entry { throttle: self, tenant, ticket: Some(ticket), slot: None }
    }

    /// Starts waiting calls as the rate limit allows.
    async fn keep_time(&self) -> Infallible {
        let _timer = self.timer.lock().await;
        loop {
            let next = lock(&self.lanes).tick();
            match next {
                Some(next) => sleep_until(next).await,
                None => pending().await,
            }
        }
    }
}

impl Entry<'_> {
    /// Keeps the place taken until all who share the result have let go too.
    pub(super) fn share(&mut self) -> Arc<Slot> {
        let new = || Arc::new(Slot(Arc::clone(&self.throttle.lanes), self.tenant));
        Arc::clone(self.slot.get_or_insert_with(new))
    }

    /// Frees the place, and returns the new limit if the attempt has changed it.
    pub(super) fn finish(mut self, began: Instant, error: Option<&ToolError>) -> Option<Change> {
        if error.is_none() && !self.throttle.adapts {
            return None;
        }
        let may_be_load = error.map(ToolError::signal).is_none_or(|signal| {
            matches!(signal, Signal::Transient | Signal::RateLimit | Signal::Timeout)
        });
        self.end(Sample::of(began.elapsed(), error).filter(|_| may_be_load))
    }

    fn end(&mut self, sample: Option<Sample>) -> Option<Change> {
        let ticket = self.ticket.take()?;
        let mut lanes = lock(&self.throttle.lanes);
        let change = lanes.learn(self.tenant, ticket, sample);
        if self.slot.is_none() {
            lanes.release(self.tenant, matches!(sample, Some(Sample::TimedOut(_))));
        }
        change
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.end(None);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.0).release(self.1, false);
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        lock(&self.throttle.lanes).leave(self.tenant, self.number);
        if let Ok(ticket) = self.turn.try_recv() {
            drop(self.throttle.entry(self.tenant, ticket));
        }
    }
}
