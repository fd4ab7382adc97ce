use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use resilience_rules::Split;
use tokio::time::Instant;

use super::adaptive::Plan;
use super::breaker::{Health, Pass};
use super::race::{contain, first_success};
use super::throttle::Entry;
use super::{CallState, Key, Policies, Sample, Slot};
use crate::choice::{Choice, Reason};
use crate::error::{Signal, ToolError};
use crate::event::{EventKind, WaitReason};
use crate::sync::until;
use crate::time::{Timestamp, later, spell};

/// The attempts of one call at one service: [`clear`](Self::clear), [`make`](Self::make), and after
/// a failure [`back_off`](Self::back_off). [`run`](Self::run) is that loop with nothing in between.
pub(crate) struct Attempts<'a> {
    policies: &'a Policies,
    name: &'a str,
    number: u32,
    may_hedge: bool,
    /// The function keeps to a learnt limit by itself.
    is_streamed: bool,
    /// How long the last attempt ran, if it timed out.
    timed_out: Option<Duration>,
    /// The part of a split breaker that the call goes to.
    part: u64,
}

/// Permission to make one attempt. Dropping it frees the throttle's slot and reports to the
/// breaker.
pub(crate) struct Clearance<'a> {
    pass: Option<Pass<'a>>,
    slot: Option<Entry<'a>>,
    queued: Duration,
}

impl Clearance<'_> {
    /// The slot stays taken until the attempt has ended and all who share it have let go.
    pub(crate) fn share_slot(&mut self) -> Option<Arc<Slot>> {
        self.slot.as_mut().map(Entry::share)
    }
}

impl<'a> Attempts<'a> {
    pub(crate) fn new(policies: &'a Policies, name: &'a str) -> Self {
        Self {
            policies,
            name,
            number: 0,
            may_hedge: true,
            is_streamed: false,
            timed_out: None,
            part: 0,
        }
    }

    /// Makes only the part of the breaker apply that `split` finds in `arguments`.
    pub(crate) fn split_by(mut self, split: Option<&Split>, arguments: &str) -> Self {
        if let Some((split, breaker)) = split.zip(self.policies.breaker.as_ref()) {
            self.part = breaker.part(split, arguments);
        }
        self
    }

    fn key(&self, state: &CallState<'_>) -> Key {
        Key { tenant: state.tenant, part: self.part }
    }

    pub(crate) fn unhedged(self) -> Self {
        Self { may_hedge: false, ..self }
    }

    /// For streams, which are not hedged, since two would mix their text. A learnt limit is passed
    /// to the function and not enforced, since a long stream that flows is no fault.
    pub(crate) fn streamed(self) -> Self {
        Self { is_streamed: true, ..self.unhedged() }
    }

    /// The number of the next attempt, counted from 1.
    pub(crate) fn next_number(&self) -> u32 {
        self.number.saturating_add(1)
    }

    /// When an attempt that starts at `now` must end.
    pub(crate) fn limit(&self, now: Instant, state: &CallState<'_>) -> Option<Instant> {
        let timeout = self.policies.timeout.map(|timeout| later(now, timeout));
        timeout.into_iter().chain(state.deadline).min()
    }

    pub(crate) async fn run<T, F: Future<Output = Result<T, ToolError>>>(
        mut self,
        state: &mut CallState<'_>,
        mut start: impl FnMut(u32, Option<Instant>) -> F,
    ) -> Result<T, ToolError> {
        loop {
            let clearance = self.clear(state).await?;
            let error = match self.make(clearance, state, &mut start).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            if !self.covers(&error) || !self.back_off(&error, state).await {
                return Err(error);
            }
        }
    }

