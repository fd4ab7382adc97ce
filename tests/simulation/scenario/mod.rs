//! A seeded scenario, and the oracle that judges it. The kill test plays these too.

mod application;
mod books;
mod caller;
mod coverage;
mod oracle;
mod plan;
mod service;
mod tools;
mod world;

pub(crate) use application::play;
pub(crate) use coverage::Coverage;
pub(crate) use oracle::{Violation, audit};
pub(crate) use world::{Sabotage, World};
