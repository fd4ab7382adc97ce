//! What an application does with a run, from any process.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use resilience_core::agent::{Answer, Conversation, Stopped};
use resilience_core::approval::{Approval, Decision};
use resilience_core::id::Id;
use resilience_core::journal::{Events, Posted, RunStatus};
use resilience_core::output::Verdict;
use resilience_core::run::{CallError, Report, Stop};
use resilience_core::write::JournalError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use temporalio_client::WorkflowExecutionStatus;
use temporalio_common::protos::temporal::api::enums::v1::WorkflowTaskFailedCause;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::rpc::{self, Execution};
use super::wire::{Command, Ending, Question, View, WAITING, check_size, scrub};

/// The pauses between two looks at a run that has not closed.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LAST_PAUSE: Duration = Duration::from_secs(1);

/// A run on Temporal. Dropping the handle leaves the run alone.
#[derive(Clone)]
pub struct Handle {
    pub(super) workflow: Arc<Execution>,
}

impl Handle {
    pub(super) fn new(workflow: Execution) -> Self {
        Self { workflow: Arc::new(workflow) }
    }

    /// The run's id, which is also its workflow's.
    pub fn id(&self) -> &str {
        &self.workflow.info().workflow_id
    }

    /// Waits until an agent has answered or stopped.
    pub async fn answer<T: DeserializeOwned>(&self) -> Result<Answer<T>, Stopped> {
        let at_once =
            |reason, conversation| Stopped::at_once(reason, self.id().to_owned(), conversation);
        let (ending, report) =
            self.ending().await.map_err(|stop| at_once(stop, Conversation::default()))?;
        let reason = match ending.result.and_then(|answer| Ok(self.read::<Answer<T>>(answer)?)) {
            Ok(mut answer) => {
                answer.conversation.update(&report);
                answer.report = report;
                return Ok(answer);
            }
            Err(CallError::Stopped(reason)) => reason,
            Err(error) => Stop::Diverged(error.to_string()),
        };
        let mut stopped = at_once(reason, ending.conversation).into_inner();
        stopped.conversation.update(&report);
        (stopped.usage, stopped.new_usage) = (ending.usage, ending.new_usage);
        stopped.report = report;
        Err(stopped.into())
    }

    /// Waits until a workflow has returned or stopped.
    pub async fn output<T: DeserializeOwned>(&self) -> Result<T, CallError> {
        Ok(self.read(self.ending().await?.0.result?)?)
    }

    /// Where it stands now.
    pub async fn status(&self) -> Result<RunStatus, Stop> {
        Ok(self.view().await?.status)
    }

    /// What it has done to the world so far.
    pub async fn report(&self) -> Result<Report, Stop> {
        Ok(self.view().await?.report)
    }

    /// Its events so far, and then the rest as they happen. Each reply's text comes in one piece, and
    /// a call's attempts when it has ended.
    pub fn events(&self) -> Events {
        let workflow = Arc::clone(&self.workflow);
        Events::polling(move |after| {
            let workflow = Arc::clone(&workflow);
            async move { rpc::ask(&workflow, Question::Events(after)).await }
        })
    }

    /// The calls that await a decision.
    pub async fn approvals(&self) -> Result<Vec<Approval>, Stop> {
        Ok(self.view().await?.approvals)
    }

    /// Approves, edits or denies a call. The run then goes on, unless it was cancelled.
    pub async fn decide(&self, approval: &Approval, decision: Decision) -> Result<(), Stop> {
        let decision = decision.without_secrets()?;
        self.send(Command::Decide(approval.clone(), decision)).await?.ok_or_else(|| self.closed())
    }

    /// Like [`decide`](Self::decide), and records who decided.
    pub async fn decide_as(
        &self,
        who: &str,
        approval: &Approval,
        decision: Decision,
    ) -> Result<(), Stop> {
        let decision = decision.without_secrets()?;
        let command = Command::DecideAs(who.to_owned(), approval.clone(), decision);
        self.send(command).await?.ok_or_else(|| self.closed())
    }

    /// Hands an agent's run a message. `false` says that the run was over before it got it.
    pub(super) async fn post(&self, message: Posted) -> Result<bool, Stop> {
        let id = message.id.clone();
        self.send(Command::Post(message)).await?;
        Ok(self.view().await?.messages.contains(&id))
    }

