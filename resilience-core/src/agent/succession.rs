//! A turn that continues the conversation of an interrupted run, which recovery may resume.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Agent, Input};
use crate::journal::{Response, RunStatus, StopReason};
use crate::run::{Held, Run, Stop};
use crate::time::later;

/// How long a message waits for a run that is at work, and how often it tries.
const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(50);

/// The run that a conversation comes from, as it was when it was interrupted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Interruption {
    pub(super) run: String,
    pub(super) resumptions: u64,
}

impl Input {
    /// The unfinished run that its conversation names.
    pub(super) fn follows(&self) -> Option<&str> {
        self.waiting_run().or(self.earlier.interrupted.as_ref().map(|earlier| &*earlier.run))
    }
}

impl<T> Agent<T> {
    /// Closes the interrupted run that the task `own` follows, so that only one of them does the work.
    /// If that run has gone on meanwhile, `input` is changed to lead to it as to one that waits.
    pub(super) async fn take_over(&self, own: &Run, input: &mut Input) -> Result<(), Stop> {
        let earlier = input.earlier.interrupted.take();
        let Some(Interruption { run, resumptions }) = earlier.filter(|it| it.run != own.id())
        else {
            return Ok(());
        };
        let held = self.hold_patiently(&run).await?;
        let Some(mut held) = held.filter(|held| held.record.thread == own.thread) else {
            return Ok(());
        };
        let has_joined = held.steps.iter().any(
            |record| matches!(&record.response, Response::Note(note) if note.posted().is_some()),
        );
        let status = held.record.status;
        if !status.is_final() && status != RunStatus::Suspended && !has_joined {
            held.stop(RunStatus::Closed, Some(StopReason::TakenOver(own.id().to_owned()))).await?;
        }
        if held.record.agenda.resumptions != resumptions || has_joined {
            input.earlier.waiting = Some(run);
        }
        Ok(())
    }

    pub(super) async fn hold_patiently(&self, run: &str) -> Result<Option<Held>, Stop> {
        let limit = later(Instant::now(), PATIENCE);
        loop {
            match Held::take(self.journal(), run, None).await {
                Err(Stop::Busy) if Instant::now() < limit => sleep(PAUSE).await,
                held => return held,
            }
        }
    }
}
