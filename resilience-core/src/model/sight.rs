//! Puts a note in place of a tool's images where they would have the whole request refused.

use std::borrow::Cow;
use std::fmt::Write as _;

use super::{Image, Message};

/// What every provider reads.
const MEDIA_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Anthropic's limit on one image in base64, which is the lowest.
const MAX_BYTES: usize = 5 << 20;

/// Those of a result's `images` that can be sent. `text` gets a note for each other one.
pub(crate) fn showable(images: &[Image], text: &mut String) -> Vec<Image> {
    let mut shown = Vec::new();
    for (number, image) in (1..).zip(images) {
        let flaw = match image {
            Image::Base64 { media_type, .. } if !MEDIA_TYPES.contains(&media_type.as_str()) => {
                "it is not PNG, JPEG, GIF or WebP"
            }
            _ if image.size() == 0 => "it is empty",
            _ if image.size() > MAX_BYTES => "it is too large",
            _ => {
                shown.push(image.clone());
                continue;
            }
        };
        let _ = write!(text, "\n[Image {number} is not shown: {flaw}.]");
    }
    shown
}

/// The conversation for a model that cannot read images.
pub(super) fn without_images(mut messages: Cow<'_, [Message]>) -> Cow<'_, [Message]> {
    let has_images =
        |message: &Message| matches!(message, Message::Tool(result) if !result.images.is_empty());
    if messages.iter().any(has_images) {
        for message in messages.to_mut() {
            if let Message::Tool(result) = message
                && !std::mem::take(&mut result.images).is_empty()
            {
                result
                    .text
                    .push_str("\n[The images are not shown: this model cannot read images.]");
            }
        }
    }
    messages
}
