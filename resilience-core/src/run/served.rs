//! Runs whose calls belong to no one task, such as those of a server's session.

use super::logic::Run;
use super::options::{NewRun, RunOptions};
use super::runner::Runner;
use super::stop::Stop;
use crate::id::Id;
use crate::journal::RunStatus;

impl Runner {
    /// Starts a run in the conversation `thread`, or resumes the one with this `id`.
    #[doc(hidden)]
    pub async fn start_in(
        &self,
        thread: Id,
        id: Option<String>,
        scope: Option<String>,
    ) -> Result<Run, Stop> {
        let options = RunOptions { id, scope, ..RunOptions::default() };
        let new = NewRun { thread, input: None, omitted: None };
        Ok(Box::pin(self.open(options, Some(new))).await?.0)
    }
}

impl Run {
    /// Lets go of a run whose call awaits approval.
    #[doc(hidden)]
    pub async fn suspend(self) -> Result<(), Stop> {
        self.set_status(RunStatus::Suspended).await
    }
}
