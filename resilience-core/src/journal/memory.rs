//! The journal in memory, within a budget of bytes.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use resilience_rules::Effect;

use super::backend::{Backend, EVENTS_AT_ONCE, Opening, missing};
use super::inputs::{delete_input, keep_input};
use super::listing::Filter;
use super::record::{RunRecord, RunStatus, StepKind, StepRecord};
use super::response::Response;
use super::shelf::{MemoryShelf, ShelfAccess, ShelfWork};
use super::spending::{Charge, Spending};
use super::standing::Amendment;
use super::steps::RecentRuns;
use crate::event::{Event, EventKind};
use crate::id::Id;
use crate::sync::lock;
use crate::time::Timestamp;
use crate::write::{JournalError, Ledger, MemoryLedger, Stored, Write};

/// An open run up to this size keeps its steps even when the budget is spent.
const SMALL_RUN: usize = 256 << 10;

/// What a run costs before its first step.
const RUN_OVERHEAD: usize = 512;

/// How many forgotten runs are at least remembered by name.
const REMEMBERED_NAMES: usize = 200_000;

pub(super) struct MemoryStore {
    budget: usize,
    ledger: MemoryLedger,
    recent: RecentRuns,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    runs: HashMap<String, Box<Kept>>,
    /// The runs that nobody drives, in the order in which they are forgotten.
    closed: BTreeMap<(Worth, u64), String>,
    /// The newer and the older half of the forgotten runs that had written. None may start over.
    forgotten: [HashSet<Id>; 2],
    listed: BTreeSet<Entry>,
    shelf: MemoryShelf,
    /// The bytes of the conversations on the shelf. They are never forgotten, so they have a budget of their own.
    conversations: usize,
    spending: Spending,
    closings: u64,
    bytes: usize,
}

/// Lists a run by its scope or by none, its status, its start and its id.
type Entry = (Option<Id>, u8, i64, String);

fn entries(run: &RunRecord) -> impl Iterator<Item = Entry> {
    let scopes = [None].into_iter().chain(run.scope.as_deref().map(Id::digest).map(Some));
    scopes.map(|scope| (scope, run.status.code(), run.started.as_micros(), run.id.clone()))
}

impl State {
    /// Takes a run out, with all that it was charged for.
    fn remove(&mut self, id: &str) -> Option<Box<Kept>> {
        self.drop_input(id);
        let kept = self.runs.remove(id)?;
        self.bytes -= kept.bytes;
        entries(&kept.record).for_each(|entry| _ = self.listed.remove(&entry));
        Some(kept)
    }

    fn drop_input(&mut self, id: &str) {
        if self.runs.get_mut(id).is_some_and(|kept| kept.record.prompt.take().is_some()) {
            let before = self.shelf.bytes;
            _ = delete_input(&mut self.shelf, id);
            self.bytes = (self.bytes + self.shelf.bytes).saturating_sub(before);
        }
    }
}

/// What is lost with a closed run, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Over,
    Resumable,
    AwaitsApproval,
}

struct Kept {
    record: RunRecord,
    steps: Vec<StepRecord>,
    events: Vec<Event>,
    bytes: usize,
    /// The bytes that its input added to the shelf.
    input: usize,
    is_whole: bool,
    has_written: bool,
    /// Its key in `closed`, unless it is open.
    place: Option<(Worth, u64)>,
}

struct Lease {
    state: Arc<Mutex<State>>,
    run: String,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let state = &mut *lock(&self.state);
        if let Some(kept) = state.runs.get_mut(&self.run) {
            let worth = match kept.record.status {
                _ if kept.record.ended().is_some() || !kept.is_whole => Worth::Over,
                RunStatus::Suspended => Worth::AwaitsApproval,
                _ => Worth::Resumable,
            };
            state.closings += 1;
            kept.place = Some((worth, state.closings));
            state.closed.insert((worth, state.closings), std::mem::take(&mut self.run));
        }
    }
}

impl MemoryStore {
    pub(super) fn new(budget: usize) -> Self {
        Self {
            budget,
            ledger: MemoryLedger::new(budget),
            recent: RecentRuns::default(),
            state: Arc::default(),
        }
    }

