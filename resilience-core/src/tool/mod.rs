//! One tool's definition: its function, its options, its hooks and what they are told.

mod blocking;
mod builder;
mod context;
mod custom;
mod function;
mod hooks;
mod restoring;
mod spec;

pub use blocking::run_blocking;
pub use builder::{BuildError, ToolBuilder};
pub(crate) use context::{Caller, OpenWrite};
pub use context::{CallerData, Context};
pub(crate) use custom::AnyPolicy;
pub use custom::{Attempt, Policy};
pub use function::{Arguments, Function, Keys};
pub(crate) use function::{Bound, mismatch};
pub use hooks::{Before, OnError, Undo};
pub use resilience_rules::{Backoff, BreakerOptions, Effect, Hold, Rate, Routing, Secrets};
pub(crate) use restoring::{Conceal, restore};
pub(crate) use spec::Spec;
pub use spec::Tool;
