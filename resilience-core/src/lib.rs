//! The behaviour behind `resilience` that needs neither network nor disk. Use it through that crate.
//!
//! Imports run one way: `agent` → `run` → `tool`, `model` → `policy`, `arguments` → `error`.

pub mod arguments;

pub mod error;

#[doc(hidden)]
pub mod declare;
