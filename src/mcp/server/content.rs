//! An outcome as the result of `tools/call`.

use data_encoding::BASE64;
use resilience_core::cut;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Outcome;
use crate::model::Image;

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
    // The default limit bounds text alone. A lower one is the author's wish for a small result.
    let limit = outcome.cut_to().filter(|limit| *limit >= cut::DEFAULT_LIMIT);
    let text = limit.and(outcome.uncut_text()).unwrap_or(outcome.text());
    // The value has secrets that the text hides, so nothing is sent from it.
    let is_object = outcome.value::<Value>().is_ok_and(|value| value.is_object());
    if let Some(mut blocks) = is_object.then(|| blocks(text)).flatten() {
        limit.into_iter().for_each(|limit| cut_texts(&mut blocks, limit));
        return CallToolResult::success(blocks);
    }
    // Text that was cut, or that carries a note, is no longer JSON, and must be read as it is.
    let object = is_object.then(|| serde_json::from_str(text).ok()).flatten();
    let mut content: Vec<_> = outcome.images().iter().map(image_block).collect();
    content.insert(0, ContentBlock::text(outcome.into_text()));
    let mut result = CallToolResult::success(content);
    result.structured_content = object;
    result
}

/// The protocol carries only bytes as an image, so any other is left to the client to fetch.
fn image_block(image: &Image) -> ContentBlock {
    match image {
        Image::Base64 { media_type, data } => ContentBlock::image(data, media_type),
        Image::Url(url) => {
            match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
                Some((media_type, data)) => ContentBlock::image(data, media_type),
                None => ContentBlock::text(format!("[image: {url}]")),
            }
        }
    }
}

/// The parts of a [`Content`] that `text` shows whole, after any note such as a fallback's.
fn blocks(text: &str) -> Option<Vec<ContentBlock>> {
    let (note, json) = text.rsplit_once('\n').unwrap_or(("", text));
    let Content { blocks } = serde_json::from_str(json).ok()?;
    let note = (!note.is_empty()).then(|| ContentBlock::text(note));
    Some(note.into_iter().chain(blocks).collect())
}

/// Shares `limit` among the blocks of text. What a short one leaves goes to the longer ones.
fn cut_texts(blocks: &mut [ContentBlock], mut limit: usize) {
    let mut texts: Vec<_> = blocks.iter_mut().filter_map(text_of).collect();
    texts.sort_by_key(|text| text.len());
    for (left, text) in (1..=texts.len()).rev().zip(texts) {
        let share = text.len().min(limit / left);
        limit -= share;
        if let Some(shown) = cut::middle(text, 0..text.len(), share) {
            *text = shown;
        }
    }
}

fn text_of(block: &mut ContentBlock) -> Option<&mut String> {
    match block {
        ContentBlock::Text(block) => Some(&mut block.text),
        ContentBlock::Resource(embedded) => match &mut embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => Some(text),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn failure(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
