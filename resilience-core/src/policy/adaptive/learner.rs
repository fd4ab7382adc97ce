//! What has been learnt about one tool or model, and the timeout and the hedge that follow from it.

use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::company::Company;
use super::hedges::HedgeBudget;
use super::standing::Standing;
use super::week::{Past, Week};
use crate::choice::Reason;
use crate::policy::Tenant;
use crate::policy::estimator::{Estimator, Sample};
use crate::policy::recent::Recent;
use crate::sync::lock;

/// Quantiles are worked out again after this many samples, or at once after a surprising one.
const REFRESH: u32 = 16;

/// For how many attempts after a timeout some get a longer limit.
const SCOUTING: u32 = 256;

#[derive(Debug)]
pub(crate) struct Learner {
    /// The bounds of `timeout = auto`.
    bounds: Option<RangeInclusive<Duration>>,
    hedges: bool,
    pub(super) standing: Standing,
    learnt: Mutex<Learnt>,
}

#[derive(Debug, Default)]
struct Learnt {
    estimator: Estimator,
    timeout: Option<Duration>,
    hedge: Option<Duration>,
    fresh_for: u32,
    /// Twice the longest timeout since the last answer.
    widened: Duration,
    /// For each tenant that has met a timeout, twice as long as its last attempt ran.
    needs: Recent<Tenant, Duration>,
    company: Company,
    /// How many attempts of the scouting are left.
    scouting: u32,
    attempts: u32,
    budget: HedgeBudget,
    /// The timeout and the hedge that were last reported.
    reported: [Option<Duration>; 2],
    is_news: bool,
    week: Option<Box<Week>>,
}

/// The adaptive settings of one attempt.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub(crate) timeout: Option<(Duration, Reason)>,
    pub(crate) hedge: Option<Duration>,
    /// They differ from those that were last reported.
    pub(crate) is_news: bool,
}

/// An attempt under way. Dropped before its end, it counts as abandoned.
pub(crate) struct Trial<'a> {
    learner: Option<&'a Learner>,
    tenant: Tenant,
    began: Instant,
}

impl Learner {
    /// With no `bounds` and no `hedges`, it serves only a router.
    pub(crate) fn new(bounds: Option<RangeInclusive<Duration>>, hedges: bool) -> Self {
        let learnt = Mutex::new(Learnt { is_news: true, ..Learnt::default() });
        Self { bounds, hedges, standing: Standing::new(), learnt }
    }

    /// Begins an attempt that was `queued` for so long.
    /// `timed_out` is how long this call's last attempt ran, if it timed out.
    pub(crate) fn begin(
        &self,
        tenant: Tenant,
        now: Instant,
        queued: Duration,
        timed_out: Option<Duration>,
    ) -> (Trial<'_>, Plan) {
        let mut learnt = lock(&self.learnt);
        self.keep_time(&mut learnt, now);
        self.standing.begin(now, queued, learnt.company.begin(tenant, now));
        learnt.budget.earn();
        learnt.attempts = learnt.attempts.wrapping_add(1);
        learnt.scouting = learnt.scouting.saturating_sub(1);
        let timeout = self.bounds.as_ref().map(|bounds| learnt.limit(bounds, tenant, timed_out));
        let is_unusual = matches!(timeout, Some((_, Reason::TimedOut | Reason::Exploring)));
        let is_news = is_unusual || std::mem::take(&mut learnt.is_news);
        let plan = Plan { timeout, hedge: learnt.hedge.filter(|_| self.hedges), is_news };
        (Trial { learner: Some(self), tenant, began: now }, plan)
    }

    /// Where its tail begins, once that is known.
    pub(super) fn tail(&self) -> Option<Duration> {
        lock(&self.learnt).hedge
    }

    /// Pays for a hedge, if the budget allows one.
    pub(crate) fn may_hedge(&self) -> bool {
        lock(&self.learnt).budget.spend()
    }

    fn end(&self, tenant: Tenant, now: Instant, sample: Option<Sample>) {
        let mut learnt = lock(&self.learnt);
        let counted = sample.and_then(|sample| learnt.record(tenant, now, sample));
        self.standing.end(counted);
        self.standing.publish(&learnt.estimator);
    }

    /// Starts over from what earlier attempts show.
    pub(crate) fn recall(&self, past: &Past) {
        let mut learnt = lock(&self.learnt);
        learnt.week = Some(Box::new(Week::of(past)));
        self.keep_time(&mut learnt, Instant::now());
        learnt.week.take_if(|week| week.is_uniform());
    }

