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

pub use resilience_core::event::{Event, EventKind, WaitReason};
pub use resilience_core::id::Id;
pub use resilience_core::time::Timestamp;
pub use resilience_core::tool::{
    Attempt, Backoff, Before, BreakerOptions, BuildError, Context, Defaults, Degraded, Effect,
    OnError, Outcome, Output, Policy, Rate, Status, Tool, ToolBuilder, Toolbox, Undo, Verdict,
};

#[cfg(feature = "providers")]
pub mod providers;
