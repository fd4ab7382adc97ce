//! The macros of `resilience`. Use them through that crate.
