//! The timeout and the retries that a history of attempts suggests.

use std::time::Duration;

use resilience::{Signal, ToolError};
use serde::Serialize;

use crate::text::{self, Millis, count};

/// How the suggestions come about. The constants below have to agree with it.
pub(crate) const METHOD: &str = "\
timeout: three times the p99 of the attempts that succeeded, rounded up, and at least 1s.
retry: the fewest, up to 5, that leave at most 1% of calls with a failure that a retry could mend.
Each needs 20 samples. Below 100, a p99 is just the slowest one.";

const FEWEST_SAMPLES: usize = 20;
const HEADROOM: u32 = 3;
const MOST_RETRIES: u32 = 5;
const TOLERATED_FAILURES: f64 = 0.01;

/// With fewer retries on record, a retry is taken to fail as often as a first attempt.
const FEWEST_RETRIES: usize = 10;

#[derive(Serialize)]
pub(crate) struct Suggestion<T> {
    pub(crate) suggested: Option<T>,
    pub(crate) reason: String,
}

#[derive(Default)]
pub(crate) struct Attempts {
    successes: Vec<Duration>,
    timeouts: usize,
    first: Share,
    repeated: Share,
}

/// How many attempts failed in a way that a retry could mend.
#[derive(Default)]
struct Share {
    failed: usize,
    all: usize,
}

impl Share {
    /// Laplace's rule, so that a short history without failures does not pass for a perfect service.
    fn chance(&self) -> f64 {
        (self.failed + 1) as f64 / (self.all + 2) as f64
    }
}

impl Attempts {
    pub(crate) fn add(&mut self, number: u32, elapsed: Duration, error: Option<&ToolError>) {
        let share = if number > 1 { &mut self.repeated } else { &mut self.first };
        share.all += 1;
        share.failed += usize::from(error.is_some_and(ToolError::is_retryable));
        match error {
            None => self.successes.push(elapsed),
            Some(error) => self.timeouts += usize::from(error.signal() == Signal::Timeout),
        }
    }

    pub(crate) fn timeout(&mut self) -> Suggestion<Millis> {
        self.successes.sort_unstable();
        let samples = count(self.successes.len(), "successful attempt");
        let Some(p99) =
            percentile(&self.successes, 99).filter(|_| self.successes.len() >= FEWEST_SAMPLES)
        else {
            return too_little(&samples);
        };
        let mut reason = format!("p99 of {samples} is {}", text::duration(p99));
        if self.timeouts > 0 {
            reason += &format!("; {} timed out, and may only have been slow", self.timeouts);
        }
        Suggestion { suggested: Some(Millis(round_up(p99.saturating_mul(HEADROOM)))), reason }
    }

    pub(crate) fn retries(&self) -> Suggestion<u32> {
        let Self { first, repeated, .. } = self;
        if first.all < FEWEST_SAMPLES {
            return too_little(&count(first.all, "first attempt"));
        }
        let mut reason =
            format!("{} of {} first attempts failed retryably", first.failed, first.all);
        // Failures come in bursts, so what retries really did is the better guide.
        let again = if repeated.all >= FEWEST_RETRIES {
            reason += &format!(", and {} of {} retries", repeated.failed, repeated.all);
            repeated.chance()
        } else {
            first.chance()
        };
        let left = |retries: u32| first.chance() * again.powf(retries.into());
        let suggested = (0..=MOST_RETRIES).find(|retries| left(*retries) <= TOLERATED_FAILURES);
        if suggested.is_none() {
            reason += "; retries cannot mend that, so consider a fallback";
        }
        Suggestion { suggested, reason }
    }
}

fn too_little<T>(samples: &str) -> Suggestion<T> {
    Suggestion {
        suggested: None,
        reason: format!("too little data: {samples} ({FEWEST_SAMPLES} needed)"),
    }
}

/// The nearest-rank percentile.
pub(crate) fn percentile(sorted: &[Duration], percent: usize) -> Option<Duration> {
    sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
}

/// The next limit that a person would choose.
fn round_up(limit: Duration) -> Duration {
    let seconds = limit.as_secs().saturating_add((limit.subsec_nanos() > 0).into()).max(1);
    let step = match seconds {
        ..=10 => 1,
        11..=60 => 5,
        _ => 60,
    };
    Duration::from_secs(seconds.div_ceil(step).saturating_mul(step))
}
