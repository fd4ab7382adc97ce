//! Reports a run and its status to telemetry.

use super::host::Host;
use super::logic::Run;
use super::worker::Worker;
use crate::journal::{RunRecord, RunStatus};
use crate::telemetry::{ActorSpan, AgentName, Origin, RunState, RunWatch};

/// Opens the run's span.
pub(super) fn watch(run: &RunRecord, worker: &Worker) -> RunWatch {
    RunWatch::new(&run.id, run.thread, run.status.into(), worker.agent_name())
}

/// Opens the span of a sub-agent's task, within that of the actor of `run`.
pub(super) fn sub_agent<H: Host>(
    run: &Run<H>,
    worker: &Worker,
    step: u64,
    call: &str,
) -> ActorSpan {
    let origin = Origin { run: Some(run.id()), step, ..Origin::default() };
    let open = |agent| run.host.actor.span.sub_agent(origin, run.thread, agent, call);
    worker.agent_name().map(open).unwrap_or_default()
}

impl Worker {
    /// How spans name its agent, if it has one.
    pub(crate) fn agent_name(&self) -> Option<AgentName<'_>> {
        let model = self.models.as_ref()?.models().next()?.into();
        Some(AgentName { name: self.name.as_deref(), model })
    }
}

impl From<RunStatus> for RunState {
    fn from(status: RunStatus) -> Self {
        let (label, is_failure) = match status {
            RunStatus::Finished => ("finished", false),
            RunStatus::Suspended => ("suspended", false),
            RunStatus::Running => ("unfinished", false),
            RunStatus::Stopped => ("stopped", true),
            RunStatus::Interrupted => ("stopped", true),
            RunStatus::Closed => ("closed", false),
            RunStatus::RollingBack => ("rolling_back", true),
            RunStatus::RolledBack => ("rolled_back", true),
        };
        Self { label, is_failure }
    }
}
