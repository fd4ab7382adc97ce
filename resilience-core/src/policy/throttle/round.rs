//! What a number of attempts under one limit say about overload.
//!
//! An attempt's *level* is how many attempts ran, itself included, when it began. Latencies are
//! kept as logarithms, so that a heavy tail hardly moves their mean.

use std::time::Duration;

/// Added to each latency, so that the scheduler's noise around a fast call is no slowdown.
const NOISE: f32 = 0.005;

/// An attempt up to this level shows the latency of a service without load.
const LIGHT: u32 = 8;

/// A count and a sum.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mean {
    count: u32,
    sum: f64,
}

impl Mean {
    pub(super) fn add(&mut self, value: impl Into<f64>) {
        *self = Self { count: self.count.saturating_add(1), sum: self.sum + value.into() };
    }

    pub(super) fn remove(&mut self, value: impl Into<f64>) {
        *self = Self { count: self.count.saturating_sub(1), sum: self.sum - value.into() };
    }

    fn get(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / f64::from(self.count))
    }
}

/// The attempts that have ended in a round. Its methods take the levels of those still `open`.
#[derive(Debug, Default)]
pub(super) struct Round {
    latency: Mean,
    squares: f64,
    light_latency: Mean,
    answered: Mean,
    failed: Mean,
    timed_out: u32,
    highest_begun: u32,
    highest_answered: u32,
    lowest_failed: Option<u32>,
}

/// What is compared before and after a cut.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    successes: f64,
    latency: Option<f64>,
}

impl Reading {
    pub(super) fn has_hardly_any_success(self) -> bool {
        self.successes < 0.1
    }

    pub(super) fn is_better_than(self, before: Self) -> bool {
        let speedup =
            before.latency.zip(self.latency).map_or(1.0, |(then, now)| (then - now).exp());
        self.successes * speedup > 1.3 * before.successes
    }
}

impl Round {
    pub(super) fn begin(&mut self, level: u32) {
        self.highest_begun = self.highest_begun.max(level);
    }

    pub(super) fn answer(&mut self, level: u32, elapsed: Duration) {
        let latency = f64::from((elapsed.as_secs_f32() + NOISE).ln());
        self.latency.add(latency);
        self.squares += latency * latency;
        if level <= LIGHT {
            self.light_latency.add(latency);
        }
        self.answered.add(level);
        self.highest_answered = self.highest_answered.max(level);
    }

    pub(super) fn fail(&mut self, level: u32, has_timed_out: bool) {
        self.failed.add(level);
        self.timed_out += u32::from(has_timed_out);
        self.lowest_failed = Some(self.lowest_failed.map_or(level, |lowest| lowest.min(level)));
    }

    pub(super) fn ended(&self) -> u32 {
        self.answered.count.saturating_add(self.failed.count)
    }

    pub(super) fn failure_share(&self) -> f64 {
        f64::from(self.failed.count) / f64::from(self.ended().max(1))
    }

    pub(super) fn latency(&self) -> Option<f64> {
        self.latency.get()
    }

    /// The latency without load, if the round began so.
    pub(super) fn light_latency(&self) -> Option<f64> {
        self.light_latency.get().filter(|_| self.light_latency.count >= LIGHT / 2)
    }

    pub(super) fn begun(&self, open: Mean) -> u32 {
        self.ended().saturating_add(open.count)
    }

    /// The mean level of the failures, or with few of them that of the answers.
    pub(super) fn level(&self) -> u32 {
        let levels = if self.failed.count >= 4 { self.failed } else { self.answered };
        levels.get().unwrap_or_default().round() as u32
    }

    /// Whether the attempts still `open` cannot change the share of failures much.
    pub(super) fn is_decided(&self, open: Mean) -> bool {
        // Timeouts come last, so the answers that began with them are in.
        self.mostly_times_out() || self.failed.count >= 12 && open.count <= self.failed.count / 8
    }

    pub(super) fn mostly_times_out(&self) -> bool {
        self.timed_out > self.failed.count / 2
    }

    /// Whether more than `slack` attempts failed beyond what chance makes of the `usual` share.
    pub(super) fn fails_beyond(&self, usual: f64, slack: f64, open: Mean) -> bool {
        let expected = usual * f64::from(self.begun(open));
        f64::from(self.failed.count) > expected + 3.0 * (expected * (1.0 - usual)).sqrt() + slack
    }

    /// Whether over a fifth is left of the failures `before` a cut.
    pub(super) fn still_fails_after(&self, before: Reading) -> bool {
        self.failed.count > 1 && self.failure_share() > (1.0 - before.successes) / 5.0
    }

    /// Whether the latency is over `factor` times the `usual` one, by more than chance.
    pub(super) fn is_slower_than(&self, usual: f64, factor: f64) -> bool {
        let bound = usual + factor.ln();
        let Some(mean) = self.latency().filter(|mean| *mean > bound) else { return false };
        let count = f64::from(self.latency.count);
        let variance = (self.squares / count - mean * mean).max(0.0);
        count >= 8.0 && mean > bound + 3.0 * (variance / count).sqrt()
    }

    /// The level above which every attempt failed, and up to which none did.
    pub(super) fn wall(&self, open: Mean) -> Option<u32> {
        let lowest = self.lowest_failed.filter(|_| self.failed.count >= 4)?;
        let is_wall = self.highest_answered < lowest
            && self.highest_begun <= lowest.saturating_add(self.failed.count)
            && open.get().map_or(self.answered.count > 0, |mean| mean < f64::from(lowest) - 0.5);
        is_wall.then(|| lowest - 1)
    }

    pub(super) fn reading(&self) -> Reading {
        let successes = 1.0 - self.failure_share();
        Reading { successes, latency: self.latency().filter(|_| self.latency.count >= 8) }
    }
}
