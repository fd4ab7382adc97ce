//! Failures, their classification, and what may be said about them.

mod causes;
mod chain;
mod classify;
#[doc(hidden)]
pub mod derive;
#[doc(hidden)]
pub mod dispatch;
mod echo;
mod ending;
mod evidence;
#[cfg(feature = "reqwest")]
mod exchange;
mod feedback;
mod foreign;
mod http;
mod journal;
mod message;
mod parsing;
mod progress;
mod record;
mod registry;
#[cfg(feature = "reqwest")]
mod request_keys;
mod signs;
mod text;
mod tool_error;
mod unstored;

pub use classify::Classify;
pub(crate) use ending::Ending;
#[cfg(feature = "reqwest")]
pub use exchange::{RequestExt, ResponseExt};
pub use journal::{ErrorKind, JournalError};
pub(crate) use progress::{HoldsArguments, Progress};
pub use record::{Severity, SignalRecord, SuggestedAction};
pub use resilience_rules::Signal;
pub use tool_error::ToolError;
