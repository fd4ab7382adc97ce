//! Deletes old runs, without setting free the runs that they took over from.

use std::time::{Duration, SystemTime};

use super::held::Held;
use super::stop::Stop;
use crate::journal::{Journal, RunRecord, RunStatus, StopReason, last_turn};
use crate::time::Timestamp;
use crate::write::JournalError;

const PAGE: usize = 512;

impl Journal {
    /// Deletes the runs that ended at least `age` ago and left no doubt, and returns how many.
    /// Their keys go with them. A run that a fault stopped has not ended until it is [closed](Self::close).
    pub async fn prune(&self, age: Duration) -> Result<usize, JournalError> {
        let before =
            SystemTime::from(Timestamp::now()).checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
        let unfinished = self.runs().status(RunStatus::Running).status(RunStatus::Interrupted);
        let mut next = Some(unfinished.limit(PAGE));
        while let Some(listing) = next {
            let page = listing.clone().await?;
            next = page.get(PAGE - 1).map(|last| listing.after(last));
            for run in &page {
                self.close_if_taken_over(run).await?;
            }
        }
        self.0.prune(before.into()).await
    }

    /// Only the later turn shows that `run` must not go on, and that one may be about to be deleted.
    async fn close_if_taken_over(&self, run: &RunRecord) -> Result<(), JournalError> {
        let is_last = last_turn(&*self.0, run.thread).await?.is_none_or(|last| last.id == run.id);
        if is_last || run.conversation.is_some() || self.0.is_driven(&run.id).await? {
            return Ok(());
        }
        match Held::take(self, &run.id, None).await {
            Ok(Some(mut held)) => match held.successor().await? {
                Some(later) => {
                    held.stop(RunStatus::Closed, Some(StopReason::TakenOver(later))).await
                }
                None => Ok(()),
            },
            Err(Stop::Journal(error)) => Err(error),
            _ => Ok(()),
        }
    }
}
