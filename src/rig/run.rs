//! A run that travels with one of rig's prompts.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rig_core::tool::ToolContext;

use crate::{Outcome, Report, Run, Stop};

/// The run of one task of a rig agent: `agent.prompt(text).tool_context(run.context())`.
///
/// Start it from a [`Runner`](crate::Runner) of the toolbox that the agent was given.
#[derive(Debug)]
pub struct SharedRun(Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    run: Run,
    stop: Mutex<Option<Stop>>,
}

impl SharedRun {
    /// Shares `run` with the prompts that get its [`context`](Self::context).
    pub fn new(run: Run) -> Self {
        Self(Arc::new(Shared { run, stop: Mutex::default() }))
    }

    /// A context that puts a prompt's calls in this run. You may add values of your own to it.
    pub fn context(&self) -> ToolContext {
        ToolContext::new().with_scope(Arc::clone(&self.0) as _)
    }

    /// Why a call last ended a prompt, which rig reports only in words, as `PromptError::Cancelled`.
    pub fn take_stop(&self) -> Option<Stop> {
        self.0.stop().take()
    }

    /// Ends the run. Fails with [`Stop::Busy`] while a prompt or a context still holds it.
    pub async fn finish(self) -> Result<Report, Stop> {
        Arc::into_inner(self.0).ok_or(Stop::Busy)?.run.finish().await
    }
}

impl Deref for SharedRun {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.0.run
    }
}

impl Shared {
    pub(super) async fn call(&self, name: &str, arguments: &str) -> Result<Outcome, Stop> {
        self.run.call(name, arguments).await.inspect_err(|stop| *self.stop() = Some(stop.clone()))
    }

    fn stop(&self) -> MutexGuard<'_, Option<Stop>> {
        self.stop.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
