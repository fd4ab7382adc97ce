//! The host in this process, over a journal in memory or on disk.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, RwLock};
use tokio::task::yield_now;
use tokio::time::{Instant, sleep};

use super::actor::Actor;
use super::held::Held;
use super::host::Sealed;
use super::options::{Aim, NewRun, OnSleep, RunOptions};
use super::replay::{Recorded, Replay};
use super::request::{Performed, Request};
use super::runner::Runner;
use super::step::{Begun, Durable, perform_step};
use super::stop::Stop;
use super::worker::{RunContext, Work, Worker};
use crate::approval::{Approval, Decision};
use crate::call::Outcome;
use crate::event::{Event, EventKind};
use crate::id::Id;
use crate::journal::{
    Amendment, Backend, Feed, Note, Response, RunRecord, RunStatus, StepKind, StepRecord,
    StopReason, missing, record_decision, spent_within, steps_of, with_input,
};
use crate::policy::Shift;
use crate::secrets::scrub_secrets;
use crate::sync::{join_all, lock, until};
use crate::telemetry::RunWatch;
use crate::time::{Timestamp, later};
use crate::write::{JournalError, Ledger, Step};

/// Hosts a run in this process.
pub struct Local {
    id: String,
    worker: Arc<Worker>,
    store: Arc<dyn Backend>,
    context: RunContext,
    replay: Mutex<Replay>,
    replayed: Notify,
    notes: Mutex<Vec<Note>>,
    /// It is an agent's run that was resumed, and has so far only been answered from the journal.
    is_replaying: AtomicBool,
    /// How often each name has been used for a step of the user's own.
    own_steps: Mutex<HashMap<Id, u64>>,
    exclusive: tokio::sync::Mutex<()>,
    /// Each tool call holds it for reading, so that a rollback can wait for them all.
    status: RwLock<RunStatus>,
    pub(crate) watch: RunWatch,
    feed: Option<Arc<Feed>>,
    on_sleep: Option<OnSleep>,
    /// How many decisions had been made when it was opened.
    decisions_seen: u64,
    /// When the first of the requests that it found undecided expires.
    expires: Mutex<Option<Timestamp>>,
    pub(crate) resumptions: u64,
    /// The tools that it is left with, if those are not all.
    pub(crate) allowed_tools: Option<Vec<String>>,
    _lease: Box<dyn Any + Send + Sync>,
    /// Dropped after the lease, so that a shutdown waits for that.
    shift: Shift,
}

impl Local {
    /// Opens the run that `options` name. If `new` is given, it is created where it is missing.
    pub(crate) async fn open(
        runner: &Runner,
        mut options: RunOptions,
        new: Option<NewRun<'_>>,
    ) -> Result<(Self, RunRecord), Stop> {
        let (worker, shift) = (&runner.worker, runner.drain.enter());
        let id = options.id.take().unwrap_or_else(|| Id::random().to_string());
        let whole_input = new.as_ref().and_then(|new| Some(new.omitted.as_ref()?.1));
        let mut new = new.map(|NewRun { thread, input, omitted }| {
            let (scope, now) = (options.scope.clone(), Timestamp::now());
            let mut new = RunRecord::new(id.clone(), scope, input, thread, now);
            new.omitted = omitted.map(|(start, _)| start.into());
            worker.sign(&mut new);
            new.conversation = options.conversation.take();
            new.origin.is_followed = options.followers.is_some();
            (new.origin.has_data, new.origin.follows) =
                (options.data.is_some(), options.follows.take());
            new
        });
        let is_recovered = options.held.is_some() && options.aim == Aim::Resume;
        let mut held = match options.held.take() {
            Some(held) => *held,
            None => {
                let mut taken = Held::take(&runner.journal, &id, new.clone()).await;
                // Only a journal that has the omitted messages, and no run of this id, can do without them.
                if let Some((new, whole_input)) = new.as_mut().zip(whole_input)
                    && !matches!(&taken, Ok(Some(held)) if held.record == *new)
                {
                    (new.input, new.omitted) = (whole_input(), None);
                    if matches!(taken, Err(Stop::Journal(_))) {
                        taken = Box::pin(Held::take(&runner.journal, &id, Some(new.clone()))).await;
                    }
                }
                taken?.ok_or_else(|| missing(&id))?
            }
        };
        held.record = with_input(&*held.store, held.record).await?;
        let is_new = new.as_ref() == Some(&held.record) && held.steps.is_empty();
        if !is_new {
            Box::pin(held.admit(worker, &options, new.as_ref())).await?;
        }
        let writes = held.writes().await?;
        // A crash before a rollback has begun must not leave the run to be resumed.
        if !is_new && !held.record.status.is_concluded() && options.aim != Aim::Rollback {
            Box::pin(held.reopen(worker, is_recovered)).await?;
        }
        let Held { record, steps, store, lease } = held;
        let RunOptions { data, observer, followers, on_sleep, .. } = options;
        let ledger = Arc::clone(&store) as Arc<dyn Ledger>;
        let is_replaying = AtomicBool::new(record.input.is_some() && !steps.is_empty());
        let followers = followers.or_else(|| record.origin.is_followed.then(Default::default));
        // A run that this call has created has no events yet.
        let feed = match followers.is_some() || !is_new {
            true => Feed::open(&store, &id, &steps, followers).await?,
            false => None,
        };
        let mut context = RunContext::new(&record, ledger, data, Feed::before(&feed, observer));
        context.shift = Some(shift.clone());
        unshown_decisions(&steps, feed.as_deref()).for_each(|event| context.tell(event));
        let notes = steps.iter().filter_map(|record| match &record.response {
            Response::Note(note) => Some(note.clone()),
            _ => None,
        });
        let records = steps.iter().filter(|record| record.kind != StepKind::Message).map(
            |&StepRecord { step, started, ended, ref response, .. }| Recorded {
                step,
                started,
                ended,
                response: response.clone(),
            },
        );
        let replay = Replay::new(records.collect(), &writes, record.status, record.input.is_some());
        context.recall_waits(replay.waits());
        let host = Self {
            id,
            worker: Arc::clone(worker),
            context,
            store,
            replay: Mutex::new(replay),
            own_steps: Mutex::default(),
            exclusive: tokio::sync::Mutex::new(()),
            replayed: Notify::new(),
            notes: Mutex::new(notes.collect()),
            is_replaying,
            status: RwLock::new(record.status),
            watch: super::trace::watch(&record, worker),
            feed,
            on_sleep,
            decisions_seen: record.agenda.decisions,
            expires: Mutex::default(),
            resumptions: record.agenda.resumptions,
            allowed_tools: worker.tools_allowed_in(&record).filter(|_| !is_new),
            _lease: lease,
            shift,
        };
        Ok((host, record))
    }

