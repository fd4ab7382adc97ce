//! Finds how many attempts a service can take at once.
//!
//! There is no limit until the service fails or slows down. That may have nothing to do with load,
//! so a cut is an experiment, which is undone unless it brings relief. While calls queue, probes
//! raise the limit in growing steps, and the first sign of overload ends a probe.

use std::time::Duration;

use super::round::{Mean, Reading, Round};
use crate::choice::Reason;
use crate::policy::Sample;

/// How many attempts a round has at least, unless the limit is so low that they would take long.
const ROUND: u32 = 24;

/// The attempts between two probes double from the first number to the second while probes fail.
const PATIENCE: (u32, u32) = (25, 200);

/// The limit that is tried when hardly anything succeeds.
const TRICKLE: u32 = 4;

/// The share of failures, beyond the usual one, that is no reason for a cut.
const TOLERANCE: f64 = 0.05;

/// A latency of this many times the usual one is a sign of overload.
const SLOW: f64 = 2.0;

/// A new limit, or none, and its reason.
pub(super) type Change = (Option<u32>, Reason);

/// Under which limit an attempt began, and at which level.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ticket {
    epoch: u32,
    level: u32,
}

#[derive(Clone, Copy, Debug, Default)]
enum Phase {
    #[default]
    Steady,
    /// The round with the first signs also held better times, so a fresh one measures the trouble.
    Confirming,
    /// The limit was cut, and returns to `undo` if that brings no relief.
    Cutting { before: Reading, undo: Option<u32> },
    /// Load is not the cause, so this round sets what is usual.
    Accepting,
    /// Each answer raises the limit by one, so that few attempts meet a refusal.
    Probing { from: u32, to: u32, latency: Option<f64> },
}

#[derive(Debug, Default)]
pub(super) struct Capacity {
    limit: Option<u32>,
    phase: Phase,
    /// Attempts that began in an earlier epoch say nothing about this phase.
    epoch: u32,
    /// The levels of this epoch's attempts that still run.
    open: Mean,
    round: Round,
    round_length: u32,
    has_queued: bool,

    usual_latency: Option<f64>,
    usual_failures: f64,
    /// The share of failures that a cut did not lower.
    accepted_failures: f64,

    step: u32,
    patience: u32,
    /// The attempts without trouble since the last change.
    calm: u32,
}

impl Capacity {
    pub(super) fn limit(&self) -> Option<u32> {
        self.limit
    }

    pub(super) fn begin(&mut self, level: u32) -> Ticket {
        self.open.add(level);
        self.round.begin(level);
        Ticket { epoch: self.epoch, level }
    }

    /// Takes in the end of one of the `running` attempts. The limit `is_binding` if calls queue.
    pub(super) fn end(
        &mut self,
        Ticket { epoch, level }: Ticket,
        sample: Option<Sample>,
        running: u32,
        is_binding: bool,
    ) -> Option<Change> {
        if epoch != self.epoch {
            return None;
        }
        self.open.remove(level);
        self.has_queued |= is_binding;
        if self.round.ended() == 0 {
            // Fast attempts end first, so a round has to outlast those that run.
            let limit = self.limit.unwrap_or(u32::MAX);
            let least = limit.saturating_mul(8).clamp(16, ROUND);
            self.round_length = running.min(limit).saturating_mul(2).max(least);
        }
        match sample? {
            Sample::Answered(elapsed) => self.answer(level, elapsed),
            Sample::Abandoned(_) => None,
            failure => self.fail(level, matches!(failure, Sample::TimedOut(_))),
        }
    }

    fn answer(&mut self, level: u32, elapsed: Duration) -> Option<Change> {
        self.round.answer(level, elapsed);
        if let Phase::Probing { to, .. } = self.phase {
            self.limit = self.limit.map(|limit| limit.saturating_add(1).min(to));
        }
        let ended = self.round.ended();
        if ended >= ROUND && ended.is_multiple_of(8) && self.is_slow(SLOW) {
            return self.meet_trouble();
        }
        self.end_round_if_due()
    }

    fn fail(&mut self, level: u32, has_timed_out: bool) -> Option<Change> {
        self.round.fail(level, has_timed_out);
        let (round, open, usual) = (&self.round, self.open, self.usual_failures);
        if let Phase::Probing { from, .. } = self.phase
            && round.fails_beyond(usual, 0.0, open)
        {
            if has_timed_out {
                // Such a probe is dear.
                self.patience = PATIENCE.1;
                return self.retreat(from);
            }
            return self.retreat(from.midpoint(level.max(from)));
        }
        // Where most attempts fail, it takes an answer to show that any level works.
        if let Some(wall) = round.wall(open).filter(|_| usual < 0.5 || round.latency().is_some()) {
            (self.step, self.patience) = (1, PATIENCE.0);
            return self.enter(Phase::Confirming, Some(wall), Reason::Overload);
        }
        let may_end_early = match self.phase {
            Phase::Steady | Phase::Probing { .. } => true,
            Phase::Confirming | Phase::Cutting { .. } => round.is_decided(open),
            Phase::Accepting => false,
        };
        if may_end_early && self.is_failing() {
            return self.meet_trouble();
        }
        self.end_round_if_due()
    }

    fn is_failing(&self) -> bool {
        let slack = 3.0 + TOLERANCE * f64::from(self.round.begun(self.open));
        match self.phase {
            Phase::Accepting => false,
            // What a cut leaves of the failures is either overload, or has to become usual.
            Phase::Cutting { before, .. } => self.round.still_fails_after(before),
            _ => self.round.fails_beyond(self.usual_failures, slack, self.open),
        }
    }

