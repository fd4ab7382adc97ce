//! What routers read about a service at every call, without taking its lock.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use crate::policy::estimator::{Estimator, Sample, micros};

/// It is written only under its learner's lock. Latencies are microseconds.
#[derive(Debug)]
pub(super) struct Standing {
    /// Zero while it is unknown.
    typical: Float,
    failure_share: Float,
    /// The last two attempts' latencies, where a failure is infinite.
    latest: [Float; 2],
    /// How long the last attempt waited for its turn.
    queued: Float,
    /// How many attempts have begun since one last ended.
    unanswered: AtomicU32,
    /// When the second of those began, in microseconds since `origin`.
    stalled_at: AtomicU64,
    origin: Instant,
}

#[derive(Debug)]
struct Float(AtomicU32);

impl Float {
    fn new(value: f32) -> Self {
        Self(AtomicU32::new(value.to_bits()))
    }

    fn get(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }

    fn set(&self, value: f32) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

impl Standing {
    pub(super) fn new() -> Self {
        Self {
            typical: Float::new(0.0),
            failure_share: Float::new(0.0),
            latest: [f32::INFINITY; 2].map(Float::new),
            queued: Float::new(0.0),
            unanswered: AtomicU32::new(0),
            stalled_at: AtomicU64::new(0),
            origin: Instant::now(),
        }
    }

    /// An attempt that `is_repeated` by one tenant is no further sign of a stall.
    pub(super) fn begin(&self, now: Instant, queued: Duration, is_repeated: bool) {
        self.queued.set(micros(queued));
        let unanswered = self.unanswered.load(Relaxed).saturating_add(1);
        if is_repeated && unanswered > 1 {
            return;
        }
        if unanswered == 2 {
            self.stalled_at.store((now - self.origin).as_micros() as u64, Relaxed);
        }
        self.unanswered.store(unanswered, Relaxed);
    }

    pub(super) fn end(&self, sample: Option<Sample>) {
        self.unanswered.store(0, Relaxed);
        let (latest, before) = match sample {
            Some(Sample::Answered(elapsed)) => (micros(elapsed), self.latest[0].get()),
            _ => (f32::INFINITY, f32::INFINITY),
        };
        self.latest[0].set(latest);
        self.latest[1].set(before);
    }

    pub(super) fn publish(&self, estimator: &Estimator) {
        self.typical.set(estimator.typical_micros().unwrap_or(0.0));
        self.failure_share.set(estimator.failure_share());
    }

    pub(super) fn typical(&self) -> Option<f32> {
        Some(self.typical.get()).filter(|typical| *typical > 0.0)
    }

    pub(super) fn failure_share(&self) -> f32 {
        self.failure_share.get()
    }

    pub(super) fn queued(&self) -> f32 {
        self.queued.get()
    }

    /// The better of the last two answers since the last failure.
    pub(super) fn latest(&self) -> f32 {
        self.latest[0].get().min(self.latest[1].get())
    }

    /// For how long two or more attempts have gone unanswered. It shows a hang before any timeout.
    pub(super) fn stall(&self) -> f32 {
        if self.unanswered.load(Relaxed) < 2 {
            return 0.0;
        }
        let since = Duration::from_micros(self.stalled_at.load(Relaxed));
        micros(self.origin.elapsed().saturating_sub(since))
    }
}