    /// Forgets the closed run that is worth least, if that is `worth` at most. Returns whether it did.
    fn forget_one(&self, state: &mut State, worth: Worth) -> bool {
        let first = state.closed.first_entry().filter(|first| first.key().0 <= worth);
        let Some(id) = first.map(|first| first.remove()) else { return false };
        let Some(kept) = state.remove(&id) else { return false };
        // A `Conversation` carries its own keys and doubts. So once it is idle, the only doubts
        // to keep are those of a scope, and those that no report has shown yet.
        let is_unreported =
            |write: &Write| write.effect == Effect::Write && !kept.record.status.is_concluded();
        if self.ledger.unpin(kept.record.thread) {
            self.ledger.remove_from(&id, |write| {
                write.scope.is_none() && write.is_in_doubt() && !is_unreported(write)
            });
        }
        if kept.has_written {
            if state.forgotten[0].len() >= REMEMBERED_NAMES {
                state.forgotten.swap(0, 1);
                state.forgotten[0].clear();
            }
            state.forgotten[0].insert(Id::digest(&id));
        }
        true
    }

    fn make_room(&self, state: &mut State, bytes: usize, worth: Worth) -> bool {
        while state.bytes + bytes > self.budget && self.forget_one(state, worth) {}
        state.bytes + bytes <= self.budget
    }

    fn open_now(&self, id: &str, new: Option<RunRecord>) -> Result<Opening, JournalError> {
        let state = &mut *lock(&self.state);
        let no_room = || {
            JournalError::new(format_args!(
                "the memory journal had no room to keep the steps of `{id}`"
            ))
        };
        let record = match (state.runs.get_mut(id), new) {
            (Some(kept), _) if kept.place.is_none() => return Ok(Opening::Busy),
            (Some(kept), _) if !kept.is_whole => return Err(no_room()),
            (Some(kept), _) => {
                kept.place.take().and_then(|place| state.closed.remove(&place));
                kept.record.clone()
            }
            _ if state.forgotten.iter().any(|names| names.contains(&Id::digest(id))) => {
                return Err(no_room());
            }
            (None, None) => return Ok(Opening::Missing),
            (None, Some(new))
                if new.conversation.is_some() && state.conversations > self.budget =>
            {
                return Err(JournalError::new(
                    "the memory journal has no room for more messages; delete conversations, or keep the journal on disk",
                ));
            }
            (None, Some(record)) => {
                let before = state.shelf.bytes;
                keep_input(&mut state.shelf, &record)?;
                self.ledger.pin(record.thread);
                // Other runs may come to share these bytes, so they are not counted as this one's.
                let input = state.shelf.bytes.saturating_sub(before);
                state.bytes = (state.bytes + state.shelf.bytes).saturating_sub(before);
                state.listed.extend(entries(&record));
                let (steps, place) = (Vec::new(), None);
                let kept = Kept {
                    record: record.clone().without_input(),
                    steps,
                    input,
                    events: Vec::new(),
                    bytes: 0,
                    is_whole: true,
                    has_written: false,
                    place,
                };
                state.runs.insert(id.to_owned(), Box::new(kept));
                self.charge(state, id, RUN_OVERHEAD)?;
                record
            }
        };
        let lease = Box::new(Lease { state: Arc::clone(&self.state), run: id.to_owned() });
        Ok(Opening::Opened { record, lease, fenced: None })
    }

