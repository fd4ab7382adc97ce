//! The workflow's view of the SDK: its state, its clock, and its activities under way.

use std::pin::Pin;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use resilience_core::id::Id;
use resilience_core::journal::Response;
use resilience_core::time::Timestamp;
use resilience_core::write::{JournalError, Step};
use temporalio_common::RetryPolicy;
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, CancellableFuture, TimerOptions, WaitConditionOptions,
    WorkflowCancellationToken, WorkflowContext,
};

use super::activity::Perform;
use super::rpc::explain;
use super::state::State;
use super::wire::{Finished, Job, size};
use super::workflow::Hosted;

/// Stands for no limit.
const CENTURY: Duration = Duration::from_secs(99 * 365 * 24 * 3600);

/// The workflow's context. Its waits ignore Temporal's cancellation, which the run outlives.
#[derive(Clone)]
pub(super) struct Flow {
    pub(super) context: WorkflowContext<Hosted>,
}

impl Flow {
    pub(super) fn new(context: WorkflowContext<Hosted>) -> Self {
        Self { context }
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        self.context.state(|hosted| read(&hosted.state))
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        self.context.state_mut(|hosted| change(&mut hosted.state))
    }

    /// Has every [`until`](Self::until) look again.
    pub(super) fn wake(&self) {
        self.change(|_| ());
    }

    pub(super) async fn until(&self, mut holds: impl FnMut(&State) -> bool) {
        let options =
            WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new());
        let _ = self
            .context
            .wait_condition_with_options(|hosted| holds(&hosted.state), options.build())
            .await;
    }

    pub(super) async fn sleep(&self, duration: Duration) {
        if !duration.is_zero() {
            let options = TimerOptions::builder(duration.min(CENTURY));
            self.context
                .timer(options.cancellation_token(WorkflowCancellationToken::new()).build())
                .await;
        }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.context.workflow_time().unwrap_or(SystemTime::UNIX_EPOCH).into()
    }

    /// Starts an activity with no timeout, because Temporal's would not stop the work, and no retry.
    pub(super) fn start(&self, job: Job, label: String) -> UnderWay<'_> {
        // A replay compares ids, so changed code cannot be handed the result of another call.
        let (number, content) = (job.activity, job.step.content.to_string());
        let step = job.step;
        let options = ActivityOptions::with_start_to_close_timeout(CENTURY)
            .activity_id(format!("{number}-{label}-{content:.8}"))
            .summary(label)
            .heartbeat_timeout(self.context.state(|hosted| hosted.catalog.lost_after))
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_token(WorkflowCancellationToken::new());
        let result = Box::pin(self.context.execute_activity(Perform, job, options.build()));
        UnderWay { flow: self, number, step, result, has_ended: false }
    }
}

/// An activity. Dropped before its end, it is cancelled, and a write that it ran is in doubt.
pub(super) struct UnderWay<'a> {
    flow: &'a Flow,
    number: u64,
    step: Step,
    result: Pin<Box<dyn CancellableFuture<Output = Result<Finished, ActivityExecutionError>> + 'a>>,
    has_ended: bool,
}

pub(super) enum End {
    Answered(Result<Response, JournalError>),
    Lost {
        why: String,
        /// The write that another try has to take up.
        begun: Option<Id>,
    },
}

impl UnderWay<'_> {
    /// `is_wanted` says that the run's logic gets the response.
    pub(super) async fn end(&mut self, is_wanted: bool) -> End {
        match self.result.as_mut().await {
            Ok(finished) => {
                let bytes = size(&finished);
                self.flow.change(|state| {
                    state.budget.spend(bytes);
                    finished.events.into_iter().for_each(|event| state.feed.add(event));
                    for put in finished.puts {
                        if is_wanted { state.put(put) } else { state.put_undelivered(put) }
                    }
                });
                self.fence();
                End::Answered(finished.response)
            }
            Err(error) => End::Lost { why: explain(&error), begun: self.fence() },
        }
    }

    fn fence(&mut self) -> Option<Id> {
        self.has_ended = true;
        let now = self.flow.now();
        self.flow.change(|state| state.end_activity(self.number, self.step, now))
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        // The activity's result may have arrived in the same workflow task as the interruption.
        if !self.has_ended && self.end(false).now_or_never().is_none() {
            self.result.cancel();
            self.fence();
        }
    }
}
