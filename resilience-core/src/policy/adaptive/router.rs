//! Shares calls among tools or models that can stand in for each other.
//!
//! Each has a cost: its latency, times a penalty for failures and one for poor results. The cheapest
//! gets nearly all calls, and the others take turns by their share, so nothing here is random.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_rules::Routing;
use tokio::time::Instant;

use super::hedges::HedgeBudget;
use super::learner::Learner;
use super::quality::{Judge, Score, Tally};
use super::week::Past;
use crate::choice::Reason;
use crate::policy::estimator::micros;
use crate::sync::lock;

/// A later candidate has to be this much cheaper than the first one to lead.
const PREFERENCE: f32 = 1.2;

/// In microseconds. A latency below this, or a gain of less, is no reason to choose.
const INSTANT: f32 = 1000.0;

/// The share of failures that costs nothing, which is about one failure.
const FORGIVEN: f32 = 0.1;

/// A difference in quality that is no reason to choose.
const NEGLIGIBLE: f32 = 0.02;

/// How far each call moves the shares towards what the costs call for.
const PACE: f32 = 0.2;

/// The least shares of the candidates that do not lead, by what there is to find out about them.
const RECOVERING: f32 = 0.25;
const MAYBE_BETTER: f32 = 0.15;
const UNTRIED: f32 = 0.1;
const NEGLECTED: f32 = 0.05;
const KNOWN: f32 = 0.005;

/// A candidate is untried until it has had this many calls, and neglected after so long without one.
const FIRST_CALLS: u32 = 5;
const NEGLECT: Duration = Duration::from_secs(30);

/// The clock is read once in this many calls.
const CALLS_PER_READING: u32 = 8;

/// Candidates are known by their seat, which is their place in the stated order.
#[derive(Debug)]
pub(crate) struct Router {
    routing: Routing,
    learners: Vec<Arc<Learner>>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    seats: Vec<Seat>,
    budget: HedgeBudget,
    calls: u32,
    follows_the_week: bool,
}

#[derive(Clone, Debug)]
struct Seat {
    /// Those of `check`, and those of the application.
    verdicts: [Tally; 2],
    /// The penalties, which are 1 or more.
    for_quality: f32,
    for_failures: f32,
    may_be_better: bool,
    is_stalled: bool,
    cost: f32,
    weight: f32,
    share: f32,
    /// Grows by its share at each call. The seat with the most is next.
    credit: f32,
    calls: u32,
    /// Its `calls` at the clock's last reading, and the reading at which they had last grown.
    last_called: (u32, Instant),
    is_neglected: bool,
}

/// Who gets a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    pub(crate) seat: usize,
    pub(crate) reason: Reason,
}

impl Router {
    pub(crate) fn new(routing: Routing, learners: Vec<Arc<Learner>>) -> Self {
        let seat = |index| Seat {
            verdicts: Default::default(),
            for_quality: 1.0,
            for_failures: 1.0,
            may_be_better: false,
            is_stalled: false,
            cost: 1.0,
            weight: 0.0,
            share: if index == 0 { 1.0 } else { 0.0 },
            credit: 0.0,
            calls: 0,
            last_called: (0, Instant::now()),
            is_neglected: false,
        };
        let seats = (0..learners.len()).map(seat).collect();
        let state =
            State { seats, budget: HedgeBudget::default(), calls: 0, follows_the_week: false };
        Self { routing, learners, state: Mutex::new(state) }
    }

    pub(crate) fn pick(&self) -> Pick {
        let state = &mut *lock(&self.state);
        state.budget.earn();
        state.calls = state.calls.wrapping_add(1);
        if state.follows_the_week || state.calls.is_multiple_of(CALLS_PER_READING) {
            self.keep_time(state);
        }
        let seats = &mut state.seats[..];
        let leader = self.appraise(seats);
        let least_cost = seats[leader].cost;
        let mut weights = 0.0;
        for seat in &mut *seats {
            // At 1.2 times the leader's cost a seat gets a fifth of the calls, and at twice none.
            let ratio = least_cost / seat.cost;
            seat.weight = if ratio > 0.5 { ratio.powi(8) } else { 0.0 };
            weights += seat.weight;
        }
        let (per_weight, per_other) = (1.0 / weights, 1.0 / (seats.len() - 1).max(1) as f32);
        let (mut shares, mut next, mut most) = (0.0, (0, false), f32::MIN);
        for (index, seat) in seats.iter_mut().enumerate() {
            seat.share += (seat.weight * per_weight - seat.share) * PACE;
            if seat.share < 1e-4 {
                seat.share = 0.0;
            }
            let least = self.least_share(index, seat, least_cost) * per_other;
            seat.credit += seat.share.max(least);
            shares += seat.share.max(least);
            if seat.credit > most {
                (next, most) = ((index, least > seat.share), seat.credit);
            }
        }
        let (seat, is_exploring) = next;
        seats[seat].credit -= shares;
        seats[seat].calls = seats[seat].calls.saturating_add(1);
        seats[seat].is_neglected = false;
        let reason = match is_exploring {
            _ if seat == leader => self.why_it_leads(seats, leader),
            true => Reason::Exploring,
            false => Reason::Sharing,
        };
        Pick { seat, reason }
    }