    /// Counts `bytes` more for a run. If it is large and there is no room, it goes on without its
    /// steps rather than push out runs that await an approval, and can then no longer be resumed.
    fn charge<'s>(
        &self,
        state: &'s mut State,
        run: &str,
        bytes: usize,
    ) -> Result<&'s mut Kept, JournalError> {
        let mut is_shed = false;
        if state.bytes + bytes > self.budget {
            let size = bytes + state.runs.get(run).map_or(0, |kept| kept.bytes + kept.input);
            let worth = match size {
                _ if size > self.budget / 2 => Worth::Over,
                _ if size > SMALL_RUN => Worth::Resumable,
                _ => Worth::AwaitsApproval,
            };
            let has_room = size <= self.budget && self.make_room(state, bytes, worth);
            is_shed = !has_room && size > SMALL_RUN;
        }
        if is_shed {
            state.drop_input(run);
        }
        let kept = state.runs.get_mut(run).ok_or_else(|| missing(run))?;
        (kept.bytes, state.bytes) = (kept.bytes + bytes, state.bytes + bytes);
        if is_shed {
            kept.steps.retain(|step| step.kind == StepKind::Approval);
            kept.steps.shrink_to_fit();
            state.bytes -= std::mem::replace(&mut kept.bytes, RUN_OVERHEAD) - RUN_OVERHEAD;
            (kept.is_whole, kept.input) = (false, 0);
        }
        Ok(kept)
    }

    fn append_now(&self, run: &str, step: StepRecord) -> Result<(), JournalError> {
        let state = &mut *lock(&self.state);
        if let Some(charge) = state.runs.get(run).and_then(|kept| Charge::of(&kept.record, &step)) {
            state.spending.add(charge);
        }
        if let Some((change, kept)) = step.amendment().zip(state.runs.get_mut(run)) {
            change(&mut kept.record);
        }
        let is_wanted = |kept: &Kept| kept.is_whole || step.kind == StepKind::Approval;
        if state.runs.get(run).is_none_or(|kept| is_wanted(kept)) {
            let kept = self.charge(state, run, size(&step))?;
            if is_wanted(kept) {
                kept.steps.push(step);
            }
        }
        Ok(())
    }
}

impl Ledger for MemoryStore {
    fn find(&self, id: Option<Id>, claims: &[Id]) -> Stored<'_, Vec<Write>> {
        self.ledger.find(id, claims)
    }

    fn family(&self, family: Id, limit: u16) -> Stored<'_, Vec<Write>> {
        self.ledger.family(family, limit)
    }

    fn writes<'a>(&'a self, run: &'a str) -> Stored<'a, Vec<Write>> {
        self.ledger.writes(run)
    }

    fn put(&self, mut write: Write, replaces: u64) -> Stored<'static, bool> {
        if let Err(error) = self.ledger.check_share(&write, replaces) {
            return Box::pin(ready(Err(error)));
        }
        let state = &mut *lock(&self.state);
        if let Some(kept) = write.run.as_ref().and_then(|run| state.runs.get_mut(run)) {
            kept.has_written = true;
        }
        Box::pin(ready(loop {
            match self.ledger.store(write, replaces) {
                Ok(stored) => break Ok(stored),
                Err(unstored) if self.forget_one(state, Worth::AwaitsApproval) => write = *unstored,
                Err(_) => break Err(MemoryLedger::full()),
            }
        }))
    }
}

impl Backend for MemoryStore {
    fn open<'a>(&'a self, id: &'a str, new: Option<RunRecord>) -> Stored<'a, Opening> {
        Box::pin(ready(self.open_now(id, new)))
    }

