//! A run is one task: an agent's, a user's own loop, or a fixed workflow.
//!
//! Its logic, in [`Run`], awaits nothing but a [`Host`]. A host has a [`Worker`] do what is asked, and
//! remembers the responses, so that running the same logic again resumes the task.

mod host;
mod journal;
mod local;
mod logic;
mod memory;
mod record;
mod replay;
mod runner;
mod session;
mod stop;
mod trace;
mod worker;

pub use host::{Decision, Host, Performed, Request, Response};
pub use journal::{History, Journal, Opening, Store};
pub use local::Local;
pub use logic::Run;
pub(crate) use logic::ToolStep;
pub use record::{RunRecord, RunStatus, StepKind, StepRecord};
pub use replay::{CATCH_UP, Past, Recorded, Replay};
pub(crate) use runner::{RunOptions, run_options};
pub use runner::{Runner, Start};
pub use stop::{Approval, CallError, Limit, Report, Stop};
pub(crate) use worker::Guard;
pub use worker::{Site, Worker};
