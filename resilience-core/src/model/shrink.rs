//! Shortens tool results in a request that overflows the model's context. The transcript stays whole.

use std::borrow::Cow;

use super::{Message, Reply, ToolResult};

/// The bytes kept at each level: of earlier results, and of those that the model has not read yet.
const LEVELS: [(usize, usize); 5] =
    [(usize::MAX, usize::MAX), (2000, usize::MAX), (100, usize::MAX), (100, 16_000), (100, 2000)];

/// Feedback keeps this much at least, since its end may say that a write is in doubt.
const FEEDBACK: usize = 2500;

/// An image takes about as many tokens as a text of this many bytes.
const IMAGE: usize = 6000;

/// Each message with the number of bytes that are kept of it, if it is a result that gets cut.
fn cuts(messages: &[Message], level: usize) -> impl Iterator<Item = (&Message, Option<usize>)> {
    let (earlier, latest) = LEVELS[level.min(LEVELS.len() - 1)];
    let last_turn =
        messages.iter().rposition(|message| !matches!(message, Message::Tool(_))).unwrap_or(0);
    messages.iter().enumerate().map(move |(index, message)| {
        let Message::Tool(result) = message else { return (message, None) };
        let keep = if index > last_turn { latest } else { earlier };
        let keep = if result.is_error { keep.max(FEEDBACK) } else { keep };
        // Cut only if that saves more than the note about the cut adds.
        let size = result.text.len() + result.images.len() * IMAGE;
        (message, (size > keep.saturating_add(100)).then_some(keep))
    })
}

/// The next level that makes the request shorter.
pub(super) fn next_level(messages: &[Message], level: usize) -> Option<usize> {
    let kept = |level| cuts(messages, level).map(|(_, keep)| keep);
    (level + 1..LEVELS.len()).find(|next| kept(*next).ne(kept(level)))
}

pub(super) fn shrink(messages: &[Message], level: usize) -> Cow<'_, [Message]> {
    if level == 0 {
        return Cow::Borrowed(messages);
    }
    let shorten = |(message, keep): (&Message, Option<usize>)| match (message, keep) {
        (Message::Tool(result), Some(keep)) => Message::Tool(shortened(result, keep)),
        // Signed reasoning is bound to the history before it, which has now changed.
        (Message::Assistant(reply), _) => {
            Message::Assistant(Reply { native: None, ..reply.clone() })
        }
        _ => message.clone(),
    };
    cuts(messages, level).map(shorten).collect()
}

fn shortened(result: &ToolResult, keep: usize) -> ToolResult {
    let ToolResult { id, name, text, is_error, images } = result;
    let (length, shown) = (text.len(), images.len().min(keep / IMAGE));
    let mut text = if length > keep {
        let start = &text[..text.floor_char_boundary(keep / 2)];
        let end = &text[text.ceil_char_boundary(length - keep / 2)..];
        format!("{start}\n[Shortened from {length} bytes to fit the context.]\n{end}")
    } else {
        text.clone()
    };
    if shown < images.len() {
        text.push_str("\n[Images were left out to fit the context.]");
    }
    let images = images[..shown].to_vec();
    ToolResult { id: id.clone(), name: name.clone(), text, is_error: *is_error, images }
}
