//! The macros of `resilience`. Use them through that crate.

#[allow(dead_code)]
mod runtime;
