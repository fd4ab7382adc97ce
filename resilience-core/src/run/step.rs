//! How a step is found again, performed and recorded. It is the same under every host that resumes.

use std::time::Duration;

use super::actor::Actor;
use super::replay::Replay;
use super::request::{Performed, Request};
use super::stop::Stop;
use super::worker::Work;
use crate::approval::Approval;
use crate::call::Outcome;
use crate::event::{Event, EventKind};
use crate::id::Id;
use crate::journal::{Response, RunStatus, StepKind};
use crate::limit::{Allowance, Limit};
use crate::secrets::{hide_secrets, scrub_secrets};
use crate::time::Timestamp;
use crate::write::Step;

/// How long a new write waits for other branches of a resumed run to catch up with the journal.
const CATCH_UP: Duration = Duration::from_secs(1);

/// What [`perform_step`] needs of a host.
pub trait Durable {
    /// The run's id.
    fn run_id(&self) -> &str;

    /// The host's clock.
    fn now(&self) -> Timestamp;

    /// Gives access to the steps that have yet to be asked for again.
    fn replay<T>(&self, access: impl FnOnce(&mut Replay) -> T) -> T;

    /// Ends every [`await_replay`](Self::await_replay) that has seen progress.
    fn note_replay(&self);

    /// Waits until other than `unmet` writes are left to be asked for again. `false` says that `limit` passed.
    fn await_replay(&self, unmet: usize, limit: Duration) -> impl Future<Output = bool>;

    /// The decision on a request for approval, or else [`Stop::Approval`]. The first time, it records `approval`.
    fn decision(
        &self,
        begun: &Begun<'_>,
        approval: Approval,
    ) -> impl Future<Output = Result<Response, Stop>>;

    /// What the run's scope has spent within `period`, in billionths. `None` if it has no scope.
    fn spent_by_scope(
        &self,
        _period: Option<Duration>,
    ) -> impl Future<Output = Result<Option<u64>, Stop>> {
        async { Ok(None) }
    }

    /// Has a worker do what `request` asks.
    fn delegate(
        &self,
        begun: &Begun<'_>,
        request: &Request<'_>,
    ) -> impl Future<Output = Result<Work, Stop>>;

    /// Stores how a step ended.
    fn record(&self, begun: &Begun<'_>, work: &mut Work) -> impl Future<Output = Result<(), Stop>>;
}

/// A step that has to be performed.
#[derive(Debug)]
pub struct Begun<'a> {
    /// Which step it is.
    pub step: Step,
    /// The write that it had begun before its run was interrupted.
    pub write: Option<Id>,
    /// When it began.
    pub started: Timestamp,
    /// Who takes it.
    pub actor: &'a Actor,
    pub(super) kind: StepKind,
    pub(super) name: &'a str,
    pub(super) arguments: &'a str,
    /// Whether it has never been asked for.
    pub(super) is_new: bool,
}

impl Begun<'_> {
    /// The event with which a worker begins the call that `request` makes, or ends it with `outcome`.
    pub fn event(
        &self,
        request: &Request<'_>,
        outcome: Option<&Outcome>,
        at: Timestamp,
    ) -> Option<Event> {
        let kind = match (outcome, request) {
            (Some(outcome), _) => outcome.event(),
            (None, Request::Tool { .. } | Request::Refuse { .. } | Request::Delegate { .. }) => {
                EventKind::Called { arguments: hide_secrets(self.arguments).into_owned() }
            }
            (None, _) => return None,
        };
        let worker = &self.actor.worker;
        let name = worker.tools.find(self.name).map_or(self.name, |tool| tool.name());
        let event = Event::new(at, self.step.number, &scrub_secrets(name), kind);
        let call_id = request.call_id().map(|id| hide_secrets(id).into_owned());
        Some(Event { sub_agent: worker.path.clone(), call_id, ..event })
    }
}

