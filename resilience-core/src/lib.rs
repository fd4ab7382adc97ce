//! The behaviour behind `resilience` that needs neither network nor disk. Use it through that crate.
//!
//! Imports run one way, as `docs/architecture.md` shows.

pub mod arguments;

pub mod error;

#[doc(hidden)]
pub mod declare;

pub mod agent;
pub mod approval;
pub mod call;
pub mod choice;
#[doc(hidden)]
pub mod cut;
pub mod event;
pub mod id;
mod image;
pub mod journal;
mod learning;
mod limit;
pub mod model;
pub mod output;
mod policy;
pub mod recovery;
pub mod run;
pub mod secrets;
pub mod store;
mod sync;
pub mod telemetry;
pub mod time;
pub mod tool;
pub mod toolbox;
mod usage;
pub mod write;

pub use policy::{Estimator, Observer, Sample, Waits};
pub use sync::BoxFuture;