    pub(crate) fn is_shutting_down(&self) -> bool {
        self.shift.is_over()
    }

    /// Its journal, which refuses changes once the lease is lost.
    pub(crate) fn store(&self) -> &dyn Backend {
        &*self.store
    }

    /// Closes it, because the run `later` has gone on with its conversation.
    pub(crate) async fn close_for(&self, later: &str) -> Result<(), Stop> {
        self.set_status(RunStatus::Closed, Some(StopReason::TakenOver(later.to_owned()))).await
    }

    /// Whether the journal keeps its events.
    pub(crate) fn keeps_events(&self) -> bool {
        self.feed.is_some()
    }

    /// Says how its events end, unless more happens before the run is let go.
    pub(crate) fn end_events(&self, ending: impl FnOnce() -> EventKind) {
        self.feed.as_ref().inspect(|feed| feed.end_with(ending()));
    }

    /// The options that open another run on behalf of the same caller.
    pub(crate) fn options(&self) -> RunOptions {
        self.context.options()
    }

    async fn keep(&self, note: &Note) -> Result<(), Stop> {
        self.store.append(&self.id, StepRecord::of_note("user", note.clone())).await?;
        lock(&self.notes).push(note.clone());
        Ok(())
    }

    async fn set_status(&self, status: RunStatus, reason: Option<StopReason>) -> Result<(), Stop> {
        if reason == Some(StopReason::Shutdown) {
            self.feed.as_ref().inspect(|feed| feed.hand_over());
        }
        let (at, seen, expires) = (Timestamp::now(), self.decisions_seen, *lock(&self.expires));
        let change: Amendment = Arc::new(move |run| {
            (run.status, run.reason, run.updated) = (status, reason.clone(), at);
            // An outage may have kept it from getting as far as its decisions.
            let is_up_to_date = status == RunStatus::Suspended && reason.is_none();
            if is_up_to_date {
                let known = run.agenda.expires.filter(|expires| *expires > at);
                (run.agenda.decisions_seen, run.agenda.expires) = (seen, expires.or(known));
            }
            if is_up_to_date || reason == Some(StopReason::Shutdown) {
                run.agenda.tries = 0;
            }
        });
        if !status.is_final() {
            // Other calls may still hold the status lock for reading, so a write lock would wait for them.
            let current = self.status.read().await;
            if current.changes_to(status, &self.id)? {
                self.watch.status(status);
                self.store.amend(&self.id, change).await?;
            }
            return Ok(());
        }
        let mut current = self.status.write().await;
        if !current.changes_to(status, &self.id)? {
            return Ok(());
        }
        let stored = self.store.amend(&self.id, change);
        *current = status;
        self.watch.status(status);
        if status == RunStatus::RolledBack {
            self.end_events(|| EventKind::Stopped { reason: Stop::RolledBack(None).to_string() });
        }
        if status == RunStatus::RollingBack {
            self.worker.team().iter().for_each(|worker| worker.tools.void_results(&self.id));
        }
        Ok(stored.await?)
    }

