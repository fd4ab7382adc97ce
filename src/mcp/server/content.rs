//! A tool's result in content blocks.

use data_encoding::BASE64;
use rmcp::model::{ContentBlock, ResourceContents};
use serde::{Deserialize, Serialize};

/// A tool's result that holds more than text. A [`Server`](super::Server) sends its parts as
/// content blocks, and any other caller reads them as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Content {
    #[serde(rename = "resilience/content")]
    pub(super) blocks: Vec<ContentBlock>,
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