    fn keep_time(&self, state: &mut State) {
        let now = Instant::now();
        for (seat, learner) in state.seats.iter_mut().zip(&self.learners) {
            if seat.last_called.0 != seat.calls {
                seat.last_called = (seat.calls, now);
            }
            seat.is_neglected = now >= seat.last_called.1 + NEGLECT;
            if state.follows_the_week {
                learner.wake(now);
            }
        }
    }

    /// Works out every seat's cost, and returns the cheapest.
    fn appraise(&self, seats: &mut [Seat]) -> usize {
        let known = || self.learners.iter().filter_map(|learner| learner.standing.typical());
        let (mut leader, mut least_cost) = (0, f32::INFINITY);
        for (index, (seat, learner)) in seats.iter_mut().zip(&self.learners).enumerate() {
            let typical = learner.standing.typical().unwrap_or_else(|| {
                known().reduce(f32::min).unwrap_or(1e6) * if index == 0 { 1.0 } else { 1.5 }
            });
            let (stall, failures) = (learner.standing.stall(), learner.standing.failure_share());
            seat.is_stalled = stall > 3.0 * typical.max(INSTANT);
            seat.for_failures =
                if failures > FORGIVEN { (1.0 + FORGIVEN - failures).powi(-6) } else { 1.0 };
            seat.cost = seat.weigh(index, typical.max(stall / 2.0) + learner.standing.queued())
                * seat.for_failures;
            if seat.cost < least_cost {
                (leader, least_cost) = (index, seat.cost);
            }
        }
        leader
    }

    fn least_share(&self, index: usize, seat: &Seat, least_cost: f32) -> f32 {
        let latest =
            self.learners[index].standing.latest() + self.learners[index].standing.queued();
        match () {
            () if seat.is_stalled => 0.0,
            () if seat.weigh(index, latest) < least_cost * 1.1 => RECOVERING,
            () if seat.may_be_better && seat.for_failures < 2.0 => MAYBE_BETTER,
            () if seat.calls < FIRST_CALLS && seat.for_failures < 2.0 => UNTRIED,
            () if seat.is_neglected => NEGLECTED,
            () => KNOWN,
        }
    }

    fn why_it_leads(&self, seats: &[Seat], leader: usize) -> Reason {
        let own = &seats[leader];
        if seats.iter().any(|other| other.for_failures > 1.5 * own.for_failures) {
            Reason::Health
        } else if seats.iter().any(|other| other.for_quality > 1.5 * own.for_quality) {
            Reason::Quality
        } else if self.learners[leader].standing.typical().is_none() {
            Reason::Unmeasured
        } else {
            Reason::Latency
        }
    }

    /// All seats: `first`, and then the cheapest first.
    pub(crate) fn ranking(&self, first: usize) -> Vec<usize> {
        let seats = &mut lock(&self.state).seats;
        self.appraise(seats);
        let cost = |seat: &usize| if *seat == first { 0.0 } else { seats[*seat].cost };
        let mut ranking = Vec::from_iter(0..seats.len());
        ranking.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        ranking
    }

    /// How long a call of `seat` runs before it is hedged: to its own tail, or to that of a
    /// cheaper seat which can take the hedge.
    pub(crate) fn hedge_delay(&self, seat: usize) -> Option<Duration> {
        let state = lock(&self.state);
        let own = &state.seats[seat];
        let is_rival = |other: &Seat| other.cost < own.cost && own.gives_way_to(other);
        let seats = state.seats.iter().zip(&self.learners).enumerate();
        let concerned = seats.filter(|(index, (other, _))| *index == seat || is_rival(other));
        concerned.filter_map(|(_, (_, learner))| learner.tail()).min()
    }

