//! Finds a call in what the model has read. A page or a file may hold one for the model to repeat.

use serde_json::Value;

use crate::model::{Message, ToolCall};

/// How many calls, and how many words of each, are looked for. Each search reads the conversation.
const MOST: usize = 32;

/// Whether a user or a tool wrote one of these calls, in any format.
pub(super) fn is_copied(calls: &[ToolCall], messages: &[Message]) -> bool {
    let is_copy = |call: &ToolCall| {
        let mut words = Vec::new();
        collect_words(&serde_json::from_str(&call.arguments).unwrap_or_default(), &mut words);
        sources(messages).any(|source| {
            has_call_of(source, &call.name)
                && words.iter().all(|word| source.contains(word.as_str()))
        })
    };
    // In a longer run of calls, the rest count as copied if their tool is called in any source.
    let (first, rest) = calls.split_at(calls.len().min(MOST));
    let mut names = Vec::from_iter(rest.iter().map(|call| call.name.as_str()));
    names.sort_unstable();
    names.dedup();
    first.iter().any(is_copy)
        || names.iter().any(|name| sources(messages).any(|source| has_call_of(source, name)))
}

/// Whether a user or a tool wrote this very text, give or take spacing and escapes.
pub(super) fn is_verbatim(text: &str, messages: &[Message]) -> bool {
    let squeezed = |text: &str| {
        text.replace("\\n", "").replace(|c: char| c.is_whitespace() || "\\`".contains(c), "")
    };
    let text = squeezed(text.trim_start_matches("```json"));
    sources(messages).any(|source| squeezed(source).contains(&text))
}

fn sources(messages: &[Message]) -> impl Iterator<Item = &str> {
    messages.iter().filter_map(|message| match message {
        Message::User { text, .. } => Some(text.as_str()),
        Message::Tool(result) => Some(result.text.as_str()),
        Message::Assistant(_) => None,
    })
}

/// Whether the name stands as it does in a call. "Use get_weather for Oslo" is a request, not a call.
fn has_call_of(source: &str, name: &str) -> bool {
    source.match_indices(name).any(|(start, _)| {
        let after = source[start + name.len()..]
            .trim_start_matches(|c: char| c == ':' || c.is_ascii_digit());
        after.starts_with(['"', '\'', '\\', '(', '>', '&'])
            || ["{", "[", "<", "```", "Action Input"]
                .iter()
                .any(|mark| after.trim_start().starts_with(mark))
    })
}

/// ASCII words read the same under any escaping.
fn collect_words(value: &Value, words: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            let found =
                text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            words.extend(found.take(MOST.saturating_sub(words.len())).map(str::to_owned));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_words(item, words)),
        Value::Object(fields) => fields.values().for_each(|field| collect_words(field, words)),
        _ => {}
    }
}
