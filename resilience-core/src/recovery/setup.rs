//! Sets up a recovery, and starts it.

use std::any::Any;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::Instant;

use super::notice::Notice;
use super::{runs, writes};
use crate::agent::{Agent, Answer, Stopped};
use crate::error::{Signal, ToolError};
use crate::journal::RunRecord;
use crate::policy::{DEFAULT_TIMEOUT, Retry, contain};
use crate::run::{Run, RunOptions, Runner, Stop};
use crate::sync::{BoxFuture, until};
use crate::time::{Timestamp, later};
use crate::tool::{Backoff, BuildError, CallerData};
use crate::write::JournalError;

type Function<A, T> = Box<dyn Fn(A) -> BoxFuture<'static, T> + Send + Sync>;

/// A background recovery, before it is [started](Self::start). `R` is what a resumed run returns.
///
/// Any number of processes may run one on the same journal.
#[must_use = "a recovery does nothing until `start` is called"]
pub struct Recovery<R> {
    pub(super) runner: Runner,
    pub(super) resume: Function<RunOptions, R>,
    data: Option<Function<RunRecord, Result<CallerData, ToolError>>>,
    listener: Option<Function<Notice<R>, ()>>,
    pub(super) concurrency: usize,
    pub(super) tries: u32,
    backoff: Backoff,
    pub(super) interval: Duration,
    pub(super) second_looks: Vec<Duration>,
}

impl<T: Send + 'static> Agent<T> {
    /// Sets up the recovery of this agent's runs. The agent needs a [`name`](crate::agent::AgentBuilder::name).
    pub fn recover(&self) -> Recovery<Result<Answer<T>, Stopped>> {
        let agent = self.clone();
        Recovery::new(
            self.runner.clone(),
            Box::new(move |held| agent.resume_with(held).into_future()),
        )
    }
}

impl Runner {
    /// Sets up the recovery of this runner's runs, which `workflow` is the code of. The runner needs
    /// a [name](Self::with_name). A run that `workflow` does not end is tried again.
    pub fn recover<T, E, Fut>(
        &self,
        workflow: impl Fn(Run) -> Fut + Send + Sync + 'static,
    ) -> Recovery<Result<T, E>>
    where
        E: From<Stop>,
        Fut: Future<Output = Result<T, E>> + Send + 'static,
    {
        let shared = Arc::new((self.clone(), workflow));
        let resume = move |options| -> BoxFuture<'static, Result<T, E>> {
            let shared = Arc::clone(&shared);
            Box::pin(async move {
                let (runner, workflow) = &*shared;
                let (run, _) = runner.open(options, None).await?;
                workflow(run).await
            })
        };
        Recovery::new(self.clone(), Box::new(resume))
    }
}

impl<R> Recovery<R> {
    fn new(runner: Runner, resume: Function<RunOptions, R>) -> Self {
        let interval = Duration::from_secs(1);
        let backoff = Backoff { start: interval, cap: Duration::from_secs(300), jitter: true };
        let (data, listener) = (None, None);
        let second_looks = [60, 600, 3600].map(Duration::from_secs).into();
        Self {
            runner,
            resume,
            data,
            listener,
            concurrency: 16,
            tries: 20,
            backoff,
            interval,
            second_looks,
        }
    }

