//! Finds the runs that are due, and resumes them.
//!
//! Everything that counts is in the run's record and is judged under its lease, so processes need
//! not know of each other.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::crew::{Crew, Slot};
use super::notice::Notice;
use super::pace::Pace;
use super::setup::{Recovery, log_failure};
use crate::id::random;
use crate::journal::{RunRecord, RunStatus, Runs, StopReason};
use crate::policy::Shift;
use crate::run::{Aim, Held, RunOptions, Stop};
use crate::time::Timestamp;
use crate::write::JournalError;

const PAGE: usize = 512;

pub(super) async fn serve<R: Send + 'static>(recovery: Arc<Recovery<R>>, shift: Shift) {
    let (mut crew, mut unclaimed) = (Crew::new(recovery.concurrency), HashSet::new());
    let mut pace = Pace::new(recovery.interval);
    loop {
        let began = Instant::now();
        let Some(due) = shift.during(recovery.due_runs()).await else { break };
        let listing = due.as_ref().map(|_| began.elapsed()).unwrap_or_default();
        let mut due = due.map_err(log_failure).unwrap_or_default();
        // Processes that start at different runs seldom reach for the same.
        let first = (random() as usize).checked_rem(due.len()).unwrap_or(0);
        due.rotate_left(first);
        for run in due {
            if crew.is_at(&run.id) || run.agent.is_none() && !unclaimed.insert(run.id.clone()) {
                continue;
            }
            let Some(slot) = shift.during(crew.slot()).await else { break };
            let recovery = Arc::clone(&recovery);
            crew.spawn(run.id.clone(), slot.clone(), async move {
                match run.agent {
                    Some(_) => recovery.take_up(&run.id, slot).await.unwrap_or_else(log_failure),
                    None => recovery.tell(Notice::Unclaimed(run)).await,
                }
            });
        }
        if !pace.rest(&shift, listing).await {
            break;
        }
    }
    crew.finish().await;
}

/// Reports the runs that were given up before this recovery began, since a crash may have lost that notice.
pub(super) async fn remind<R>(recovery: Arc<Recovery<R>>, shift: Shift, began: Timestamp) {
    let is_given_up = |run: &RunRecord| {
        recovery.owns(run) && run.reason == Some(StopReason::GaveUp) && run.updated < began
    };
    let runs = recovery.runner.journal().runs().limit(PAGE);
    let mut next = Some(runs.status(RunStatus::Stopped).status(RunStatus::RollingBack));
    let mut pace = Pace::new(recovery.interval);
    while let Some(listing) = next.clone() {
        match shift.during(listing.clone().into_future()).await {
            Some(Ok(page)) => {
                next = page.get(PAGE - 1).map(|last| listing.after(last));
                for run in page.into_iter().filter(is_given_up) {
                    recovery.tell(Notice::GaveUp(run)).await;
                }
            }
            Some(Err(_)) if pace.rest(&shift, Duration::ZERO).await => {}
            _ => return,
        }
    }
}

impl<R> Recovery<R> {
    /// Those of its own runs, and of nobody's, that are due and not being driven.
    async fn due_runs(&self) -> Result<Vec<RunRecord>, JournalError> {
        let (journal, mut due) = (self.runner.journal(), Vec::new());
        let statuses = RunStatus::ALL.iter().copied().filter(|status| !status.is_over());
        let mut next = Some(statuses.fold(journal.runs(), Runs::status).limit(PAGE));
        while let Some(listing) = next {
            let mut page = listing.clone().await?;
            next = page.get(PAGE - 1).map(|last| listing.after(last));
            page.retain(|run| (self.owns(run) || run.agent.is_none()) && self.is_due(run));
            // Asked together, they share a read.
            let answers = Vec::from_iter(page.iter().map(|run| journal.0.is_driven(&run.id)));
            for (run, is_driven) in page.into_iter().zip(answers) {
                if !is_driven.await? {
                    due.push(run);
                }
            }
        }
        Ok(due)
    }

    fn is_due(&self, run: &RunRecord) -> bool {
        let (agenda, now) = (&run.agenda, Timestamp::now());
        let has_work = match run.status {
            _ if run.reason == Some(StopReason::GaveUp) => false,
            RunStatus::Suspended => {
                agenda.decisions > agenda.decisions_seen
                    || agenda.expires.is_some_and(|expires| expires <= now)
            }
            status => !status.is_over(),
        };
        let has_failed = matches!(run.reason, Some(StopReason::Outage(_)));
        let pause = self.pause(agenda.tries.max(has_failed.into()));
        has_work && (pause.is_zero() || run.updated.after(pause) <= now)
    }

    async fn take_up(&self, id: &str, slot: Slot) -> Result<(), JournalError> {
        let journal = self.runner.journal();
        // The list may be old by now, and asking for a lease that is taken costs half a second.
        if journal.0.is_driven(id).await? {
            return Ok(());
        }
        let mut held = match Held::take(journal, id, None).await {
            Ok(Some(held)) if self.owns(&held.record) && self.is_due(&held.record) => held,
            Err(Stop::Journal(error)) => return Err(error),
            _ => return Ok(()),
        };
        let (run, progress, at) = (held.record.clone(), progress(&held), Timestamp::now());
        let tries = if progress > run.agenda.progress { 0 } else { run.agenda.tries };
        if tries >= self.tries {
            let status = if run.status.is_final() { run.status } else { RunStatus::Stopped };
            held.stop(status, Some(StopReason::GaveUp)).await?;
            drop(held);
            self.tell(Notice::GaveUp(run)).await;
            return Ok(());
        }
        // The try is counted first, since the run may be what kills its process.
        held.amend(move |run| {
            (run.agenda.tries, run.agenda.progress, run.updated) = (tries + 1, progress, at);
        })
        .await?;
        let data = match self.data_for(&run).await {
            Ok(data) => data,
            Err(error) => {
                tracing::warn!(target: "resilience", run = id, signal = %error.signal(), "recovery got no data for a run");
                let reason = StopReason::Outage(format!("recovery got no data for it: {error}"));
                return held.amend(move |run| run.reason = Some(reason.clone())).await;
            }
        };
        let (id, held) = (Some(id.to_owned()), Some(Box::new(held)));
        let mut options = RunOptions { id, data, held, aim: Aim::Resume, ..RunOptions::default() };
        // A workflow may sleep for days, and the other runs cannot wait for that.
        options.on_sleep = Some(Box::new(move || slot.make_way()));
        let result = (self.resume)(options).await;
        self.tell(Notice::Resumed { run, result }).await;
        Ok(())
    }
}

/// How many steps have been finished. One that failed and was made again counts once.
fn progress(held: &Held) -> usize {
    let finished = held.steps.iter().filter(|record| record.response.is_final());
    finished.map(|record| record.step.number).collect::<HashSet<_>>().len()
}
