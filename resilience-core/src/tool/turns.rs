use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use crate::id::Id;
use crate::sync::{lock, until};

/// Lets the calls of this process that want one hold go one after the other.
/// Between processes the ledger does that, but only by polling.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<Id, Line>>);

#[derive(Default)]
struct Line {
    front: Arc<tokio::sync::Mutex<()>>,
    length: usize,
}

/// A place in a line, which is at its front once [`Turns::take`] has returned it.
pub(super) struct Turn<'a> {
    turns: &'a Turns,
    hold: Id,
    front: Option<OwnedMutexGuard<()>>,
}

impl Turns {
    pub(super) async fn take(&self, hold: Id, deadline: Option<Instant>) -> Option<Turn<'_>> {
        let front = {
            let mut lines = lock(&self.0);
            let line = lines.entry(hold).or_default();
            line.length += 1;
            Arc::clone(&line.front)
        };
        let mut turn = Turn { turns: self, hold, front: None };
        turn.front = Some(until(deadline, pin!(front.lock_owned())).await?);
        Some(turn)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.front = None;
        if let Entry::Occupied(mut line) = lock(&self.turns.0).entry(self.hold) {
            line.get_mut().length -= 1;
            if line.get().length == 0 {
                line.remove();
            }
        }
    }
}
