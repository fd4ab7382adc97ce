//! A run is one task: an agent's, a user's own loop, or a fixed workflow.
//!
//! Its logic, in [`Run`], awaits nothing but a [`Host`]. A host has a [`Worker`] do what is asked, and
//! remembers the responses, so that running the same logic again resumes the task.

mod actor;
mod approvals;
mod delegation;
mod drain;
mod held;
mod host;
mod identity;
mod local;
mod logic;
mod options;
mod pruning;
mod replay;
mod request;
mod roles;
mod runner;
mod served;
mod step;
mod stop;
mod trace;
mod worker;

pub use actor::{Actor, Role};
pub(crate) use delegation::Delegation;
pub(crate) use held::Held;
pub use host::{Host, Sealed};
pub use local::Local;
pub use logic::Run;
pub(crate) use logic::ToolStep;
pub(crate) use options::{Aim, NewRun, RunOptions};
pub use replay::{Recorded, Replay};
pub use request::{Performed, Request};
pub(crate) use runner::run_options;
pub use runner::{Runner, Start};
pub use step::{Begun, Durable, perform_step};
pub use stop::{CallError, Report, Stop};
pub(crate) use worker::Guard;
pub use worker::{RunContext, Work, Worker};

pub use crate::limit::Limit;
