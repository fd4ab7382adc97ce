//! JSON text: the strict tokens that both readers share, and the lenient parser.

mod document;
mod lenient;
pub(super) mod number;
mod quoted;
pub(super) mod string;
mod tree;

pub(super) use document::{Document, strip_token};
pub(super) use tree::{Json, Member, Spelling, Text};

/// Why text has no single reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flaw {
    CutOff,
    TooDeep,
    SeveralCalls,
    TrailingText,
    ConflictingKey,
    AmbiguousEscape,
    /// Names what should have come instead.
    Expected(&'static str),
}

#[derive(Debug)]
pub(super) struct SyntaxError {
    pub(super) flaw: Flaw,
    pub(super) path: String,
}

impl From<Flaw> for SyntaxError {
    fn from(flaw: Flaw) -> Self {
        Self { flaw, path: String::new() }
    }
}