    /// Whether some hour of its week is unlike the rest.
    pub(super) fn follows_the_week(&self) -> bool {
        lock(&self.learnt).week.is_some()
    }

    /// Takes up the present hour's history, although no attempt begins.
    pub(super) fn wake(&self, now: Instant) {
        self.keep_time(&mut lock(&self.learnt), now);
    }

    #[inline]
    fn keep_time(&self, learnt: &mut Learnt, now: Instant) {
        if let Some(estimator) = learnt.week.as_mut().and_then(|week| week.turn(now)) {
            (learnt.estimator, learnt.widened, learnt.scouting) = (estimator, Duration::ZERO, 0);
            learnt.needs = Recent::default();
            learnt.refresh();
            self.standing.publish(&learnt.estimator);
        }
    }
}

impl Learnt {
    fn limit(
        &mut self,
        bounds: &RangeInclusive<Duration>,
        tenant: Tenant,
        timed_out: Option<Duration>,
    ) -> (Duration, Reason) {
        let (min, max) = (*bounds.start(), *bounds.end());
        let Some(learnt) = self.timeout else { return (max, Reason::Unmeasured) };
        let usual = learnt.max(min).min(max);
        // A timeout hides how long the answer would have taken. The next attempts get twice as
        // long, which finds a service that has slowed down. A few later ones get much longer,
        // which finds a new kind of request that is slow while the rest stay fast.
        let widened = self.widened.max(timed_out.unwrap_or_default().saturating_mul(2));
        let widened = self.needs.get(&tenant).map_or(widened, |need| widened.max(*need));
        let scouted = match self.attempts.trailing_zeros() {
            _ if self.scouting == 0 => usual,
            0..3 => usual,
            3..6 => usual.saturating_mul(4),
            _ => usual.saturating_mul(16),
        };
        match widened.max(scouted).min(max) {
            limit if limit > usual && widened >= scouted => (limit, Reason::TimedOut),
            limit if limit > usual => (limit, Reason::Exploring),
            _ if usual == learnt => (usual, Reason::Latency),
            _ => (usual, Reason::Bound),
        }
    }

    /// Returns what the sample has counted as, for the service as a whole.
    fn record(&mut self, tenant: Tenant, now: Instant, sample: Sample) -> Option<Sample> {
        let counted = self.company.end(tenant, now, sample);
        counted.into_iter().for_each(|sample| self.estimator.record(sample));
        match sample {
            Sample::Answered(elapsed) => {
                self.widened = Duration::ZERO;
                self.needs.get(&tenant).into_iter().for_each(|need| *need = elapsed + elapsed);
                if self.timeout.is_none_or(|timeout| elapsed + elapsed > timeout) {
                    self.fresh_for = 0;
                }
            }
            Sample::TimedOut(elapsed) => {
                self.widened = self.widened.max(elapsed.saturating_mul(2));
                let need = self.needs.renew(tenant, Duration::default);
                *need = elapsed.saturating_mul(2).max(*need);
                self.scouting = SCOUTING;
            }
            Sample::Abandoned(_) | Sample::Failed => {}
        }
        match self.fresh_for.checked_sub(1) {
            Some(left) => self.fresh_for = left,
            None => self.refresh(),
        }
        counted
    }

    fn refresh(&mut self) {
        (self.timeout, self.hedge) = (self.estimator.timeout(), self.estimator.hedge());
        self.fresh_for = REFRESH;
        let current = [self.timeout, self.hedge];
        let has_moved = |(now, then): (&Option<Duration>, &Option<Duration>)| match (now, then) {
            (Some(now), Some(then)) => now.abs_diff(*then) > (*then / 4).max(NEGLIGIBLE),
            _ => now != then,
        };
        if current.iter().zip(&self.reported).any(has_moved) {
            (self.reported, self.is_news) = (current, true);
        }
    }
}

/// Timers are no finer than this.
const NEGLIGIBLE: Duration = Duration::from_millis(1);

impl Trial<'_> {
    pub(crate) fn end(mut self, now: Instant, sample: Option<Sample>) {
        if let Some(learner) = self.learner.take() {
            learner.end(self.tenant, now, sample);
        }
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if let Some(learner) = self.learner {
            let now = Instant::now();
            learner.end(self.tenant, now, Some(Sample::Abandoned(now - self.began)));
        }
    }
}
