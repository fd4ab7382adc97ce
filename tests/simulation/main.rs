//! Seeded conversations under random faults, drops and resumes, judged by the service's own books.
//!
//! `SIMULATION_SCENARIOS=100000 cargo test --test simulation` plays more, and `SIMULATION_SEED`
//! names the first.

mod scenario;
mod simulation;
