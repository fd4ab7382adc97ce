//! A run whose lease is held, before anything drives it: who may go on with it, and closing it.

use std::any::Any;
use std::sync::Arc;

use super::options::{Aim, RunOptions};
use super::stop::{Report, Stop};
use super::worker::Worker;
use crate::event::EventKind;
use crate::journal::{
    Backend, Feed, Journal, Opening, RunRecord, RunStatus, StepKind, StepRecord, StopReason,
    last_turn, missing, steps_of,
};
use crate::time::Timestamp;
use crate::write::{JournalError, Ledger, Write};

pub(crate) struct Held {
    pub(crate) record: RunRecord,
    pub(crate) steps: Arc<Vec<StepRecord>>,
    /// It refuses changes once the lease is lost.
    pub(super) store: Arc<dyn Backend>,
    pub(super) lease: Box<dyn Any + Send + Sync>,
}

impl Held {
    /// Takes the lease of a run. One that is not stored is created from `new`, if that is given.
    pub(crate) async fn take(
        journal: &Journal,
        id: &str,
        new: Option<RunRecord>,
    ) -> Result<Option<Self>, Stop> {
        match journal.0.open(id, new.clone()).await? {
            Opening::Opened { record, lease, fenced } => {
                let store = fenced.unwrap_or_else(|| Arc::clone(&journal.0));
                let steps = match new.as_ref() == Some(&record) {
                    true => Arc::default(),
                    false => steps_of(&*store, id).await?.ok_or_else(|| missing(id))?.1,
                };
                Ok(Some(Self { record, steps, store, lease }))
            }
            Opening::Busy => Err(Stop::Busy),
            Opening::Missing => Ok(None),
        }
    }

    pub(crate) async fn amend(
        &mut self,
        change: impl Fn(&mut RunRecord) + Send + Sync + 'static,
    ) -> Result<(), JournalError> {
        change(&mut self.record);
        self.store.amend(&self.record.id, Arc::new(change)).await
    }

    /// Refuses to go on with a stored run in another way than it was started.
    pub(super) async fn admit(
        &mut self,
        worker: &Worker,
        options: &RunOptions,
        new: Option<&RunRecord>,
    ) -> Result<(), Stop> {
        let (run, aim) = (&self.record, options.aim);
        let refuse = |why: &str| Err(Stop::Diverged(format!("`{}` {why}", run.id)));
        if (new.is_some() || options.scope.is_some()) && options.scope != run.scope {
            return refuse("was started in another scope");
        }
        if new.is_some_and(|new| (&new.input, &new.conversation) != (&run.input, &run.conversation))
        {
            return refuse("was started for another task");
        }
        // Another agent may go on with the conversation, and has to catch up on it for that.
        if aim != Aim::Join || !run.status.is_final() {
            worker.recognise(run)?;
        }
        if aim != Aim::Resume || run.status.is_concluded() {
            return Ok(());
        }
        if worker.models.is_some() != run.input.is_some() {
            return refuse(
                run.input.as_ref().map_or("is not an agent's run", |_| "is an agent's run"),
            );
        }
        if let Some(later) = self.successor().await? {
            return Ok(self.stop(RunStatus::Closed, Some(StopReason::TakenOver(later))).await?);
        }
        if run.origin.has_data && options.data.is_none() {
            return refuse("was started with `data`, so attach that again to resume it");
        }
        Ok(())
    }

    /// Records that `worker` drives it again. Recovery's tries go on counting only if it `is_recovered`.
    pub(super) async fn reopen(
        &mut self,
        worker: &Worker,
        is_recovered: bool,
    ) -> Result<(), JournalError> {
        let (agent, at) = (worker.name.clone(), Timestamp::now());
        self.amend(move |run| {
            if !run.status.is_final() {
                run.status = RunStatus::Running;
            }
            (run.agent, run.reason, run.updated) = (agent.clone(), None, at);
            run.agenda.resumptions += 1;
            if !is_recovered {
                run.agenda.tries = 0;
            }
        })
        .await
    }

    /// The later turn that has gone on with the conversation, and may have been asked for the same.
    pub(super) async fn successor(&self) -> Result<Option<String>, JournalError> {
        let run = &self.record;
        // A conversation that the journal holds knows the order of its turns itself.
        if run.conversation.is_some() {
            return Ok(None);
        }
        // An approval is a person's word that the call is still wanted.
        if run.prompt.is_none() || run.status.is_final() || run.status == RunStatus::Suspended {
            return Ok(None);
        }
        let takes_over = |last: &RunRecord| {
            let is_work = |step: &&StepRecord| step.kind != StepKind::Approval;
            let ran_beside =
                self.steps.iter().filter(is_work).any(|step| step.ended > last.started);
            last.id != run.id && last.origin.follows.as_ref() != Some(&run.id) && !ran_beside
        };
        Ok(last_turn(&*self.store, run.thread).await?.filter(takes_over).map(|last| last.id))
    }

    /// The run's writes. Those that were under way are interrupted, since their process is gone.
    pub(super) async fn writes(&self) -> Result<Vec<Write>, JournalError> {
        let mut writes = self.store.writes(&self.record.id).await?;
        for write in writes.iter_mut().filter(|write| write.is_under_way()) {
            if StepRecord::show_success_of(&self.steps, write) {
                *write = write.clone().delivered(Timestamp::now());
            }
            *write = write.clone().interrupted(Timestamp::now());
            <dyn Ledger>::replace(&*self.store, write.clone()).await?;
        }
        Ok(writes)
    }

    /// Puts the run to rest without driving it, and ends the wait of those who follow its events.
    pub(crate) async fn stop(
        &mut self,
        status: RunStatus,
        reason: Option<StopReason>,
    ) -> Result<(), JournalError> {
        self.writes().await?;
        let (at, ending) = (Timestamp::now(), reason.as_ref().map(StopReason::to_string));
        self.amend(move |run| {
            (run.status, run.updated) = (status, at);
            run.reason = reason.clone().or(run.reason.take());
        })
        .await?;
        if let Some(feed) = Feed::open(&self.store, &self.record.id, &self.steps, None).await? {
            let reason = ending.unwrap_or_else(|| Stop::Closed.to_string());
            feed.end_with(EventKind::Stopped { reason });
            feed.close();
        }
        Ok(())
    }
}

impl Journal {
    /// Ends a run for good, and undoes nothing. It takes no new step, its requests for approval
    /// lapse, and it can be pruned or still be rolled back. A run that has ended for good stays as it is.
    ///
    /// It fails with [`Stop::Busy`] while the run is being driven.
    pub async fn close(&self, run: &str) -> Result<Report, Stop> {
        let mut held = Held::take(self, run, None).await?.ok_or_else(|| missing(run))?;
        if !held.record.status.is_concluded() {
            held.stop(RunStatus::Closed, None).await?;
        }
        Ok(Report::of(run, held.writes().await?))
    }
}
