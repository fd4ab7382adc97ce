use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_rules::Rate;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

use super::CallState;
use crate::error::{Signal, ToolError};
use crate::sync::{lock, until};
use crate::time::later;

/// Limits how many attempts run at once and how many start in a period. Callers queue in order.
#[derive(Debug)]
pub(crate) struct Throttle {
    queue: Semaphore,
    queue_length: usize,
    slots: Arc<Semaphore>,
    window: Option<Window>,
}

#[derive(Debug)]
struct Window {
    rate: Rate,
    /// Held by the caller that is next to start.
    turn: tokio::sync::Mutex<()>,
    starts: Mutex<VecDeque<Instant>>,
}

/// A slot that a thread can keep after its attempt is over.
pub(crate) struct Slot(Arc<Semaphore>);

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.add_permits(1);
    }
}

impl Throttle {
    pub(crate) fn new(
        concurrency: Option<u32>,
        rate: Option<Rate>,
        queue_length: usize,
    ) -> Option<Self> {
        let queue_length = queue_length.min(Semaphore::MAX_PERMITS);
        let slots =
            concurrency.map_or(usize::MAX, |slots| slots as usize).min(Semaphore::MAX_PERMITS);
        (concurrency.is_some() || rate.is_some()).then(|| Self {
            queue: Semaphore::new(queue_length),
            queue_length,
            slots: Arc::new(Semaphore::new(slots)),
            window: rate.map(|rate| Window {
                rate,
                turn: tokio::sync::Mutex::new(()),
                starts: Mutex::default(),
            }),
        })
    }

    /// `slot` has to be one of this throttle's.
    pub(super) fn share(&self, slot: SemaphorePermit<'_>) -> Arc<Slot> {
        slot.forget();
        Arc::new(Slot(Arc::clone(&self.slots)))
    }

    /// A slot, if one is free this instant.
    pub(crate) fn try_enter(&self) -> Option<SemaphorePermit<'_>> {
        let slot = self.slots.try_acquire().ok()?;
        if let Some(window) = &self.window {
            let _turn = window.turn.try_lock().ok()?;
            window.try_start().ok()?;
        }
        Some(slot)
    }

    pub(crate) async fn enter(
        &self,
        state: &CallState<'_>,
    ) -> Result<SemaphorePermit<'_>, ToolError> {
        let ahead = self.queue_length - self.queue.available_permits();
        let expected = self.window.as_ref().map(|window| window.wait_behind(ahead));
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
        let _place = self.queue.try_acquire().map_err(|_| busy("too many calls are queued"))?;
        let entered = pin!(async {
            // Take the slot first. A start counted before a wait for the slot would break the rate
            // limit.
            let slot = self.slots.acquire().await.ok()?;
            if let Some(window) = &self.window {
                let _turn = window.turn.lock().await;
                while let Err(wait) = window.try_start() {
                    sleep(wait).await;
                }
            }
            Some(slot)
        });
        until(state.deadline, entered)
            .await
            .flatten()
            .ok_or_else(|| busy("the deadline passed in the queue"))
    }
}

impl Window {
    /// Counts a start, or says how long it is until one is allowed.
    fn try_start(&self) -> Result<(), Duration> {
        let now = Instant::now();
        let mut starts = lock(&self.starts);
        while starts.front().is_some_and(|start| later(*start, self.rate.per) <= now) {
            starts.pop_front();
        }
        match starts.front() {
            Some(oldest) if starts.len() >= self.rate.calls as usize => {
                Err(later(*oldest, self.rate.per) - now)
            }
            _ => {
                starts.push_back(now);
                Ok(())
            }
        }
    }

    /// How long a caller waits when `ahead` others start before it.
    fn wait_behind(&self, ahead: usize) -> Duration {
        let starts = lock(&self.starts);
        let calls = (self.rate.calls as usize).max(1);
        let position = starts.len() + ahead;
        let periods =
            self.rate.per.saturating_mul((position / calls).try_into().unwrap_or(u32::MAX));
        periods
            .saturating_sub(starts.get(position % calls).map_or(Duration::ZERO, Instant::elapsed))
    }
}
