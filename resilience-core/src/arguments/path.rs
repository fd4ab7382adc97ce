//! Places in the arguments, written as `items[2].quantity`.

use super::spelling::clip;

const LONGEST_KEY: usize = 64;

/// One level of a path.
#[derive(Clone, Copy)]
pub(super) enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

impl Segment<'_> {
    /// Prepends this segment to `rest`. Paths are built as an error propagates, so valid input
    /// never builds one.
    pub(super) fn before(self, rest: &str) -> String {
        let dot = if rest.is_empty() || rest.starts_with('[') { "" } else { "." };
        match self {
            Self::Index(index) => format!("[{index}]{dot}{rest}"),
            Self::Key(key) => match clip(key, LONGEST_KEY) {
                key if is_plain(&key) => [&key, dot, rest].concat(),
                key => format!("[{key:?}]{dot}{rest}"),
            },
        }
    }
}

fn is_plain(key: &str) -> bool {
    !key.is_empty()
        && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '$' | '@'))
}
