//! The vocabulary of policies, and the rules that the macros and the run-time builder both apply.

mod check;
mod effect;
mod fallback;
mod name;
mod options;
mod parse;
mod routing;
mod secrets;
mod signal;

pub use effect::{Effect, Hold};
pub use fallback::Promise;
pub use name::words;
pub use options::{Backoff, BreakerOptions, Options, Rate, Split, Violation};
pub use parse::{ParseError, parse_duration};
pub use routing::Routing;
pub use secrets::Secrets;
pub use signal::Signal;
