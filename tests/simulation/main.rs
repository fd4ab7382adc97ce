//! Seeded conversations under random faults, drops and resumes, judged by the service's own books.
//!
//! `SIMULATION_SCENARIOS=100000 cargo test --test simulation` plays more, and `SIMULATION_SEED`
//! names the first.

#[path = "../testing/map.rs"]
mod map;
mod scenario;
mod simulation;
