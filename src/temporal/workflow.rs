//! The workflow: one run, from its start until nothing is left to resume, settle or compensate.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use resilience_core::event::EventKind;
use resilience_core::id::Id;
use resilience_core::journal::RunStatus;
use resilience_core::run::{Limit, Run, Stop};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ContinueAsNewOptions, MemoValue, SyncWorkflowContext, WorkflowContext, WorkflowContextView,
    WorkflowResult,
};

use super::flow::Flow;
use super::host::Temporal;
use super::program::{Catalog, Program};
use super::state::{State, Wish};
use super::wire::{
    Command, Obeyed, Opening, Paged, Pager, Put, Question, View, WAITING, fits, scrub, size,
};

/// How long a run whose ending is too large for a result stays open. Once it has closed, a worker has
/// to replay all of it to answer.
const LINGER: Duration = Duration::from_secs(600);

#[workflow]
pub(super) struct Hosted {
    pub(super) catalog: Arc<Catalog>,
    pub(super) state: State,
    pub(super) pager: Pager,
}

#[workflow_methods(factory_only)]
impl Hosted {
    /// Its result is `None` where that is too large, and has to be queried.
    #[run(name = "resilience")]
    pub(in crate::temporal) async fn run(
        ctx: &mut WorkflowContext<Self>,
        opening: Opening,
    ) -> WorkflowResult<Option<View>> {
        let (flow, mut opening) = (Flow::new(ctx.clone()), opening);
        flow.change(|state| *state = State::open(ctx.workflow_id(), &mut opening));
        // Temporal's own cancellation stops the run just as a client's does.
        let cancellation = async {
            ctx.cancelled().await;
            let now = flow.now();
            let _ = flow.change(|state| state.obey(Command::Cancel, now));
            pending().await
        };
        select(pin!(cancellation), pin!(live(&flow, &opening))).await.factor_first().0
    }

    #[signal]
    pub(in crate::temporal) fn put(&mut self, _ctx: &mut SyncWorkflowContext<Self>, put: Put) {
        self.state.budget.spend(size(&put));
        self.state.put(put);
    }

    #[update]
    pub(in crate::temporal) async fn command(
        ctx: &mut WorkflowContext<Self>,
        command: Command,
    ) -> Obeyed {
        let flow = Flow::new(ctx.clone());
        // An update can arrive in the very task that opens the run.
        flow.until(|state| !state.id.is_empty()).await;
        let now = flow.now();
        flow.change(|state| state.obey(command, now))
    }

    #[query]
    pub(in crate::temporal) fn read(
        &self,
        _ctx: &WorkflowContextView,
        asked: (Question, usize),
    ) -> Paged {
        self.pager.page(&asked.0, asked.1, || self.state.answer(&asked.0))
    }
}

async fn live(flow: &Flow, opening: &Opening) -> WorkflowResult<Option<View>> {
    let mut has_worked = false;
    loop {
        if let Some(wish) = flow.change(|state| state.wish.take()) {
            grant(flow, opening, wish).await;
            let now = flow.now();
            flow.change(|State { feed, ending, .. }| {
                ending.iter().for_each(|ending| feed.end(now, &ending.result));
            });
            has_worked = true;
            continue;
        }
        let is_closed = flow.read(State::is_closed);
        if let Some(view) = is_closed.then(|| flow.read(State::view)).filter(fits) {
            return Ok(Some(view));
        }
        // A deployment may change the code during a wait. Continue-as-new leaves a history with
        // no activities, which any version of the code can replay.
        if std::mem::take(&mut has_worked) && !is_closed {
            let (name, input) = (opening.name.clone(), opening.input.clone());
            let mut next = Opening { name, input, earlier: flow.read(State::hand_over) };
            // Old events matter less than being free of the old code.
            while !fits(&next) && next.earlier.as_mut().is_some_and(|earlier| earlier.feed.halve())
            {
            }
            if fits(&next) {
                flow.context.continue_as_new(next, ContinueAsNewOptions::default())?;
            }
        }
        flow.context.upsert_memo([(WAITING, Some(MemoValue::new(true)))])?;
        let called = flow.until(|state| state.wish.is_some() || !is_closed && state.is_closed());
        if !is_closed {
            select(pin!(called), pin!(expire(flow))).await;
        } else if let Either::Right(_) = select(pin!(called), pin!(flow.sleep(LINGER))).await {
            return Ok(None);
        }
        flow.context.upsert_memo([(WAITING, Some(MemoValue::new(false)))])?;
    }
}

