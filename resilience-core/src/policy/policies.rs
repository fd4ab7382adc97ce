//! The policies of one tool or model.

use std::sync::Arc;
use std::time::Duration;

use super::{Breaker, Budget, Retry, Throttle};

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
}
