//! Reports a run and its status to telemetry.

use crate::journal::{RunRecord, RunStatus};
use crate::model::Chain;
use crate::telemetry::{RunState, RunWatch};

/// Opens the run's span. An agent's span names the first of its `models`.
pub(super) fn watch(run: &RunRecord, models: Option<&Chain>) -> RunWatch {
    let model = models.and_then(|chain| chain.models().next());
    RunWatch::new(&run.id, run.thread, run.status.into(), model.map(Into::into))
}

impl From<RunStatus> for RunState {
    fn from(status: RunStatus) -> Self {
        let (label, is_failure) = match status {
            RunStatus::Finished => ("finished", false),
            RunStatus::Suspended => ("suspended", false),
            RunStatus::Running => ("unfinished", false),
            RunStatus::Stopped => ("stopped", true),
            RunStatus::RollingBack => ("rolling_back", true),
            RunStatus::RolledBack => ("rolled_back", true),
        };
        Self { label, is_failure }
    }
}
