use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::actor::Actor;
use super::approvals::Approvals;
use super::host::{Acting, Host};
use super::local::Local;
use super::request::{Performed, Request};
use super::stop::{CallError, Report, Stop};
use super::worker::Worker;
use crate::call::{Outcome, Status};
use crate::declare::Typed;
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::id::Id;
use crate::journal::{Response, RunStatus, StopReason, is_outage};
use crate::model::{Brief, Completion, Message, Route, Streamed};
use crate::policy::Waits;
use crate::sync::lock;
use crate::time::Timestamp;
use crate::write::Write;

/// One task. Its calls share keys and doubts, are journalled, and can be rolled back together.
///
/// To resume it, start it again under the same id and run the same code: what had finished is
/// answered from the journal. Dropping it without [`finish`](Self::finish) leaves it resumable.
pub struct Run<H = Local> {
    id: String,
    /// The conversation that it belongs to.
    pub(crate) thread: Id,
    pub(crate) host: Acting<H>,
    /// That of the run's own agent, as it was built.
    pub(super) worker: Arc<Worker>,
    pub(super) memory: Arc<Mutex<Memory>>,
    pub(super) approvals: Mutex<Approvals>,
}

/// What all actors of a run share.
#[derive(Default)]
pub(super) struct Memory {
    tool_waits: Waits,
    model_waits: Waits,
    /// The doubts that it has met, which may be another conversation's.
    pub(super) doubts: BTreeSet<Id>,
    /// The writes that came with the conversation.
    inherited: BTreeSet<Id>,
    is_rolled_back: bool,
}

/// A tool call that has ended.
pub(crate) struct ToolStep {
    pub(crate) outcome: Outcome,
    pub(crate) replayed: bool,
}

pub(super) fn unexpected() -> Stop {
    Stop::Diverged("the journal holds another kind of step here".to_owned())
}

impl<H: Host> Run<H> {
    #[doc(hidden)]
    pub fn hosted(id: String, thread: Id, worker: &Arc<Worker>, host: H) -> Self {
        let (role, parent, span) = Default::default();
        let actor = Actor { role, worker: Arc::clone(worker), parent, span };
        let (host, worker) = (Acting::new(Arc::new(host), actor), Arc::clone(worker));
        let (memory, approvals) = Default::default();
        Self { id, thread, host, worker, memory, approvals }
    }

    /// The same run, in the name of another actor.
    pub(super) fn fork(&self, actor: Actor) -> Self {
        Self {
            id: self.id.clone(),
            thread: self.thread,
            host: Acting::new(Arc::clone(&self.host.host), actor),
            worker: Arc::clone(&self.worker),
            memory: Arc::clone(&self.memory),
            approvals: Mutex::default(),
        }
    }

    #[doc(hidden)]
    pub fn announce(&self, kind: EventKind) {
        self.host.announce(kind);
    }

    /// The id by which it is resumed.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Calls a tool with the name and the argument text that a model wrote.
    ///
    /// The outcome is a result or feedback, for the model either way. An error ends your loop.
    pub async fn call(&self, name: &str, arguments: &str) -> Result<Outcome, Stop> {
        let ended = match self.tool_step("", name, arguments, false).await {
            Ok(ToolStep { outcome, .. }) => match Stop::demanded_by(name, &outcome) {
                Some(Stop::RolledBack(error)) => Err(Box::pin(self.abort(error)).await),
                Some(stop) => Err(stop),
                None => Ok(outcome),
            },
            Err(stop) => self.after_any_rollback(Err(stop)).await,
        };
        if let Err(stop) = &ended {
            self.note(stop).await;
        }
        ended
    }

    /// Calls a `#[tool]` function with Rust values: `run.invoke(charge, (order_id, 500))`.
    pub fn invoke<T, Args, Signature>(
        &self,
        tool: T,
        arguments: Args,
    ) -> impl Future<Output = Result<T::Output, CallError>> + use<'_, H, T, Args, Signature>
    where
        T: Typed<Args, Signature, Output: DeserializeOwned>,
    {
        let (name, arguments) = (tool.name(), tool.encode(arguments));
        async move {
            let arguments = arguments
                .map_err(|error| CallError::Failed(ToolError::new(Signal::InvalidInput, error)))?;
            let outcome = self.call(name, &arguments).await?;
            outcome.value().map_err(|error| match (outcome.status(), outcome.doubt()) {
                (_, Some(write)) => CallError::InDoubt(write, error),
                (Status::Skipped, _) => CallError::Skipped(error),
                (Status::Success, _) => Stop::Tool { tool: name.to_owned(), error }.into(),
                _ => CallError::Failed(error),
            })
        }
    }

