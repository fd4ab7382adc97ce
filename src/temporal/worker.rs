//! One member of the pool.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::future::pending;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use resilience_core::agent::Agent;
use resilience_core::event::Event;
use resilience_core::run::{self, CallError, Run};
use resilience_core::toolbox::Toolbox;
use resilience_core::write::JournalError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use temporalio_sdk::{Runtime, WorkerOptions};

use super::activity::Perform;
use super::program::{Catalog, Program, Workflow};
use super::rpc::explain;
use super::state::State;
use super::wire::Pager;
use super::workflow::Hosted;
use super::{Client, Temporal};

/// How long a worker that shuts down lets its calls go on.
const GRACE: Duration = Duration::from_secs(30);

/// Serves the runs of a task queue. Every worker of a queue needs the same agents and workflows.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    client: Client,
    catalog: Catalog,
    /// A name that was given twice.
    clash: Option<String>,
}

impl Worker {
    /// A worker on the client's task queue.
    pub fn new(client: &Client) -> Self {
        let catalog = Catalog {
            programs: BTreeMap::new(),
            lost_after: Duration::from_secs(5),
            data: None,
            observer: None,
        };
        Self { client: client.clone(), catalog, clash: None }
    }

    /// Offers an agent under `name`. The agent's own journal is not used.
    pub fn agent<T: Serialize + 'static>(self, name: impl Into<String>, agent: Agent<T>) -> Self {
        self.offer(name.into(), agent)
    }

    /// Offers a workflow under `name`. An `Ok` finishes its run, and an error leaves that resumable.
    ///
    /// Temporal replays `function`, so it may await nothing but its run, and must always ask for the
    /// same calls when it gets the same answers.
    pub fn workflow<F, I, O, E>(self, name: impl Into<String>, tools: Toolbox, function: F) -> Self
    where
        F: AsyncFn(&Run<Temporal>, I) -> Result<O, E> + Send + Sync + 'static,
        I: DeserializeOwned + 'static,
        O: Serialize,
        E: Into<CallError>,
    {
        let worker = Arc::new(run::Worker::new(tools));
        self.offer(name.into(), Workflow { worker, function, input: PhantomData })
    }

    fn offer(mut self, name: String, program: impl Program + 'static) -> Self {
        if self.catalog.programs.insert(name.clone(), Box::new(program)).is_some() {
            self.clash = Some(name);
        }
        self
    }

    /// How long a worker may go without a heartbeat before its calls move on: 5 s by default,
    /// and at least one.
    pub fn lost_after(mut self, silence: Duration) -> Self {
        self.catalog.lost_after = silence;
        self
    }

    /// Makes, from a run's id, the value that tools read with [`Context::data`](crate::Context::data).
    pub fn data<T: Any + Send + Sync>(
        mut self,
        data: impl Fn(&str) -> T + Send + Sync + 'static,
    ) -> Self {
        self.catalog.data = Some(Box::new(move |run| Arc::new(data(run))));
        self
    }

    /// Calls `observer` with the run's id and each event of this worker's calls. It must not block.
    pub fn on_event(mut self, observer: impl Fn(&str, &Event) + Send + Sync + 'static) -> Self {
        self.catalog.observer = Some(Arc::new(observer));
        self
    }

    /// Serves until the process ends. The future is not `Send`: await it in `main`, or on a thread of its own.
    pub async fn run(self) -> Result<(), JournalError> {
        self.run_until(pending()).await
    }

    /// Serves until `shutdown` completes, and then gives the calls under way 30 s to end.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), JournalError> {
        self.check()?;
        let (lost_after, catalog) = (self.catalog.lost_after, Arc::new(self.catalog));
        let options = WorkerOptions::new(self.client.queue)
            .max_heartbeat_throttle_interval(lost_after / 5)
            .sticky_queue_schedule_to_start_timeout(lost_after.min(Duration::from_secs(5)))
            .graceful_shutdown_period(GRACE)
            .register_activity::<Perform>(Arc::clone(&catalog))
            .register_workflow_with_factory(move || Hosted {
                catalog: Arc::clone(&catalog),
                state: State::default(),
                pager: Pager::default(),
            })
            .map_err(failed)?;
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(failed)?;
        let mut worker = temporalio_sdk::Worker::new(&runtime, self.client.sdk, options.build())
            .map_err(failed)?;

        let begin_shutdown = worker.shutdown_handle();
        let mut serving = pin!(worker.run());
        tokio::select! {
            ended = &mut serving => return ended.map_err(failed),
            () = shutdown => begin_shutdown(),
        }
        serving.await.map_err(failed)
    }

    fn check(&self) -> Result<(), JournalError> {
        let problem = match &self.clash {
            Some(name) => format!("the worker offers `{name}` twice"),
            None if self.catalog.programs.is_empty() => {
                "the worker offers no agent or workflow".to_owned()
            }
            None if !(1..=86_400).contains(&self.catalog.lost_after.as_secs()) => {
                "`lost_after` must lie between a second and a day".to_owned()
            }
            None => return Ok(()),
        };
        Err(JournalError::new(problem))
    }
}

fn failed(error: impl std::error::Error + 'static) -> JournalError {
    JournalError::new(format_args!("the Temporal worker failed: {}", explain(&error)))
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("offers", &self.catalog.programs.keys())
            .finish_non_exhaustive()
    }
}
