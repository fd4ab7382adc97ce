//! Does the work that a run asks for. It is the same under every host.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::options::RunOptions;
use super::request::Request;
use crate::arguments::Definition;
use crate::call::{Call, Outcome, pager};
use crate::error::{Signal, ToolError};
use crate::event::Event;
use crate::id::Id;
use crate::journal::{Response, RunRecord};
use crate::model::{self, Chain, DOUBT, Question};
use crate::policy::{
    Attempts, CallState, DEFAULT_TIMEOUT, Observer, Policies, Retry, Shift, Tenant, Waits,
    contain_call,
};
use crate::sync::BoxFuture;
use crate::telemetry::Origin;
use crate::time::Timestamp;
use crate::tool::{Caller, CallerData};
use crate::toolbox::Toolbox;
use crate::write::{JournalError, Ledger, Purpose, Receipt, Requester, Step, Write, WriteState};

/// A guardrail function.
pub(crate) type Guard =
    Arc<dyn Fn(String) -> BoxFuture<'static, Result<(), ToolError>> + Send + Sync>;

/// The tools, and for an agent the models and guardrail functions, with all their shared state.
#[derive(Clone, Default)]
pub struct Worker {
    pub(crate) name: Option<String>,
    /// The names by which it is reached from the run's agent, if it works as a sub-agent.
    pub(crate) path: Option<String>,
    pub(crate) tools: Toolbox,
    /// All of the agent's tools, if its task has narrowed them.
    pub(crate) all_tools: Option<Toolbox>,
    pub(crate) models: Option<Arc<Chain>>,
    /// The chain for each model that a task may choose.
    pub(crate) choices: BTreeMap<String, Arc<Chain>>,
    pub(crate) sub_agents: BTreeMap<String, Arc<Worker>>,
    pub(crate) system: Option<String>,
    pub(crate) output: Option<Definition>,
    pub(crate) guards: Vec<Guard>,
    pub(crate) definitions_with_pager: OnceLock<Vec<Definition>>,
}

/// The run on whose behalf a worker works.
pub struct RunContext {
    caller: Caller,
    observer: Option<Observer>,
    /// What servers had asked for before the run was resumed.
    waits: Waits,
    pub(super) shift: Option<Shift>,
}

/// What a worker has done about a request.
#[derive(Debug)]
pub struct Work {
    /// What the run is told.
    pub response: Response,
    /// The events for the journal.
    pub events: Vec<Event>,
    /// To be delivered once the response has been recorded.
    pub receipt: Receipt,
}

impl From<Response> for Work {
    fn from(response: Response) -> Self {
        Self { response, events: Vec::new(), receipt: Receipt::default() }
    }
}

impl RunContext {
    /// The context of `run`, whose writes `ledger` keeps.
    pub fn new(
        run: &RunRecord,
        ledger: Arc<dyn Ledger>,
        data: Option<CallerData>,
        observer: Option<Observer>,
    ) -> Self {
        let scope = run.scope.as_deref();
        let owner = scope.map_or_else(|| run.thread.and("run"), |scope| Id::of(&["scope", scope]));
        let (scope, thread) = (scope.map(Arc::from), Some(run.thread));
        let requester =
            Requester { run: Some(run.id.as_str().into()), scope, thread, sub_agent: None };
        Self {
            caller: Caller { owner, requester, data, ledger, is_anonymous: false },
            observer,
            waits: Waits::default(),
            shift: None,
        }
    }

    /// Keeps to the [waits](super::Replay::waits) from before the run was resumed.
    pub fn recall_waits(&mut self, waits: Waits) {
        self.waits = waits;
    }

    /// The options that open another run on behalf of the same caller.
    pub(super) fn options(&self) -> RunOptions {
        let Caller { requester, data, .. } = &self.caller;
        let (scope, observer) =
            (requester.scope.as_deref().map(str::to_owned), self.observer.clone());
        RunOptions { scope, data: data.clone(), observer, ..RunOptions::default() }
    }

    /// Passes on an event that no call made.
    pub(super) fn tell(&self, event: &Event) {
        self.observer.iter().for_each(|observer| _ = contain_call(|| observer(event)));
    }

    pub(super) fn scope(&self) -> Option<&str> {
        self.caller.requester.scope.as_deref()
    }

