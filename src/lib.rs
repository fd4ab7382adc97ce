//! Tools and agents that survive failure.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

#[cfg(feature = "reqwest")]
pub use resilience_core::error::ResponseExt;
pub use resilience_core::error::{
    Classify, Severity, Signal, SignalRecord, SuggestedAction, ToolError, register_secret,
    scrub_secrets,
};
