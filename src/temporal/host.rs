//! The host inside the workflow. It answers what it can itself, and starts an activity for the rest.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use resilience_core::error::scrub_secrets;
use resilience_core::id::Id;
use resilience_core::run::{
    self, Approval, CATCH_UP, Host, Past, Performed, Recorded, Replay, Request, Response,
    RunRecord, RunStatus, Site, StepKind, Stop,
};
use resilience_core::tool::{JournalError, Step};
use temporalio_sdk::workflows::join_all;

use super::budget::Budget;
use super::flow::{End, Flow, UnderWay};
use super::program::Program;
use super::state::State;
use super::wire::{Job, decode, encode, has_secret};

/// A longer request stays out of the history, which the transcript would otherwise grow quadratically.
const INLINE: usize = 8 << 10;

/// A call that keeps taking its worker down stops the run after this many tries.
const TRIES: u32 = 10;

/// Hosts a [`Run`](crate::Run) in a Temporal workflow.
///
/// Write a workflow as `async fn name<H: Host>(run: &Run<H>, input: Input)`, and it runs under any host.
pub struct Temporal {
    flow: Flow,
    name: String,
    worker: Arc<run::Worker>,
    thread: Id,
    replay: RefCell<Replay>,
    /// Whether a branch is inside [`Host::exclusively`].
    is_taken: Cell<bool>,
}

impl Temporal {
    pub(super) fn new(flow: &Flow, name: &str, program: &dyn Program, thread: Id) -> Self {
        Self {
            flow: flow.clone(),
            name: name.to_owned(),
            worker: Arc::clone(program.worker()),
            thread,
            replay: RefCell::new(flow.change(|state| state.restart(program.is_agent()))),
            is_taken: Cell::new(false),
        }
    }

    fn id(&self) -> &str {
        self.flow.context.workflow_id()
    }

    async fn step(
        &self,
        request: &Request<'_>,
        kind: StepKind,
        content: Id,
    ) -> Result<Performed, Stop> {
        let status = self.flow.read(|state| state.status);
        let past = self.replay.borrow_mut().begin(self.id(), status, kind, content)?;
        if !past.is_new {
            // Another branch may be waiting for this one to catch up.
            self.flow.wake();
        }
        if let Some(response) = past.response {
            return Ok(Performed { response, replayed: true });
        }
        if kind == StepKind::Tool && past.write.is_none() && self.worker.may_write(request) {
            self.catch_up().await?;
        }
        let started = self.flow.now();
        let response = match request {
            Request::Approval { tool, arguments } => {
                return self.approval(&past, tool, arguments).map(fresh);
            }
            Request::Now => Response::Time(self.flow.now()),
            Request::Undo(write) if !self.is_compensable(*write) => Response::Done,
            _ => self.delegate(request, past.step, past.write).await?,
        };
        if response != Response::Done {
            let record = Recorded {
                step: past.step,
                started,
                ended: self.flow.now(),
                response: response.clone(),
            };
            self.flow.change(|state| state.record(record));
        }
        if kind == StepKind::Tool && !response.is_final() {
            self.replay.borrow_mut().put_back(past.step);
        }
        Ok(fresh(response))
    }

    fn is_compensable(&self, write: Id) -> bool {
        self.flow.read(|state| state.write(write)).is_some_and(|write| write.is_compensable())
    }

    fn approval(&self, past: &Past, tool: &str, arguments: &str) -> Result<Response, Stop> {
        let approval = Approval::new(self.id(), past.step.number, tool, arguments);
        self.flow.change(|state| state.decision(past.step, &approval, self.flow.now())).ok_or_else(
            || {
                self.replay.borrow_mut().put_back(past.step);
                Stop::Approval(approval)
            },
        )
    }

    /// A write that the run does not know may be a changed form of one that it does.
    async fn catch_up(&self) -> Result<(), Stop> {
        let unmet = || self.replay.borrow().unmet_write();
        while let Some((left, diverged)) = unmet() {
            let progress = self.flow.until(|_| unmet().is_none_or(|(now, _)| now != left));
            if let Either::Right(_) = select(pin!(progress), pin!(self.flow.sleep(CATCH_UP))).await
            {
                return Err(diverged);
            }
        }
        Ok(())
    }

    async fn set_status(&self, status: RunStatus) -> Result<(), Stop> {
        if self.flow.read(|state| state.status).changes_to(status, self.id())? {
            self.flow.change(|state| state.status = status);
        }
        if status == RunStatus::RollingBack {
            self.flow.until(|state| state.under_way() == 0).await;
        }
        Ok(())
    }

    /// Waits until the history has room for one more call beside those under way.
    async fn admit(&self, is_rollback: bool) -> Result<(), Stop> {
        let has_room = |state: &State| {
            state.budget.admits(
                self.flow.context.history_length(),
                state.under_way() + 1,
                is_rollback,
            )
        };
        self.flow.until(|state| has_room(state) || state.under_way() == 0).await;
        if self.flow.read(has_room) { Ok(()) } else { Err(Budget::full().into()) }
    }

