//! An outcome as the result of `tools/call`.

use data_encoding::BASE64;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Outcome;

/// A tool's result that holds more than text. A [`Server`](super::Server) sends its parts as
/// content blocks, and any other caller reads them as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Content {
    #[serde(rename = "resilience/content")]
    blocks: Vec<ContentBlock>,
}

impl Content {
    /// A result with no parts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.and(ContentBlock::text(text))
    }

    /// Adds a picture, of a type such as `image/png`.
    pub fn image(self, media_type: &str, bytes: &[u8]) -> Self {
        self.and(ContentBlock::image(BASE64.encode(bytes), media_type))
    }

    /// Adds a sound, of a type such as `audio/wav`.
    pub fn audio(self, media_type: &str, bytes: &[u8]) -> Self {
        self.and(ContentBlock::audio(BASE64.encode(bytes), media_type))
    }

    /// Adds the text of the document at `uri`.
    pub fn resource(self, uri: &str, media_type: &str, text: impl Into<String>) -> Self {
        self.and(ContentBlock::resource(
            ResourceContents::text(text, uri).with_mime_type(media_type),
        ))
    }

    fn and(mut self, block: ContentBlock) -> Self {
        self.blocks.push(block);
        self
    }
}

pub(super) fn of(outcome: Outcome) -> CallToolResult {
    if !outcome.is_success() {
        return failure(outcome.into_text());
    }
    let object = outcome.value::<Value>().ok().filter(Value::is_object);
    if let Some(blocks) = object.as_ref().and_then(|object| blocks(object, outcome.text())) {
        return CallToolResult::success(blocks);
    }
    // Text that was cut, or that carries a note, is no longer JSON, and must be read as it is.
    let object = object.filter(|_| is_json(outcome.text()));
    let mut result = CallToolResult::success(vec![ContentBlock::text(outcome.into_text())]);
    result.structured_content = object;
    result
}

/// The parts of a [`Content`] that `text` shows whole, after any note such as a fallback's.
fn blocks(object: &Value, text: &str) -> Option<Vec<ContentBlock>> {
    let Content { blocks } = Content::deserialize(object).ok()?;
    let (note, json) = text.rsplit_once('\n').unwrap_or(("", text));
    let note = (!note.is_empty()).then(|| ContentBlock::text(note));
    is_json(json).then(|| note.into_iter().chain(blocks).collect())
}

pub(super) fn failure(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
