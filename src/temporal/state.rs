//! All that the workflow knows about its run. Temporal rebuilds it from the history, so nothing that
//! steers the workflow depends on a clock or a random number.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::FutureExt;
use resilience_core::BoxFuture;
use resilience_core::approval::{Approval, Decision};
use resilience_core::event::{Event, EventKind};
use resilience_core::id::Id;
use resilience_core::journal::{Note, Response, RunStatus};
use resilience_core::model::Message;
use resilience_core::output::{Output, Verdict};
use resilience_core::run::{CallError, Recorded, Replay, Report, Stop};
use resilience_core::time::Timestamp;
use resilience_core::write::{JournalError, Ledger, MemoryLedger, Step, Write, WriteState};

use super::budget::Budget;
use super::feed::Feed;
use super::wire::{
    Command, Earlier, Ending, Need, Obeyed, Opening, Put, Question, View, encode, size,
};

/// What the run does next. A later one overrides an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wish {
    Resume,
    Cancel,
    Rollback,
}

pub(super) struct State {
    pub(super) id: String,
    pub(super) status: RunStatus,
    pub(super) wish: Option<Wish>,
    pub(super) is_working: bool,
    pub(super) ending: Option<Ending>,
    pub(super) ledger: Arc<MemoryLedger>,
    pub(super) budget: Budget,
    /// The writes of earlier runs of the conversation.
    inherited: BTreeSet<Id>,
    claims: BTreeSet<Id>,
    responses: Vec<Recorded>,
    approvals: BTreeMap<u64, (Step, Approval)>,
    pub(super) notes: Vec<Note>,
    pub(super) feed: Feed,
    /// Only these may read or change the ledger, which fences off one that was given up for lost.
    activities: BTreeMap<u64, Activity>,
    activities_started: u64,
    /// That of the run's agent, and of each sub-agent by the step that gave it its task.
    transcripts: BTreeMap<Option<u64>, Transcript>,
}

#[derive(Default)]
struct Activity {
    /// The JSON of a request that stays out of the history.
    request: Option<String>,
    /// The same for its role.
    role: Option<String>,
    /// The step that it is nested in.
    parent: Option<u64>,
    receipts: Vec<bool>,
    /// The writes that it stored, with the version that it gave each.
    stored: Vec<(Id, u64)>,
}

/// The conversation as a JSON array, in which each message is encoded once.
#[derive(Default)]
struct Transcript {
    json: String,
    messages: usize,
}

/// The ledger is in memory, so it answers at once.
fn at_once<T: Default>(answer: BoxFuture<'_, Result<T, JournalError>>) -> T {
    answer.now_or_never().and_then(Result::ok).unwrap_or_default()
}

impl Default for State {
    fn default() -> Self {
        Self {
            id: String::new(),
            status: RunStatus::Running,
            wish: None,
            is_working: false,
            ending: None,
            ledger: Arc::new(MemoryLedger::new(usize::MAX)),
            budget: Budget::default(),
            inherited: BTreeSet::new(),
            claims: BTreeSet::new(),
            responses: Vec::new(),
            approvals: BTreeMap::new(),
            notes: Vec::new(),
            feed: Feed::default(),
            activities: BTreeMap::new(),
            activities_started: 0,
            transcripts: BTreeMap::new(),
        }
    }
}

/// The run as a whole.
impl State {
    pub(super) fn open(id: &str, opening: &mut Opening) -> Self {
        let mut state = Self { id: id.to_owned(), ..Self::default() };
        state.budget.spend(size(opening));
        let Some(Earlier { status, responses, approvals, notes, feed, writes, ending }) =
            opening.earlier.take()
        else {
            return Self { wish: Some(Wish::Resume), ..state };
        };
        for write in writes {
            state.store(write, 0);
        }
        let approvals = approvals.into_iter().map(|asked| (asked.0.number, asked)).collect();
        Self { status, responses, approvals, notes, feed, ending: Some(ending), ..state }
    }

