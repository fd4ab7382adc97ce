//! Reads values out of text that goes on after them.

use super::Text;
use super::lenient::Parser;
use crate::arguments::DEPTH_CEILING;

/// Text with JSON values somewhere in it.
pub(crate) struct Embedded(Text);

impl Embedded {
    pub(crate) fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// The value that starts at byte `start`, as strict JSON, and the byte after its end.
    pub(crate) fn value_at(&self, start: usize) -> Option<(String, usize)> {
        let tail = self.0.slice(start..self.0.len());
        let mut parser = Parser::new(&tail);
        let value = parser.value(DEPTH_CEILING).ok()?;
        let end = self.0.len() - parser.rest().len();
        Some((value.to_text(end - start), end))
    }
}
