//! What a service's latest attempts say about its latency and its health.

use std::time::Duration;

use crate::error::{Signal, ToolError};

/// With fewer answers than this, there are no quantiles.
const FEWEST_ANSWERS: u32 = 20;

/// Each answer weighs this much more than the one before, so a weight halves in 64 answers.
const FORGETTING: f32 = 1.010_889;

/// The weight of the latest sample in the running averages.
const RECENCY: f32 = 0.125;

/// A latency's bucket is the exponent and the first three bits of its microseconds as a float.
const BUCKET_SHIFT: u32 = 20;
const FIRST_BUCKET: u32 = 64f32.to_bits() >> BUCKET_SHIFT;
/// Eight for each doubling, from 64 µs to over an hour.
const BUCKETS: usize = 8 * 26;

/// How one attempt ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    /// It succeeded after this long.
    Answered(Duration),
    /// It was given up after this long, and may have been slow or dead.
    TimedOut(Duration),
    /// Its caller stopped waiting after this long.
    Abandoned(Duration),
    /// It failed, however fast.
    Failed,
}

impl Sample {
    /// `None` if the error says more about the request than about the service.
    pub fn of(elapsed: Duration, error: Option<&ToolError>) -> Option<Self> {
        match error.map(ToolError::signal) {
            None => Some(Self::Answered(elapsed)),
            Some(Signal::Timeout) => Some(Self::TimedOut(elapsed)),
            Some(Signal::ContextOverflow) => None,
            Some(signal) => (signal.falls_back() || signal.stops_run()).then_some(Self::Failed),
        }
    }
}

/// A histogram of latencies that forgets, and running averages of latency and failure.
///
/// It has a fixed size, and reads no clock.
#[derive(Clone, Debug)]
pub struct Estimator {
    buckets: Box<[Bucket; BUCKETS]>,
    /// The highest bucket in use.
    top: usize,
    total: f32,
    /// The weight of the next answer. Raising it is cheaper than lowering all the others.
    weight: f32,
    growth: f32,
    answers: u32,
    /// The running average of a float's bits, which is close to that of its logarithm.
    typical: Option<f64>,
    failure_share: f32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    weight: f32,
    longest: f32,
}

impl Default for Estimator {
    fn default() -> Self {
        Self {
            buckets: Box::new([Bucket::default(); BUCKETS]),
            top: 0,
            total: 0.0,
            weight: 1.0,
            growth: FORGETTING,
            answers: 0,
            typical: None,
            failure_share: 0.0,
        }
    }
}

impl Estimator {
    /// One whose quantiles forget nothing, for a whole history.
    pub fn lasting() -> Self {
        Self { growth: 1.0, ..Self::default() }
    }

    /// Takes in one attempt.
    pub fn record(&mut self, sample: Sample) {
        match sample {
            Sample::Answered(elapsed) => {
                let latency = micros(elapsed);
                self.count(latency);
                self.average(latency);
                self.failure_share -= self.failure_share * RECENCY;
                // Arithmetic on subnormal numbers is slow.
                if self.failure_share < 1e-6 {
                    self.failure_share = 0.0;
                }
            }
            // A lower bound tells something only if it is above what was expected.
            Sample::Abandoned(elapsed) if self.is_above_typical(elapsed) => {
                self.count(micros(elapsed));
                self.average(2.0 * micros(elapsed));
            }
            Sample::Abandoned(_) => {}
            // In the histogram, requests that hang would raise the timeout that ends them, for ever.
            Sample::TimedOut(elapsed) => {
                if self.is_above_typical(elapsed) {
                    self.average(micros(elapsed));
                }
                self.record(Sample::Failed);
            }
            Sample::Failed => self.failure_share += (1.0 - self.failure_share) * RECENCY,
        }
    }

    fn is_above_typical(&self, elapsed: Duration) -> bool {
        self.typical_micros().is_none_or(|typical| micros(elapsed) > typical)
    }

    fn count(&mut self, latency: f32) {
        let index = (latency.to_bits() >> BUCKET_SHIFT).saturating_sub(FIRST_BUCKET) as usize;
        let index = index.min(BUCKETS - 1);
        let bucket = &mut self.buckets[index];
        bucket.weight += self.weight;
        bucket.longest = bucket.longest.max(latency);
        self.top = self.top.max(index);
        self.total += self.weight;
        self.weight *= self.growth;
        self.answers = self.answers.saturating_add(1);
        if self.weight > 1e6 {
            self.rescale();
        }
    }

    #[cold]
    fn rescale(&mut self) {
        for bucket in self.buckets.iter_mut() {
            bucket.weight /= self.weight;
            if bucket.weight < 1e-6 {
                *bucket = Bucket::default();
            }
        }
        self.top = self.buckets.iter().rposition(|bucket| bucket.weight > 0.0).unwrap_or(0);
        self.total = self.buckets.iter().map(|bucket| bucket.weight).sum();
        self.weight = 1.0;
    }

    fn average(&mut self, latency: f32) {
        let bits = f64::from(latency.to_bits());
        // The first few samples count alike, so that a cold start is soon forgotten.
        let recency = if self.answers < 8 { 1.0 / self.answers.max(2) as f32 } else { RECENCY };
        let typical = self.typical.get_or_insert(bits);
        *typical += (bits - *typical) * f64::from(recency);
    }

    /// How many latencies the histogram has taken in.
    pub fn answers(&self) -> u32 {
        self.answers
    }

    /// The latency that this `share` of answers kept to, up to an eighth too high.
    pub fn quantile(&self, share: f32) -> Option<Duration> {
        self.quantiles([share]).map(|[latency]| latency)
    }

    /// Several quantiles in one pass. The `shares` have to fall.
    fn quantiles<const N: usize>(&self, shares: [f32; N]) -> Option<[Duration; N]> {
        let (mut index, mut above) = (self.top, self.buckets[self.top].weight);
        (self.answers >= FEWEST_ANSWERS).then(|| {
            shares.map(|share| {
                while above <= self.total * (1.0 - share) && index > 0 {
                    index -= 1;
                    above += self.buckets[index].weight;
                }
                duration(self.buckets[index].longest)
            })
        })
    }

    /// A limit that hardly any answer would have passed.
    pub fn timeout(&self) -> Option<Duration> {
        let [rarest, p99] = self.quantiles([0.999, 0.99])?;
        Some(p99.saturating_mul(3).max(rarest.saturating_mul(2)))
    }

    /// Where the tail begins: at three times the median, but between p90 and p98.
    pub fn hedge(&self) -> Option<Duration> {
        let [p98, p90, median] = self.quantiles([0.98, 0.9, 0.5])?;
        Some(median.saturating_mul(3).max(p90).min(p98))
    }

    /// The geometric mean of about the last eight latencies.
    pub fn typical(&self) -> Option<Duration> {
        self.typical_micros().map(duration)
    }

    pub(super) fn typical_micros(&self) -> Option<f32> {
        self.typical.map(|bits| f32::from_bits(bits as u32))
    }

    /// The share of about the last eight attempts that failed or timed out.
    pub fn failure_share(&self) -> f32 {
        self.failure_share
    }
}

/// At least 1, so that every latency has a logarithm.
pub(super) fn micros(duration: Duration) -> f32 {
    (duration.as_secs() as f32 * 1e6 + duration.subsec_micros() as f32).max(1.0)
}

fn duration(micros: f32) -> Duration {
    Duration::from_micros(micros as u64)
}
