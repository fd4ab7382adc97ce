//! The vocabulary of policies, and the rules that the macros and the run-time builder both apply.

mod effect;
mod options;
mod signal;

pub use effect::Effect;
pub use options::{Backoff, BreakerOptions, Options, Rate, Violation};
pub use signal::Signal;
