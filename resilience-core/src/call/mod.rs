//! The path of one call: resolve the name, read the arguments, apply the policies around the
//! function, and word the outcome.

mod alternatives;
mod approval;
mod attempt;
mod bare;
mod claims;
mod decision;
mod delegated;
mod execution;
mod hiding;
mod invoke;
mod lookup;
mod outcome;
pub(crate) mod pager;
mod path;
mod request;
mod routed;
mod trace;
mod undo;

pub(crate) use delegated::Delegated;
pub use delegated::Handback;
pub use outcome::{Degraded, Outcome, Status};
pub(crate) use request::Call;
