//! Attempts whose function has outlived them on a thread of this process.
//!
//! The ledger has such a write in doubt, and cannot know when the thread ends.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::record::{Write, WriteState};
use crate::id::Id;
use crate::sync::lock;
use crate::time::Timestamp;

/// How long the end of a thread is remembered, for the settling time that follows it.
const REMEMBERED: Duration = Duration::from_secs(3600);

/// By the idempotency key of the attempt.
static THREADS: Mutex<BTreeMap<Id, Threads>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Default)]
struct Threads {
    running: usize,
    last_ended: Option<Timestamp>,
}

/// One such thread. It is dropped when the function returns.
pub(crate) struct Overrun(Id);

impl Overrun {
    pub(crate) fn begin(key: Id) -> Self {
        let (mut all, now) = (lock(&THREADS), Timestamp::now());
        all.retain(|_, threads| {
            threads.running > 0
                || threads.last_ended.is_some_and(|ended| now < ended.after(REMEMBERED))
        });
        all.entry(key).or_default().running += 1;
        Self(key)
    }
}

impl Drop for Overrun {
    fn drop(&mut self) {
        if let Some(threads) = lock(&THREADS).get_mut(&self.0) {
            *threads = Threads { running: threads.running - 1, last_ended: Some(Timestamp::now()) };
        }
    }
}

fn threads_of(write: &Write) -> Threads {
    let key = match write.state {
        WriteState::UndoInDoubt => Write::compensation_key(write.id),
        _ => write.id,
    };
    lock(&THREADS).get(&key).copied().unwrap_or_default()
}

pub(super) fn is_running(write: &Write) -> bool {
    threads_of(write).running > 0
}

/// From when on "did not happen" can be believed, or `None` while a thread is still at it.
pub(super) fn settles_at(write: &Write) -> Option<Timestamp> {
    let Threads { running, last_ended } = threads_of(write);
    let recorded = write.settles_at();
    (running == 0)
        .then(|| last_ended.map_or(recorded, |ended| recorded.max(ended.after(write.settling))))
}
