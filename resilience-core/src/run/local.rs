//! The host in this process, over a journal in memory or on disk.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, RwLock};
use tokio::time::{Instant, sleep};

use super::journal::missing;
use super::replay::{CATCH_UP, Past, Recorded, Replay};
use super::{
    Approval, Host, Journal, Opening, Performed, Request, Response, RunOptions, RunRecord,
    RunStatus, Site, StepKind, StepRecord, Stop, Store, Worker,
};
use crate::error::scrub_secrets;
use crate::event::{Event, EventKind};
use crate::id::Id;
use crate::policy::Waits;
use crate::sync::{join_all, lock, until};
use crate::telemetry::RunWatch;
use crate::time::{Timestamp, later};
use crate::tool::{Ledger, Step};

/// Hosts a run in this process.
pub struct Local {
    id: String,
    worker: Arc<Worker>,
    store: Arc<dyn Store>,
    site: Site,
    replay: Mutex<Replay>,
    replayed: Notify,
    /// How often each name has been used for a step of the user's own.
    own_steps: Mutex<HashMap<Id, u64>>,
    exclusive: tokio::sync::Mutex<()>,
    /// Each tool call holds it for reading, so that a rollback can wait for them all.
    status: RwLock<RunStatus>,
    pub(crate) watch: RunWatch,
    _lease: Box<dyn Any + Send + Sync>,
}

/// A step that has to be performed, and its record so far.
pub(super) struct Begun<'a> {
    pub(super) step: Step,
    kind: StepKind,
    name: &'a str,
    arguments: &'a str,
    started: Timestamp,
}

impl Local {
    /// Opens the run that `options` name. If `new` is given, it is created where it is missing.
    pub(crate) async fn open(
        worker: &Arc<Worker>,
        journal: &Journal,
        options: RunOptions,
        new: Option<(Option<String>, Id)>,
    ) -> Result<(Self, RunRecord), Stop> {
        let RunOptions { id, scope, data, observer } = options;
        let (id, store) = (id.unwrap_or_else(|| Id::random().to_string()), Arc::clone(&journal.0));
        let new = new.map(|(input, thread)| {
            RunRecord::new(id.clone(), scope.clone(), input, thread, Timestamp::now())
        });
        let (record, steps, lease) = match store.open(&id, new.clone()).await? {
            Opening::Opened { record, steps, lease } => (record, steps, lease),
            Opening::Busy => return Err(Stop::Busy),
            Opening::Missing => return Err(missing(&id).into()),
        };
        if (new.is_some() || scope.is_some()) && scope != record.scope {
            return Err(Stop::Diverged(format!("`{id}` was started in another scope")));
        }
        if new.as_ref().is_some_and(|new| new.input != record.input) {
            return Err(Stop::Diverged(format!("`{id}` was started for another task")));
        }

        let mut writes = store.writes(&id).await?;
        for write in &mut writes {
            // We hold the lease, so whoever was running it is gone.
            if write.interrupt() {
                let replaces = write.renew();
                store.put(write.clone(), replaces).await?;
            }
        }
        let mut site = Site::new(&record, Arc::clone(&store) as Arc<dyn Ledger>, data, observer);
        let records =
            steps.into_iter().map(|StepRecord { step, started, ended, response, .. }| Recorded {
                step,
                started,
                ended,
                response,
            });
        let replay = Replay::new(records.collect(), &writes, record.status, record.input.is_some());
        site.recall_waits(replay.waits());
        let host = Self {
            id,
            worker: Arc::clone(worker),
            site,
            store,
            replay: Mutex::new(replay),
            own_steps: Mutex::default(),
            exclusive: tokio::sync::Mutex::new(()),
            replayed: Notify::new(),
            status: RwLock::new(record.status),
            watch: super::trace::watch(&record, worker.models.as_ref()),
            _lease: lease,
        };
        if matches!(record.status, RunStatus::Suspended | RunStatus::Stopped) {
            host.set_status(RunStatus::Running).await?;
        }
        Ok((host, record))
    }

    pub(crate) fn announce(&self, name: &str, kind: EventKind) {
        self.site.state(0, &Waits::default()).announcer()(name, kind);
    }

    async fn set_status(&self, status: RunStatus) -> Result<(), Stop> {
        let at = Timestamp::now();
        if !status.is_final() {
            // Calls may still be under way beside the one that stopped, so this only takes a read.
            let current = self.status.read().await;
            if current.changes_to(status, &self.id)? {
                self.watch.status(status);
                self.store.set_status(&self.id, status, at).await?;
            }
            return Ok(());
        }
        let mut current = self.status.write().await;
        if !current.changes_to(status, &self.id)? {
            return Ok(());
        }
        let stored = self.store.set_status(&self.id, status, at);
        *current = status;
        self.watch.status(status);
        if status == RunStatus::RollingBack {
            self.worker.tools.void_results(&self.id);
        }
        Ok(stored.await?)
    }

