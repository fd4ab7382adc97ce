//! Starts and resumes runs in this process.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::drain::Drain;
use super::local::Local;
use super::logic::{Run, unexpected};
use super::options::{NewRun, RunOptions};
use super::step::{Durable, begin};
use super::stop::{CallError, Stop};
use super::worker::{Work, Worker};
use crate::call::Outcome;
use crate::error::{Signal, ToolError};
use crate::id::Id;
use crate::journal::{Journal, Response, RunRecord, RunStatus, StepKind};
use crate::secrets::scrub_secrets;
use crate::sync::BoxFuture;
use crate::toolbox::Toolbox;

/// Starts runs for workflows and for your own model loop. Clones share the tools and the journal.
#[derive(Clone, Debug)]
pub struct Runner {
    pub(crate) worker: Arc<Worker>,
    pub(crate) journal: Journal,
    pub(crate) drain: Drain,
}

impl Runner {
    /// A runner whose journal is in memory.
    pub fn new(tools: Toolbox) -> Self {
        Self::of(Worker::new(tools), Journal::default())
    }

    pub(crate) fn of(worker: Worker, journal: Journal) -> Self {
        Self { worker: Arc::new(worker), journal, drain: Drain::default() }
    }

    /// Marks its runs with `name`. Only a runner of that name resumes or [recovers](Self::recover) them.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.worker).name = Some(name.into());
        self
    }

    /// Keeps its runs in `journal` instead.
    #[must_use]
    pub fn with_journal(self, journal: Journal) -> Self {
        Self { journal, ..self }
    }

    /// Its journal, for approvals, doubts and history.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Its tools.
    pub fn tools(&self) -> &Toolbox {
        &self.worker.tools
    }

    /// Starts a run when awaited, or resumes the one with the [`id`](Start::id) that is given.
    pub fn start(&self) -> Start {
        Start { runner: self.clone(), options: RunOptions::default() }
    }

    /// Opens a run, and finishes its rollback if that was interrupted.
    pub(crate) async fn open(
        &self,
        options: RunOptions,
        new: Option<NewRun<'_>>,
    ) -> Result<(Run, RunRecord), Stop> {
        let (host, record) = Local::open(self, options, new).await?;
        let mut run = Run::hosted(record.id.clone(), record.thread, &self.worker, host);
        run.host.actor.span = run.host.watch.actor_span();
        if record.status == RunStatus::RollingBack {
            Box::pin(run.rollback()).await?;
        }
        Ok((run, record))
    }
}

/// The setters of a type with a field `options: RunOptions`.
macro_rules! run_options {
    () => {
        /// Names the run. If the journal already holds one of this id, that one is resumed.
        pub fn id(mut self, id: impl Into<String>) -> Self {
            self.options.id = Some(id.into());
            self
        }

        /// Shares keys, doubts and cached results with the other runs of a customer or a tenant.
        pub fn scope(mut self, scope: impl Into<String>) -> Self {
            self.options.scope = Some(scope.into());
            self
        }

        /// Attaches a value that tools read with [`Context::data`](crate::tool::Context::data).
        /// It is not journalled, so attach it again when you resume.
        pub fn data(mut self, data: impl std::any::Any + Send + Sync) -> Self {
            self.options.data = Some(std::sync::Arc::new(data));
            self
        }

        /// Calls `observer` with each event as it happens. It must not block.
        pub fn on_event(
            mut self,
            observer: impl Fn(&$crate::event::Event) + Send + Sync + 'static,
        ) -> Self {
            self.options.observer = Some(std::sync::Arc::new(observer));
            self
        }
    };
}

pub(crate) use run_options;

/// A run that starts when this is awaited.
#[must_use = "a run starts only when this is awaited"]
pub struct Start {
    runner: Runner,
    options: RunOptions,
}

impl Start {
    run_options!();
}

impl IntoFuture for Start {
    type Output = Result<Run, Stop>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let new = NewRun { thread: Id::random(), input: None, omitted: None };
        Box::pin(async move { Ok(self.runner.open(self.options, Some(new)).await?.0) })
    }
}

impl fmt::Debug for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Start").field("id", &self.options.id).finish_non_exhaustive()
    }
}

impl Run {
    /// Like [`call`](Self::call), but a fatal outcome is only returned: the run is neither stopped
    /// nor rolled back. It serves a run whose calls belong to no one task, such as a server's session.
    #[doc(hidden)]
    pub async fn call_alone(&self, name: &str, arguments: &str) -> Result<Outcome, Stop> {
        Ok(self.tool_step("", name, arguments, false).await?.outcome)
    }

    /// Journals a step of your own, such as a call to your own model client, so that a resumed run
    /// gets the same value without awaiting `work`. Steps of one name are matched in order,
    /// so give those of concurrent branches names of their own.
    ///
    /// A crash in mid-step runs it again, so writes belong in tools.
    pub async fn step<T, E>(
        &self,
        name: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, CallError>
    where
        T: Serialize + DeserializeOwned,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        let status = self.host.status().await;
        let identity = (StepKind::Own, self.host.own_step(name));
        let begun = begin(&*self.host, status, &self.host.actor, identity, (name, ""));
        let response = match self.after_any_rollback(begun).await? {
            Err(replayed) => replayed,
            Ok(_) if self.host.is_shutting_down() => {
                self.note(&Stop::Shutdown).await;
                return Err(Stop::Shutdown.into());
            }
            Ok(begun) => {
                let value = self
                    .host
                    .watch
                    .around(pin!(work))
                    .await
                    .map_err(|error| ToolError::from(error.into()));
                let json = value.and_then(|value| {
                    serde_json::to_string(&value)
                        .map_err(|error| ToolError::new(Signal::Bug, error))
                });
                let response = json.map_or_else(Response::Failure, |json| {
                    Response::Value(scrub_secrets(&json).into_owned())
                });
                let mut work = Work::from(response);
                self.host.record(&begun, &mut work).await?;
                work.response
            }
        };
        let json = match response {
            Response::Value(json) => json,
            Response::Failure(error) => return Err(CallError::Failed(error)),
            _ => return Err(unexpected().into()),
        };
        let changed =
            |error| Stop::Diverged(format!("the step `{name}` now has another type: {error}"));
        Ok(serde_json::from_str(&json).map_err(changed)?)
    }
}
