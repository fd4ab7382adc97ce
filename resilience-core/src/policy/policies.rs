//! The policies of one tool or model.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::{Breaker, Budget, Learner, Retry, Throttle};

/// The settings and the shared state of one service.
#[derive(Debug, Default)]
pub(crate) struct Policies {
    pub(crate) retry: Retry,
    pub(crate) budget: Option<Budget>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) hedge: Option<Duration>,
    pub(crate) slow: Option<Duration>,
    pub(crate) breaker: Option<Arc<Breaker>>,
    pub(crate) throttle: Option<Throttle>,
    /// Present if an option adapts, or a router picks among this service and others.
    pub(crate) learner: OnceLock<Arc<Learner>>,
}

impl Policies {
    /// What `timeout = auto` between these `bounds` needs, and `hedge = auto` if it `hedges`.
    pub(crate) fn learner(
        bounds: Option<(Duration, Duration)>,
        hedges: bool,
    ) -> OnceLock<Arc<Learner>> {
        if bounds.is_none() && !hedges {
            return OnceLock::new();
        }
        Arc::new(Learner::new(bounds.map(|(min, max)| min..=max), hedges)).into()
    }

    pub(crate) fn learner_for_router(&self) -> Arc<Learner> {
        Arc::clone(self.learner.get_or_init(|| Arc::new(Learner::new(None, false))))
    }
}
