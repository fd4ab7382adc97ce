//! The result of `tools/call` as a tool's own.

use std::borrow::Cow;
use std::collections::HashSet;

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, ServerResult};
use serde::Deserialize;
use serde_json::Value;

use crate::model::Image;
use crate::{Output, Signal, ToolError};

/// What every provider takes. One image of another type would fail all later requests of a chat.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// The server's answer as a result. A block that cannot be read spoils no other, and leaves no doubt.
pub(in crate::mcp) fn parse(answer: ServerResult) -> Result<CallToolResult, ToolError> {
    let mut answer = match answer {
        ServerResult::CallToolResult(result) => return Ok(result),
        other => serde_json::to_value(other)?,
    };
    let unreadable = || ToolError::new(Signal::Unknown, "the answer is no result").reply_lost();
    let fields = answer.as_object_mut().ok_or_else(unreadable)?;
    let blocks = match fields.remove("content") {
        Some(Value::Array(blocks)) => blocks,
        Some(Value::Null) => Vec::new(),
        Some(block) => vec![block],
        None if fields.keys().all(|key| key == "_meta" || key == "resultType") => Vec::new(),
        None => return Err(unreadable()),
    };
    fields.insert("content".to_owned(), Value::Array(Vec::new()));
    let mut result: CallToolResult = serde_json::from_value(answer).map_err(|_| unreadable())?;
    result.content = blocks.into_iter().map(lenient_block).collect();
    Ok(result)
}

fn lenient_block(mut block: Value) -> ContentBlock {
    ContentBlock::deserialize(&block).unwrap_or_else(|_| {
        if let Some(data) = block.get_mut("data").filter(|data| data.is_string()) {
            *data = left_out("data").into_owned().into();
        }
        ContentBlock::text(block.as_str().map_or_else(|| block.to_string(), str::to_owned))
    })
}

/// Structured content where the text only repeats it, the text where it says all, and otherwise both.
pub(in crate::mcp) fn read(result: CallToolResult) -> Result<Output, ToolError> {
    let CallToolResult { content, mut structured_content, is_error, .. } = result;
    let is_error = is_error == Some(true);
    let parts: Vec<_> = content.iter().map(|block| words(block, !is_error)).collect();
    let text = parts.join("\n");
    if let Some(data) = &mut structured_content {
        leave_out(&content.iter().filter_map(|block| Some(binary(block)?.1)).collect(), data);
    }
    let value = match structured_content.filter(|data| !data.is_null()) {
        Some(data) if text.is_empty() || spells(&text, &data) => data,
        Some(data) if !only_wraps(&data, &text, &parts) => format!("{text}\n{data}").into(),
        _ => text.into(),
    };
    match value {
        // Its author wrote it for the model, so it is a plain message.
        Value::String(text) if is_error => Err(text.into()),
        data if is_error => Err(data.to_string().into()),
        value => Ok(Output::new(value)?.with_images(content.iter().filter_map(image).collect())),
    }
}

fn spells(text: &str, data: &Value) -> bool {
    data == text || serde_json::from_str(text).is_ok_and(|read: Value| read == *data)
}

/// SDKs repeat a result that is no object in one, such as `{"result": ..}`. Python's gives each item
/// of a list a block of its own.
fn only_wraps(data: &Value, text: &str, parts: &[Cow<'_, str>]) -> bool {
    let fields = data.as_object().filter(|fields| fields.len() == 1);
    let Some(inner) = fields.and_then(|fields| fields.get("result").or(fields.get("content")))
    else {
        return false;
    };
    let is_itemised = |items: &Vec<Value>| {
        items.len() == parts.len() && parts.iter().zip(items).all(|(part, item)| spells(part, item))
    };
    spells(text, inner) || inner.as_array().is_some_and(is_itemised)
}

/// Takes out the base64 that structured content repeats from the blocks.
fn leave_out(binaries: &HashSet<&str>, data: &mut Value) {
    match data {
        _ if binaries.is_empty() => {}
        Value::String(text) if !text.is_empty() && binaries.contains(text.as_str()) => {
            *text = "[base64]".to_owned();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| leave_out(binaries, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| leave_out(binaries, field)),
        _ => {}
    }
}

/// The media type and the base64 of a block.
fn binary(block: &ContentBlock) -> Option<(&str, &str)> {
    match block {
        ContentBlock::Image(image) => Some((&image.mime_type, &image.data)),
        ContentBlock::Audio(audio) => Some((&audio.mime_type, &audio.data)),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                Some((mime_type.as_deref().unwrap_or_default(), blob))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The same, if a model can see it.
fn picture(block: &ContentBlock) -> Option<(&'static str, &str)> {
    let (stated, data) = binary(block)?;
    let stated = stated.split(';').next()?.trim().to_ascii_lowercase().replace("/jpg", "/jpeg");
    let media_type = IMAGE_TYPES.into_iter().find(|known| *known == stated)?;
    let in_url = data.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    Some((media_type, in_url.map_or(data, |(_, data)| data))).filter(|(_, data)| !data.is_empty())
}

fn image(block: &ContentBlock) -> Option<Image> {
    let (media_type, data) = picture(block)?;
    Some(Image::Base64 { media_type: media_type.to_owned(), data: data.to_owned() })
}

/// Base64 would only fill the model's context. Images travel beside the text, but not with an error.
fn words(block: &ContentBlock, shows_images: bool) -> Cow<'_, str> {
    let shown = picture(block).filter(|_| shows_images);
    let mention = |what: &str| shown.map_or_else(|| left_out(what), |_| format!("[{what}]").into());
    match block {
        ContentBlock::Text(block) => block.text.as_str().into(),
        ContentBlock::Image(image) => mention(&image.mime_type),
        ContentBlock::Audio(audio) => mention(&audio.mime_type),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                format!("[{uri}]\n{text}").into()
            }
            ResourceContents::BlobResourceContents { uri, .. } => mention(uri),
            _ => left_out("a resource"),
        },
        ContentBlock::ResourceLink(link) => {
            let about = link.description.as_ref().map(|text| format!(" {text}"));
            format!("[{}: {}]{}", link.name, link.uri, about.unwrap_or_default()).into()
        }
        _ => left_out("content of another kind"),
    }
}

fn left_out(what: &str) -> Cow<'static, str> {
    format!("[Not shown: {what}]").into()
}
