//! The scenarios, and the numbers that a seed draws for each.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scenario {
    Healthy,
    /// One replica is much slower for a while, and fails some requests.
    Brownout,
    /// One replica keeps going down and coming back.
    Flapping,
    /// A few requests to either replica take many times as long.
    HeavyTail,
    /// One replica can serve only a part of the load for a while, and queues the rest.
    DropInCapacity,
    /// From a certain hour of each week, one replica or both are several times slower.
    WeeklySlowPeriod,
    /// One replica is fast and often wrong. The caller learns of that only afterwards.
    BetterButSlower,
}

/// The library's constants were chosen with the first set in view, and not the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Set {
    Tuning,
    /// Other seeds, wider ranges, trouble that builds up, and flapping without a rhythm.
    HeldOut,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(super) scenario: Scenario,
    pub(super) set: Set,
    pub(super) seed: u64,
    pub(super) length: Duration,
    /// Calls a second.
    pub(super) rate: f64,
    /// The first replica's healthy median in seconds, and the deviation of its logarithm.
    pub(super) median: f64,
    pub(super) spread: f64,
    /// How many times as long the second replica takes.
    pub(super) distance: f64,
    /// The replica that is in trouble.
    pub(super) troubled: usize,
    /// Whether the trouble is of the harsher kind: it hangs rather than refuses, or hits both.
    pub(super) is_harsh: bool,
    /// Where in their ranges the two numbers of its scenario lie, from 0 to 1.
    severity: [f64; 2],
}

impl Scenario {
    pub(crate) const TROUBLED: [Self; 6] = [
        Self::Brownout,
        Self::Flapping,
        Self::HeavyTail,
        Self::DropInCapacity,
        Self::WeeklySlowPeriod,
        Self::BetterButSlower,
    ];

    /// The trouble is at each replica and of each kind in turn, so `count` should be a multiple of 4.
    pub(crate) fn shapes(self, set: Set, count: u64) -> Vec<Shape> {
        let shape = |index: u64| {
            let seed = 1_000_000 * set as u64 + 1000 * self as u64 + index;
            let mut random = fastrand::Rng::with_seed(seed);
            let mut draw = |tuning, held_out| between(set, tuning, held_out, random.f64());
            Shape {
                scenario: self,
                set,
                seed,
                length: Duration::from_secs(300),
                rate: draw([2.0, 6.0], [1.0, 8.0]),
                median: draw([0.08, 1.0], [0.04, 1.5]),
                spread: draw([0.25, 0.45], [0.15, 0.55]),
                distance: draw([1.0, 1.5], [1.0, 2.0]),
                troubled: (index % 2) as usize,
                is_harsh: index % 4 < 2,
                severity: [random.f64(), random.f64()],
            }
        };
        (0..count).map(shape).collect()
    }
}

impl Shape {
    /// The same trouble at a service with this healthy median.
    pub(crate) fn with_median(self, median: f64) -> Self {
        Self { median, ..self }
    }

    /// The same trouble with other luck.
    pub(super) fn on_occasion(self, occasion: u64) -> Self {
        Self { seed: self.seed ^ (occasion + 1) << 32, ..self }
    }

    /// How long all is well before the trouble.
    pub(super) fn calm(&self) -> Duration {
        self.length * 2 / 5
    }

    /// The first or the second number of its scenario, from the range of its set.
    pub(super) fn number(&self, which: usize, tuning: [f64; 2], held_out: [f64; 2]) -> f64 {
        between(self.set, tuning, held_out, self.severity[which])
    }
}

/// The number at `place`, from 0 to 1, on a logarithmic scale over the range of `set`.
fn between(set: Set, tuning: [f64; 2], held_out: [f64; 2], place: f64) -> f64 {
    let [least, most] = if set == Set::Tuning { tuning } else { held_out };
    least * (most / least).powf(place)
}
