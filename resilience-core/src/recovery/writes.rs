//! Asks `verify` about the doubts that no run is going to settle, and finds the writes to look at again.
//!
//! It takes no lease. Each change passes the gate, so of several processes only one makes it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::crew::Crew;
use super::notice::Notice;
use super::pace::Pace;
use super::setup::{Recovery, log_failure};
use crate::id::Id;
use crate::journal::{RunRecord, RunStatus, StopReason};
use crate::policy::Shift;
use crate::run::{Request, RunContext};
use crate::sync::lock;
use crate::time::Timestamp;
use crate::write::{JournalError, Ledger, Step, Write, WriteState};

/// After this many lookups in vain a doubt is reported, though `verify` is asked on.
const QUIET_TRIES: u32 = 3;

/// What this process has done about one write.
#[derive(Clone, Copy, Default)]
struct Case {
    tries: u32,
    visits: u32,
    not_before: Option<Timestamp>,
    is_reported: bool,
    is_closed: bool,
}

/// By the write and its version, so that a write which changes starts afresh.
type Cases = Mutex<HashMap<(Id, u64), Case>>;

pub(super) async fn serve<R: Send + 'static>(recovery: Arc<Recovery<R>>, shift: Shift) {
    let (mut crew, cases) = (Crew::new(recovery.concurrency), Arc::<Cases>::default());
    let mut pace = Pace::new(recovery.interval);
    loop {
        let began = Instant::now();
        let Some(open) = shift.during(recovery.runner.journal().0.unsettled()).await else { break };
        let listing = open.as_ref().map(|_| began.elapsed()).unwrap_or_default();
        if let Ok(open) = &open {
            let open: HashSet<_> = open.iter().map(|write| (write.id, write.version)).collect();
            lock(&cases).retain(|key, _| open.contains(key));
        }
        for write in open.map_err(log_failure).unwrap_or_default() {
            let (key, now, is_at_work) =
                ((write.id, write.version), Timestamp::now(), crew.is_at(&write.id));
            let mut case = lock(&cases).get(&key).copied().unwrap_or_default();
            if is_at_work
                || case.is_closed
                || case.not_before > Some(now)
                || !recovery.is_ripe(&write, now)
            {
                continue;
            }
            let Some(slot) = shift.during(crew.slot()).await else { break };
            case.visits = case.visits.saturating_add(1);
            case.not_before = Some(Timestamp::now().after(recovery.pause(case.visits)));
            lock(&cases).insert(key, case);
            let (recovery, cases) = (Arc::clone(&recovery), Arc::clone(&cases));
            crew.spawn(write.id, slot, async move {
                let notice = recovery.visit(write, &mut case).await;
                lock(&cases).insert(key, case);
                if let Ok(Some(notice)) = notice.map_err(log_failure) {
                    recovery.tell(notice).await;
                }
            });
        }
        if !pace.rest(&shift, listing).await {
            break;
        }
    }
    crew.finish().await;
}

impl<R> Recovery<R> {
    fn is_ripe(&self, write: &Write, now: Timestamp) -> bool {
        write.has_come_to_rest(now)
            && (write.is_in_doubt() || write.is_due_a_look(&self.second_looks, now))
    }

    async fn visit(
        &self,
        write: Write,
        case: &mut Case,
    ) -> Result<Option<Notice<R>>, JournalError> {
        let run = self.runner.journal().run(write.run.as_deref().unwrap_or_default()).await?;
        let Some(run) = run.filter(|run| run.agent.is_some()) else {
            // A tool of the same name may be another agent's, whose `verify` looks elsewhere.
            case.is_closed = true;
            return Ok(write.is_in_doubt().then_some(Notice::Doubt(write)));
        };
        case.is_closed = !self.owns(&run);
        let is_done_with = matches!(write.state, WriteState::Done | WriteState::Undone);
        if case.is_closed || goes_on(&run) && !is_done_with && write.duplicate_of.is_none() {
            return Ok(None);
        }
        case.tries = case.tries.saturating_add(1);
        let is_last_try = case.tries >= self.tries;
        match write.duplicate_of {
            _ if write.is_in_doubt() => {}
            Some(_) => return self.report_duplicate(&run, write, is_last_try).await.map(|()| None),
            None => return self.look_again(&run, write, is_last_try).await,
        }
        let can_ask = self.runner.worker.can_verify(&write);
        let latest = if can_ask { self.resolve(&run, &write).await? } else { Some(write) };
        let Some(write) = latest else { return Ok(None) };
        if !write.is_in_doubt() {
            return Ok(Some(Notice::Settled(write)));
        }
        case.is_closed = !can_ask || is_last_try;
        let is_news = !case.is_reported && (case.is_closed || case.tries >= QUIET_TRIES);
        case.is_reported |= is_news;
        Ok(is_news.then_some(Notice::Doubt(write)))
    }

    /// Asks `verify`, and completes a rollback that had to leave the write. Returns it as it then is.
    pub(super) async fn resolve(
        &self,
        run: &RunRecord,
        write: &Write,
    ) -> Result<Option<Write>, JournalError> {
        let (worker, ledger) = (&self.runner.worker, self.ledger());
        if let Some(context) = self.context(run).await {
            let undo = run.status.is_aborted().then_some(Request::Undo(write.id));
            for request in [Request::Resolve(write.id)].into_iter().chain(undo) {
                worker.perform(&request, &context, Step::unrecorded(), None).await?;
            }
        }
        ledger.get(write.id).await
    }

    pub(super) async fn context(&self, run: &RunRecord) -> Option<RunContext> {
        let data = self.data_for(run).await.inspect_err(|error| {
            tracing::warn!(target: "resilience", run = run.id, signal = %error.signal(), "recovery got no data for a run");
        });
        Some(RunContext::new(run, self.ledger(), data.ok()?, None))
    }

    pub(super) fn ledger(&self) -> Arc<dyn Ledger> {
        Arc::clone(&self.runner.journal().0) as Arc<dyn Ledger>
    }
}

/// Whether the run is at work or about to be, and so may settle its doubts itself.
fn goes_on(run: &RunRecord) -> bool {
    !run.status.is_over()
        && run.status != RunStatus::Suspended
        && run.reason != Some(StopReason::GaveUp)
}