    /// Says whether a write in doubt happened, or its compensation if that is what is in doubt.
    /// A repeat of a write that happened gets the result in the verdict.
    pub async fn settle<T: Serialize + 'static>(
        &self,
        write: Id,
        verdict: Verdict<T>,
    ) -> Result<(), Stop> {
        let verdict = verdict.erase().map_err(JournalError::new)?;
        self.send(Command::Settle(write, verdict)).await?.ok_or_else(|| self.closed())
    }

    /// Takes up a run that stopped. No finished call is made again, and most of an agent's limits count afresh.
    pub async fn resume(&self) -> Result<(), Stop> {
        self.send(Command::Resume).await.map(drop)
    }

    /// Stops the run, in mid-call if need be. Nothing is undone, and it can be resumed or rolled back.
    pub async fn cancel(&self) -> Result<(), Stop> {
        self.send(Command::Cancel).await.map(drop)
    }

    /// Aborts the run, and waits until its writes have been compensated, last first.
    ///
    /// Calling it again takes up what is left, such as a compensation that was refused.
    pub async fn rollback(&self) -> Result<Report, Stop> {
        self.send(Command::Rollback).await?;
        let view = self.idle().await?;
        view.status.changes_to(RunStatus::RollingBack, self.id())?;
        match view.ending.map(|ending| ending.result) {
            Some(Err(CallError::Stopped(stop))) if view.status != RunStatus::RolledBack => {
                Err(stop)
            }
            _ => Ok(view.report),
        }
    }

    fn read<T: DeserializeOwned>(&self, output: Value) -> Result<T, Stop> {
        let unfit = |error| {
            JournalError::new(format_args!("`{}` ended with another type: {error}", self.id()))
        };
        Ok(T::deserialize(output).map_err(unfit)?)
    }

    fn closed(&self) -> Stop {
        JournalError::new(format_args!(
            "`{}` has ended, with nothing to decide or settle",
            self.id()
        ))
        .into()
    }

    /// `None` says that the run had closed.
    async fn send(&self, command: Command) -> Result<Option<()>, Stop> {
        let command = scrub(command)?;
        check_size("the request", &command)?;
        loop {
            if let Some(obeyed) = rpc::command(&self.workflow, &command).await? {
                return obeyed.map(Some);
            }
            // The command may have reached an execution just as that handed over to the next.
            if !self.is_open().await? {
                rpc::last_view(&self.workflow).await?;
                return Ok(None);
            }
            tokio::time::sleep(FIRST_PAUSE).await;
        }
    }

    async fn is_open(&self) -> Result<bool, JournalError> {
        let status = rpc::describe(&self.workflow).await?.status();
        Ok(matches!(
            status,
            WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew
        ))
    }

    async fn view(&self) -> Result<View, JournalError> {
        if self.is_open().await? {
            rpc::ask(&self.workflow, Question::View).await
        } else {
            rpc::last_view(&self.workflow).await
        }
    }

    async fn ending(&self) -> Result<(Ending, Report), Stop> {
        let View { ending, report, .. } = self.idle().await?;
        Ok((ending.ok_or_else(|| self.closed())?, report))
    }

    /// Waits until the run has closed, or waits for the application.
    async fn idle(&self) -> Result<View, Stop> {
        tokio::select! {
            view = rpc::last_view(&self.workflow) => Ok(view?),
            view = self.waiting() => view,
        }
    }

    async fn waiting(&self) -> Result<View, Stop> {
        let (mut pause, mut failures) = (FIRST_PAUSE, 1);
        loop {
            tokio::time::sleep(pause).await;
            pause = LAST_PAUSE.min(pause * 3 / 2);
            let description = rpc::describe(&self.workflow).await?;
            let task = description.raw().pending_workflow_task.as_ref();
            // By a workflow task's third attempt, other workers have had the chance to run it.
            let failed = task.map_or(0, |task| task.attempt - 1).max(1);
            if std::mem::replace(&mut failures, failed) < failed {
                self.check_replay().await?;
            }
            if description.memo().get(WAITING).ok().flatten() == Some(true) {
                let view: View = rpc::ask(&self.workflow, Question::View).await?;
                if view.ending.is_some() {
                    return Ok(view);
                }
            }
        }
    }

    /// Fails if the workers cannot replay the run, which Temporal would try for ever without a word.
    async fn check_replay(&self) -> Result<(), Stop> {
        let events = self.workflow.fetch_history(Default::default()).into_events().await;
        for event in events.unwrap_or_default().into_iter().rev() {
            match event.attributes {
                Some(Attributes::WorkflowTaskCompletedEventAttributes(_)) => break,
                Some(Attributes::WorkflowTaskFailedEventAttributes(failed))
                    if failed.cause() == WorkflowTaskFailedCause::NonDeterministicError =>
                {
                    let detail = failed.failure.unwrap_or_default().message;
                    return Err(Stop::Diverged(format!(
                        "the workers now ask for other calls than it made; it goes on once they run its old code ({detail})"
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("id", &self.id()).finish()
    }
}
