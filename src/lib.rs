//! Tools and agents that survive failure.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
