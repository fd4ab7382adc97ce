//! The record of a repair, which the parser, the fitter and name resolution all produce.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One repair of a call. It holds no values, so it is safe to log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repair {
    /// The repaired place, such as `items[2].quantity`. Empty for the call as a whole and for its
    /// syntax.
    pub path: String,
    /// What was repaired.
    pub kind: RepairKind,
}

/// What a repair did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RepairKind {
    /// The tool's name had another style, a namespace or a special token.
    ToolName,
    /// No text, `null` or `[]` stood for no arguments.
    Empty,
    /// A Markdown fence surrounded the JSON.
    CodeFence,
    /// A token of the chat template came before or after the JSON.
    SpecialToken,
    /// A comment or an unusual space came between tokens.
    Filler,
    /// A comma came before a closing bracket.
    TrailingComma,
    /// A key had no quotes, or a string had single or typographic ones.
    Quotes,
    /// A comma, colon or bracket was full-width.
    Punctuation,
    /// A literal was not JSON's: `True`, `None`, `.5`, `(1, 2)`.
    Literal,
    /// A string held a raw line break or tab.
    ControlCharacter,
    /// A backslash began no escape.
    Backslash,
    /// A brace was doubled or left over.
    ExtraBracket,
    /// A key or the whole object came again with the same value, or beside an empty object.
    Duplicate,
    /// An object or a list came as a string of JSON.
    Encoded,
    /// The arguments came inside `{"arguments": ..}` or the like.
    Wrapper,
    /// A key had another case or word break.
    KeyStyle,
    /// A choice had another case or word break.
    ChoiceStyle,
    /// A number or a boolean came as a string, or an integer came for a string.
    Type,
    /// An integer came as `5.0`.
    WholeNumber,
    /// A date had another layout.
    Date,
    /// A null stood for an absent field.
    Null,
    /// `""`, `"null"` or `"None"` stood for no value.
    Placeholder,
    /// One item came for a list.
    SingleItem,
    /// A map or a tuple came in the form that a provider's schema dialect gives it.
    Dialect,
}

impl From<RepairKind> for Repair {
    fn from(kind: RepairKind) -> Self {
        Self { path: String::new(), kind }
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => self.kind.fmt(f),
            path => write!(f, "{path}: {}", self.kind),
        }
    }
}

impl fmt::Display for RepairKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ToolName => "a restyled tool name",
            Self::Empty => "no arguments",
            Self::CodeFence => "a code fence",
            Self::SpecialToken => "a special token",
            Self::Filler => "a comment or an unusual space",
            Self::TrailingComma => "a trailing comma",
            Self::Quotes => "missing or unusual quotes",
            Self::Punctuation => "full-width punctuation",
            Self::Literal => "a literal that is not JSON",
            Self::ControlCharacter => "a raw control character",
            Self::Backslash => "a stray backslash",
            Self::ExtraBracket => "an extra bracket",
            Self::Duplicate => "a duplicate",
            Self::Encoded => "JSON inside a string",
            Self::Wrapper => "a wrapper around the arguments",
            Self::KeyStyle => "a restyled key",
            Self::ChoiceStyle => "a restyled choice",
            Self::Type => "a value of another type",
            Self::WholeNumber => "an integer written as a float",
            Self::Date => "a date in another layout",
            Self::Null => "a null for an absent field",
            Self::Placeholder => "a placeholder for no value",
            Self::SingleItem => "one item for a list",
            Self::Dialect => "a map or tuple in a provider's form",
        })
    }
}