/// Completes when a request for approval has expired.
async fn expire(flow: &Flow) {
    let Some(expiry) = flow.read(State::next_expiry) else { return pending().await };
    flow.sleep(expiry.since(flow.now())).await;
    flow.change(|state| state.expire(expiry));
}

async fn grant(flow: &Flow, opening: &Opening, wish: Wish) {
    let status = flow.read(|state| state.status);
    let is_rollback = match (wish, status) {
        (_, RunStatus::Finished) => return,
        (Wish::Rollback, _) | (Wish::Resume, RunStatus::RollingBack) => true,
        _ if status.is_final() => return,
        (Wish::Resume, _) => false,
        (Wish::Cancel, _) => return stop(flow, Stop::Cancelled),
    };
    let catalog = flow.context.state(|hosted| Arc::clone(&hosted.catalog));
    let program = match catalog.find(&opening.name) {
        Ok(program) => program,
        Err(missing) => return stop(flow, missing.into()),
    };
    if !is_rollback
        && flow.read(State::is_new)
        && let Err(refusal) = program.check(&opening.input)
    {
        return stop(flow, refusal);
    }
    let thread = program.thread(&opening.input);
    let thread = thread.unwrap_or_else(|| Id::of(&[flow.context.info().first_execution_run_id()]));
    let host = Temporal::new(flow, &opening.name, program, thread);
    let run = Run::hosted(flow.context.workflow_id().to_owned(), thread, program.worker(), host);

    let now = flow.now();
    flow.change(|state| {
        state.is_working = true;
        state.feed.add_own(now, EventKind::Started);
    });
    if is_rollback {
        roll_back(flow, &run).await;
    } else {
        drive(flow, program, run, opening).await;
    }
    flow.change(|state| {
        state.is_working = false;
        if state.status == RunStatus::Running {
            state.status = RunStatus::Stopped;
        }
    });
}

fn stop(flow: &Flow, reason: Stop) {
    flow.change(|state| {
        if !state.status.is_final() {
            state.status = RunStatus::Stopped;
        }
        state.end_with(reason);
    });
}

async fn drive(flow: &Flow, program: &dyn Program, run: Run<Temporal>, opening: &Opening) {
    let interrupt = Box::pin(interrupt(flow, program.time_limit(&opening.input)));
    let ending = program.drive(run, &opening.input, interrupt).await;
    let ending = scrub(ending).unwrap_or_else(|error| Stop::from(error).into());
    flow.change(|state| state.ending = Some(ending));
}

async fn roll_back(flow: &Flow, run: &Run<Temporal>) {
    let rolled_back = run.rollback().await;
    flow.change(|state| match rolled_back {
        // The failure that caused the rollback remains the reason.
        Ok(_) if matches!(state.reason(), Some(Stop::RolledBack(_))) => {}
        Ok(_) => state.end_with(Stop::RolledBack(None)),
        Err(stop) => state.end_with(stop),
    });
}

/// Completes when the logic has to stop where it is. A rollback is left to finish.
async fn interrupt(flow: &Flow, time_limit: Option<Duration>) -> Stop {
    let cancelled = async {
        flow.until(|state| state.wish >= Some(Wish::Cancel)).await;
        Stop::Cancelled
    };
    let overdue = async {
        match time_limit {
            Some(limit) => flow.sleep(limit).await,
            None => pending().await,
        }
        Stop::Limit(Limit::Time)
    };
    let reason = select(pin!(cancelled), pin!(overdue)).await.factor_first().0;
    flow.until(|state| !state.status.is_final()).await;
    reason
}
