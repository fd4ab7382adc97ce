//! Keeps a history below the size at which Temporal terminates a workflow.

use resilience_core::write::{JournalError, Write, WriteState};

use super::wire::{PAYLOAD, size};

/// Temporal's limits are 51,200 events and 50 MiB.
const FOR_CALLS: Room = Room { events: 50_000, bytes: 44 << 20 };
const FOR_ROLLBACK: Room = Room { events: 51_000, bytes: 49 << 20 };

/// What an event takes besides its payload.
const EVENT_BYTES: usize = 200;

/// An activity takes six events, and each put that it signals takes four.
const WRITE_EVENTS: usize = 10;

#[derive(Clone, Copy, Default)]
struct Room {
    events: usize,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Budget {
    payloads: usize,
    /// What it would take to compensate the writes so far.
    reserved: Room,
}

impl Budget {
    pub(super) fn spend(&mut self, bytes: usize) {
        self.payloads += bytes;
    }

    /// Sets room aside for the compensation of a write that is stored for the first time, or is done.
    pub(super) fn reserve(&mut self, write: &Write, is_new: bool) {
        if !write.is_compensable() {
            return;
        }
        if is_new {
            self.reserved.events += WRITE_EVENTS;
        }
        if is_new || write.state == WriteState::Done {
            // A compensation stores the write once before it runs, and once after.
            self.reserved.bytes += 2 * size(write);
        }
    }

    /// Whether a history of this many `events` has room for `calls` more, however large.
    pub(super) fn admits(&self, events: u32, calls: usize, is_rollback: bool) -> bool {
        let (limit, reserved) =
            if is_rollback { (FOR_ROLLBACK, Room::default()) } else { (FOR_CALLS, self.reserved) };
        let events = events as usize + calls * 2 * WRITE_EVENTS + reserved.events;
        let bytes = self.payloads + events * EVENT_BYTES + calls * PAYLOAD + reserved.bytes;
        events <= limit.events && bytes <= limit.bytes
    }

    pub(super) fn full() -> JournalError {
        JournalError::new(
            "the run's history is as large as Temporal allows; split the task into several runs",
        )
    }
}
