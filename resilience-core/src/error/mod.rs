//! Failures, their classification, and what may be said about them.

mod chain;
mod classify;
#[doc(hidden)]
pub mod derive;
#[doc(hidden)]
pub mod dispatch;
mod feedback;
mod foreign;
mod http;
mod record;
mod scrub;
mod text;
mod tool_error;

pub use classify::Classify;
#[cfg(feature = "reqwest")]
pub use foreign::ResponseExt;
pub use record::{Severity, SignalRecord, SuggestedAction};
pub use resilience_rules::Signal;
pub use scrub::{register_secret, scrub_secrets};
pub use tool_error::ToolError;
