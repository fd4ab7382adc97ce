//! The host inside the workflow. It answers what it can itself, and starts an activity for the rest.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use resilience_core::approval::Approval;
use resilience_core::call::Outcome;
use resilience_core::event::EventKind;
use resilience_core::id::Id;
use resilience_core::journal::{Note, Response, RunRecord, RunStatus};
use resilience_core::run::{
    self, Actor, Begun, Durable, Performed, Recorded, Replay, Request, RunContext, Sealed, Stop,
    Work, perform_step,
};
use resilience_core::secrets::scrub_secrets;
use resilience_core::time::Timestamp;
use resilience_core::write::{JournalError, Step};
use serde::de::DeserializeOwned;
use temporalio_sdk::workflows::join_all;

use super::budget::Budget;
use super::flow::{End, Flow, UnderWay};
use super::program::Program;
use super::state::State;
use super::wire::{Job, decode, encode, has_secret};

/// A longer request stays out of the history, which the transcript would otherwise grow quadratically.
const INLINE: usize = 8 << 10;

/// The same for a task's system prompt and list of tools, which every activity would repeat.
const INLINE_ROLE: usize = 1 << 10;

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
    /// Whether a branch is inside [`Sealed::exclusively`].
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

    async fn set_status(&self, status: RunStatus) -> Result<(), Stop> {
        if self.flow.read(|state| state.status).changes_to(status, self.run_id())? {
            self.flow.change(|state| state.status = status);
        }
        if status == RunStatus::RollingBack {
            self.flow.until(|state| state.under_way() == 0).await;
        }
        Ok(())
    }

    /// Adds the event that begins a call, or with its `outcome` the one that ends it. An activity does
    /// not return these, since the history would then hold each call's arguments and result twice.
    fn show(&self, begun: &Begun<'_>, request: &Request<'_>, outcome: Option<&Outcome>) {
        if let Some(event) = begun.event(request, outcome, self.now()) {
            self.flow.change(|state| state.feed.add(event));
        }
    }

    /// Waits until the history has room for one more call beside those under way.
    async fn await_room(&self, is_rollback: bool) -> Result<(), Stop> {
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
    async fn run_activity(
        &self,
        request: &Request<'_>,
        actor: &Actor,
        step: Step,
        mut resumes: Option<Id>,
    ) -> Result<Response, Stop> {
        let is_rollback = matches!(request, Request::Resolve(_) | Request::Undo(_));
        let mut tries = 0;
        loop {
            self.await_room(is_rollback).await?;
            if !is_rollback && self.flow.read(|state| state.status.is_aborted()) {
                return Err(Stop::RolledBack(None));
            }
            tries += 1;
            match self.start(request, actor, step, resumes)?.end(true).await {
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
                Box::pin(self.run_activity(&Request::Resolve(*write), actor, step, None)).await?;
            }
        }
    }

    fn start(
        &self,
        request: &Request<'_>,
        actor: &Actor,
        step: Step,
        resumes: Option<Id>,
    ) -> Result<UnderWay<'_>, JournalError> {
        let json = match request {
            Request::Model { messages, streamed, offers_pager, route, brief, waits }
                if self.flow.change(|state| state.extend_transcript(step.parent, messages))?
                    > INLINE =>
            {
                let (messages, waits) = (Vec::new().into(), waits.clone());
                encode(&Request::Model {
                    messages,
                    streamed: *streamed,
                    offers_pager: *offers_pager,
                    route: route.clone(),
                    brief: brief.clone(),
                    waits,
                })?
            }
            request => encode(request)?,
        };
        let role = encode(&actor.role)?;
        let role_bytes = if actor.role.is_plain() { 0 } else { role.len().min(INLINE_ROLE) };
        let bytes = json.len().min(INLINE) + role_bytes;
        let ((inline, kept), (role, kept_role)) = (place(json, INLINE)?, place(role, INLINE_ROLE)?);
        let activity = self.flow.change(|state| {
            state.budget.spend(bytes);
            state.begin_activity(kept, kept_role, step.parent)
        });
        let claims = self.flow.read(State::few_claims).filter(|_| actor.worker.may_write(request));
        let job = Job {
            name: self.name.clone(),
            request: inline,
            role,
            activity,
            step,
            resumes,
            thread: self.thread,
            waits: self.replay.borrow().waits(),
            claims,
        };
        Ok(self.flow.start(job, self.label(request)))
    }

    /// What Temporal's UI calls the activity. The UI renders Markdown, and a model chooses the name.
    fn label(&self, request: &Request<'_>) -> String {
        let tool = |write: &Id| self.flow.read(|state| state.write(*write)).map(|write| write.tool);
        let label = match request {
            Request::Tool { name, .. } => scrub_secrets(name).into_owned(),
            Request::Delegate { name, .. } | Request::Refuse { name, .. } => {
                scrub_secrets(name).into_owned()
            }
            Request::Conclude { name, .. } => scrub_secrets(name).into_owned() + ".answer",
            Request::Resolve(write) => tool(write).unwrap_or_default() + ".verify",
            Request::Undo(write) => tool(write).unwrap_or_default() + ".compensate",
            Request::Model { .. } => "model".to_owned(),
            Request::Guard { .. } => "guardrail".to_owned(),
            _ => "doubts".to_owned(),
        };
        label.chars().filter(|c| c.is_ascii_alphanumeric() || "_-.".contains(*c)).take(96).collect()
    }
}

