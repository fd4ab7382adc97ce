//! The size of a message, and its shorter form.

use serde_json::{Map, Value, json};

use crate::cut;
use crate::model::{Image, Message, Reply, ToolCall, ToolResult};

/// What a provider puts around a message or a call.
const FRAME: usize = 40;

/// An image takes about as many tokens as a text of this many bytes.
const IMAGE: usize = 6000;

/// Feedback keeps this much at least, since it says how to mend the call.
const FEEDBACK: usize = 2500;

/// The most that the notes about a cut add.
const NOTES: usize = 160;

/// The bytes that a shortened message keeps of each part.
#[derive(Clone, Copy)]
pub(super) struct Keep {
    /// Of a result, and of a call's arguments.
    pub(super) data: usize,
    /// Of what the user or the model said.
    pub(super) prose: usize,
}

impl Keep {
    pub(super) const ALL: Self = Self { data: usize::MAX, prose: usize::MAX };

    fn of_result(self, result: &ToolResult) -> usize {
        if result.is_error { self.data.max(FEEDBACK) } else { self.data }
    }

    /// No less than the size of what [`apply`](Self::apply) gives.
    pub(super) fn size(self, message: &Message) -> usize {
        let kept = |size: usize, keep: usize| size.min(keep.saturating_add(NOTES));
        FRAME
            + match message {
                Message::User { text, images } => kept(weight(text, images), self.prose),
                Message::Tool(result) => {
                    kept(weight(&result.text, &result.images), self.of_result(result))
                }
                Message::Assistant(reply) => {
                    let call = |call: &ToolCall| FRAME + kept(call.arguments.len(), self.data);
                    kept(reply.text.len(), self.prose) + reply.calls.iter().map(call).sum::<usize>()
                }
            }
    }

    pub(super) fn apply(self, message: &Message) -> Message {
        match message {
            Message::User { text, images } => {
                let (text, images) = content(text, images, self.prose);
                Message::User { text, images }
            }
            Message::Tool(result @ ToolResult { id, name, is_error, .. }) => {
                let (text, images) = content(&result.text, &result.images, self.of_result(result));
                let (id, name) = (id.clone(), name.clone());
                Message::Tool(ToolResult { id, name, text, is_error: *is_error, images })
            }
            Message::Assistant(reply) => {
                let call = |call: &ToolCall| ToolCall {
                    id: call.id.clone(),
                    name: call.name.clone(),
                    arguments: arguments(&call.arguments, self.data),
                };
                Message::Assistant(Reply {
                    text: content(&reply.text, &[], self.prose).0,
                    calls: reply.calls.iter().map(call).collect(),
                    native: reply.native.clone(),
                    ..*reply
                })
            }
        }
    }
}

pub(in crate::model) fn size(messages: &[Message]) -> usize {
    messages.iter().map(|message| Keep::ALL.size(message)).sum()
}

fn weight(text: &str, images: &[Image]) -> usize {
    text.len() + images.iter().map(image_weight).sum::<usize>()
}

/// Large images may overflow by their bytes. That must not pass for a small limit on text.
fn image_weight(image: &Image) -> usize {
    IMAGE.max(image.size() / 32)
}

/// Both ends of `text`. A write that sends the mark between them back is refused.
pub(super) fn ends(text: &str, keep: usize) -> String {
    cut::middle(text, 0..text.len(), keep).unwrap_or_else(|| text.to_owned())
}

fn content(text: &str, images: &[Image], keep: usize) -> (String, Vec<Image>) {
    if weight(text, images) <= keep.saturating_add(NOTES) {
        return (text.to_owned(), images.to_vec());
    }
    let mut room = keep.saturating_sub(text.len());
    let fits =
        |image: &&Image| room.checked_sub(image_weight(image)).map(|left| room = left).is_some();
    let shown: Vec<_> = images.iter().take_while(fits).cloned().collect();
    let note = match shown.len() < images.len() {
        true => "\n[Images were left out to fit the context.]",
        false => "\n[Shortened to fit the context.]",
    };
    (ends(text, keep) + note, shown)
}

/// A JSON object again, in which the short values, such as a path or an id, stay as they are.
fn arguments(json: &str, keep: usize) -> String {
    let limit = keep.saturating_add(NOTES);
    if json.len() <= limit {
        return json.to_owned();
    }
    let mut fields: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
    let share = keep / 2 / fields.len().max(1);
    for value in fields.values_mut() {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if text.len() > share + NOTES / 2 {
            *value = ends(&text, share).into();
        }
    }
    // Escapes can double the text, and many small fields cannot be shortened one by one.
    Some(Value::Object(fields).to_string())
        .filter(|short| short.len() <= limit)
        .unwrap_or_else(|| json!({ "shortened": ends(json, keep / 2) }).to_string())
}