    /// What a new execution needs to take over from this one.
    pub(super) fn hand_over(&self) -> Option<Earlier> {
        Some(Earlier {
            status: self.status,
            responses: self.responses.clone(),
            approvals: self.approvals.values().cloned().collect(),
            notes: self.notes.clone(),
            feed: self.feed.clone(),
            writes: self.writes(),
            ending: self.ending.clone()?,
        })
    }

    /// Readies the run for its logic to start from the top.
    pub(super) fn restart(&mut self, is_agent: bool) -> Replay {
        self.transcripts.clear();
        if !self.status.is_final() {
            self.status = RunStatus::Running;
        }
        Replay::new(
            self.responses.clone(),
            &at_once(self.ledger.writes(&self.id)),
            self.status,
            is_agent,
        )
    }

    /// Whether it has yet to end a step.
    pub(super) fn is_new(&self) -> bool {
        self.responses.is_empty()
    }

    /// Gives another reason for the stop, and keeps the conversation.
    pub(super) fn end_with(&mut self, stop: Stop) {
        match &mut self.ending {
            Some(ending) => ending.result = Err(stop.into()),
            None => self.ending = Some(stop.into()),
        }
    }

    pub(super) fn reason(&self) -> Option<&Stop> {
        match &self.ending.as_ref()?.result {
            Err(CallError::Stopped(stop)) => Some(stop),
            _ => None,
        }
    }

    /// Whether nothing is left to resume, settle or compensate.
    pub(super) fn is_closed(&self) -> bool {
        let is_owed =
            |write: &Write| self.status.is_aborted() && write.stands() && write.is_compensable();
        let is_own = |write: &Write| !self.inherited.contains(&write.id);
        self.status.is_concluded()
            && !self
                .writes()
                .iter()
                .any(|write| is_own(write) && (write.is_in_doubt() || is_owed(write)))
    }

    fn is_idle(&self) -> bool {
        !self.is_working && self.wish.is_none()
    }

    pub(super) fn view(&self) -> View {
        let approvals = self.approvals.values().filter(|_| !self.status.is_final());
        View {
            status: self.status,
            approvals: approvals.map(|(_, approval)| approval.clone()).collect(),
            messages: self.messages().cloned().collect(),
            report: Report::of(&self.id, self.writes()),
            ending: self.ending.as_ref().filter(|_| self.is_idle()).cloned(),
        }
    }

    pub(super) fn answer(&self, question: &Question) -> Result<Cow<'_, str>, JournalError> {
        let (activity, need) = match question {
            Question::View => return encode(&self.view()).map(Cow::Owned),
            Question::Events(after) => {
                let is_over = self.is_idle() && self.ending.is_some();
                return encode(&(self.feed.after(*after), is_over)).map(Cow::Owned);
            }
            Question::Of(activity, need) => (activity, need),
        };
        let given_up = || JournalError::new("the run has given this call up");
        let activity = self.activities.get(activity).ok_or_else(given_up)?;
        Ok(match need {
            Need::Request => activity.request.as_deref().ok_or_else(given_up)?.into(),
            Need::Role => activity.role.as_deref().ok_or_else(given_up)?.into(),
            Need::Transcript => {
                self.transcripts.get(&activity.parent).ok_or_else(given_up)?.json.as_str().into()
            }
            Need::Receipt(number) => {
                encode(activity.receipts.get(*number).ok_or_else(given_up)?)?.into()
            }
            Need::Find(id, claims) => encode(&at_once(self.ledger.find(*id, claims)))?.into(),
            Need::Family(family, limit) => {
                encode(&at_once(self.ledger.family(*family, *limit)))?.into()
            }
            Need::Writes => encode(&at_once(self.ledger.writes(&self.id)))?.into(),
        })
    }
}