    /// The time. A resumed run reads the same again.
    pub async fn now(&self) -> Result<Timestamp, Stop> {
        match self.after_any_rollback(self.host.perform(Request::Now).await).await?.response {
            Response::Time(now) => Ok(now),
            _ => Err(unexpected()),
        }
    }

    /// Sleeps. A resumed run sleeps only for what is left.
    pub async fn sleep(&self, duration: Duration) -> Result<(), Stop> {
        let until = self.now().await?.after(duration);
        let slept = self.host.perform(Request::Sleep(until)).await.map(drop);
        if let Err(stop @ Stop::Shutdown) = &slept {
            self.note(stop).await;
        }
        slept
    }

    /// Awaits `branches` together, and returns their outputs in the same order. Unlike the
    /// combinators of other crates, it is sound under every host.
    pub async fn join_all<F: Future>(
        &self,
        branches: impl IntoIterator<Item = F>,
    ) -> Vec<F::Output> {
        let branches: Vec<_> = branches.into_iter().collect();
        let mut outputs: Vec<_> = branches.iter().map(|_| None).collect();
        let mut futures = Vec::with_capacity(branches.len());
        for (branch, output) in branches.into_iter().zip(&mut outputs) {
            futures.push(async move { *output = Some(branch.await) });
        }
        self.host.join(futures).await;
        outputs.into_iter().flatten().collect()
    }

    /// What the run has done to the world so far.
    pub async fn report(&self) -> Result<Report, Stop> {
        Ok(self.account().await?.0)
    }

    /// The report, and the writes of this conversation that a later turn must know of.
    pub(crate) async fn account(&self) -> Result<(Report, Vec<Write>), Stop> {
        let met = {
            let memory = lock(&self.memory);
            memory.doubts.union(&memory.inherited).copied().collect()
        };
        let (mut reported, mut lasting) = (Vec::new(), Vec::new());
        for mut write in self.writes(met).await? {
            if write.is_foreign_to(Some(&self.id), Some(self.thread))
                && !lock(&self.memory).inherited.contains(&write.id)
            {
                write.withhold_content();
            } else if write.outlasts_its_run() {
                if !Report::concerns(&self.id, &write) {
                    lasting.push(write);
                    continue;
                }
                lasting.push(write.clone());
            }
            reported.push(write);
        }
        Ok((Report::of(&self.id, reported), lasting))
    }

    /// Ends the run. Starting it again repeats its answers, and runs nothing.
    pub async fn finish(self) -> Result<Report, Stop> {
        self.set_status(RunStatus::Finished).await?;
        self.report().await
    }

    /// Aborts the run: settles its doubts where `verify` can, and compensates its writes, last first.
    ///
    /// Calling it again takes up what is left, such as a compensation that was refused.
    pub async fn rollback(&self) -> Result<Report, Stop> {
        self.host.exclusively(self.undo_writes()).await?;
        self.report().await
    }

    /// Rolls back for `on_error = fail`, unless another branch has just done that.
    pub(crate) async fn abort(&self, error: Option<ToolError>) -> Stop {
        let once = async {
            let is_done = lock(&self.memory).is_rolled_back;
            if is_done { Ok(()) } else { self.undo_writes().await }
        };
        self.host.exclusively(once).await.err().unwrap_or(Stop::RolledBack(error))
    }

    /// Holds back the news of a rollback until it is complete, since a caller who hears it may drop the branch that does it.
    pub(super) async fn after_any_rollback<T>(&self, result: Result<T, Stop>) -> Result<T, Stop> {
        if matches!(result, Err(Stop::RolledBack(_))) {
            self.host.exclusively(async {}).await;
        }
        result
    }

    async fn undo_writes(&self) -> Result<(), Stop> {
        self.set_status(RunStatus::RollingBack).await?;
        let writes = self.writes(Vec::new()).await?;
        let doubts: Vec<_> =
            writes.iter().filter(|write| write.is_in_doubt()).map(|write| write.id).collect();
        for doubt in doubts {
            self.host.perform(Request::Resolve(doubt)).await?;
        }
        let last_first: Vec<_> = writes.iter().rev().map(|write| write.id).collect();
        for write in last_first {
            self.host.perform(Request::Undo(write)).await?;
        }
        self.set_status(RunStatus::RolledBack).await?;
        lock(&self.memory).is_rolled_back = true;
        Ok(())
    }

