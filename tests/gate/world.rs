//! The world outside. It does whatever it is asked, as often as it is asked, and remembers.

use std::collections::{HashMap, VecDeque};
use std::future::pending;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use resilience::{Signal, ToolError};

const LATENCY: Duration = Duration::from_millis(10);

/// What goes wrong with one request.
#[derive(Clone)]
pub(crate) enum Fault {
    /// It takes no effect, and fails.
    Fail(ToolError),
    /// It takes effect, and fails all the same.
    LandAndFail(ToolError),
    /// It takes effect, and is never answered.
    LostReply,
    /// It takes no effect, and is never answered.
    LostRequest,
}

/// A failure that proves a refusal, and that a retry or a fallback may mend.
pub(crate) fn refusal() -> ToolError {
    ToolError::new(Signal::Transient, "closed for maintenance").refused()
}

/// Requests and effects are entries such as `charge A-17`. The nth effect gets `receipt n`.
#[derive(Clone, Default)]
pub(crate) struct World(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    faults: HashMap<String, VecDeque<Fault>>,
    loses_every_reply: bool,
    lookups_are_down: bool,
    requests: Vec<String>,
    effects: Vec<String>,
}

impl World {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// The next requests for `entry` meet these faults, and later ones succeed.
    pub(crate) fn fail(&self, entry: &str, faults: impl IntoIterator<Item = Fault>) {
        self.state().faults.insert(entry.to_owned(), faults.into_iter().collect());
    }

    /// The next request for `entry` takes effect, but neither a reply nor a lookup says so.
    pub(crate) fn leave_in_doubt(&self, entry: &str) {
        self.fail(entry, [Fault::LostReply]);
        self.break_lookups();
    }

    pub(crate) fn lose_every_reply(&self) {
        self.state().loses_every_reply = true;
    }

    pub(crate) fn break_lookups(&self) {
        self.state().lookups_are_down = true;
    }

    pub(crate) fn mend_lookups(&self) {
        self.state().lookups_are_down = false;
    }

    /// Has `entry` take effect without a request, and returns its receipt.
    pub(crate) fn land(&self, entry: &str) -> String {
        let mut state = self.state();
        state.effects.push(entry.to_owned());
        receipt(state.effects.len())
    }

    pub(crate) async fn request(&self, entry: String) -> Result<String, ToolError> {
        let fault = {
            let mut state = self.state();
            state.requests.push(entry.clone());
            let scripted = state.faults.get_mut(&entry).and_then(VecDeque::pop_front);
            scripted.or(state.loses_every_reply.then_some(Fault::LostReply))
        };
        tokio::time::sleep(LATENCY).await;
        match fault {
            None => return Ok(self.land(&entry)),
            Some(Fault::Fail(error)) => return Err(error),
            Some(Fault::LandAndFail(error)) => {
                self.land(&entry);
                return Err(error);
            }
            Some(Fault::LostReply) => drop(self.land(&entry)),
            Some(Fault::LostRequest) => {}
        }
        pending().await
    }

    /// The receipt of the first time that `entry` took effect.
    pub(crate) fn look_up(&self, entry: &str) -> Result<Option<String>, ToolError> {
        let state = self.state();
        if state.lookups_are_down {
            return Err(refusal());
        }
        Ok(state.effects.iter().position(|effect| effect == entry).map(|index| receipt(index + 1)))
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.state().requests.clone()
    }

    pub(crate) fn effects(&self) -> Vec<String> {
        self.state().effects.clone()
    }
}

fn receipt(number: usize) -> String {
    format!("receipt {number}")
}