/// What the application asks for.
impl State {
    pub(super) fn obey(&mut self, command: Command, now: Timestamp) -> Obeyed {
        self.budget.spend(size(&command));
        let wish = match command {
            Command::Resume => (!self.is_working).then_some(Wish::Resume),
            Command::Cancel => Some(Wish::Cancel),
            Command::Rollback => {
                self.status.changes_to(RunStatus::RollingBack, &self.id)?.then_some(Wish::Rollback)
            }
            Command::Decide(approval, decision) => self.decide(&approval, decision, None, now)?,
            Command::DecideAs(who, approval, decision) => {
                self.decide(&approval, decision, Some(who), now)?
            }
            Command::Post(message) => {
                let is_new = !self.status.is_final() && self.messages().all(|id| *id != message.id);
                self.notes.extend(is_new.then_some(Note::Posted(message)));
                is_new.then_some(Wish::Resume)
            }
            Command::Settle(write, verdict) => {
                self.settle(write, verdict)?;
                None
            }
        };
        self.wish = self.wish.max(wish);
        Ok(())
    }

    fn decide(
        &mut self,
        shown: &Approval,
        decision: Decision,
        by: Option<String>,
        now: Timestamp,
    ) -> Result<Option<Wish>, JournalError> {
        let asked = self.approvals.get(&shown.step).map(|(_, asked)| asked);
        let asked = asked.filter(|asked| asked.is_call_of(shown) && !self.status.is_final());
        let asked = asked.ok_or_else(|| shown.not_awaited())?;
        match asked.objection(&decision, now) {
            Some(objection) => Err(objection),
            None => Ok(self.answer_request(shown.step, decision, by, now)),
        }
    }

    fn answer_request(
        &mut self,
        step: u64,
        decision: Decision,
        by: Option<String>,
        now: Timestamp,
    ) -> Option<Wish> {
        let (step, approval) = self.approvals.remove(&step)?;
        let decided = EventKind::Decided { decision: decision.shown(), by };
        self.feed.add(Event::new(now, step.number, &approval.tool, decided));
        if let Some(asked) = self.responses.iter_mut().rfind(|record| record.step == step) {
            asked.response = Response::Approval(Some(decision));
        }
        (self.is_working || self.reason() != Some(&Stop::Cancelled)).then_some(Wish::Resume)
    }

    /// When the next request for approval expires.
    pub(super) fn next_expiry(&self) -> Option<Timestamp> {
        let open = self.approvals.values().filter(|_| !self.status.is_final());
        open.filter_map(|(_, approval)| approval.expires).min()
    }

    /// Closes the requests that have expired by `now`, and has the run go on.
    pub(super) fn expire(&mut self, now: Timestamp) {
        let expired = self.approvals.values().filter(|(_, approval)| approval.has_expired(now));
        for step in Vec::from_iter(expired.map(|(step, _)| step.number)) {
            self.wish = self.wish.max(self.answer_request(step, Decision::Expired, None, now));
        }
    }

    fn messages(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().filter_map(Note::posted).map(|posted| &posted.id)
    }

    fn settle(&mut self, id: Id, verdict: Verdict<Output>) -> Result<(), JournalError> {
        let unknown = || JournalError::unknown_write(id);
        let write = self.write(id).ok_or_else(unknown)?;
        // The gate reads the time of a verdict only in a scope or with a timeout, so any time will do.
        let now = write.started;
        self.replace(write.settled(verdict, now)?);
        Ok(())
    }
}

/// Steps and activities.
impl State {
    pub(super) fn record(&mut self, record: Recorded) {
        self.transcripts.remove(&Some(record.step.number));
        self.responses.push(record);
    }

    /// The decision on a step. If that has never been asked for, it now is.
    pub(super) fn decision(
        &mut self,
        step: Step,
        approval: Approval,
        now: Timestamp,
    ) -> Result<Response, Stop> {
        if let Some((_, asked)) = self.approvals.get(&step.number) {
            return Err(Stop::Approval(asked.clone()));
        }
        if let Some(decided) = self.responses.iter().rfind(|record| record.step == step) {
            return Ok(decided.response.clone());
        }
        self.record(Recorded {
            step,
            started: now,
            ended: now,
            response: Response::Approval(None),
        });
        let asked = EventKind::Asked(approval.clone().into());
        self.feed.add(Event::new(now, step.number, &approval.tool, asked));
        self.approvals.insert(step.number, (step, approval.clone()));
        Err(Stop::Approval(approval))
    }

