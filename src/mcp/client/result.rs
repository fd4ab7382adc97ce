//! The result of `tools/call` as a tool's own.

use std::borrow::Cow;

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::model::Image;
use crate::{Output, ToolError};

/// Structured content where the text only repeats it, and otherwise the text.
pub(super) fn read(result: CallToolResult) -> Result<Output, ToolError> {
    let text = result.content.iter().map(words).collect::<Vec<_>>().join("\n");
    let repeats = |data: &Value| serde_json::from_str(&text).is_ok_and(|read: Value| read == *data);
    let value = match result.structured_content {
        Some(data) if text.is_empty() || repeats(&data) => data,
        Some(data) if !is_wrapper(&data) => format!("{text}\n{data}").into(),
        _ => text.into(),
    };
    match (result.is_error, value) {
        // Its author wrote it for the model, so it is a plain message.
        (Some(true), Value::String(text)) => Err(text.into()),
        (Some(true), data) => Err(data.to_string().into()),
        (_, value) => {
            Ok(Output::new(value)?
                .with_images(result.content.into_iter().filter_map(image).collect()))
        }
    }
}

fn image(block: ContentBlock) -> Option<Image> {
    match block {
        ContentBlock::Image(image) => {
            Some(Image::Base64 { media_type: image.mime_type, data: image.data })
        }
        _ => None,
    }
}

/// The Python SDK repeats a result that is not an object as `{"result": ...}`.
fn is_wrapper(data: &Value) -> bool {
    data.as_object().is_some_and(|fields| fields.len() == 1 && fields.contains_key("result"))
}

/// Base64 would only fill the model's context. Images travel beside the text.
fn words(block: &ContentBlock) -> Cow<'_, str> {
    let left_out = |what: &str| format!("[Not shown: {what}]").into();
    match block {
        ContentBlock::Text(block) => block.text.as_str().into(),
        ContentBlock::Image(image) => format!("[{}]", image.mime_type).into(),
        ContentBlock::Audio(audio) => left_out(&audio.mime_type),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                format!("[{uri}]\n{text}").into()
            }
            ResourceContents::BlobResourceContents { uri, .. } => left_out(uri),
            _ => left_out("a resource"),
        },
        ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri).into(),
        _ => left_out("content of another kind"),
    }
}