    fn append(&self, run: &str, step: StepRecord) -> Stored<'static, ()> {
        Box::pin(ready(self.append_now(run, step)))
    }

    fn add_event(&self, run: &str, event: Event) {
        let text = match &event.kind {
            EventKind::Text(text)
            | EventKind::Answered { text }
            | EventKind::Finished { text, .. }
            | EventKind::Called { arguments: text, .. } => text.len(),
            _ => 256,
        };
        if let Ok(kept) = self.charge(&mut lock(&self.state), run, 2 * size_of::<Event>() + text) {
            kept.events.push(Event { number: kept.events.len() as u64 + 1, ..event });
        }
    }

    fn events(&self, run: &str, first: u64) -> Stored<'_, Vec<Event>> {
        let state = lock(&self.state);
        let events = state.runs.get(run).map_or(&[][..], |kept| &kept.events);
        let later = &events[events.partition_point(|event| event.number < first)..];
        Box::pin(ready(Ok(later.iter().take(EVENTS_AT_ONCE.into()).cloned().collect())))
    }

    fn is_driven(&self, run: &str) -> Stored<'static, bool> {
        let is_open = lock(&self.state).runs.get(run).is_some_and(|kept| kept.place.is_none());
        Box::pin(ready(Ok(is_open)))
    }

    fn amend(&self, run: &str, change: Amendment) -> Stored<'static, ()> {
        let State { runs, listed, .. } = &mut *lock(&self.state);
        let set = |kept: &mut Box<Kept>| {
            entries(&kept.record).for_each(|entry| _ = listed.remove(&entry));
            change(&mut kept.record);
            listed.extend(entries(&kept.record));
        };
        Box::pin(ready(runs.get_mut(run).map(set).ok_or_else(|| missing(run))))
    }

    fn runs(&self, filter: Filter) -> Stored<'_, Vec<RunRecord>> {
        let (state, scope) = (lock(&self.state), filter.scope.as_deref().map(Id::digest));
        let lane = |status: &RunStatus| {
            let first = (scope, status.code(), filter.first.0, filter.first.1.clone());
            let end = (scope, status.code(), filter.end, String::new());
            state.listed.range(first..end).take(filter.limit)
        };
        let found = filter.lanes().iter().flat_map(lane).filter_map(|(.., id)| state.runs.get(id));
        Box::pin(ready(Ok(filter.page(found.map(|kept| kept.record.clone()).collect()))))
    }

    fn run<'a>(&'a self, id: &'a str) -> Stored<'a, Option<RunRecord>> {
        Box::pin(ready(Ok(lock(&self.state).runs.get(id).map(|kept| kept.record.clone()))))
    }

    fn shelve(&self, _: ShelfAccess, work: ShelfWork) -> Stored<'_, Box<dyn Any + Send>> {
        let State { shelf, conversations, .. } = &mut *lock(&self.state);
        let (before, output) = (shelf.bytes, work(shelf));
        *conversations = (*conversations + shelf.bytes).saturating_sub(before);
        Box::pin(ready(output))
    }

    fn steps<'a>(
        &'a self,
        run: &'a str,
        skipped: u64,
    ) -> Stored<'a, Option<(RunRecord, Vec<StepRecord>)>> {
        let later =
            |steps: &[StepRecord]| steps.get(skipped as usize..).unwrap_or_default().to_vec();
        let state = lock(&self.state);
        Box::pin(ready(Ok(state
            .runs
            .get(run)
            .map(|kept| (kept.record.clone(), later(&kept.steps))))))
    }

    fn recent(&self) -> &RecentRuns {
        &self.recent
    }

    fn unsettled(&self) -> Stored<'_, Vec<Write>> {
        Box::pin(ready(Ok(self.ledger.unsettled())))
    }

    fn spent(&self, account: Id, minute: i64) -> Stored<'_, u64> {
        Box::pin(ready(Ok(lock(&self.state).spending.since(account, minute))))
    }

    fn flush(&self) -> Stored<'_, ()> {
        Box::pin(ready(Ok(())))
    }

    fn prune(&self, before: Timestamp) -> Stored<'_, usize> {
        let state = &mut *lock(&self.state);
        let mut closed = std::mem::take(&mut state.closed);
        let count = closed.len();
        closed.retain(|_, id| {
            let is_old = |kept: &Kept| kept.record.ended().is_some_and(|ended| ended <= before);
            let goes =
                state.runs.get(id).is_some_and(|kept| is_old(kept)) && !self.ledger.has_doubt(id);
            if let Some(kept) = goes.then(|| state.remove(id)).flatten() {
                self.ledger.unpin(kept.record.thread);
                self.ledger.remove_from(id, |_| true);
            }
            !goes
        });
        state.closed = closed;
        Box::pin(ready(Ok(count - state.closed.len())))
    }
}

pub(super) fn size(step: &StepRecord) -> usize {
    let response = match &step.response {
        Response::Tool(outcome, _) => outcome.size(),
        Response::Model(completion, _) => completion.reply.as_ref().map_or(512, |reply| {
            let calls: usize = reply.calls.iter().map(|call| 128 + call.arguments.len()).sum();
            256 + reply.text.len()
                + calls
                + reply.native.as_ref().map_or(0, |native| native.data.to_string().len())
        }),
        Response::Value(value) => value.len(),
        Response::Note(_) | Response::Approval(_) => {
            serde_json::to_string(&(&step.response, &step.events)).map_or(0, |json| json.len())
        }
        _ => 0,
    };
    2 * size_of::<StepRecord>()
        + step.arguments.len()
        + 2 * size_of::<Event>() * step.events.len()
        + response
}
