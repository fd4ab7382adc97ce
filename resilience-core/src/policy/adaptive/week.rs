//! A service's history by hour of the week, for one that is slow at regular times.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::policy::estimator::{Estimator, Sample};
use crate::time::Timestamp;

/// An hour with fewer samples is taken to be like any other.
const FEWEST_SAMPLES: usize = 20;

/// How many of the latest samples are kept of an unusual hour, and of all the others together.
const KEPT: usize = 128;

/// What a journal holds about one tool or model.
#[derive(Debug, Default)]
pub(crate) struct Past {
    /// Oldest first.
    pub(crate) samples: Vec<(Timestamp, Sample)>,
    /// How many of its answers failed `check`.
    pub(crate) unfit: usize,
}

#[derive(Debug)]
pub(super) struct Week {
    usual: Vec<Sample>,
    unusual: BTreeMap<u8, Vec<Sample>>,
    /// When the present hour ends, and whether it is a usual one.
    present: Option<(Instant, bool)>,
}

/// The median latency and the share of failures.
struct Profile(Duration, f32);

impl Past {
    pub(super) fn answers(&self) -> usize {
        self.samples.iter().filter(|(_, sample)| matches!(sample, Sample::Answered(_))).count()
    }
}

impl Week {
    pub(super) fn of(past: &Past) -> Self {
        let mut unusual = BTreeMap::<_, Vec<_>>::new();
        for (at, sample) in &past.samples {
            unusual.entry(at.hour_of_week()).or_default().push(*sample);
        }
        let whole = Profile::of(past.samples.iter().map(|(_, sample)| sample));
        unusual.retain(|_, samples| {
            *samples = latest(samples);
            samples.len() >= FEWEST_SAMPLES && Profile::of(&*samples).differs_from(&whole)
        });
        let usual = past.samples.iter().filter(|(at, _)| !unusual.contains_key(&at.hour_of_week()));
        let usual = latest(&Vec::from_iter(usual.map(|(_, sample)| *sample)));
        Self { usual, unusual, present: None }
    }

    pub(super) fn is_uniform(&self) -> bool {
        self.unusual.is_empty()
    }

    /// The estimator to go on with, if an hour has begun that is unlike the one before.
    pub(super) fn turn(&mut self, now: Instant) -> Option<Estimator> {
        if self.present.is_some_and(|(end, _)| now < end) {
            return None;
        }
        let time = Timestamp::now();
        let left = time.next_hour().since(time);
        let unusual = self.unusual.get(&time.hour_of_week());
        let before = self.present.replace((now + left, unusual.is_none()));
        let was_usual = before.is_some_and(|(_, is_usual)| is_usual);
        let samples = unusual.or((!was_usual).then_some(&self.usual))?;
        let mut estimator = Estimator::default();
        samples.iter().for_each(|sample| estimator.record(*sample));
        Some(estimator)
    }
}

impl Profile {
    fn of<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Self {
        let (mut estimator, mut all) = (Estimator::lasting(), 0);
        for sample in samples {
            estimator.record(*sample);
            all += 1;
        }
        let median = estimator.quantile(0.5).or(estimator.typical()).unwrap_or_default();
        Self(median, 1.0 - estimator.answers() as f32 / all.max(1) as f32)
    }

    fn differs_from(&self, other: &Self) -> bool {
        let (shorter, longer) = (self.0.min(other.0), self.0.max(other.0));
        longer - shorter > shorter / 2 || (self.1 - other.1).abs() > 0.2
    }
}

fn latest(samples: &[Sample]) -> Vec<Sample> {
    samples[samples.len().saturating_sub(KEPT)..].to_vec()
}