    /// Who gets the hedge of a call that has run at `seat` for `delay`, if the budget allows one:
    /// another seat that is as good and likely to answer soon, or else the same.
    pub(crate) fn hedge(&self, seat: usize, delay: Duration) -> Option<usize> {
        let state = &mut *lock(&self.state);
        self.appraise(&mut state.seats);
        let own = &state.seats[seat];
        let tolerated = own.cost.max(2.0 * micros(delay) * own.for_quality);
        let others = state.seats.iter().enumerate().filter(|(index, other)| {
            *index != seat && other.cost <= tolerated && own.gives_way_to(other)
        });
        let cheapest = others.min_by(|(_, a), (_, b)| a.cost.total_cmp(&b.cost));
        let target = cheapest.map_or(seat, |(index, _)| index);
        state.budget.spend().then_some(target)
    }

    /// Takes in a verdict on a result of `seat`. Only routing by quality heeds the application's.
    pub(crate) fn judge(&self, seat: usize, judge: Judge, score: Score) {
        if judge == Judge::Application && self.routing != Routing::Quality {
            return;
        }
        let seats = &mut lock(&self.state).seats;
        seats.iter_mut().for_each(|seat| seat.verdicts[judge as usize].fade());
        seats[seat].verdicts[judge as usize].add(score);
        self.compare(seats);
    }

    /// Takes in the history of `seat`, which its learner has already recalled.
    pub(crate) fn recall(&self, seat: usize, past: &Past, is_checked: bool) {
        let state = &mut *lock(&self.state);
        state.follows_the_week |= self.learners[seat].follows_the_week();
        state.seats[seat].calls = past.samples.len().try_into().unwrap_or(FIRST_CALLS);
        let checks = is_checked.then(|| Tally::of_history(past.answers(), past.unfit));
        state.seats[seat].verdicts = [checks.unwrap_or_default(), Tally::default()];
        self.compare(&mut state.seats);
        // The next call builds the shares from the costs alone.
        state.seats.iter_mut().for_each(|seat| (seat.share, seat.credit) = (0.0, 0.0));
    }

    /// Works out the penalties for quality.
    fn compare(&self, seats: &mut [Seat]) {
        let pool = |judge: usize| seats.iter().map(|seat| seat.verdicts[judge]).reduce(Tally::and);
        let all = [0, 1].map(|judge| pool(judge).unwrap_or_default());
        let estimate = |seat: &Seat| {
            let [checks, scores] = [0, 1].map(|judge| seat.verdicts[judge].estimate(all[judge]));
            (checks.0 * scores.0, checks.1 + scores.1)
        };
        let best = seats.iter().map(estimate).max_by(|a, b| a.0.total_cmp(&b.0));
        let (best, best_variance) = best.unwrap_or_default();
        let pooled = all.map(|all| all.estimate(all).0).iter().product::<f32>();
        for seat in seats {
            let (mean, variance) = estimate(seat);
            if self.routing == Routing::Quality {
                let doubt = 0.7 * (variance + best_variance).sqrt();
                let gap = (best - mean - doubt.max(NEGLIGIBLE)).max(0.0);
                seat.for_quality = (1.0 + 25.0 * gap).powi(4);
                seat.may_be_better = mean + 1.5 * variance.sqrt() > pooled + 2.0 * NEGLIGIBLE;
            } else {
                // A result that fails `check` is one more failure.
                seat.for_quality = (mean + NEGLIGIBLE).clamp(0.1, 1.0).powi(-4);
            }
        }
    }
}

impl Seat {
    /// Its cost at this `latency`, if it did not fail.
    fn weigh(&self, index: usize, latency: f32) -> f32 {
        let latency = latency.max(INSTANT);
        self.for_quality * if index == 0 { latency } else { latency * PREFERENCE + INSTANT }
    }

    /// Whether a result of `other` is as welcome as its own.
    fn gives_way_to(&self, other: &Self) -> bool {
        let is_failing = self.for_failures >= 2.0 || self.is_stalled;
        is_failing || other.for_quality <= 1.5 * self.for_quality && !self.may_be_better
    }
}
