//! Failures, their classification, and what may be said about them.

mod chain;
mod classify;
#[doc(hidden)]
pub mod derive;
#[doc(hidden)]
pub mod dispatch;
mod ending;
mod feedback;
mod foreign;
mod http;
mod progress;
mod record;
mod scrub;
mod text;
mod tool_error;

pub use classify::Classify;
pub(crate) use ending::Ending;
#[cfg(feature = "reqwest")]
pub use foreign::ResponseExt;
pub(crate) use progress::Progress;
pub use record::{Severity, SignalRecord, SuggestedAction};
pub use resilience_rules::Signal;
pub use scrub::{register_secret, scrub_secrets};
pub use tool_error::ToolError;
