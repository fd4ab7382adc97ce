//! What macro expansions refer to. None of it is public API.

pub use resilience_core::declare::*;

pub use resilience_core::__tool_error as tool_error;
pub use resilience_core::error::derive;

/// Lets `#[tools]` mention `tool` whether or not the user has imported it.
pub mod mark {
    pub use resilience_macros::tool;
}
