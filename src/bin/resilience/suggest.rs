//! The timeout and the retries that a history of attempts suggests.

use std::time::Duration;

use resilience::{Effect, Signal, ToolError};
use resilience_core::{Estimator, Sample};
use serde::Serialize;

use crate::text::{self, Millis, count};

/// How the suggestions come about. The constants below have to agree with it.
pub(crate) const METHOD: &str = "\
timeout: what `timeout = auto` would choose from all attempts that succeeded, rounded up to 1s or more.
hedge: where the p99 of those is over three times their median.
retry: the fewest, up to 5, that leave at most 1% of calls with a failure that a retry could mend.
Each needs 20 samples. Below 100, a p99 is just the slowest one.";

const FEWEST_SAMPLES: usize = 20;
const HEAVY_TAIL: u32 = 3;
const MOST_RETRIES: u32 = 5;
const TOLERATED_FAILURES: f64 = 0.01;

/// `timeout = auto` gets room to widen this many times, if its default bound has less.
const ROOM: u32 = 4;
const DEFAULT_BOUND: Duration = Duration::from_secs(60);

/// With fewer retries on record, a retry is taken to fail as often as a first attempt.
const FEWEST_RETRIES: usize = 10;

#[derive(Serialize)]
pub(crate) struct Suggestion<T> {
    pub(crate) suggested: Option<T>,
    pub(crate) reason: String,
}

pub(crate) struct Attempts {
    estimator: Estimator,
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

impl Default for Attempts {
    fn default() -> Self {
        let (timeouts, first, repeated) = Default::default();
        Self { estimator: Estimator::lasting(), timeouts, first, repeated }
    }
}

impl Attempts {
    pub(crate) fn add(&mut self, number: u32, elapsed: Duration, error: Option<&ToolError>) {
        let share = if number > 1 { &mut self.repeated } else { &mut self.first };
        share.all += 1;
        share.failed += usize::from(error.is_some_and(ToolError::is_retryable));
        match error {
            None => self.estimator.record(Sample::Answered(elapsed)),
            Some(error) => self.timeouts += usize::from(error.signal() == Signal::Timeout),
        }
    }

    pub(crate) fn timeout(&self) -> Suggestion<Millis> {
        let samples = count(self.estimator.answers() as usize, "successful attempt");
        let Some((timeout, p99)) = self.estimator.timeout().zip(self.estimator.quantile(0.99))
        else {
            return too_little(&samples);
        };
        let mut reason = format!("p99 of {samples} is about {}", text::duration(p99));
        if self.timeouts > 0 {
            reason += &format!("; {} timed out, and may only have been slow", self.timeouts);
        }
        Suggestion { suggested: Some(Millis(round_up(timeout))), reason }
    }

    /// The `#[tool]` attribute for a tool of this `effect`.
    pub(crate) fn attribute(&self, effect: Effect) -> Option<String> {
        let limit = self.timeout().suggested?.0;
        let (fixed, room) =
            (format!("timeout = \"{}s\"", limit.as_secs()), limit.saturating_mul(ROOM));
        let auto = match room > DEFAULT_BOUND {
            true => format!("timeout = auto(max = \"{}s\")", room.as_secs()),
            false => "timeout = auto".to_owned(),
        };
        let retry = self.useful_retries().map(|retries| format!("retry = {retries}"));
        let hedge = self.has_heavy_tail().then(|| "hedge = auto".to_owned());
        // The retry of a write compiles only beside its `verify`.
        let (effect, options) = match effect {
            Effect::Read => ("read", [retry, Some(auto), hedge]),
            Effect::Idempotent => ("idempotent", [retry, Some(fixed), None]),
            _ => ("write", [None, Some(fixed), None]),
        };
        let options = Vec::from_iter(options.into_iter().flatten()).join(", ");
        Some(format!("#[tool(effect = {effect}, {options})]"))
    }

    /// The same for a model, as calls of the agent's builder.
    pub(crate) fn builder_calls(&self) -> Option<String> {
        self.timeout().suggested?;
        let retry = self.useful_retries().map(|retries| format!(".retry({retries})"));
        let hedge = if self.has_heavy_tail() { ".auto_hedge()" } else { "" };
        Some(format!("{}.auto_timeout(..){hedge}", retry.unwrap_or_default()))
    }

    fn useful_retries(&self) -> Option<u32> {
        self.retries().suggested.filter(|retries| *retries > 0)
    }

    fn has_heavy_tail(&self) -> bool {
        let [median, p99] = [0.5, 0.99].map(|share| self.estimator.quantile(share));
        // A second request cannot save less than a timer's millisecond.
        p99 > median.map(|median| median.max(Duration::from_millis(1)).saturating_mul(HEAVY_TAIL))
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