    /// Finds the step in the journal. Unless its response is there, the run must be able to go on.
    pub(super) fn begin<'a>(
        &self,
        status: RunStatus,
        kind: StepKind,
        content: Id,
        (name, arguments): (&'a str, &'a str),
    ) -> Result<(Begun<'a>, Past), Stop> {
        let past = lock(&self.replay).begin(&self.id, status, kind, content)?;
        if !past.is_new {
            self.replayed.notify_waiters();
        }
        Ok((Begun { step: past.step, kind, name, arguments, started: Timestamp::now() }, past))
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

    pub(super) async fn end(
        &self,
        begun: Begun<'_>,
        response: Response,
        events: Vec<Event>,
    ) -> Result<Response, Stop> {
        let Begun { step, kind, name, arguments, started } = begun;
        let name = match &response {
            Response::Model(completion, _) => &completion.model,
            Response::Tool(outcome, _) => {
                outcome.details().and_then(|details| details.name.as_deref()).unwrap_or(name)
            }
            _ => events
                .last()
                .filter(|_| kind == StepKind::Rollback)
                .map_or(name, |event| &event.name),
        };
        let name = scrub_secrets(&name[..name.floor_char_boundary(256)]).into_owned();
        let arguments = if arguments.len() > self.worker.tools.limits().argument_bytes {
            ""
        } else {
            arguments
        };
        let arguments = scrub_secrets(arguments).into_owned();
        let record = StepRecord {
            step,
            kind,
            name,
            arguments,
            started,
            ended: Timestamp::now(),
            events,
            response: response.clone(),
        };
        self.store.append(&self.id, record).await?;
        Ok(response)
    }

    /// A write that the journal does not know may be a changed form of one that it does.
    async fn catch_up(&self) -> Result<(), Stop> {
        let mut progress: Option<(usize, Instant)> = None;
        loop {
            let replayed = pin!(self.replayed.notified());
            let Some((left, diverged)) = lock(&self.replay).unmet_write() else { return Ok(()) };
            let limit = progress
                .filter(|(before, _)| *before == left)
                .map_or_else(|| later(Instant::now(), CATCH_UP), |(_, limit)| limit);
            progress = Some((left, limit));
            if until(Some(limit), replayed).await.is_none() {
                return Err(diverged);
            }
        }
    }

    async fn approval(&self, begun: Begun<'_>, is_new: bool) -> Result<Response, Stop> {
        let step = begun.step;
        let pending =
            Approval::new(&self.id, step.number, begun.name, &scrub_secrets(begun.arguments));
        if is_new {
            self.end(begun, Response::Approval(None), Vec::new()).await?;
        } else {
            let (_, records) =
                self.store.steps(&self.id).await?.ok_or_else(|| missing(&self.id))?;
            if let Some(decided) = records
                .into_iter()
                .find(|record| record.step == step && record.decision().is_some())
            {
                return Ok(decided.response);
            }
        }
        lock(&self.replay).put_back(step);
        Err(Stop::Approval(pending))
    }

    async fn step(
        &self,
        request: &Request<'_>,
        kind: StepKind,
        content: Id,
        label: (&str, &str),
    ) -> Result<Performed, Stop> {
        let status = self.status.read().await;
        let (begun, past) = self.begin(*status, kind, content, label)?;
        if let Some(response) = past.response {
            return Ok(Performed { response, replayed: true });
        }
        let _under_way = (kind == StepKind::Tool).then_some(status);
        if kind == StepKind::Tool && past.write.is_none() && self.worker.may_write(request) {
            Box::pin(self.catch_up()).await?;
        }
        let response = match request {
            Request::Approval { .. } => Box::pin(self.approval(begun, past.is_new)).await?,
            Request::Now => self.end(begun, Response::Time(Timestamp::now()), Vec::new()).await?,
            _ => {
                let work = pin!(self.worker.perform(request, &self.site, begun.step, past.write));
                match self.watch.around(work).await? {
                    (Response::Done, events) if events.is_empty() => Response::Done,
                    (response, events) => self.end(begun, response, events).await?,
                }
            }
        };
        if kind == StepKind::Tool && !response.is_final() {
            // A call that stopped the run and is made again at once is still the same step.
            lock(&self.replay).put_back(past.step);
        }
        Ok(Performed { response, replayed: false })
    }
}

impl Host for Local {
    async fn perform(&self, request: Request<'_>) -> Result<Performed, Stop> {
        if let Some((kind, content)) = request.identity() {
            let label = match &request {
                Request::Tool { name, arguments, .. } => (&**name, &**arguments),
                Request::Approval { tool, arguments } => (&**tool, &**arguments),
                Request::Guard { .. } => ("guardrail", ""),
                Request::Now => ("now", ""),
                _ => ("", ""),
            };
            return self.step(&request, kind, content, label).await;
        }
        let response = match &request {
            Request::Sleep(until) => {
                Box::pin(sleep(until.remaining())).await;
                Response::Done
            }
            Request::Status(status) => {
                Box::pin(self.set_status(*status)).await?;
                Response::Done
            }
            _ => self.worker.perform(&request, &self.site, Step::unrecorded(), None).await?.0,
        };
        Ok(Performed { response, replayed: false })
    }

    async fn join<F: Future<Output = ()>>(&self, futures: Vec<F>) {
        join_all(futures).await;
    }

    async fn exclusively<F: Future>(&self, work: F) -> F::Output {
        let _alone = self.exclusive.lock().await;
        work.await
    }
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").field("id", &self.id).finish_non_exhaustive()
    }
}