    /// Waits out the server's `Retry-After`, checks the breaker and queues at the throttle. An
    /// error means that nothing was sent.
    pub(crate) async fn clear(
        &self,
        state: &mut CallState<'_>,
    ) -> Result<Clearance<'a>, ToolError> {
        if !state.waits.is_empty() {
            self.obey_server(state).await?;
        }
        if !state.has_time_after(Duration::ZERO) {
            return Err(
                ToolError::new(Signal::Timeout, "the deadline passed before the attempt").refused()
            );
        }
        let mut pass = self.pass_breaker(state)?;
        let Some(throttle) = &self.policies.throttle else {
            return Ok(Clearance { pass, slot: None, queued: Duration::ZERO });
        };
        if let Some(slot) = throttle.try_enter(state.tenant) {
            return Ok(Clearance { pass, slot: Some(slot), queued: Duration::ZERO });
        }
        let joined = Instant::now();
        let slot = Box::pin(throttle.enter(state)).await?;
        // The breaker may have opened while this call was queued.
        drop(pass);
        pass = self.pass_breaker(state)?;
        Ok(Clearance { pass, slot: Some(slot), queued: joined.elapsed() })
    }

    fn pass_breaker(&self, state: &CallState<'_>) -> Result<Option<Pass<'a>>, ToolError> {
        self.policies.breaker.as_deref().map(|breaker| breaker.allow(self.key(state))).transpose()
    }

    async fn obey_server(&self, state: &mut CallState<'_>) -> Result<(), ToolError> {
        let wait = state.waits.remaining(self.name);
        if wait.is_zero() {
            return Ok(());
        }
        if !state.tolerates(wait) {
            return Err(ToolError::new(Signal::RateLimit, "the server's wait has not passed")
                .with_retry_after(wait));
        }
        state.wait(self.name, wait, WaitReason::Server).await;
        Ok(())
    }

    /// Makes one attempt within its time limit. `start` gets the attempt's number and that limit.
    pub(crate) async fn make<T, F: Future<Output = Result<T, ToolError>>>(
        &mut self,
        mut clearance: Clearance<'_>,
        state: &mut CallState<'_>,
        mut start: impl FnMut(u32, Option<Instant>) -> F,
    ) -> Result<T, ToolError> {
        self.number = self.next_number();
        state.attempts = state.attempts.saturating_add(1);
        let began = Instant::now();
        let (mut limit, mut hedge) = (self.limit(began, state), self.policies.hedge);
        let (mut given, mut trial) = (limit, None);
        if let Some(learner) = self.policies.learner.get() {
            let begun = learner.begin(state.tenant, began, clearance.queued, self.timed_out);
            let plan = trial.insert(begun).1;
            if plan.is_news {
                self.report(plan, state);
            }
            if let Some((timeout, _)) = plan.timeout {
                given = limit.map(|limit| limit.min(later(began, timeout)));
                limit = if self.is_streamed { limit } else { given };
            }
            hedge = hedge.or(plan.hedge);
        }
        let hedge = hedge.filter(|_| self.may_hedge).map(|delay| (delay, later(began, delay)));
        let hedge = hedge.filter(|(_, at)| limit.is_none_or(|limit| *at < limit));
        let result = {
            let first = pin!(start(self.number, given));
            let mut first = pin!(contain(first));
            match (until(hedge.map(|(_, at)| at).or(limit), first.as_mut()).await, hedge) {
                (None, Some((delay, _))) => {
                    Box::pin(self.hedged(first, delay, limit, state, start)).await
                }
                (result, _) => result,
            }
        };
        let result = result.unwrap_or_else(|| {
            Err(ToolError::new(
                Signal::Timeout,
                format_args!("no answer within {}", spell(began.elapsed())),
            ))
        });
        if let Some((trial, plan)) = trial {
            let now = Instant::now();
            let sample = Sample::of(now - began, result.as_ref().err());
            trial.end(now, sample);
            self.timed_out = None;
            if let Some(Sample::TimedOut(elapsed)) = sample {
                self.timed_out = Some(elapsed);
                if !plan.is_news {
                    self.report(Plan { hedge: None, ..plan }, state);
                }
            }
        }
        if let Some(mut pass) = clearance.pass.take() {
            pass.health = match &result {
                Ok(_) if self.policies.slow.is_some_and(|slow| began.elapsed() > slow) => {
                    Health::Faulty
                }
                Ok(_) => Health::Good,
                Err(error) => Health::of(error),
            };
        }
        self.record(result.as_ref().err(), began, state);
        if let Some(slot) = clearance.slot.take()
            && let Some((limit, reason)) = slot.finish(began, result.as_ref().err())
        {
            state.choose(self.name, reason, || Choice::Concurrency(limit));
        }
        result
    }

    fn report(&self, plan: Plan, state: &mut CallState<'_>) {
        if let Some((timeout, reason)) = plan.timeout {
            state.choose(self.name, reason, || Choice::Timeout(timeout));
        }
        if let Some(delay) = plan.hedge.filter(|_| self.may_hedge) {
            state.choose(self.name, Reason::Latency, || Choice::Hedge(delay));
        }
    }

    /// Races a second request against the `first`, which has run for `delay`.
    async fn hedged<T, F: Future<Output = Result<T, ToolError>>>(
        &self,
        first: Pin<&mut impl Future<Output = Result<T, ToolError>>>,
        delay: Duration,
        limit: Option<Instant>,
        state: &mut CallState<'_>,
        mut start: impl FnMut(u32, Option<Instant>) -> F,
    ) -> Option<Result<T, ToolError>> {
        let learner = self.policies.learner.get().filter(|_| self.policies.hedge.is_none());
        // A hedge is extra load, so it needs a free slot, a closed breaker and a token from the
        // retry budget.
        let Policies { throttle, breaker, budget, .. } = self.policies;
        let slot = throttle.as_ref().map(|throttle| throttle.try_enter(state.tenant));
        let allowed = !matches!(slot, Some(None))
            && breaker.as_deref().is_none_or(|breaker| breaker.is_closed(self.key(state)))
            && learner.is_none_or(|learner| learner.may_hedge())
            && budget.as_ref().is_none_or(|budget| budget.spend(state.tenant));
        if !allowed {
            drop(slot);
            return until(limit, first).await;
        }
        if learner.is_some() {
            state.choose(self.name, Reason::Latency, || Choice::Hedge(delay));
        }
        state.emit(self.name, EventKind::Hedged);
        let second = pin!(start(self.number, limit));
        // The first failure does not end the attempt, but its `Retry-After` still counts.
        let note = |error: &ToolError| self.note_wait(error, state);
        until(limit, pin!(first_success(first, contain(second), note))).await
    }

    fn note_wait(&self, error: &ToolError, state: &mut CallState<'_>) {
        if let Some(wait) = error.retry_after().filter(|_| error.signal().is_retryable()) {
            state.waits.insert(self.name, Timestamp::now().after(wait));
        }
    }

    fn record(&self, error: Option<&ToolError>, began: Instant, state: &mut CallState<'_>) {
        match error {
            None => {
                let retrier = (self.number > 1).then_some(state.tenant);
                self.policies.budget.iter().for_each(|budget| budget.earn(retrier));
            }
            Some(error) => self.note_wait(error, state),
        }
        if error.is_some() || state.is_followed() {
            let kind = EventKind::Attempted {
                number: self.number,
                elapsed: began.elapsed(),
                error: error.cloned(),
            };
            state.emit(self.name, kind);
        }
    }

    /// Whether `error` is of a kind that these policies retry.
    pub(crate) fn covers(&self, error: &ToolError) -> bool {
        self.policies.retry.covers(error)
    }

    /// Pauses before the next attempt, or returns `false` at once if there is to be none.
    pub(crate) async fn back_off(&self, error: &ToolError, state: &mut CallState<'_>) -> bool {
        let Policies { retry, budget, .. } = self.policies;
        let (wait, reason, in_time) = match error.retry_after() {
            Some(wait) => (wait, WaitReason::Server, state.tolerates(wait)),
            None => {
                let wait = retry.pause(self.number, error.signal());
                (wait, WaitReason::Backoff, state.has_time_after(wait))
            }
        };
        let again = self.number <= retry.retries
            && in_time
            && budget.as_ref().is_none_or(|budget| budget.spend(state.tenant));
        if again && !wait.is_zero() {
            state.wait(self.name, wait, reason).await;
        }
        again
    }

    /// Counts a failure that came before the function could start, so that retries still run out.
    pub(crate) fn count(&mut self, error: &ToolError, state: &mut CallState<'_>) {
        self.number = self.next_number();
        self.record(Some(error), Instant::now(), state);
    }
}
