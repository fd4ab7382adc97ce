//! The agents and workflows that a worker knows, behind one interface.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use resilience_core::agent::{self, Agent, Conversation, Input, StoppedRun};
use resilience_core::error::{Signal, ToolError};
use resilience_core::event::Event;
use resilience_core::id::Id;
use resilience_core::model::Streamed;
use resilience_core::run::{self, CallError, Run, Stop};
use resilience_core::tool::CallerData;
use resilience_core::write::JournalError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::host::Temporal;
use super::wire::Ending;

type LocalFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;
type DataOfRun = dyn Fn(&str) -> CallerData + Send + Sync;
type RunObserver = dyn Fn(&str, &Event) + Send + Sync;

/// What the workflows and the activities of one worker share.
pub(super) struct Catalog {
    pub(super) programs: BTreeMap<String, Box<dyn Program>>,
    pub(super) lost_after: Duration,
    pub(super) data: Option<Box<DataOfRun>>,
    pub(super) observer: Option<Arc<RunObserver>>,
}

impl Catalog {
    pub(super) fn find(&self, name: &str) -> Result<&dyn Program, JournalError> {
        self.programs.get(name).map(Box::as_ref).ok_or_else(|| {
            let known: Vec<_> = self.programs.keys().map(String::as_str).collect();
            let known = known.join("`, `");
            JournalError::new(format_args!(
                "the worker has no agent or workflow `{name}`, only `{known}`"
            ))
        })
    }
}

pub(super) trait Program: Send + Sync {
    fn worker(&self) -> &Arc<run::Worker>;

    fn is_agent(&self) -> bool {
        false
    }

    /// The conversation that `input` continues.
    fn thread(&self, _input: &Value) -> Option<Id> {
        None
    }

    /// Refuses an input that no run can be started with.
    fn check(&self, _input: &Value) -> Result<(), Stop> {
        Ok(())
    }

    fn time_limit(&self, _input: &Value) -> Option<Duration> {
        None
    }

    /// Runs the logic from the top, until it ends or `interrupt` completes.
    fn drive<'a>(
        &'a self,
        run: Run<Temporal>,
        input: &'a Value,
        interrupt: LocalFuture<'a, Stop>,
    ) -> LocalFuture<'a, Ending>;
}

fn read<T: DeserializeOwned>(input: &Value) -> Result<T, Stop> {
    T::deserialize(input)
        .map_err(|error| Stop::Diverged(format!("its input does not fit: {error}")))
}

fn write(output: impl Serialize) -> Result<Value, CallError> {
    serde_json::to_value(output).map_err(|error| {
        CallError::Failed(ToolError::new(
            Signal::Bug,
            format_args!("the output is not JSON: {error}"),
        ))
    })
}

fn prompt(input: &Value) -> Result<Input, Stop> {
    match input {
        Value::String(text) => Ok(Input::new(text, Vec::new(), Conversation::default())),
        input => read(input),
    }
}

impl<T: Serialize + 'static> Program for Agent<T> {
    fn worker(&self) -> &Arc<run::Worker> {
        Agent::worker(self)
    }

    fn is_agent(&self) -> bool {
        true
    }

    fn thread(&self, input: &Value) -> Option<Id> {
        Input::deserialize(input).ok()?.thread()
    }

    fn check(&self, input: &Value) -> Result<(), Stop> {
        Agent::check(self, &prompt(input)?)
    }

    fn time_limit(&self, input: &Value) -> Option<Duration> {
        Agent::time_limit(self, &prompt(input).ok()?)
    }

    fn drive<'a>(
        &'a self,
        run: Run<Temporal>,
        input: &'a Value,
        interrupt: LocalFuture<'a, Stop>,
    ) -> LocalFuture<'a, Ending> {
        Box::pin(async move {
            let input = match prompt(input) {
                Ok(input) => input,
                Err(stop) => return stop.into(),
            };
            let result = Agent::drive(self, &run, input, Streamed::Whole, pin!(interrupt)).await;
            run.announce(agent::ending(&result));
            match result {
                Ok(answer) => write(answer).into(),
                Err(stopped) => {
                    let StoppedRun { reason, conversation, usage, new_usage, .. } =
                        stopped.into_inner();
                    Ending { result: Err(reason.into()), conversation, usage, new_usage }
                }
            }
        })
    }
}

/// A function of the application's, with its tools.
pub(super) struct Workflow<F, I> {
    pub(super) worker: Arc<run::Worker>,
    pub(super) function: F,
    pub(super) input: PhantomData<fn(I)>,
}

impl<F, I, O, E> Program for Workflow<F, I>
where
    F: AsyncFn(&Run<Temporal>, I) -> Result<O, E> + Send + Sync,
    I: DeserializeOwned,
    O: Serialize,
    E: Into<CallError>,
{
    fn worker(&self) -> &Arc<run::Worker> {
        &self.worker
    }

    fn drive<'a>(
        &'a self,
        run: Run<Temporal>,
        input: &'a Value,
        interrupt: LocalFuture<'a, Stop>,
    ) -> LocalFuture<'a, Ending> {
        let result = async move {
            let logic =
                async { write((self.function)(&run, read(input)?).await.map_err(E::into)?) };
            // Left to Temporal, a panic would be tried again for ever.
            let output = match select(interrupt, pin!(AssertUnwindSafe(logic).catch_unwind())).await
            {
                Either::Left((stop, _)) => return Err(stop.into()),
                Either::Right((Err(panic), _)) => {
                    return Err(CallError::Failed(ToolError::from_panic(&*panic)));
                }
                Either::Right((Ok(output), _)) => output?,
            };
            match run.finish().await {
                // A workflow that has rolled itself back still returns its output.
                Ok(_) | Err(Stop::RolledBack(_)) => Ok(output),
                Err(stop) => Err(stop.into()),
            }
        };
        Box::pin(result.map(Ending::from))
    }
}
