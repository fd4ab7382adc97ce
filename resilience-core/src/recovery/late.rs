//! Looks again at a write of which `verify` said "did not happen", and deals with its duplicates.

use std::time::Duration;

use super::notice::Notice;
use super::setup::Recovery;
use crate::journal::RunRecord;
use crate::run::Request;
use crate::time::Timestamp;
use crate::write::{JournalError, Step, Write, WriteState};

/// After this long, a duplicate whose listener has not returned is reported again.
const REPORT: Duration = Duration::from_secs(60);

impl<R> Recovery<R> {
    /// A duplicate is only stored here. The next look at the journal finds it, also after a crash.
    /// A lookup that cannot tell is made again, unless this `is_last_try`.
    pub(super) async fn look_again(
        &self,
        run: &RunRecord,
        write: Write,
        is_last_try: bool,
    ) -> Result<Option<Notice<R>>, JournalError> {
        let (worker, ledger, looked) = (&self.runner.worker, self.ledger(), Timestamp::now());
        let is_answered = match self.context(run).await {
            _ if self.second_looks.is_empty() => true,
            Some(context) => worker.look_again(&write, &context).await?,
            None => false,
        };
        if !is_answered && !is_last_try {
            return Ok(None);
        }
        let (id, was_not_done) = (write.id, write.state == WriteState::NotDone);
        if ledger.replace(write.looked_at(&self.second_looks, looked)).await? {
            return Ok(None);
        }
        let has_landed = |write: &Write| was_not_done && write.state == WriteState::Done;
        match ledger.get(id).await?.filter(has_landed) {
            Some(write) => Ok(self.resolve(run, &write).await?.map(Notice::Settled)),
            None => Ok(None),
        }
    }

    /// Compensates a duplicate if it may, and reports it unless another process is faster.
    /// It stays in the journal's list until the listener has returned.
    pub(super) async fn report_duplicate(
        &self,
        run: &RunRecord,
        write: Write,
        is_last_try: bool,
    ) -> Result<(), JournalError> {
        let ledger = self.ledger();
        if write.stands() && write.is_compensable() && write.error.is_none() {
            match self.context(run).await {
                Some(context) => {
                    let (worker, undo) = (&self.runner.worker, Request::Undo(write.id));
                    worker.perform(&undo, &context, Step::unrecorded(), None).await?;
                }
                None if is_last_try => {}
                None => return Ok(()),
            }
        }
        // A compensation in doubt is a doubt like any other, and comes back here once it is settled.
        let (id, now) = (write.id, Timestamp::now());
        let is_news = |write: &Write| write.is_due_a_look(&[], now) && !write.is_in_doubt();
        let Some(write) = ledger.get(id).await?.filter(is_news) else { return Ok(()) };
        if !ledger.replace(write.clone().being_reported(now.after(REPORT))).await? {
            return Ok(());
        }
        self.tell(Notice::Duplicate(write)).await;
        while let Some(write) = ledger.get(id).await?
            && !ledger.replace(write.looked_at(&[], now)).await?
        {}
        Ok(())
    }
}