/// Answers the request of this `identity` from the journal, or else performs and records it.
pub async fn perform_step(
    host: &impl Durable,
    status: RunStatus,
    request: &Request<'_>,
    actor: &Actor,
    (kind, content): (StepKind, Id),
) -> Result<Performed, Stop> {
    let label = match request {
        Request::Tool { name, arguments, .. }
        | Request::Refuse { name, arguments, .. }
        | Request::Delegate { name, arguments, .. }
        | Request::Conclude { name, arguments, .. } => (&**name, &**arguments),
        Request::Approval { tool, arguments, .. } => (&**tool, &**arguments),
        Request::Guard { .. } => ("guardrail", ""),
        Request::Now => ("now", ""),
        _ => ("", ""),
    };
    let begun = if let &Request::Conclude { step, started, .. } = request {
        let (name, arguments) = label;
        Begun { step, write: None, started, actor, kind, name, arguments, is_new: false }
    } else {
        match begin(host, status, actor, (kind, content), label)? {
            Ok(begun) => begun,
            Err(response) => return Ok(Performed { response, replayed: true }),
        }
    };
    if matches!(request, Request::Delegate { .. }) && !begun.is_new {
        let response = Response::Delegated(begun.step, begun.started);
        return Ok(Performed { response, replayed: true });
    }
    if kind == StepKind::Tool && begun.write.is_none() {
        // A new write may be a journalled write with changed arguments, so the replay has to catch up first.
        while let Some((unmet, diverged)) = host.replay(|replay| replay.unmet_write())
            && actor.worker.may_write(request)
        {
            if !Box::pin(host.await_replay(unmet, CATCH_UP)).await {
                return Err(diverged);
            }
        }
    }
    let mut work = match request {
        Request::Approval { tool, arguments, terms } => {
            let approval =
                Approval::new(host.run_id(), begun.step.number, tool, &scrub_secrets(arguments));
            let decided =
                Box::pin(host.decision(&begun, approval.on_terms(terms, begun.started))).await;
            if decided.is_err() {
                host.replay(|replay| replay.put_back(begun.step, None));
            }
            return Ok(Performed { response: decided?, replayed: false });
        }
        Request::Model { brief, .. } => {
            Box::pin(afford(host, &brief.allowance)).await?;
            host.delegate(&begun, request).await?
        }
        Request::Now => Response::Time(host.now()).into(),
        _ => host.delegate(&begun, request).await?,
    };
    if work.response != Response::Done || !work.events.is_empty() {
        host.record(&begun, &mut work).await?;
    }
    if kind == StepKind::Tool && !work.response.is_final() {
        // A call that stopped the run and is made again at once is still the same step.
        host.replay(|replay| replay.put_back(begun.step, begun.write));
    }
    work.receipt.deliver();
    Ok(Performed { response: work.response, replayed: false })
}

/// Stops before any model is asked, so that a budget has no effect on fallbacks and breakers.
async fn afford(host: &impl Durable, allowance: &Allowance) -> Result<(), Stop> {
    if allowance.is_used_up {
        return Err(Stop::Limit(Limit::Cost));
    }
    for budget in &allowance.of_scope {
        if host.spent_by_scope(budget.period).await?.is_some_and(|spent| spent >= budget.amount) {
            return Err(Stop::Limit(Limit::ScopeCost));
        }
    }
    Ok(())
}

/// Finds a step in the journal. The inner error is the response that it already has.
pub(super) fn begin<'a>(
    host: &impl Durable,
    status: RunStatus,
    actor: &'a Actor,
    (kind, content): (StepKind, Id),
    (name, arguments): (&'a str, &'a str),
) -> Result<Result<Begun<'a>, Response>, Stop> {
    let past =
        host.replay(|replay| replay.begin(host.run_id(), status, (kind, content), actor.parent))?;
    if !past.is_new {
        host.note_replay();
    }
    let (step, write, is_new) = (past.step, past.write, past.is_new);
    Ok(match past.response {
        Some(response) => Err(response),
        None => {
            Ok(Begun { step, write, started: host.now(), actor, kind, name, arguments, is_new })
        }
    })
}
