//! The evidence that a breaker keeps about one tenant, and about all of them together.

use tokio::time::Instant;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Gate {
    #[default]
    Closed,
    Open {
        until: Instant,
    },
    Probing,
}

/// How many failures open a circuit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Threshold {
    streak: u32,
    share: f32,
    /// The weight of the latest attempt in a share.
    weight: f32,
}

impl Threshold {
    /// The share is averaged over so many attempts that a streak always opens the circuit first.
    pub(super) fn new(failures: u32, percent: u8) -> Self {
        let share = f32::from(percent) / 100.0;
        Self { streak: failures, share, weight: share / (2.5 * failures.max(4) as f32) }
    }
}

/// Failures in a row, and a running average of their share.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    streak: u32,
    share: f32,
}

impl Tally {
    fn succeed(&mut self, threshold: Threshold) {
        *self = Self { streak: 0, share: self.share * (1.0 - threshold.weight) };
    }

    fn fail(&mut self, threshold: Threshold) {
        self.streak = self.streak.saturating_add(1);
        self.share += (1.0 - self.share) * threshold.weight;
    }

    fn has_faded(self, threshold: Threshold) -> bool {
        self.share < threshold.weight / 8.0
    }

    fn reaches(self, threshold: Threshold) -> bool {
        self.streak >= threshold.streak || self.share > threshold.share
    }
}

/// The circuit of one tenant.
#[derive(Debug, Default)]
pub(super) struct Own {
    pub(super) gate: Gate,
    /// The run whose failure was counted last.
    pub(super) run: Option<u64>,
    tally: Tally,
    /// Its part in the tally of the [`Common`] circuit, as of that circuit's attempt `counted_at`.
    blame: Tally,
    counted_at: u64,
}

impl Own {
    /// Closes the circuit, and says whether anything is left to remember.
    pub(super) fn succeed(&mut self, threshold: Threshold) -> bool {
        if std::mem::take(&mut self.gate) != Gate::Closed {
            self.tally = Tally::default();
        }
        self.tally.succeed(threshold);
        self.blame.succeed(threshold);
        self.counted_at += 1;
        self.run = None;
        !(self.tally.has_faded(threshold) && self.blame.has_faded(threshold))
    }

    /// Whether the circuit has to open.
    pub(super) fn fail(&mut self, threshold: Threshold) -> bool {
        self.tally.fail(threshold);
        self.tally.reaches(threshold)
    }
}

/// The circuit of all tenants. The one with the most failures counts for one failure of a streak
/// and half of a share at most, so that it cannot open this circuit alone.
#[derive(Debug)]
pub(super) struct Common {
    pub(super) gate: Gate,
    tally: Tally,
    /// The largest part that one tenant has in `tally`.
    worst: Tally,
    /// The numbers of the latest attempt, of the latest success, and of the one before the first.
    attempt: u64,
    last_success: u64,
    origin: u64,
}

impl Common {
    /// `origin` has to be above the number of any attempt that an earlier circuit has counted.
    pub(super) fn new(origin: u64) -> Self {
        let (gate, tally, worst) = Default::default();
        Self { gate, tally, worst, attempt: origin, last_success: origin, origin }
    }

    /// Whether anything is left to remember.
    pub(super) fn succeed(&mut self, threshold: Threshold) -> bool {
        self.attempt += 1;
        self.last_success = self.attempt;
        self.tally.succeed(threshold);
        self.worst.succeed(threshold);
        self.gate == Gate::Closed && !self.tally.has_faded(threshold)
    }

    /// Whether the circuit has to open.
    pub(super) fn fail(&mut self, own: &mut Own, threshold: Threshold) -> bool {
        self.attempt += 1;
        self.tally.fail(threshold);

        let fading = 1.0 - threshold.weight;
        let age = self.attempt.saturating_sub(own.counted_at) as f32;
        let share = if own.counted_at > self.origin { own.blame.share } else { 0.0 };
        let streak = if own.counted_at > self.last_success { own.blame.streak } else { 0 };
        own.counted_at = self.attempt;
        own.blame = Tally {
            streak: streak.saturating_add(1),
            share: share * fading.powf(age) + threshold.weight,
        };
        self.worst = Tally {
            streak: self.worst.streak.max(own.blame.streak),
            share: own.blame.share.max(self.worst.share * fading),
        };

        let others = self.tally.streak.saturating_sub(self.worst.streak);
        let counted = Tally {
            streak: if others > 0 { others.saturating_add(1) } else { 0 },
            share: self.tally.share.min(2.0 * (self.tally.share - self.worst.share)),
        };
        counted.reaches(threshold)
    }
}
