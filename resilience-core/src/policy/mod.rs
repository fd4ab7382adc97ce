//! The policies around an attempt. Tools, models, `verify` and compensations all use these.

mod attempts;
mod breaker;
mod race;
mod retry;
mod state;
mod throttle;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use attempts::Attempts;
pub(crate) use breaker::Breaker;
pub(crate) use race::{contain, contain_call};
pub(crate) use retry::{Budget, Retry};
pub(crate) use state::CallState;
pub use state::{Observer, Waits};
pub(crate) use throttle::Throttle;

/// The limit of one attempt where none is stated.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// The longest that a call without a deadline waits because someone else says so.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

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
