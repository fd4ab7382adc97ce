//! Tools and agents that survive failure: the task finishes, nothing happens twice, and no secret
//! reaches the model.
//!
//! | To | Start at | It goes with |
//! |---|---|---|
//! | Make a function a tool | [`macro@tool`], [`macro@tools`] | [`Context`], [`Effect`], [`Hold`], [`OnError`], [`Secrets`] |
//! | Make a tool at run time | [`Tool`] | [`ToolBuilder`], [`Backoff`], [`BreakerOptions`], [`Rate`], [`BuildError`] |
//! | Write its hooks and policies | [`Policy`] | [`Attempt`], [`Output`], [`Before`], [`Verdict`], [`Undo`] |
//! | Say what its errors mean | [`macro@Classify`], [`ToolError`] | [`trait@Classify`], [`Signal`], [`SignalRecord`], [`Severity`], [`SuggestedAction`] |
//! | Gather tools, and call one | [`toolbox!`], [`Toolbox`] | [`Defaults`], [`Limits`], [`Definition`], [`Dialect`] |
//! | See how a call ended | [`Outcome`] | [`Status`], [`Degraded`], [`Repair`], [`RepairKind`] |
//! | Let a model use them | [`Agent`] | [`AgentBuilder`], [`Task`], [`Guardrail`], [`Answer`], [`Conversation`], [`model`] |
//! | Run a workflow, or your own loop | [`Runner`] | [`Start`], [`Run`], [`Host`], [`CallError`], [`Timestamp`] |
//! | Deal with a run that stopped | [`Stop`] | [`Stopped`], [`StoppedRun`], [`Limit`], [`Report`], [`Rollback`] |
//! | Resume runs after a crash or a deploy | [`Agent::recover`] | [`recovery`], [`Agent::shutdown`], [`Journal::close`] |
//! | Approve calls and settle doubts | [`Journal`] | [`Approval`], [`Decision`], [`Id`], [`JournalError`], [`journal`] |
//! | Let timeouts, hedges and routes adapt | [`adaptive`] | [`Toolbox::learn`], [`Agent::score`] |
//! | Follow a run | [`Event`] | [`EventKind`], [`journal::Events`], [`WaitReason`], [`telemetry`] |
//! | Keep secrets from the model | [`register_secret`] | [`unregister_secret`], [`hide_secrets`], [`scrub_secrets`] |
#![cfg_attr(
    feature = "reqwest",
    doc = " | Make HTTP requests in a tool | [`RequestExt`] | [`ResponseExt`] |"
)]
//!
//! Each of the features `providers`, `sqlite`, `postgres`, `temporal`, `mcp`, `rig` and `testing` adds a module of its name.
//! The manual is in the `docs` folder of the repository.

pub use resilience_core::agent::{
    Agent, AgentBuilder, Answer, Conversation, Guardrail, Rollback, Stopped, StoppedRun, Task,
};
pub use resilience_core::approval::{Approval, Decision};
pub use resilience_core::arguments::{Definition, Dialect, Limits, Repair, RepairKind};
pub use resilience_core::call::{Degraded, Outcome, Status};
pub use resilience_core::error::{
    Classify, Severity, Signal, SignalRecord, SuggestedAction, ToolError,
};
#[cfg(feature = "reqwest")]
pub use resilience_core::error::{RequestExt, ResponseExt};
pub use resilience_core::event::{Event, EventKind, WaitReason};
pub use resilience_core::id::Id;
pub use resilience_core::journal::Journal;
pub use resilience_core::output::{Output, Verdict};
pub use resilience_core::run::{CallError, Host, Limit, Report, Run, Runner, Start, Stop};
pub use resilience_core::secrets::{
    hide_secrets, register_secret, scrub_secrets, unregister_secret,
};
pub use resilience_core::time::Timestamp;
pub use resilience_core::tool::{
    Attempt, Backoff, Before, BreakerOptions, BuildError, Context, Effect, Hold, OnError, Policy,
    Rate, Secrets, Tool, ToolBuilder, Undo,
};
pub use resilience_core::toolbox::{Defaults, Toolbox};
pub use resilience_core::write::JournalError;
#[doc = include_str!("../docs/tools.md")]
pub use resilience_macros::tool;
pub use resilience_macros::{Classify, toolbox, tools};
pub use serde_json;

/// What a model is asked and what it answers, for clients of your own and for tests.
pub mod model {
    pub use resilience_core::model::{
        BoxedModel, Capabilities, Image, Message, Model, Native, Price, Reply, Request,
        ScriptedModel, ToolCall, ToolResult, Usage,
    };
    pub use resilience_core::toolbox::Embedder;
}

#[doc = include_str!("../docs/adaptive.md")]
pub mod adaptive {
    pub use resilience_core::choice::{Choice, Reason};
    pub use resilience_core::tool::Routing;
}

/// What a [`Journal`] holds.
pub mod journal {
    pub use resilience_core::agent::StoredConversation;
    pub use resilience_core::error::ErrorKind;
    pub use resilience_core::journal::{
        Events, History, RunRecord, RunStatus, Runs, StepKind, StepRecord, StopReason,
    };
    pub use resilience_core::write::{Step, Write, WriteState};
}

#[doc = include_str!("../docs/stores.md")]
pub mod store {
    pub use resilience_core::store::{Change, Error, Options, Record, Scan, Store, open};
}

#[doc = include_str!("../docs/recovery.md")]
pub mod recovery {
    pub use resilience_core::recovery::{Notice, Recovery};
}

#[doc = include_str!("../docs/telemetry.md")]
pub mod telemetry {
    pub use resilience_core::telemetry::record_content;
}

#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "providers")]
pub mod providers;
#[cfg(feature = "rig")]
pub mod rig;
#[cfg(feature = "sqlite")]
pub mod sqlite;
#[cfg(feature = "temporal")]
pub mod temporal;
#[cfg(feature = "testing")]
pub mod testing;

#[cfg(any(feature = "mcp", feature = "providers"))]
mod remote;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

/// Compiles the examples of the pages that are not some module's documentation.
#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/agents.md")]
    mod agents {}
    #[doc = include_str!("../docs/approval.md")]
    mod approval {}
    #[doc = include_str!("../docs/arguments.md")]
    mod arguments {}
    #[doc = include_str!("../docs/conversations.md")]
    mod conversations {}
    #[doc = include_str!("../docs/errors.md")]
    mod errors {}
    #[doc = include_str!("../docs/growth.md")]
    mod growth {}
    #[doc = include_str!("../docs/integrations.md")]
    mod integrations {}
    #[doc = include_str!("../docs/limits.md")]
    mod limits {}
    #[doc = include_str!("../docs/long-chats.md")]
    mod long_chats {}
    #[doc = include_str!("../docs/policies.md")]
    mod policies {}
    #[doc = include_str!("../docs/recipes.md")]
    mod recipes {}
    #[doc = include_str!("../docs/search.md")]
    mod search {}
    #[doc = include_str!("../docs/secrets.md")]
    mod secrets {}
    #[doc = include_str!("../docs/side-effects.md")]
    mod side_effects {}
    #[doc = include_str!("../docs/streaming.md")]
    mod streaming {}
    #[doc = include_str!("../docs/sub-agents.md")]
    mod sub_agents {}
    #[doc = include_str!("../docs/tasks.md")]
    mod tasks {}
}