    fn is_slow(&self, factor: f64) -> bool {
        self.usual_latency.is_some_and(|usual| self.round.is_slower_than(usual, factor))
    }

    /// Whether a probe has mostly lengthened a queue inside the service.
    fn has_gained_nothing(&self) -> bool {
        let Phase::Probing { from, to, latency } = self.phase else { return false };
        let growth = (f64::from(to) / f64::from(from)).ln();
        let rise = self.round.latency().zip(latency).map(|(now, before)| now - before);
        rise.is_some_and(|rise| rise > growth / 2.0) && self.is_slow(1.0)
    }

    fn end_round_if_due(&mut self) -> Option<Change> {
        if self.round.ended() < self.round_length {
            return None;
        }
        if self.usual_latency.is_none() && !matches!(self.phase, Phase::Accepting) {
            // The load may have been too high from the start.
            let light = self.round.light_latency();
            self.usual_latency = light.filter(|light| self.round.is_slower_than(*light, SLOW));
        }
        // However usual failures have become, a limit under which nothing works is not kept.
        let is_futile = self.limit.is_some() && self.round.reading().has_hardly_any_success();
        match is_futile || self.is_failing() || self.is_slow(SLOW) || self.has_gained_nothing() {
            true => self.meet_trouble(),
            false => self.end_calm_round(),
        }
    }

    fn meet_trouble(&mut self) -> Option<Change> {
        let (now, level) = (self.round.reading(), self.round.level());
        let is_dead = now.has_hardly_any_success();
        // Trouble that begins at a trickle is an outage. If the service hangs, each cut below a
        // trickle would cost a whole timeout.
        let hangs = is_dead && self.round.mostly_times_out();
        let lowest = if hangs || matches!(self.phase, Phase::Confirming) { TRICKLE } else { 1 };
        let undo = match self.phase {
            Phase::Steady | Phase::Accepting => {
                return self.enter(Phase::Confirming, self.limit, Reason::Overload);
            }
            Phase::Probing { from, .. } => return self.retreat(from),
            Phase::Confirming => self.limit,
            Phase::Cutting { undo, .. } if is_dead => undo,
            Phase::Cutting { before, .. } if now.is_better_than(before) => self.limit,
            Phase::Cutting { undo, .. } => return self.accept(undo),
        };
        let level = level.min(self.limit.unwrap_or(u32::MAX));
        if level <= lowest {
            return self.accept(undo.filter(|_| !is_dead));
        }
        let limit = if is_dead { TRICKLE.min(level / 2) } else { level / 2 };
        (self.step, self.patience) = (if is_dead { limit } else { limit.div_ceil(4) }, 0);
        self.enter(Phase::Cutting { before: now, undo }, Some(limit), Reason::Overload)
    }

    fn accept(&mut self, limit: Option<u32>) -> Option<Change> {
        self.usual_latency = None;
        // An earlier cut may have seemed to help by chance, so any limit is soon doubled.
        (self.step, self.patience) = (limit.unwrap_or(1), 0);
        self.enter(Phase::Accepting, limit, Reason::NoRelief)
    }

    fn retreat(&mut self, limit: u32) -> Option<Change> {
        self.step = limit.div_ceil(16);
        self.patience = self.patience.saturating_mul(2).clamp(PATIENCE.0, PATIENCE.1);
        self.enter(Phase::Steady, Some(limit), Reason::Overload);
        Some((self.limit, Reason::Overload))
    }

    fn end_calm_round(&mut self) -> Option<Change> {
        self.update_usual();
        let round = std::mem::take(&mut self.round);
        self.calm = self.calm.saturating_add(round.ended());
        let has_queued = std::mem::take(&mut self.has_queued);
        if let Phase::Probing { to, .. } = std::mem::take(&mut self.phase) {
            self.limit = Some(to);
            self.step = self.step.saturating_mul(2).min(to);
            self.patience = 0;
        }
        let from = self.limit.filter(|_| has_queued && self.calm >= self.patience)?;
        let to = from.saturating_add(self.step.max(1));
        self.enter(
            Phase::Probing { from, to, latency: round.latency() },
            Some(from),
            Reason::Headroom,
        );
        Some((Some(to), Reason::Headroom))
    }

    /// Under a limit, what is usual only improves, or else each probe would move the standard.
    fn update_usual(&mut self) {
        let share = self.round.failure_share();
        if let Phase::Accepting = self.phase {
            (self.usual_failures, self.accepted_failures) = (share, share);
        } else if self.accepted_failures > 0.5 {
            // A service that fails so often is worth another cut now and then.
            self.accepted_failures *= 0.95;
        }
        let most = self.accepted_failures.max(match self.limit {
            None => 2.0 * TOLERANCE,
            Some(_) => self.usual_failures.min(2.0 * TOLERANCE),
        });
        self.usual_failures = follow(self.usual_failures, share).min(most);
        if let Some(latency) = self.round.latency() {
            let usual = self.usual_latency.get_or_insert(latency);
            if self.limit.is_none() || latency < *usual {
                *usual = follow(*usual, latency);
            }
        }
    }

    fn enter(&mut self, phase: Phase, limit: Option<u32>, reason: Reason) -> Option<Change> {
        (self.phase, self.epoch) = (phase, self.epoch.wrapping_add(1));
        (self.open, self.round, self.calm, self.has_queued) = Default::default();
        (std::mem::replace(&mut self.limit, limit) != limit).then_some((limit, reason))
    }
}

/// Moves a running average. It rises slowly, so that trouble stands out before it becomes usual.
fn follow(usual: f64, latest: f64) -> f64 {
    usual + (latest - usual) / if latest < usual { 4.0 } else { 16.0 }
}