    /// The content of the next step of this name. Its place counts, since it has no arguments to go by.
    pub(super) fn own_step(&self, name: &str) -> Id {
        let (name, mut uses) = (Id::of(&["own", name]), lock(&self.own_steps));
        let earlier = uses.entry(name).and_modify(|uses| *uses += 1).or_default();
        if *earlier == 0 { name } else { name.and(&earlier.to_string()) }
    }

    pub(super) async fn status(&self) -> RunStatus {
        *self.status.read().await
    }
}

impl Durable for Local {
    fn run_id(&self) -> &str {
        &self.id
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn replay<T>(&self, access: impl FnOnce(&mut Replay) -> T) -> T {
        access(&mut lock(&self.replay))
    }

    fn note_replay(&self) {
        self.replayed.notify_waiters();
    }

    async fn await_replay(&self, unmet: usize, limit: Duration) -> bool {
        let limit = later(Instant::now(), limit);
        loop {
            let replayed = pin!(self.replayed.notified());
            if lock(&self.replay).unmet_write().is_none_or(|(left, _)| left != unmet) {
                return true;
            }
            if until(Some(limit), replayed).await.is_none() {
                return false;
            }
        }
    }

    async fn decision(&self, begun: &Begun<'_>, approval: Approval) -> Result<Response, Stop> {
        let records = match begun.is_new {
            true => Arc::default(),
            false => steps_of(&*self.store, &self.id).await?.ok_or_else(|| missing(&self.id))?.1,
        };
        let mut records = records.iter().filter(|record| record.step == begun.step);
        let Some(asked) = records.next() else {
            let kind = EventKind::Asked(approval.clone().into());
            let mut event = Event::new(begun.started, begun.step.number, begun.name, kind);
            event.sub_agent.clone_from(&begun.actor.worker.path);
            let mut work = Work { events: vec![event.clone()], ..Response::Approval(None).into() };
            self.record(begun, &mut work).await?;
            self.context.tell(&event);
            return Err(Stop::Approval(approval));
        };
        let approval = asked.approval(&self.id);
        let decided = match records.find(|record| record.decision().is_some()) {
            Some(decided) => decided.clone(),
            None if approval.has_expired(Timestamp::now()) => {
                record_decision(&*self.store, &self.id, asked, Decision::Expired, None).await?
            }
            None => return Err(Stop::Approval(approval)),
        };
        decided.events.iter().for_each(|event| self.context.tell(event));
        Ok(decided.response)
    }

    async fn spent_by_scope(&self, period: Option<Duration>) -> Result<Option<u64>, Stop> {
        let Some(scope) = self.context.scope() else { return Ok(None) };
        Ok(Some(spent_within(&*self.store, scope, period).await?))
    }

    async fn delegate(&self, begun: &Begun<'_>, request: &Request<'_>) -> Result<Work, Stop> {
        if self.is_replaying.swap(false, Relaxed) {
            // An interruption that has waited for the replay comes before any new work.
            yield_now().await;
        }
        // A write that was begun is in flight, and a sub-agent's end is no call.
        let is_begun = begun.write.is_some() || matches!(request, Request::Conclude { .. });
        if self.shift.is_over() && !is_begun {
            return Err(Stop::Shutdown);
        }
        if let (Some(feed), Request::Model { .. }) = (&self.feed, request) {
            // The first token may take long, and a client that connects meanwhile has to wait for it.
            feed.start();
        }
        let Actor { worker, span, .. } = begun.actor;
        let work = pin!(worker.perform(request, &self.context, begun.step, begun.write));
        let work = span.around(work).await?;
        match &work.response {
            Response::Tool(outcome, _)
                if self.shift.is_over()
                    && outcome.error() == Some(&JournalError::shutdown().into()) =>
            {
                Err(Stop::Shutdown)
            }
            _ => Ok(work),
        }
    }

    async fn record(&self, begun: &Begun<'_>, work: &mut Work) -> Result<(), Stop> {
        let &Begun { step, kind, name, arguments, started, .. } = begun;
        let name = match &work.response {
            Response::Model(completion, _) => &completion.model,
            Response::Tool(outcome, _) => {
                outcome.details().and_then(|details| details.name.as_deref()).unwrap_or(name)
            }
            _ => (work.events.last())
                .filter(|_| kind == StepKind::Rollback)
                .map_or(name, |event| &event.name),
        };
        let name = recorded_name(name);
        let is_kept = arguments.len() <= begun.actor.worker.tools.limits().argument_bytes;
        let arguments = scrub_secrets(if is_kept { arguments } else { "" }).into_owned();
        let (events, response) = (std::mem::take(&mut work.events), work.response.clone());
        let ended = Timestamp::now();
        let record = StepRecord { step, kind, name, arguments, started, ended, events, response };
        let is_result = kind == StepKind::Tool && record.outcome().is_some_and(Outcome::is_success);
        let mut unheard = Unheard { host: self, begun: is_result.then_some(begun) };
        let stored = match is_result && work.receipt.is_for_stored_success() {
            true => self.store.append_derivable(&self.id, record).await,
            false => self.store.append(&self.id, record).await,
        };
        unheard.begun = None;
        Ok(stored?)
    }
}

/// Takes back the record of a result whose caller is dropped while it is stored.
///
/// The ledger then keeps that result as news, and may give it to another run. A resumed step has to
/// get it from the gate, since a replay would neither use up the news nor notice who else has it.
struct Unheard<'a> {
    host: &'a Local,
    begun: Option<&'a Begun<'a>>,
}

