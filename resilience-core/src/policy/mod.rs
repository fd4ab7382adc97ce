//! The policies around an attempt. Tools, models, `verify` and compensations all use these.

mod adaptive;
mod attempts;
mod breaker;
mod budget;
mod estimator;
mod policies;
mod race;
mod recent;
mod retry;
mod shift;
mod state;
mod tenant;
mod throttle;

use std::time::Duration;

pub(crate) use adaptive::{Judge, Learner, Past, Pick, Router, Score};
pub(crate) use attempts::{Attempts, Clearance};
pub(crate) use breaker::{Breaker, Health, Key};
pub(crate) use budget::Budget;
pub use estimator::{Estimator, Sample};
pub(crate) use policies::Policies;
pub(crate) use race::{contain, contain_call};
pub(crate) use retry::Retry;
pub(crate) use shift::Shift;
pub(crate) use state::CallState;
pub use state::{Observer, Waits};
pub(crate) use tenant::Tenant;
pub(crate) use throttle::{DEFAULT_QUEUE, Slot, Throttle};

/// The limit of one attempt where none is stated.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
