//! What the expansions of `#[tool]`, `#[tools]` and `toolbox!` call. None of it is for direct use.

mod typed;

pub use typed::Typed;
