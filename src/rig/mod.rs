//! [rig](https://docs.rs/rig/0.44) in both directions: [`AgentBuilderExt::toolbox`] gives our tools
//! to a rig agent, and a [`Provider`] gives one of rig's models to ours.

mod failure;
mod hook;
mod provider;
mod run;
mod tools;
mod transcript;

pub use provider::Provider;
pub use run::SharedRun;
pub use tools::AgentBuilderExt;