impl Drop for Unheard<'_> {
    fn drop(&mut self) {
        if let Some(&Begun { step, kind, name, started, .. }) = self.begun {
            let (name, arguments, events) = (recorded_name(name), String::new(), Vec::new());
            let (ended, response) = (Timestamp::now(), Response::Done);
            let open = StepRecord { step, kind, name, arguments, started, ended, events, response };
            drop(self.host.store.append(&self.host.id, open));
        }
    }
}

/// The events of the decisions that were made while nobody drove the run.
fn unshown_decisions<'a>(
    steps: &'a [StepRecord],
    feed: Option<&'a Feed>,
) -> impl Iterator<Item = &'a Event> {
    let last_work = steps.iter().rposition(|record| record.kind != StepKind::Approval);
    let unshown = steps.iter().enumerate().filter(move |(index, record)| {
        record.decision().is_some()
            && feed.map_or(last_work < Some(*index), |feed| !feed.has_decision(record.step.number))
    });
    unshown.flat_map(|(_, record)| &record.events)
}

fn recorded_name(name: &str) -> String {
    scrub_secrets(&name[..name.floor_char_boundary(256)]).into_owned()
}

impl Sealed for Local {
    async fn perform(&self, request: Request<'_>, actor: &Actor) -> Result<Performed, Stop> {
        if let Some(identity) = request.identity(actor.parent) {
            let current = self.status.read().await;
            let status = *current;
            let _under_way = (identity.0 == StepKind::Tool).then_some(current);
            let performed = perform_step(self, status, &request, actor, identity).await;
            if let Err(Stop::Approval(Approval { expires: Some(at), .. })) = performed {
                let mut first = lock(&self.expires);
                *first = Some(first.map_or(at, |first| first.min(at)));
            }
            return performed;
        }
        let response = match &request {
            // A sub-agent sleeps until its time limit, which must not cut its call in flight short.
            Request::Sleep(until) if actor.parent.is_some() => {
                Box::pin(sleep(until.remaining())).await;
                Response::Done
            }
            Request::Sleep(until) if until.remaining().is_zero() => Response::Done,
            Request::Sleep(until) => {
                self.on_sleep.iter().for_each(|tell| tell());
                Box::pin(self.shift.during(sleep(until.remaining())))
                    .await
                    .ok_or(Stop::Shutdown)?;
                Response::Done
            }
            Request::Stopped(status, reason) => {
                Box::pin(self.set_status(*status, Some(reason.clone()))).await?;
                Response::Done
            }
            Request::Note(note) => {
                Box::pin(self.keep(note)).await?;
                Response::Done
            }
            Request::Status(status) => {
                Box::pin(self.set_status(*status, None)).await?;
                Response::Done
            }
            _ => {
                self.worker
                    .perform(&request, &self.context, Step::unrecorded(), None)
                    .await?
                    .response
            }
        };
        Ok(Performed { response, replayed: false })
    }

    fn notes<T>(&self, read: impl FnOnce(&[Note]) -> T) -> T {
        read(&lock(&self.notes))
    }

    fn is_replaying(&self) -> bool {
        self.is_replaying.load(Relaxed)
    }

    async fn join<F: Future<Output = ()>>(&self, futures: Vec<F>) {
        join_all(futures).await;
    }

    async fn exclusively<F: Future>(&self, work: F) -> F::Output {
        let _alone = self.exclusive.lock().await;
        work.await
    }

    fn announce(&self, kind: EventKind) {
        self.context.tell(&Event::of_run(Timestamp::now(), kind));
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.feed.as_ref().inspect(|feed| feed.close());
    }
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").field("id", &self.id).finish_non_exhaustive()
    }
}