    fn caller_for(&self, worker: &Worker) -> Cow<'_, Caller> {
        let Some(path) = &worker.path else { return Cow::Borrowed(&self.caller) };
        let mut caller = self.caller.clone();
        caller.requester.sub_agent = Some(path.as_str().into());
        Cow::Owned(caller)
    }

    pub(crate) fn call_state<'a>(
        &'a self,
        worker: &'a Worker,
        step: u64,
        waits: &Waits,
    ) -> CallState<'a> {
        let (agent, sub_agent) = (worker.name.as_deref(), worker.path.as_deref());
        let origin = Origin {
            run: self.caller.requester.run.as_deref(),
            step,
            agent,
            sub_agent,
            call: None,
        };
        let mut waits = waits.clone();
        waits.merge(&self.waits);
        let mut state = CallState::recorded(origin, self.observer.as_ref(), waits);
        state.shift = self.shift.as_ref();
        state.tenant = Tenant::new(self.caller.owner, self.scope().is_some());
        state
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
            Request::Tool { name, is_duplicate, is_ahead, .. } => {
                !is_duplicate && !is_ahead && !self.tools.is_harmless(name)
            }
            request => matches!(request, Request::Undo(_)),
        }
    }

    /// Does what `request` asks.
    ///
    /// `resumes` is the write whose [`steps`](Write::steps) hold `step`, if this step was
    /// begun before. Approvals, time and status are the host's own to answer.
    pub async fn perform(
        &self,
        request: &Request<'_>,
        context: &RunContext,
        step: Step,
        resumes: Option<Id>,
    ) -> Result<Work, JournalError> {
        let (caller, mut receipt) = (&*context.caller_for(self), Receipt::default());
        let mut state = match request {
            Request::Tool { waits, .. } | Request::Model { waits, .. } => {
                context.call_state(self, step.number, waits)
            }
            _ => context.call_state(self, step.number, &Waits::default()),
        };
        state.origin.call = request.call_id();
        let response = match request {
            Request::Tool { name, arguments, is_ahead: true, .. } => {
                let call = Call::bare(caller, name, arguments);
                let held = Box::pin(self.tools.look_ahead(&call, &mut state)).await?;
                held.map_or(Response::Done, |outcome| Response::Tool(outcome, Waits::default()))
            }
            Request::Tool { name, arguments, approved, is_duplicate, .. } => {
                let call = Call {
                    caller,
                    name,
                    arguments,
                    approved: approved.as_deref(),
                    step: Some(step),
                    resumes,
                    is_duplicate: *is_duplicate && resumes.is_none(),
                };
                let outcome = Box::pin(self.tools.perform(&call, &mut state, &mut receipt)).await;
                Response::Tool(outcome, state.waits.take_current())
            }
            Request::Refuse { name, arguments, why, .. } => {
                self.tools.announce(&Call::bare(caller, name, arguments), &mut state);
                // The step may have been begun under a higher cap, before its run was interrupted.
                let why = resumes.map_or_else(
                    || why.clone(),
                    |_| format!("This call was interrupted. It {DOUBT}, so do not repeat it."),
                );
                let outcome = Outcome::refusal(Signal::Rejected, why);
                state.emit(self.tools.find(name).map_or(name, |tool| tool.name()), outcome.event());
                Response::Tool(outcome, Waits::default())
            }
            Request::Delegate { name, arguments, .. } if !self.tools.knows(name) => {
                let call = Call::bare(caller, name, arguments);
                let refusal = Box::pin(self.tools.perform(&call, &mut state, &mut receipt)).await;
                Response::Tool(refusal, Waits::default())
            }
            Request::Delegate { name, arguments, .. } => {
                self.tools.announce(&Call::bare(caller, name, arguments), &mut state);
                Response::Delegated(step, Timestamp::now())
            }
            Request::Conclude { name, arguments, handback, .. } => {
                let call = Call::bare(caller, name, arguments);
                let outcome = self.tools.hand_back(&call, handback.clone(), &mut state);
                Response::Tool(outcome, Waits::default())
            }
            Request::Model { messages, streamed, offers_pager, route, brief, .. } => {
                let models = self
                    .models
                    .as_ref()
                    .ok_or_else(|| JournalError::new("this worker has no model"))?;
                let (system, tools, output) =
                    (self.system.as_deref(), self.definitions(*offers_pager), self.output.as_ref());
                let (scope, data) = (caller.requester.scope.as_deref(), caller.data.as_deref());
                let request = model::Request {
                    system,
                    tools,
                    output,
                    scope,
                    data,
                    ..model::Request::new(messages)
                };
                let is_write =
                    &|name: &str| !self.all_tools.as_ref().unwrap_or(&self.tools).is_harmless(name);
                let dispatcher = self.tools.0.deferral.as_ref().map(|it| it.dispatcher.as_str());
                let question =
                    Question { request, brief, streamed: *streamed, is_write, dispatcher };
                let mut completion =
                    Box::pin(models.complete(question, route.clone(), &mut state)).await;
                let calls = completion.reply.iter_mut().flat_map(|reply| &mut reply.calls);
                calls.for_each(|call| self.tools.dispatch(call));
                Response::Model(Box::new(completion), state.waits.take_current())
            }
            Request::Guard { index, text } => {
                Response::Guard(Box::pin(self.guard(*index, text, &mut state)).await.err())
            }
            Request::Writes(others) => {
                let run = caller.requester.run.as_deref().unwrap_or_default();
                let mut writes = caller.ledger.writes(run).await?;
                let others =
                    caller.ledger.get_all(others.iter().copied()).await?.into_iter().flatten();
                writes.extend(others.filter(|write| write.run.as_deref() != Some(run)));
                Response::Writes(writes)
            }
            Request::Restore(writes) => {
                let mut foreign = Vec::new();
                let known = caller.ledger.get_all(writes.iter().map(|write| write.id)).await?;
                for (write, known) in writes.iter().zip(known) {
                    let is_foreign = |write: &Write| {
                        write.is_in_doubt()
                            && write.scope.as_deref() != caller.requester.scope.as_deref()
                            && !write.claims.is_empty()
                            && self
                                .tools_for(write)
                                .maker_of(write)
                                .is_none_or(|tool| !tool.is_harmless)
                    };
                    let stored = match known {
                        None => Box::pin(caller.ledger.restore(write)).await?,
                        known => known,
                    };
                    foreign.extend(stored.filter(is_foreign));
                }
                Response::Writes(foreign)
            }
            Request::Resolve(id) | Request::Undo(id) => {
                let purpose = if matches!(request, Request::Undo(_)) {
                    Purpose::Undo
                } else {
                    Purpose::Resolve
                };
                if let Some(write) = caller.ledger.get(*id).await? {
                    // What could not be undone is in the run's report.
                    let tools = self.tools_for(&write);
                    _ = Box::pin(tools.roll_back(&write, purpose, caller, &mut state)).await?;
                }
                Response::Done
            }
            Request::Approval { .. }
            | Request::Note(_)
            | Request::Now
            | Request::Sleep(_)
            | Request::Status(_)
            | Request::Stopped(..) => {
                return Err(JournalError::new(
                    "the host passed one of its own requests to a worker",
                ));
            }
        };
        Ok(Work { response, events: state.take_events(), receipt })
    }

    /// Whether a lookup could settle the doubt of `write`. None mends a result that failed `check`.
    pub(crate) fn can_verify(&self, write: &Write) -> bool {
        self.tools_for(write).maker_of(write).is_some_and(|tool| match write.state {
            WriteState::Undoing | WriteState::UndoInDoubt => tool.options.verify_compensation,
            WriteState::InDoubt if write.result.is_some() => false,
            _ => tool.options.verify,
        })
    }

    /// See [`Toolbox::look_again`].
    pub(crate) async fn look_again(
        &self,
        write: &Write,
        context: &RunContext,
    ) -> Result<bool, JournalError> {
        let mut state = context.call_state(self, 0, &Waits::default());
        self.tools_for(write).look_again(write, &context.caller, &mut state).await
    }

    /// The toolbox of the agent that made `write`, or else any that has its tool.
    fn tools_for(&self, write: &Write) -> &Toolbox {
        let has_tool = |worker: &&Self| worker.tools.maker_of(write).is_some();
        let maker = self.at(write.sub_agent.as_deref()).filter(has_tool);
        &maker.or_else(|| self.team().into_iter().find(has_tool)).unwrap_or(self).tools
    }

    /// A system prompt, followed by the demand for a typed answer if there is one.
    pub(crate) fn instructions(&self, prompt: &str) -> String {
        let Some(output) = &self.output else { return prompt.to_owned() };
        let gap = if prompt.is_empty() { "" } else { "\n\n" };
        format!(
            "{prompt}{gap}Give your final answer as one JSON object, and nothing else, that fits this schema:\n{}",
            output.schema
        )
    }

    /// A model of its chain that cannot read images.
    pub(crate) fn blind_model(&self) -> Option<&str> {
        let blind = self.models.as_ref()?.models().find(|model| !model.capabilities().images);
        blind.map(|model| model.name())
    }

    /// The pager stands last, so that the tools before it keep their place in a prompt cache.
    fn definitions(&self, offers_pager: bool) -> &[Definition] {
        let own = self.tools.definitions();
        if !offers_pager {
            return own;
        }
        self.definitions_with_pager
            .get_or_init(|| [own, &[pager::definition(&self.tools)]].concat())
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

impl fmt::Debug for RunContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunContext")
            .field("run", &self.caller.requester.run)
            .finish_non_exhaustive()
    }
}