    /// Gives a run the [data](crate::agent::Task::data) that it was started with, for example by its
    /// scope. An error, a panic or a minute without an answer counts as a failed try.
    pub fn data<D, E, Fut>(
        mut self,
        load: impl Fn(RunRecord) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        D: Any + Send + Sync,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
        Fut: Future<Output = Result<D, E>> + Send + 'static,
    {
        self.data = Some(Box::new(move |run| {
            let loading = load(run);
            Box::pin(async move {
                let data = loading.await.map_err(|error| ToolError::from(error.into()))?;
                Ok(Arc::new(data) as CallerData)
            })
        }));
        self
    }

    /// Awaits `listener` with each answer, and with each thing that needs a person. All are logged too.
    pub fn on_notice<Fut>(
        mut self,
        listener: impl Fn(Notice<R>) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = ()> + Send + 'static,
    {
        self.listener = Some(Box::new(move |notice| Box::pin(listener(notice))));
        self
    }

    /// How many runs this process resumes at once, and how many writes it looks up: 16 by default.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// How often in a row a run is resumed without finishing a step, by all processes together,
    /// before it is left to a person: 20 by default. A process asks as often about one doubt.
    pub fn tries(self, tries: u32) -> Self {
        Self { tries, ..self }
    }

    /// The pauses between tries: from a second to five minutes by default.
    pub fn backoff(self, backoff: Backoff) -> Self {
        Self { backoff, ..self }
    }

    /// The pause between two looks at the journal: a second by default.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// When `verify` is asked again about a write of which it said "did not happen", counted from that
    /// write's last attempt: after a minute, ten minutes and an hour by default.
    pub fn second_looks(self, delays: impl IntoIterator<Item = Duration>) -> Self {
        Self { second_looks: delays.into_iter().collect(), ..self }
    }

    fn problems(&self) -> Vec<String> {
        let rules = [
            (
                self.runner.worker.name.is_none(),
                "recovery finds its runs by name, so give the agent a `name`, or the runner one with `with_name`",
            ),
            (self.concurrency == 0, "`concurrency` must be at least 1"),
            (self.tries == 0, "`tries` must be at least 1"),
            (self.interval.is_zero(), "`interval` must be longer than zero"),
            (self.backoff.cap < self.backoff.start, "the `cap` of `backoff` is below its `start`"),
        ];
        rules
            .into_iter()
            .filter(|(is_broken, _)| *is_broken)
            .map(|(_, why)| why.to_owned())
            .collect()
    }

    pub(super) fn owns(&self, run: &RunRecord) -> bool {
        run.agent == self.runner.worker.name
    }

    /// The pause after this many failures.
    pub(super) fn pause(&self, failures: u32) -> Duration {
        let retry = Retry { backoff: Some(self.backoff), ..Retry::default() };
        if failures == 0 { Duration::ZERO } else { retry.pause(failures, Signal::Transient) }
    }

    pub(super) async fn data_for(&self, run: &RunRecord) -> Result<Option<CallerData>, ToolError> {
        let load = match &self.data {
            _ if !run.origin.has_data => return Ok(None),
            Some(load) => load,
            None => {
                let why = "the run was started with `data`, so its recovery needs `data` too";
                return Err(ToolError::new(Signal::Bug, why));
            }
        };
        let loading = pin!(async { load(run.clone()).await });
        let limit = Some(later(Instant::now(), DEFAULT_TIMEOUT));
        let late = || Err(ToolError::new(Signal::Timeout, "`data` gave no answer in time"));
        until(limit, pin!(contain(loading))).await.unwrap_or_else(late).map(Some)
    }

    pub(super) async fn tell(&self, notice: Notice<R>) {
        notice.log();
        if let Some(listener) = &self.listener {
            listener(notice).await;
        }
    }
}

impl<R: Send + 'static> Recovery<R> {
    /// Starts it on the current runtime, where it works until the agent or the runner is
    /// [shut down](Agent::shutdown). Fails if that has no name, or a setting makes no sense.
    pub fn start(self) -> Result<(), BuildError> {
        BuildError::if_any(self.problems())?;
        let runtime = Handle::try_current().map_err(|error| BuildError::new(error.to_string()))?;
        let (shift, recovery) = (self.runner.drain.enter(), Arc::new(self));
        runtime.spawn(runs::serve(Arc::clone(&recovery), shift.clone()));
        runtime.spawn(runs::remind(Arc::clone(&recovery), shift.clone(), Timestamp::now()));
        runtime.spawn(writes::serve(recovery, shift));
        Ok(())
    }
}

/// The next look at the journal finds the same work again.
pub(super) fn log_failure(error: JournalError) {
    tracing::warn!(target: "resilience", "recovery could not use the journal: {error}");
}

impl<R> fmt::Debug for Recovery<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recovery").field("name", &self.runner.worker.name).finish_non_exhaustive()
    }
}