/// The value of `json` if it may enter the history, or else the JSON for the activity to ask for.
fn place<T: DeserializeOwned>(
    json: String,
    limit: usize,
) -> Result<(Option<T>, Option<String>), JournalError> {
    Ok(if json.len() > limit || has_secret(&json) {
        (None, Some(json))
    } else {
        (Some(decode(&json)?), None)
    })
}

impl Durable for Temporal {
    fn run_id(&self) -> &str {
        self.flow.context.workflow_id()
    }

    fn now(&self) -> Timestamp {
        self.flow.now()
    }

    fn replay<T>(&self, access: impl FnOnce(&mut Replay) -> T) -> T {
        access(&mut self.replay.borrow_mut())
    }

    fn note_replay(&self) {
        self.flow.wake();
    }

    async fn await_replay(&self, unmet: usize, limit: Duration) -> bool {
        let has_moved =
            |_: &State| self.replay.borrow().unmet_write().is_none_or(|(left, _)| left != unmet);
        matches!(
            select(pin!(self.flow.until(has_moved)), pin!(self.flow.sleep(limit))).await,
            Either::Left(_)
        )
    }

    async fn decision(&self, begun: &Begun<'_>, approval: Approval) -> Result<Response, Stop> {
        self.flow.change(|state| state.decision(begun.step, approval, begun.started))
    }

    async fn delegate(&self, begun: &Begun<'_>, request: &Request<'_>) -> Result<Work, Stop> {
        let is_compensable = |id| {
            self.flow.read(|state| state.write(id)).is_some_and(|write| write.is_compensable())
        };
        let is_ahead = matches!(request, Request::Tool { is_ahead: true, .. });
        if !is_ahead {
            self.show(begun, request, None);
        }
        let response = match request {
            Request::Undo(write) if !is_compensable(*write) => Response::Done,
            _ => self.run_activity(request, begun.actor, begun.step, begun.write).await?,
        };
        if let Response::Tool(outcome, _) = &response {
            if is_ahead {
                self.show(begun, request, None);
            }
            self.show(begun, request, Some(outcome));
        }
        Ok(response.into())
    }

    async fn record(&self, begun: &Begun<'_>, work: &mut Work) -> Result<(), Stop> {
        let (step, started, ended) = (begun.step, begun.started, self.now());
        let record = Recorded { step, started, ended, response: work.response.clone() };
        self.flow.change(|state| state.record(record));
        Ok(())
    }
}

impl Sealed for Temporal {
    async fn perform(&self, request: Request<'_>, actor: &Actor) -> Result<Performed, Stop> {
        if let Some(identity) = request.identity(actor.parent) {
            return perform_step(
                self,
                self.flow.read(|state| state.status),
                &request,
                actor,
                identity,
            )
            .await;
        }
        let response = match &request {
            Request::Sleep(until) if *until <= self.now() => Response::Done,
            Request::Sleep(until) => {
                self.await_room(false).await?;
                self.flow.sleep(until.since(self.now())).await;
                Response::Done
            }
            Request::Status(status) => self.set_status(*status).await.map(|()| Response::Done)?,
            Request::Stopped(RunStatus::Suspended, _) => {
                self.set_status(RunStatus::Suspended).await.map(|()| Response::Done)?
            }
            Request::Stopped(..) => {
                self.set_status(RunStatus::Stopped).await.map(|()| Response::Done)?
            }
            Request::Note(note) => {
                self.flow.change(|state| state.notes.push(note.clone()));
                Response::Done
            }
            Request::Writes(_) => {
                let record =
                    RunRecord::new(self.run_id().to_owned(), None, None, self.thread, self.now());
                let ledger = self.flow.read(|state| Arc::clone(&state.ledger));
                let context = RunContext::new(&record, ledger, None, None);
                self.worker.perform(&request, &context, Step::unrecorded(), None).await?.response
            }
            _ => self.run_activity(&request, actor, Step::unrecorded(), None).await?,
        };
        Ok(Performed { response, replayed: false })
    }

    fn notes<T>(&self, read: impl FnOnce(&[Note]) -> T) -> T {
        self.flow.read(|state| read(&state.notes))
    }

    fn clock(&self) -> Timestamp {
        self.flow.now()
    }

    fn announce(&self, kind: EventKind) {
        let now = self.now();
        self.flow.change(|state| state.feed.add_own(now, kind));
    }

    async fn join<F: Future<Output = ()>>(&self, futures: Vec<F>) {
        join_all(futures).await;
    }

    async fn exclusively<F: Future>(&self, work: F) -> F::Output {
        self.flow.until(|_| !self.is_taken.get()).await;
        self.is_taken.set(true);
        let _exclusive = Exclusive(self);
        work.await
    }
}

/// Lets the next branch in when it is dropped. Tokio's locks wake a task in a way that Temporal refuses.
struct Exclusive<'a>(&'a Temporal);

impl Drop for Exclusive<'_> {
    fn drop(&mut self) {
        self.0.is_taken.set(false);
        self.0.flow.wake();
    }
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal").field("id", &self.run_id()).finish_non_exhaustive()
    }
}
