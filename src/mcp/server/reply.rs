//! An outcome as the result of `tools/call`.

use resilience_core::cut;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::catalog::Entry;
use super::content::Content;
use crate::Outcome;
use crate::model::Image;

/// A shorter string in structured content is never cut, since it may be an id or a path.
const SHORTEST_CUT_STRING: usize = 1000;

const UNFIT: &str = "[The call succeeded, so do not repeat it. Its result is given only as text, \
    because it does not fit the tool's output schema.]";

/// Another server's result on its way through a toolbox, where secrets are hidden in all of it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Whole {
    #[serde(rename = "resilience/result")]
    result: CallToolResult,
}

/// A tool's output that [`of`] turns back into `result`, also once it has been stored.
#[cfg(feature = "cli")]
pub(in crate::mcp) fn whole(mut result: CallToolResult) -> Result<crate::Output, crate::ToolError> {
    if result.is_error == Some(true) {
        return crate::mcp::client::result::read(result);
    }
    // Base64 travels beside the text, where nothing can mistake a part of it for a secret.
    let apart = |(media_type, data): (&String, &mut String)| Image::Base64 {
        media_type: media_type.clone(),
        data: std::mem::take(data),
    };
    let media = result.content.iter_mut().filter_map(media_of).map(apart).collect();
    Ok(crate::Output::new(Whole { result })?.with_images(media))
}

fn media_of(block: &mut ContentBlock) -> Option<(&String, &mut String)> {
    match block {
        ContentBlock::Image(image) => Some((&image.mime_type, &mut image.data)),
        ContentBlock::Audio(audio) => Some((&audio.mime_type, &mut audio.data)),
        _ => None,
    }
}

pub(super) fn of(outcome: &Outcome, tool: &Entry) -> CallToolResult {
    if !outcome.is_success() {
        return failure(outcome.text().to_owned());
    }
    // The value has secrets that the text hides, so nothing is sent from it.
    let uncut = outcome.uncut_text().filter(|_| outcome.is_json()).unwrap_or_default();
    let (note, json) = uncut.rsplit_once('\n').unwrap_or(("", uncut));
    let (mut result, is_untouched) = match serde_json::from_str(json) {
        Ok(Whole { result }) => {
            let is_untouched =
                note.is_empty() && outcome.cut_to().is_none() && !json.contains("[redacted");
            (relayed(result, outcome, note), is_untouched)
        }
        Err(_) => (own(outcome, note, json, tool.listed.output_schema.is_some()), false),
    };
    // A client throws away a success that does not fit, and its model would make the call again.
    if !is_untouched && !tool.admits(result.structured_content.as_ref()) {
        let is_bare = outcome.cut_to().is_none() && serde_json::from_str::<Whole>(json).is_err();
        let bare = match outcome.is_json() {
            true => json,
            false if outcome.degraded().is_some() => {
                outcome.text().split_once("]\n").map_or("", |(_, text)| text)
            }
            false => outcome.text(),
        };
        result.structured_content = is_bare.then(|| tool.wrapped(bare)).flatten();
        if result.structured_content.is_none() {
            result.content.insert(0, ContentBlock::text(UNFIT));
            result.is_error = Some(true);
        }
    }
    result
}

fn relayed(mut result: CallToolResult, outcome: &Outcome, note: &str) -> CallToolResult {
    let blocks = result.content.iter_mut().filter_map(media_of);
    for ((_, place), media) in blocks.zip(outcome.images()) {
        if let Image::Base64 { data, .. } = media {
            place.clone_from(data);
        }
    }
    result.content = shown(result.content, note, outcome.cut_to());
    if let Some((data, limit)) = result.structured_content.as_mut().zip(outcome.cut_to()) {
        cut_strings(data, limit);
        // Strings may take one limit, and the rest another.
        let left_out = cut_lists(data, &mut limit.saturating_mul(2));
        if left_out > 0 {
            let note =
                format!("[The structured result lacks the last {left_out} items of its lists.]");
            result.content.push(ContentBlock::text(note));
        }
    }
    result
}

fn own(outcome: &Outcome, note: &str, json: &str, has_schema: bool) -> CallToolResult {
    // The default limit bounds text alone. A lower one is the author's wish for a small result.
    let tight = outcome.cut_to().filter(|limit| *limit < cut::DEFAULT_LIMIT);
    if let (Ok(Content { blocks }), None) = (serde_json::from_str(json), tight) {
        return CallToolResult::success(shown(blocks, note, outcome.cut_to()));
    }
    let text = ContentBlock::text(outcome.text());
    let images = outcome.images().iter().map(image_block);
    let mut result = CallToolResult::success([text].into_iter().chain(images).collect());
    // Some clients show only structured content, which lacks the note. A schema promises it, though.
    if json.starts_with('{') && (has_schema || note.is_empty() && tight.is_none()) {
        result.structured_content = serde_json::from_str(json).ok();
    }
    if let Some((data, limit)) = result.structured_content.as_mut().zip(tight) {
        cut_strings(data, limit);
    }
    result
}

/// The blocks with their text bounded, after any note such as a fallback's.
fn shown(mut blocks: Vec<ContentBlock>, note: &str, limit: Option<usize>) -> Vec<ContentBlock> {
    if let Some(limit) = limit {
        cut_texts(blocks.iter_mut().filter_map(text_of).collect(), limit, 0);
    }
    if !note.is_empty() {
        blocks.insert(0, ContentBlock::text(note));
    }
    blocks
}

/// Bounds the strings of structured content, and leaves its shape.
fn cut_strings(data: &mut Value, limit: usize) {
    let (mut strings, mut pending) = (Vec::new(), vec![data]);
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => strings.push(text),
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.values_mut()),
            _ => {}
        }
    }
    cut_texts(strings, limit, SHORTEST_CUT_STRING);
}

/// Ends each list once `room` is used up, after one item at least. Gives the number of items left out.
fn cut_lists(data: &mut Value, room: &mut usize) -> usize {
    let mut left_out = 0;
    match data {
        Value::Array(items) => {
            let last = items.iter_mut().position(|item| {
                left_out += cut_lists(item, room);
                *room == 0
            });
            left_out += last.map_or(0, |last| items.drain(last + 1..).count());
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                *room = room.saturating_sub(name.len() + r#""":"#.len());
                left_out += cut_lists(field, room);
            }
        }
        plain => *room = room.saturating_sub(plain.to_string().len() + 1),
    }
    left_out
}

/// Shares `limit` among `texts`, with at least `floor` for each. What a short one leaves goes to the longer ones.
fn cut_texts(mut texts: Vec<&mut String>, mut limit: usize, floor: usize) {
    texts.sort_by_key(|text| text.len());
    for (left, text) in (1..=texts.len()).rev().zip(texts) {
        let share = text.len().min(floor.max(limit / left));
        limit = limit.saturating_sub(share);
        if let Some(shown) = cut::middle(text, 0..text.len(), share) {
            *text = shown;
        }
    }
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
