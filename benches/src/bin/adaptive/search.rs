//! Finds the best fixed settings, with hindsight: on the very shapes that they are then judged on.

use std::time::Duration;

use crate::simulation::{Contender, Figures, Fixed, Shape, simulate};

pub(crate) struct Search<'a> {
    shapes: &'a [Shape],
    pub(crate) tried: Vec<(Contender, Figures)>,
}

/// What a search makes least.
pub(crate) type Aim = fn(&Figures) -> f64;

fn times<const N: usize>(seconds: [f64; N]) -> [Duration; N] {
    seconds.map(Duration::from_secs_f64)
}

fn or_none<T>(values: impl IntoIterator<Item = T>) -> impl Iterator<Item = Option<T>> {
    values.into_iter().map(Some).chain([None])
}

impl<'a> Search<'a> {
    /// Tries a coarse grid of fixed settings.
    pub(crate) fn of_fixed(shapes: &'a [Shape]) -> Self {
        let mut search = Self { shapes, tried: Vec::new() };
        for timeout in times([1.0, 3.0, 10.0]) {
            for hedge in or_none(times([0.3, 1.5])) {
                for breaker in or_none(times([10.0])) {
                    for (first, retry) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                        let fixed = Fixed { first, timeout, retry, hedge, breaker, ..Fixed::PLAIN };
                        search.attempt(Contender::Fixed(fixed));
                    }
                }
            }
        }
        search
    }

    /// Tries LiteLLM's rules with each of several timeouts, its own default among them.
    pub(crate) fn of_litellm(shapes: &'a [Shape]) -> Self {
        let mut search = Self { shapes, tried: Vec::new() };
        for limit in times([1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 600.0]) {
            search.attempt(Contender::LiteLlm(limit));
        }
        search
    }

    /// The best so far, after changing one of its options at a time for as long as that helps.
    pub(crate) fn best(&mut self, aim: Aim) -> Contender {
        loop {
            let best = self.leader(aim);
            if let Contender::Fixed(fixed) = best {
                neighbours(fixed).into_iter().for_each(|next| self.attempt(Contender::Fixed(next)));
            }
            if self.leader(aim) == best {
                return best;
            }
        }
    }

    fn leader(&self, aim: Aim) -> Contender {
        self.tried.iter().min_by(|a, b| aim(&a.1).total_cmp(&aim(&b.1))).expect("one was tried").0
    }

    fn attempt(&mut self, contender: Contender) {
        if self.tried.iter().all(|(known, _)| *known != contender) {
            self.tried.push((contender, simulate(contender, self.shapes).figures()));
        }
    }
}

fn neighbours(fixed: Fixed) -> Vec<Fixed> {
    let mut all = vec![Fixed { first: 1 - fixed.first, ..fixed }];
    let timeouts = times([0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0]);
    all.extend(timeouts.map(|timeout| Fixed { timeout, ..fixed }));
    all.extend([0, 1, 2].map(|retry| Fixed { retry, ..fixed }));
    all.extend(or_none(times([0.1, 0.3, 0.7, 1.5, 3.0])).map(|hedge| Fixed { hedge, ..fixed }));
    all.extend(or_none(times([3.0, 10.0, 30.0])).map(|breaker| Fixed { breaker, ..fixed }));
    let breaker = fixed.breaker.or(Some(Duration::from_secs(10)));
    all.extend(or_none(times([0.3, 0.7, 1.5, 3.0])).map(|slow| Fixed { slow, breaker, ..fixed }));
    all.extend(or_none([8, 32]).map(|concurrency| Fixed { concurrency, ..fixed }));
    all
}
