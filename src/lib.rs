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
pub use resilience_macros::Classify;

pub use resilience_core::event::{Event, EventKind, WaitReason};
pub use resilience_core::id::Id;
pub use resilience_core::time::Timestamp;
pub use resilience_core::tool::{
    Attempt, Backoff, Before, BreakerOptions, BuildError, Context, Defaults, Degraded, Effect,
    OnError, Outcome, Output, Policy, Rate, Status, Tool, ToolBuilder, Toolbox, Undo, Verdict,
};

#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "providers")]
pub mod providers;
#[cfg(any(feature = "mcp", feature = "providers"))]
mod remote;
#[cfg(feature = "rig")]
pub mod rig;

#[cfg(feature = "sqlite")]
pub mod sqlite;

#[cfg(feature = "temporal")]
pub mod temporal;

pub use resilience_core::agent::{
    Agent, AgentBuilder, Answer, Conversation, Guardrail, Rollback, Stopped, StoppedRun, Task,
};
pub use resilience_core::run::{
    Approval, CallError, Decision, Host, Journal, Limit, Report, Run, Runner, Start, Stop,
};
pub use resilience_core::tool::JournalError;

#[doc = include_str!("../docs/tools.md")]
pub use resilience_macros::tool;
pub use resilience_macros::{toolbox, tools};

/// What a model is asked and what it answers, for clients of your own and for tests.
pub mod model {
    pub use resilience_core::model::{
        Capabilities, Image, Message, Model, Native, Reply, Request, ScriptedModel, ToolCall,
        ToolResult, Usage,
    };
}

#[cfg(feature = "testing")]
pub mod testing;

#[doc = include_str!("../docs/telemetry.md")]
pub mod telemetry {
    pub use resilience_core::telemetry::record_content;
}

/// What a [`Journal`] holds.
pub mod journal {
    pub use resilience_core::run::{History, RunRecord, RunStatus, StepKind, StepRecord};
    pub use resilience_core::tool::{Step, Write, WriteState};
}

pub use resilience_core::arguments::{Definition, Dialect};

pub use resilience_core::arguments::{Limits, Repair, RepairKind};

#[cfg(doctest)]
#[doc = include_str!("../docs/arguments.md")]
mod arguments_page {}
