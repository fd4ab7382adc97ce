//! The journal in memory, within a budget of bytes.

use std::collections::{BTreeMap, VecDeque};
use std::future::ready;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::journal::missing;
use super::{Opening, Response, RunRecord, RunStatus, StepKind, StepRecord, Store};
use crate::event::Event;
use crate::id::Id;
use crate::sync::{BoxFuture, lock};
use crate::time::Timestamp;
use crate::tool::{Effect, JournalError, Ledger, MemoryLedger, Write};

type Stored<'a, T> = BoxFuture<'a, Result<T, JournalError>>;

/// An open run up to this size keeps its steps even when the budget is spent.
const SMALL_RUN: usize = 256 << 10;

/// What a run costs before its first step.
const RUN_OVERHEAD: usize = 512;

pub(super) struct MemoryStore {
    budget: usize,
    ledger: MemoryLedger,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    runs: HashMap<String, Box<Kept>>,
    /// The runs that nobody drives, in the order in which they are forgotten: those that are over first.
    closed: BTreeMap<Place, String>,
    /// Runs of which only the name is left, so that starting one again cannot repeat its writes.
    forgotten: VecDeque<String>,
    closings: u64,
    bytes: usize,
}

/// Whether a closed run could still be resumed, and when it was closed.
type Place = (bool, u64);

struct Kept {
    record: RunRecord,
    steps: Vec<StepRecord>,
    bytes: usize,
    is_open: bool,
    is_whole: bool,
    place: Option<Place>,
}

struct Lease {
    state: Arc<Mutex<State>>,
    run: String,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let state = &mut *lock(&self.state);
        if let Some(kept) = state.runs.get_mut(&self.run) {
            state.closings += 1;
            let place = (!kept.record.status.is_over(), state.closings);
            (kept.is_open, kept.place) = (false, Some(place));
            state.closed.insert(place, std::mem::take(&mut self.run));
        }
    }
}

impl MemoryStore {
    pub(super) fn new(budget: usize) -> Self {
        Self { budget, ledger: MemoryLedger::new(budget), state: Arc::default() }
    }

    /// Forgets the steps of one closed run, and returns whether there was one.
    fn forget_one(&self, state: &mut State) -> bool {
        let Some((_, id)) = state.closed.pop_first() else { return false };
        let Some(mut kept) = state.runs.remove(&id) else { return true };
        state.bytes -= kept.bytes;
        // Nothing can call under this run again, so only a scope, or a person who has yet to hear of
        // a doubt, still needs its writes.
        let unreported = |write: &Write| {
            write.is_in_doubt() && write.effect == Effect::Write && !kept.record.status.is_over()
        };
        self.ledger.remove_from(&id, |write| write.scope.is_none() && !unreported(write));
        self.ledger.release(&id);
        if id.parse::<Id>().is_ok_and(|generated| generated.to_string() == id) {
            return true;
        }
        (kept.steps, kept.record.input, kept.bytes, kept.is_whole, kept.place) =
            (Vec::new(), None, 0, false, None);
        state.runs.insert(id.clone(), kept);
        state.forgotten.push_back(id);
        if state.forgotten.len() > self.budget / 4 / RUN_OVERHEAD
            && let Some(oldest) = state.forgotten.pop_front()
        {
            state.runs.remove(&oldest);
        }
        true
    }

    fn make_room(&self, state: &mut State) {
        while state.bytes > self.budget && self.forget_one(state) {}
    }

    fn open_now(&self, id: &str, new: Option<RunRecord>) -> Result<Opening, JournalError> {
        let state = &mut *lock(&self.state);
        if let Some(record) = new.filter(|_| !state.runs.contains_key(id)) {
            let bytes = RUN_OVERHEAD + record.input.as_ref().map_or(0, String::len);
            state.bytes += bytes;
            let kept = Kept {
                record,
                steps: Vec::new(),
                bytes,
                is_open: false,
                is_whole: true,
                place: None,
            };
            state.runs.insert(id.to_owned(), Box::new(kept));
            self.make_room(state);
        }
        let Some(kept) = state.runs.get_mut(id) else { return Ok(Opening::Missing) };
        if kept.is_open {
            return Ok(Opening::Busy);
        }
        if !kept.is_whole {
            return Err(JournalError::new(format_args!(
                "the memory journal had no room to keep the steps of `{id}`"
            )));
        }
        kept.is_open = true;
        if let Some(place) = kept.place.take() {
            state.closed.remove(&place);
        }
        let lease = Box::new(Lease { state: Arc::clone(&self.state), run: id.to_owned() });
        Ok(Opening::Opened { record: kept.record.clone(), steps: kept.steps.clone(), lease })
    }

