//! Does the work that a run asks for. It is the same under every host.

use std::fmt;
use std::sync::Arc;

use super::{Request, Response, RunRecord};
use crate::arguments::Definition;
use crate::error::{Signal, ToolError};
use crate::event::Event;
use crate::id::Id;
use crate::model::{self, Chain};
use crate::policy::{Attempts, CallState, DEFAULT_TIMEOUT, Observer, Policies, Retry, Waits};
use crate::sync::BoxFuture;
use crate::telemetry::Origin;
use crate::tool::{Call, Caller, CallerData, JournalError, Ledger, Step, Toolbox, Write};

/// A guardrail function.
pub(crate) type Guard =
    Arc<dyn Fn(String) -> BoxFuture<'static, Result<(), ToolError>> + Send + Sync>;

/// The tools, and for an agent the models and guardrail functions, with all their shared state.
#[derive(Default)]
pub struct Worker {
    pub(crate) tools: Toolbox,
    pub(crate) models: Option<Chain>,
    pub(crate) system: Option<String>,
    pub(crate) output: Option<Definition>,
    pub(crate) guards: Vec<Guard>,
}

/// The run on whose behalf a worker works.
pub struct Site {
    caller: Caller,
    observer: Option<Observer>,
    /// What servers had asked for before the run was resumed.
    waits: Waits,
}

impl Site {
    /// The site of `run`, whose writes `ledger` keeps.
    pub fn new(
        run: &RunRecord,
        ledger: Arc<dyn Ledger>,
        data: Option<CallerData>,
        observer: Option<Observer>,
    ) -> Self {
        let scope = run.scope.as_deref();
        let owner = scope.map_or_else(|| run.thread.and("run"), |scope| Id::of(&["scope", scope]));
        let (run, scope) = (Some(run.id.as_str().into()), scope.map(Arc::from));
        Self {
            caller: Caller { owner, run, scope, data, ledger, is_anonymous: false },
            observer,
            waits: Waits::default(),
        }
    }

    /// Keeps to the [waits](super::Replay::waits) from before the run was resumed.
    pub fn recall_waits(&mut self, waits: Waits) {
        self.waits = waits;
    }

    pub(crate) fn state(&self, step: u64, waits: &Waits) -> CallState<'_> {
        let origin = Origin { run: self.caller.run.as_deref(), step };
        let mut waits = waits.clone();
        waits.merge(&self.waits);
        CallState::recorded(origin, self.observer.as_ref(), waits)
    }
}

impl Worker {
    /// A worker with tools alone.
    pub fn new(tools: Toolbox) -> Self {
        Self { tools, ..Self::default() }
    }

    /// Its tools.
    pub fn tools(&self) -> &Toolbox {
        &self.tools
    }

    /// Whether `request` may change the world.
    pub fn may_write(&self, request: &Request<'_>) -> bool {
        match request {
            Request::Tool { name, .. } => !self.tools.only_reads(name),
            request => matches!(request, Request::Undo(_)),
        }
    }

    /// Does what `request` asks, and returns the events for the journal with the response.
    ///
    /// `resumes` is the write whose [`steps`](crate::tool::Write::steps) hold `step`, if this step was
    /// begun before. Approvals, time and status are the host's own to answer.
    pub async fn perform(
        &self,
        request: &Request<'_>,
        site: &Site,
        step: Step,
        resumes: Option<Id>,
    ) -> Result<(Response, Vec<Event>), JournalError> {
        let caller = &site.caller;
        let mut state = match request {
            Request::Tool { waits, .. } | Request::Model { waits, .. } => {
                site.state(step.number, waits)
            }
            _ => site.state(step.number, &Waits::default()),
        };
        let response = match request {
            Request::Tool { name, arguments, approved, .. } => {
                let call = Call {
                    caller,
                    name,
                    arguments,
                    approved: approved.as_deref(),
                    step: Some(step),
                    resumes,
                };
                let outcome = Box::pin(self.tools.perform(&call, &mut state)).await;
                Response::Tool(outcome, state.waits.take_current())
            }
            Request::Model { messages, streamed, route, .. } => {
                let models = self
                    .models
                    .as_ref()
                    .ok_or_else(|| JournalError::new("this worker has no model"))?;
                let (system, tools, output) =
                    (self.system.as_deref(), self.tools.definitions(), self.output.as_ref());
                let request = model::Request { system, messages, tools, output, stream: None };
                let completion =
                    Box::pin(models.complete(request, *streamed, *route, &mut state)).await;
                Response::Model(Box::new(completion), state.waits.take_current())
            }
            Request::Guard { index, text } => {
                Response::Guard(Box::pin(self.guard(*index, text, &mut state)).await.err())
            }
            Request::Writes(others) => {
                let run = caller.run.as_deref().unwrap_or_default();
                let mut writes = caller.ledger.writes(run).await?;
                for id in others {
                    writes.extend(
                        caller
                            .ledger
                            .get(*id)
                            .await?
                            .filter(|write| write.run.as_deref() != Some(run)),
                    );
                }
                Response::Writes(writes)
            }
            Request::Restore(doubts) => {
                let mut foreign = Vec::new();
                for doubt in doubts {
                    let mut doubt = doubt.clone();
                    doubt.interrupt();
                    doubt.renew();
                    let id = doubt.id;
                    let is_foreign = doubt.scope.as_deref() != caller.scope.as_deref()
                        && !self.tools.is_presumed_harmless(&doubt.tool);
                    caller.ledger.put(doubt, 0).await?;
                    if is_foreign {
                        foreign.extend(caller.ledger.get(id).await?.filter(Write::is_in_doubt));
                    }
                }
                Response::Writes(foreign)
            }
            Request::Resolve(id) => Box::pin(self.tools.resolve(*id, caller, &mut state))
                .await
                .map(|()| Response::Done)?,
            Request::Undo(id) => {
                Box::pin(self.tools.undo(*id, caller, &mut state)).await.map(|()| Response::Done)?
            }
            Request::Approval { .. } | Request::Now | Request::Sleep(_) | Request::Status(_) => {
                return Err(JournalError::new(
                    "the host passed one of its own requests to a worker",
                ));
            }
        };
        Ok((response, state.take_events()))
    }

    async fn guard(
        &self,
        index: usize,
        text: &str,
        state: &mut CallState<'_>,
    ) -> Result<(), ToolError> {
        let guard = self
            .guards
            .get(index)
            .ok_or_else(|| ToolError::new(Signal::Bug, "this worker lacks a guardrail"))?;
        let retry = Retry { retries: 3, ..Retry::default() };
        let policies = Policies { retry, timeout: Some(DEFAULT_TIMEOUT), ..Policies::default() };
        Attempts::new(&policies, "guardrail")
            .run(state, |_, _| async { guard(text.to_owned()).await })
            .await
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("tools", &self.tools).finish_non_exhaustive()
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Site").field("run", &self.caller.run).finish_non_exhaustive()
    }
}
