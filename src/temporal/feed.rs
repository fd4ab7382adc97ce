//! A run's stream of events, which the workflow puts together from what its history holds anyway.

use resilience_core::event::{Event, EventKind};
use resilience_core::journal::EVENTS_AT_ONCE;
use resilience_core::run::CallError;
use resilience_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Feed {
    count: u64,
    /// The latest of them.
    events: Vec<Event>,
}

impl Feed {
    pub(super) fn add(&mut self, mut event: Event) {
        self.count += 1;
        event.number = self.count;
        self.events.push(event);
    }

    pub(super) fn add_own(&mut self, now: Timestamp, kind: EventKind) {
        self.add(Event::of_run(now, kind));
    }

    /// Ends the events with how the run's logic has ended, unless an agent has said so in its own words.
    pub(super) fn end(&mut self, now: Timestamp, result: &Result<Value, CallError>) {
        let last = self.events.last().map(|event| &event.kind);
        let kind = match (result, last) {
            (Ok(_), Some(EventKind::Answered { .. } | EventKind::Stopped { .. })) => return,
            (Ok(output), _) => EventKind::Answered { text: output.to_string() },
            (Err(error), _) => EventKind::Stopped { reason: error.to_string() },
        };
        if last != Some(&kind) {
            self.add_own(now, kind);
        }
    }

    pub(super) fn after(&self, number: u64) -> &[Event] {
        let later = &self.events[self.events.partition_point(|event| event.number <= number)..];
        &later[..later.len().min(EVENTS_AT_ONCE.into())]
    }

    /// Forgets the older half. Returns whether there was anything to forget.
    pub(super) fn halve(&mut self) -> bool {
        self.events.drain(..self.events.len().div_ceil(2)).len() > 0
    }
}
