//! The behaviour behind `resilience` that needs neither network nor disk. Use it through that crate.
//!
//! Imports run one way: `agent` → `run` → `tool`, `model` → `policy`, `arguments` → `error`.

pub mod arguments;

pub mod error;

#[doc(hidden)]
pub mod declare;

pub mod agent;
pub mod event;
pub mod id;
pub mod model;
mod policy;
pub mod run;
mod secrets;
mod sync;
pub mod telemetry;
pub mod time;
pub mod tool;

pub use policy::{Observer, Waits};
pub use resilience_rules::Hold;
pub use sync::BoxFuture;
