//! How good a service's results are judged to be.

use crate::error::{Signal, ToolError};

/// What is left of all candidates' evidence after one more verdict, so that old verdicts fade and
/// a candidate that has lost is doubted again.
const FADING: f32 = 0.998;

/// A verdict from 0, the worst, to 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Score(f32);

/// Who has given a [`Score`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Judge {
    Check,
    Application,
}

impl Score {
    pub(crate) fn new(score: f64) -> Result<Self, ToolError> {
        if !(0.0..=1.0).contains(&score) {
            let why = format!("a score is a number from 0 to 1, and {score} is none");
            return Err(ToolError::new(Signal::InvalidInput, why));
        }
        Ok(Self(score as f32))
    }

    pub(crate) fn of_check(has_passed: bool) -> Self {
        Self(f32::from(u8::from(has_passed)))
    }
}

/// One judge's verdicts on one candidate.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    count: f32,
    sum: f32,
}

impl Tally {
    /// A history counts for no more than a hundred verdicts, so that new ones soon outweigh it.
    pub(super) fn of_history(answers: usize, unfit: usize) -> Self {
        let count = answers.min(100) as f32;
        Self { count, sum: count * answers.saturating_sub(unfit) as f32 / answers.max(1) as f32 }
    }

    pub(super) fn fade(&mut self) {
        *self = match self.count < 1e-3 {
            true => Self::default(),
            false => Self { count: self.count * FADING, sum: self.sum * FADING },
        };
    }

    pub(super) fn add(&mut self, Score(score): Score) {
        *self = Self { count: self.count + 1.0, sum: self.sum + score };
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum + other.sum }
    }

    /// Its mean and that mean's variance. It is taken to be like `all` until verdicts say otherwise.
    pub(super) fn estimate(self, all: Self) -> (f32, f32) {
        if all.count == 0.0 {
            return (1.0, 0.0);
        }
        let count = self.count + 2.0;
        let mean = (self.sum + 2.0 * all.sum / all.count) / count;
        (mean, (mean * (1.0 - mean)).max(0.0) / count)
    }
}
