//! Finds a call in what the model has read. A page or a file may hold one for the model to repeat.

use serde_json::Value;

use super::formats::NAME_KEYS;
use crate::model::{Message, ToolCall};

/// How many calls, and how many words of each, are looked for. Each search reads the conversation.
const MOST: usize = 32;

/// How far from a tool's name the key of an argument is looked for.
const REACH: usize = 256;

const QUOTES: [char; 2] = ['"', '\''];

/// Whether a user or a tool wrote one of these calls, in any format and any spelling.
pub(super) fn is_copied(calls: &[ToolCall], messages: &[Message]) -> bool {
    let (first, rest) = calls.split_at(calls.len().min(MOST));
    let traces = Vec::from_iter(first.iter().map(Trace::of));
    // In a longer run of calls, the rest count as copied if any source names their tool.
    let mut names = Vec::from_iter(rest.iter().map(|call| folded(&call.name)));
    names.sort_unstable();
    names.dedup();
    sources(messages).any(|(source, is_result)| {
        let (plain, source) = (unescaped(source), folded(source));
        names.iter().any(|name| source.contains(name))
            || traces.iter().any(|trace| {
                trace.words.iter().all(|word| plain.contains(word))
                    && trace.is_called_in(&source, is_result)
            })
    })
}

/// What every spelling of a call has in common.
struct Trace {
    name: String,
    keys: Vec<String>,
    words: Vec<String>,
}

impl Trace {
    fn of(call: &ToolCall) -> Self {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let keys = arguments.as_object().into_iter().flat_map(|fields| fields.keys());
        let keys = keys.take(MOST).map(|key| folded(key)).collect();
        let mut words = Vec::new();
        collect_words(&arguments, &mut words);
        Self { name: folded(&call.name), keys, words }
    }

    /// Whether the name stands as it does in a call. `Use "get_weather" for Oslo` is a request.
    fn is_called_in(&self, source: &str, is_result: bool) -> bool {
        let has_keys = self.keys.iter().any(|key| has_key(source, key));
        source.match_indices(&self.name).any(|(start, name)| {
            let (before, after) = (&source[..start], &source[start + name.len()..]);
            let near = source.floor_char_boundary(start.saturating_sub(REACH))
                ..source.floor_char_boundary(start + name.len() + REACH);
            let near = &source[near];
            opens_arguments(after)
                // A user may write `f()` to name a tool, but a tool's result may be planting a call.
                || is_result && self.keys.is_empty() && after.starts_with("()")
                || self.keys.iter().any(|key| has_key(near, key))
                // Without arguments, or after long ones, only the frame shows a call.
                || is_framed(before) && (self.keys.is_empty() || has_keys)
        })
    }
}

/// Whether a user or a tool wrote this very text, give or take spacing and escapes.
pub(super) fn is_verbatim(text: &str, messages: &[Message]) -> bool {
    let squeezed = |text: &str| {
        text.replace("\\n", "").replace(|c: char| c.is_whitespace() || "\\`".contains(c), "")
    };
    let text = squeezed(text.trim_start_matches("```json"));
    sources(messages).any(|(source, _)| squeezed(source).contains(&text))
}

/// Each text that the model has read, and whether a tool wrote it.
fn sources(messages: &[Message]) -> impl Iterator<Item = (&str, bool)> {
    messages.iter().filter_map(|message| match message {
        Message::User { text, .. } => Some((text.as_str(), false)),
        Message::Tool(result) => Some((result.text.as_str(), true)),
        Message::Assistant(_) => None,
    })
}

fn opens_arguments(after: &str) -> bool {
    let rest = after.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit()).trim_start();
    after.starts_with('(') && !after.starts_with("()")
        || ["{", "[args]", "action input"].iter().any(|mark| rest.starts_with(mark))
}

/// Whether `key` stands as in `"key":`, `(key=`, `<key>`, `<parameter=key>` or `name="key"`.
fn has_key(text: &str, key: &str) -> bool {
    text.match_indices(key).any(|(start, _)| {
        let after = text[start + key.len()..].trim_start_matches(QUOTES).trim_start();
        let before = text[..start].trim_end();
        before.trim_end_matches(QUOTES).ends_with("name=")
            || after.starts_with([':', '=', '<', '>'])
                && before.ends_with(['"', '\'', '{', '(', '=', '<', '>'])
    })
}

/// Whether a tag, a token or a key such as `"name":` comes right before a tool's name.
fn is_framed(before: &str) -> bool {
    let before = before.trim_end_matches(QUOTES).trim_end();
    let key = before.strip_suffix(':').and_then(|key| key.trim_end().strip_suffix(QUOTES));
    let labels = ["functions", "defaultapi", "defaultapi:", "call:", "calling tool:", "action:"];
    before.ends_with(['=', '<', '>', '[', ']'])
        || labels.iter().any(|label| before.ends_with(label))
        || key.is_some_and(|key| NAME_KEYS.iter().any(|name| key.ends_with(&folded(name))))
}

/// Lowercase text, with `\u0065`, `\x65` and the entities of HTML's markup read.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = if piece.starts_with('u') { 5 } else { 3 };
        let digits = piece.get(1..end).filter(|_| piece.starts_with(['u', 'x']));
        match digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) {
            Some(code) => {
                // JSON inside JSON doubles the backslash.
                plain.truncate(plain.trim_end_matches('\\').len());
                plain.extend(char::from_u32(code));
                plain += &piece[end..];
            }
            None => plain.extend(["\\", piece]),
        }
    }
    let entities =
        [("&quot;", "\""), ("&#34;", "\""), ("&#39;", "'"), ("&lt;", "<"), ("&gt;", ">")];
    entities.iter().fold(plain.to_ascii_lowercase(), |text, (from, to)| text.replace(from, to))
}

/// Text in which `sendEmail`, `Send_Email` and `send-email` read the same, as do `\"` and `"`.
fn folded(text: &str) -> String {
    unescaped(text).replace("\\n", " ").replace(['\\', '_', '-', '.'], "")
}

/// ASCII words read the same under any escaping.
fn collect_words(value: &Value, words: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            let text = unescaped(text);
            let found =
                text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            words.extend(found.take(MOST.saturating_sub(words.len())).map(str::to_owned));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_words(item, words)),
        Value::Object(fields) => fields.values().for_each(|field| collect_words(field, words)),
        _ => {}
    }
}
