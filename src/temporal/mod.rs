#![doc = include_str!("../../docs/temporal.md")]

// A run is one workflow, which drives the core's logic and holds the run's ledger. Each call is an
// activity, which hands the request to the core's worker and reaches that ledger through a `Link`.

mod activity;
mod budget;
mod client;
mod feed;
mod flow;
mod handle;
mod host;
mod link;
mod program;
mod rpc;
mod state;
mod wire;
mod worker;
mod workflow;

pub use client::{Client, Start};
pub use handle::Handle;
pub use host::Temporal;
pub use resilience_core::agent::Input as Prompt;
pub use temporalio_client as sdk;
pub use worker::Worker;
