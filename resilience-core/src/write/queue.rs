//! Lets the calls of this process that want one claim go one after the other.
//!
//! Safety comes from the gate alone. The queue spares calls its polling, and keeps them from meeting
//! a doubt that the call ahead is about to settle. A call stands in one line only, so none deadlocks.

use std::collections::hash_map::Entry;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use crate::error::{Signal, ToolError};
use crate::id::Id;
use crate::sync::{lock, until};

#[derive(Clone, Default)]
pub(crate) struct Queue(Arc<Mutex<HashMap<Id, Line>>>);

#[derive(Default)]
struct Line {
    front: Arc<tokio::sync::Mutex<()>>,
    length: usize,
}

/// A place in a line, which is at its front once [`Queue::join`] has returned it.
pub(crate) struct Place {
    queue: Queue,
    claim: Id,
    front: Option<OwnedMutexGuard<()>>,
}

impl Queue {
    /// Waits for the front of the line, unless `longest` calls are already waiting in it.
    pub(crate) async fn join(
        &self,
        claim: Id,
        deadline: Option<Instant>,
        longest: usize,
    ) -> Result<Place, ToolError> {
        let not_run = |signal, why| {
            ToolError::new(signal, why).with_hint(
                "An earlier call like this one is still running, so this one was not run.",
            )
        };
        let front = {
            let mut lines = lock(&self.0);
            let line = lines.entry(claim).or_default();
            if line.length > longest {
                return Err(not_run(Signal::RateLimit, "too many calls wait for the same write"));
            }
            line.length += 1;
            Arc::clone(&line.front)
        };
        let mut place = Place { queue: self.clone(), claim, front: None };
        let late = || {
            not_run(Signal::Timeout, "the deadline passed behind another call of the same write")
        };
        place.front = Some(until(deadline, pin!(front.lock_owned())).await.ok_or_else(late)?);
        Ok(place)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.front = None;
        if let Entry::Occupied(mut line) = lock(&self.queue.0).entry(self.claim) {
            line.get_mut().length -= 1;
            if line.get().length == 0 {
                line.remove();
            }
        }
    }
}
