//! Tools and the path of a call: resolve the name, read the arguments, apply the policies around the
//! function, classify the result, word the outcome.

mod admit;
mod attempt;
mod builder;
mod cache;
mod call;
mod claim;
mod context;
mod custom;
mod defaults;
mod entry;
mod execute;
mod function;
mod hooks;
mod ledger;
mod memory;
mod mount;
mod outcome;
mod record;
mod solo;
mod spec;
mod switch;
mod toolbox;
mod trace;
mod turns;
mod undo;
mod verify;

pub use builder::{BuildError, ToolBuilder};
pub(crate) use call::{Call, Caller};
pub use context::{CallerData, Context};
pub use custom::{Attempt, Policy};
pub use defaults::Defaults;
pub use function::{Function, Output};
pub use hooks::{Before, OnError, Undo, Verdict};
pub(crate) use ledger::settle;
pub use ledger::{Hold, JournalError, Ledger, Step, Write, WriteState};
pub use memory::MemoryLedger;
pub use outcome::{Degraded, Outcome, Status};
pub use resilience_rules::{Backoff, BreakerOptions, Effect, Rate};
pub use spec::Tool;
pub use toolbox::Toolbox;