    /// Has a worker do what `request` asks, and another if that one is lost. Temporal itself retries
    /// nothing: the next activity starts only once the ledger holds the doubt that the last one left.
    async fn delegate(
        &self,
        request: &Request<'_>,
        step: Step,
        mut resumes: Option<Id>,
    ) -> Result<Response, Stop> {
        let is_rollback = matches!(request, Request::Resolve(_) | Request::Undo(_));
        let mut tries = 0;
        loop {
            self.admit(is_rollback).await?;
            if !is_rollback && self.flow.read(|state| state.status.is_aborted()) {
                return Err(Stop::RolledBack(None));
            }
            tries += 1;
            match self.start(request, step, resumes)?.end().await {
                End::Answered(response) => return Ok(response?),
                End::Lost { why, .. } if tries == TRIES => {
                    let call = self.label(request);
                    let why = format!("no worker finished `{call}` in {TRIES} tries: {why}");
                    return Err(JournalError::new(why).into());
                }
                End::Lost { begun, .. } => resumes = begun.or(resumes),
            }
            // A worker that lacks this program fails at once, and must not use up the tries as fast.
            if tries > 2 {
                self.flow.sleep(Duration::from_secs(tries.into())).await;
            }
            if let Request::Undo(write) = request {
                Box::pin(self.delegate(&Request::Resolve(*write), step, None)).await?;
            }
        }
    }

    fn start(
        &self,
        request: &Request<'_>,
        step: Step,
        resumes: Option<Id>,
    ) -> Result<UnderWay<'_>, JournalError> {
        let json = match request {
            Request::Model { messages, streamed, route, waits }
                if self.flow.change(|state| state.extend_transcript(messages))? > INLINE =>
            {
                let (messages, waits) = (Vec::new().into(), waits.clone());
                encode(&Request::Model { messages, streamed: *streamed, route: *route, waits })?
            }
            request => encode(request)?,
        };
        let bytes = json.len().min(INLINE);
        let (inline, kept) = if json.len() > INLINE || has_secret(&json) {
            (None, Some(json))
        } else {
            (Some(decode(&json)?), None)
        };
        let activity = self.flow.change(|state| {
            state.budget.spend(bytes);
            state.begin_activity(kept)
        });
        let holds = self.flow.read(State::few_holds).filter(|_| self.worker.may_write(request));
        let job = Job {
            name: self.name.clone(),
            request: inline,
            activity,
            step,
            resumes,
            thread: self.thread,
            waits: self.replay.borrow().waits(),
            holds,
        };
        Ok(self.flow.start(job, self.label(request)))
    }

    /// What Temporal's UI calls the activity. The UI renders Markdown, and a model chooses the name.
    fn label(&self, request: &Request<'_>) -> String {
        let tool = |write: &Id| self.flow.read(|state| state.write(*write)).map(|write| write.tool);
        let label = match request {
            Request::Tool { name, .. } => scrub_secrets(name).into_owned(),
            Request::Resolve(write) => tool(write).unwrap_or_default() + ".verify",
            Request::Undo(write) => tool(write).unwrap_or_default() + ".compensate",
            Request::Model { .. } => "model".to_owned(),
            Request::Guard { .. } => "guardrail".to_owned(),
            _ => "doubts".to_owned(),
        };
        label.chars().filter(|c| c.is_ascii_alphanumeric() || "_-.".contains(*c)).take(96).collect()
    }
}

fn fresh(response: Response) -> Performed {
    Performed { response, replayed: false }
}

impl Host for Temporal {
    async fn perform(&self, request: Request<'_>) -> Result<Performed, Stop> {
        if let Some((kind, content)) = request.identity() {
            return self.step(&request, kind, content).await;
        }
        match &request {
            Request::Sleep(until) if *until <= self.flow.now() => {}
            Request::Sleep(until) => {
                self.admit(false).await?;
                self.flow.sleep(until.since(self.flow.now())).await;
            }
            Request::Status(status) => self.set_status(*status).await?,
            Request::Writes(_) => {
                let record =
                    RunRecord::new(self.id().to_owned(), None, None, self.thread, self.flow.now());
                let site = Site::new(
                    &record,
                    self.flow.read(|state| Arc::clone(&state.ledger)),
                    None,
                    None,
                );
                return Ok(fresh(
                    self.worker.perform(&request, &site, Step::unrecorded(), None).await?.0,
                ));
            }
            _ => return self.delegate(&request, Step::unrecorded(), None).await.map(fresh),
        }
        Ok(fresh(Response::Done))
    }

    async fn join<F: Future<Output = ()>>(&self, futures: Vec<F>) {
        join_all(futures).await;
    }

    async fn exclusively<F: Future>(&self, work: F) -> F::Output {
        self.flow.until(|_| !self.is_taken.get()).await;
        self.is_taken.set(true);
        let _turn = Turn(self);
        work.await
    }
}

/// Lets the next branch in when it is dropped. Tokio's locks wake a task in a way that Temporal refuses.
struct Turn<'a>(&'a Temporal);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.is_taken.set(false);
        self.0.flow.wake();
    }
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal").field("id", &self.id()).finish_non_exhaustive()
    }
}
