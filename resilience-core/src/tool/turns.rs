use std::collections::hash_map::Entry;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use super::{Hold, Tool};
use crate::error::{Signal, ToolError};
use crate::id::Id;
use crate::sync::{lock, until};

/// The room for a lone call's arguments that is kept for the next one.
const SPARE_ROOM: usize = 256 << 10;

/// Lets the calls of this process that want one hold go one after the other.
/// Between processes the ledger does that, but only by polling.
#[derive(Default)]
pub(super) struct Turns(Mutex<State>);

#[derive(Default)]
struct State {
    lines: HashMap<Id, Line>,
    lone: Option<Lone>,
    lone_arguments: String,
}

#[derive(Default)]
struct Line {
    front: Arc<tokio::sync::Mutex<()>>,
    length: usize,
}

/// A call that started while there was no other.
enum Lone {
    /// It is still alone, so it stands in no line.
    Unplaced {
        owner: Id,
        tool: Tool,
    },
    Placed {
        hold: Id,
        _front: Option<OwnedMutexGuard<()>>,
    },
}

/// A place in a line, which is at its front once [`Turns::take`] has returned it.
pub(super) struct Turn<'a> {
    turns: &'a Turns,
    hold: Id,
    front: Option<OwnedMutexGuard<()>>,
}

impl Turns {
    /// Waits for the front of the line, unless `queue` calls are already waiting in it.
    pub(super) async fn take(
        &self,
        hold: Id,
        deadline: Option<Instant>,
        queue: usize,
    ) -> Result<Turn<'_>, ToolError> {
        let front = {
            let mut state = lock(&self.0);
            state.place_lone_call();
            if state.lines.get(&hold).is_some_and(|line| line.length > queue) {
                return Err(ToolError::new(
                    Signal::RateLimit,
                    "too many calls wait for the same write",
                ));
            }
            state.join(hold)
        };
        let mut turn = Turn { turns: self, hold, front: None };
        let late = || {
            ToolError::new(
                Signal::Timeout,
                "the deadline passed behind another call of the same write",
            )
        };
        turn.front = Some(until(deadline, pin!(front.lock_owned())).await.ok_or_else(late)?);
        Ok(turn)
    }

    /// Lets a call without a key go ahead if no other is here and `is_clear` agrees.
    /// It must then call [`leave_alone`](Self::leave_alone).
    pub(super) fn go_alone(
        &self,
        owner: Id,
        tool: &Tool,
        arguments: &str,
        is_clear: impl FnOnce() -> bool,
    ) -> bool {
        let mut state = lock(&self.0);
        let is_alone = state.lone.is_none() && state.lines.is_empty() && is_clear();
        if is_alone {
            state.lone = Some(Lone::Unplaced { owner, tool: tool.clone() });
            state.lone_arguments.push_str(arguments);
        }
        is_alone
    }

    pub(super) fn leave_alone(&self) {
        let mut state = lock(&self.0);
        state.lone_arguments.clear();
        state.lone_arguments.shrink_to(SPARE_ROOM);
        if let Some(Lone::Placed { hold, .. }) = state.lone.take() {
            state.leave(hold);
        }
    }
}

impl State {
    /// Puts the lone call at the front of its line, which is empty because nobody has come since it did.
    fn place_lone_call(&mut self) {
        if let Some(Lone::Unplaced { owner, tool }) = &self.lone {
            let hold = Hold::on_call(
                owner.and(tool.name()),
                &tool.0.parameters.canonical(&self.lone_arguments),
            )
            .id;
            self.lone = Some(Lone::Placed { hold, _front: self.join(hold).try_lock_owned().ok() });
        }
    }

    fn join(&mut self, hold: Id) -> Arc<tokio::sync::Mutex<()>> {
        let line = self.lines.entry(hold).or_default();
        line.length += 1;
        Arc::clone(&line.front)
    }

    fn leave(&mut self, hold: Id) {
        if let Entry::Occupied(mut line) = self.lines.entry(hold) {
            line.get_mut().length -= 1;
            if line.get().length == 0 {
                line.remove();
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.front = None;
        lock(&self.turns.0).leave(self.hold);
    }
}