    /// Takes in the messages that are new, and returns the size of them all.
    pub(super) fn extend_transcript(
        &mut self,
        parent: Option<u64>,
        messages: &[Message],
    ) -> Result<usize, JournalError> {
        let Transcript { json, messages: known } = self.transcripts.entry(parent).or_default();
        for message in messages.iter().skip(*known) {
            let encoded = encode(message)?;
            let separator = if json.pop().is_some() { "," } else { "[" };
            json.extend([separator, &encoded, "]"]);
            *known += 1;
        }
        Ok(json.len())
    }

    pub(super) fn under_way(&self) -> usize {
        self.activities.len()
    }

    pub(super) fn begin_activity(
        &mut self,
        request: Option<String>,
        role: Option<String>,
        parent: Option<u64>,
    ) -> u64 {
        self.activities_started += 1;
        self.activities.insert(
            self.activities_started,
            Activity { request, role, parent, ..Activity::default() },
        );
        self.activities_started
    }

    /// Fences an activity off, and makes a doubt of what it left running.
    /// Returns the write that another try at its step has to take up.
    pub(super) fn end_activity(&mut self, activity: u64, step: Step, now: Timestamp) -> Option<Id> {
        let mut begun = None;
        for (id, version) in self.activities.remove(&activity)?.stored {
            let Some(write) = self.write(id) else { continue };
            if write.run.as_ref() == Some(&self.id) && write.steps.contains(&step) {
                begun = Some(id);
            }
            // A newer version means that another branch has restarted the write, and is still running it.
            if write.version == version && write.is_under_way() {
                self.replace(write.interrupted(now));
            }
        }
        begun
    }
}

/// The ledger.
impl State {
    pub(super) fn write(&self, id: Id) -> Option<Write> {
        at_once(self.ledger.find(Some(id), &[])).pop()
    }

    fn writes(&self) -> Vec<Write> {
        let inherited = self.inherited.iter().filter_map(|id| self.write(*id));
        at_once(self.ledger.writes(&self.id)).into_iter().chain(inherited).collect()
    }

    pub(super) fn few_claims(&self) -> Option<Vec<Id>> {
        (self.claims.len() <= 16).then(|| self.claims.iter().copied().collect())
    }

    pub(super) fn put(&mut self, put: Put) {
        let Put { activity, number, write, replaces } = put;
        if self.activities.get(&activity).is_none_or(|activity| activity.receipts.len() != number) {
            return;
        }
        let stored = (write.id, write.version);
        let is_taken = self.store(write, replaces);
        if let Some(activity) = self.activities.get_mut(&activity) {
            activity.receipts.push(is_taken);
            activity.stored.extend(is_taken.then_some(stored));
        }
    }

    /// Takes a put that came with a response which the run's logic will never get. A success then
    /// keeps its claims, and news that the response told of stays news.
    pub(super) fn put_undelivered(&mut self, mut put: Put) {
        if let Some(running) = self.write(put.write.id).filter(Write::is_under_way) {
            if put.write.state == WriteState::Done {
                put.write.claims = running.claims;
            }
            self.put(put);
        }
    }

    /// Stores the workflow's own change, under a version that a replay arrives at too.
    fn replace(&mut self, mut write: Write) {
        let replaces = write.version;
        write.version = replaces.wrapping_add(2);
        self.store(write, replaces);
    }

    fn store(&mut self, write: Write, replaces: u64) -> bool {
        let (id, is_own) = (write.id, write.run.as_ref() == Some(&self.id));
        let (released, taken) = (self.write(id).map(|old| old.claims), write.claims.clone());
        self.budget.reserve(&write, replaces == 0);
        if !at_once(self.ledger.put(write, replaces)) {
            return false;
        }
        for claim in released.unwrap_or_default() {
            self.claims.remove(&claim.id);
        }
        self.claims.extend(taken.iter().map(|claim| claim.id));
        if is_own {
            self.inherited.remove(&id);
        } else {
            self.inherited.insert(id);
        }
        true
    }
}