    fn append_now(&self, run: &str, step: StepRecord) -> Result<(), JournalError> {
        let state = &mut *lock(&self.state);
        self.make_room(state);
        let kept = state.runs.get_mut(run).ok_or_else(|| missing(run))?;
        if state.bytes > self.budget && kept.bytes > SMALL_RUN && kept.is_whole {
            // The run goes on, and its writes stay safe, but it can no longer be resumed.
            kept.steps.retain(|step| step.kind == StepKind::Approval);
            kept.steps.shrink_to_fit();
            state.bytes -= std::mem::take(&mut kept.bytes);
            kept.is_whole = false;
        }
        if kept.is_whole || step.kind == StepKind::Approval {
            let bytes = size(&step);
            (kept.bytes, state.bytes) = (kept.bytes + bytes, state.bytes + bytes);
            kept.steps.push(step);
        }
        Ok(())
    }
}

impl Ledger for MemoryStore {
    fn get(&self, id: Id) -> Stored<'_, Option<Write>> {
        self.ledger.get(id)
    }

    fn holder(&self, hold: Id) -> Stored<'_, Option<Write>> {
        self.ledger.holder(hold)
    }

    fn writes<'a>(&'a self, run: &'a str) -> Stored<'a, Vec<Write>> {
        self.ledger.writes(run)
    }

    fn put(&self, mut write: Write, replaces: u64) -> Stored<'static, bool> {
        Box::pin(ready(loop {
            match self.ledger.store(write, replaces) {
                Ok(stored) => break Ok(stored),
                Err(unstored) if self.forget_one(&mut lock(&self.state)) => write = *unstored,
                Err(_) => break Err(MemoryLedger::full()),
            }
        }))
    }
}

impl Store for MemoryStore {
    fn open<'a>(&'a self, id: &'a str, new: Option<RunRecord>) -> Stored<'a, Opening> {
        Box::pin(ready(self.open_now(id, new)))
    }

    fn append(&self, run: &str, step: StepRecord) -> Stored<'static, ()> {
        Box::pin(ready(self.append_now(run, step)))
    }

    fn set_status(&self, run: &str, status: RunStatus, at: Timestamp) -> Stored<'static, ()> {
        let set = |kept: &mut Box<Kept>| (kept.record.status, kept.record.updated) = (status, at);
        Box::pin(ready(lock(&self.state).runs.get_mut(run).map(set).ok_or_else(|| missing(run))))
    }

    fn runs(&self) -> Stored<'_, Vec<RunRecord>> {
        let mut runs: Vec<_> =
            lock(&self.state).runs.values().map(|kept| kept.record.clone()).collect();
        runs.sort_by(|a, b| (a.started, &a.id).cmp(&(b.started, &b.id)));
        Box::pin(ready(Ok(runs)))
    }

    fn steps<'a>(&'a self, run: &'a str) -> Stored<'a, Option<(RunRecord, Vec<StepRecord>)>> {
        Box::pin(ready(Ok(lock(&self.state)
            .runs
            .get(run)
            .map(|kept| (kept.record.clone(), kept.steps.clone())))))
    }

    fn doubts(&self) -> Stored<'_, Vec<Write>> {
        Box::pin(ready(Ok(self.ledger.doubts())))
    }

    fn prune(&self, before: Timestamp) -> Stored<'_, usize> {
        let State { runs, closed, bytes, .. } = &mut *lock(&self.state);
        let count = closed.len();
        closed.retain(|_, id| {
            let is_old =
                |kept: &Kept| kept.record.status.is_over() && kept.record.updated <= before;
            let goes = runs.get(id).is_some_and(|kept| is_old(kept)) && !self.ledger.has_doubt(id);
            if goes {
                *bytes -= runs.remove(id).map_or(0, |kept| kept.bytes);
                self.ledger.remove_from(id, |_| true);
            }
            !goes
        });
        Box::pin(ready(Ok(count - closed.len())))
    }
}

fn size(step: &StepRecord) -> usize {
    let response = match &step.response {
        Response::Tool(outcome, _) => outcome.size(),
        Response::Model(completion, _) => completion.reply.as_ref().map_or(512, |reply| {
            let calls: usize = reply.calls.iter().map(|call| 128 + call.arguments.len()).sum();
            256 + reply.text.len()
                + calls
                + reply.native.as_ref().map_or(0, |native| native.data.to_string().len())
        }),
        Response::Value(value) => value.len(),
        _ => 0,
    };
    2 * size_of::<StepRecord>()
        + step.arguments.len()
        + 2 * size_of::<Event>() * step.events.len()
        + response
}