    pub(super) async fn writes(&self, others: Vec<Id>) -> Result<Vec<Write>, Stop> {
        match self.host.perform(Request::Writes(others)).await?.response {
            Response::Writes(writes) => Ok(writes),
            _ => Err(unexpected()),
        }
    }

    pub(crate) async fn set_status(&self, status: RunStatus) -> Result<(), Stop> {
        self.host.perform(Request::Status(status)).await.map(drop)
    }

    /// Records that the run has stopped. The stop matters more than a failure to record it.
    pub(crate) async fn note(&self, stop: &Stop) {
        match (stop, stop.reason()) {
            (Stop::Approval(_), _) => _ = self.set_status(RunStatus::Suspended).await,
            (_, Some(reason)) => self.note_reason(reason.status(), reason).await,
            _ => {}
        }
    }

    pub(crate) async fn note_reason(&self, status: RunStatus, reason: StopReason) {
        _ = self.host.perform(Request::Stopped(status, reason)).await;
    }

    /// Takes over the doubts and the keys that earlier runs of the conversation left.
    pub(crate) async fn inherit(&self, writes: &[Write]) -> Result<(), Stop> {
        lock(&self.memory).inherited.extend(writes.iter().map(|write| write.id));
        if writes.is_empty() {
            return Ok(());
        }
        let Response::Writes(foreign) =
            self.host.perform(Request::Restore(writes.into())).await?.response
        else {
            return Err(unexpected());
        };
        // A doubt's claims are made from its scope, so under another scope they would block no repeat.
        foreign.first().map_or(Ok(()), |doubt| {
            Err(Stop::Diverged(format!(
                "the conversation left a call of `{}` in doubt under another scope; \
                 continue it under that one, or settle the doubt first",
                doubt.called
            )))
        })
    }

    /// Makes one step of a call. Its outcome may be that it needs approval.
    pub(super) async fn call_step(
        &self,
        id: &str,
        name: &str,
        arguments: &str,
        approved: Option<&String>,
        is_duplicate: bool,
    ) -> Result<ToolStep, Stop> {
        let request = Request::Tool {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
            approved: approved.cloned(),
            is_duplicate,
            is_ahead: false,
            waits: lock(&self.memory).tool_waits.clone(),
        };
        self.outcome_of(request).await
    }

    pub(super) async fn outcome_of(&self, request: Request<'_>) -> Result<ToolStep, Stop> {
        let Performed { response: Response::Tool(outcome, waits), replayed } =
            self.host.perform(request).await?
        else {
            return Err(unexpected());
        };
        let mut memory = lock(&self.memory);
        memory.tool_waits.merge(&waits);
        memory.doubts.extend(outcome.doubt());
        Ok(ToolStep { outcome, replayed })
    }

    /// The next completion, and whether it was replayed.
    pub(crate) async fn model_step(
        &self,
        messages: &[Message],
        streamed: Streamed,
        offers_pager: bool,
        route: Route,
        brief: Brief,
    ) -> Result<(Box<Completion>, bool), Stop> {
        let request = {
            let memory = lock(&self.memory);
            Request::Model {
                messages: messages.into(),
                streamed: if streamed == Streamed::Whole { Streamed::No } else { streamed },
                offers_pager,
                route,
                brief: Box::new(brief),
                waits: memory.model_waits.clone(),
            }
        };
        let Performed { response: Response::Model(completion, waits), replayed } =
            self.host.perform(request).await?
        else {
            return Err(unexpected());
        };
        lock(&self.memory).model_waits.merge(&waits);
        Ok((completion, replayed))
    }

    /// Returns whether the guardrail's consent was replayed.
    pub(crate) async fn guard_step(&self, index: usize, text: &str) -> Result<bool, Stop> {
        let request = Request::Guard { index, text: text.into() };
        let Performed { response, replayed } = self.host.perform(request).await?;
        match response {
            Response::Guard(None) => Ok(replayed),
            Response::Guard(Some(error)) if is_outage(&error) => Err(Stop::Guardrail(error)),
            Response::Guard(Some(error)) => {
                Err(Stop::Guardrail(error.with_signal(Signal::Rejected)))
            }
            _ => Err(unexpected()),
        }
    }
}

impl<H> fmt::Debug for Run<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("id", &self.id).finish_non_exhaustive()
    }
}
