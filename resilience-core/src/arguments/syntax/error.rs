//! Syntax errors that no repair can fix.

/// Why text cannot be parsed unambiguously.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::arguments) enum Flaw {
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
pub(in crate::arguments) struct SyntaxError {
    pub(in crate::arguments) flaw: Flaw,
    pub(in crate::arguments) path: String,
}

impl From<Flaw> for SyntaxError {
    fn from(flaw: Flaw) -> Self {
        Self { flaw, path: String::new() }
    }
}
