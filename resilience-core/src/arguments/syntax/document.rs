//! Finds the one value in text that also holds fences, special tokens or repeats of it.

use super::lenient::Parser;
use super::{Flaw, Json, SyntaxError, Text, string};
use crate::arguments::RepairKind;
use crate::arguments::limits::DEPTH_CEILING;

const LONGEST_TOKEN: usize = 64;
/// Words that the tags of chat templates are made of, as in `</tool_call>` and `<end_of_turn>`.
const TAG_WORDS: [&str; 14] = [
    "tool",
    "call",
    "function",
    "invoke",
    "arg",
    "args",
    "arguments",
    "parameter",
    "parameters",
    "json",
    "turn",
    "s",
    "eos",
    "think",
];
/// Mistral's tokens, which have square brackets.
const BRACKETED_TOKENS: [&str; 2] = ["[TOOL_CALLS]", "[ARGS]"];
/// The words that chat templates put after a special token.
const CHANNELS: [&str; 5] = ["assistant", "commentary", "analysis", "final", "json"];

/// A parsed value, and the repairs that parsing it needed.
#[derive(Clone)]
pub(in crate::arguments) struct Document {
    pub(in crate::arguments) value: Json,
    pub(in crate::arguments) repairs: Vec<RepairKind>,
}

impl Document {
    pub(in crate::arguments) fn parse(text: &Text, levels: usize) -> Result<Self, SyntaxError> {
        if let Some(unescaped) = escaped_once_too_often(text) {
            let mut document = Self::parse(&unescaped.into(), levels)?;
            document.repairs.push(RepairKind::Encoded);
            return Ok(document);
        }
        let mut parser = Parser::new(text);
        skip_wrapping(&mut parser);
        let mut value = parser.value(levels)?;
        loop {
            skip_wrapping(&mut parser);
            match parser.peek() {
                None => return Ok(Self { value, repairs: parser.repairs }),
                Some('}' | ']') => parser.skip_to(&parser.rest()[1..], RepairKind::ExtraBracket),
                // Streams repeat the arguments, or start with an empty object as a placeholder.
                Some('{') => {
                    let next = parser.value(levels)?;
                    if value.is_empty_object() {
                        value = next;
                    } else if !next.is_empty_object() && !next.means(&value) {
                        return Err(Flaw::SeveralCalls.into());
                    }
                    parser.note(RepairKind::Duplicate);
                }
                Some(_) => return Err(Flaw::TrailingText.into()),
            }
        }
    }
}

impl Json {
    /// The value that begins at this position of `text`.
    pub(in crate::arguments) fn at(text: &Text, start: usize) -> Option<Self> {
        Parser::new(&text.slice(start..text.len())).value(DEPTH_CEILING).ok()
    }
}

/// The object in `{\"a\": 1}`, which is a JSON string that lost its outer quotes.
fn escaped_once_too_often(text: &str) -> Option<String> {
    let text = Some(text.trim()).filter(|text| text.starts_with("{\\\""))?;
    let (unescaped, end) = string::unescape(&[text, "\""].concat(), 0)?;
    (end > text.len()).then_some(unescaped)
}

fn skip_wrapping(parser: &mut Parser<'_>) {
    loop {
        match (parser.peek(), strip_token(parser.rest())) {
            (_, Some(rest)) => parser.skip_to(rest, RepairKind::SpecialToken),
            (Some('`'), _) => parser.skip_to(strip_fence(parser.rest()), RepairKind::CodeFence),
            _ => return,
        }
    }
}

fn strip_fence(text: &str) -> &str {
    const LANGUAGES: [&str; 8] =
        ["jsonc", "json5", "json", "javascript", "js", "python", "tool_code", "tool_call"];
    let rest = text.trim_start_matches('`');
    let after = |language: &&str| {
        let (label, after) = rest.split_at_checked(language.len())?;
        label.eq_ignore_ascii_case(language).then_some(after)
    };
    LANGUAGES.iter().find_map(after).unwrap_or(rest)
}

/// What follows a leading token of a chat template, such as `</tool_call>` or `<|channel|>final`.
pub(in crate::arguments) fn strip_token(text: &str) -> Option<&str> {
    let bracketed = || BRACKETED_TOKENS.iter().find_map(|token| text.strip_prefix(token));
    let Some(after_tag) = strip_tag(text) else { return bracketed() };
    let mut rest = after_tag;
    while let Some(after) = CHANNELS.iter().find_map(|word| rest.trim_start().strip_prefix(word)) {
        rest = after;
    }
    // A tool's name may start with a channel's name.
    let is_inside_word = rest.starts_with(|c: char| c.is_alphanumeric() || "_-.".contains(c));
    Some(if is_inside_word { after_tag } else { rest })
}

fn strip_tag(text: &str) -> Option<&str> {
    let text = text.strip_prefix('<')?;
    let end = text.bytes().take(LONGEST_TOKEN).position(|byte| byte == b'>')?;
    let name = text[..end].trim_start_matches('/');
    let is_one_word = name.chars().all(|c| c.is_alphanumeric() || "|｜▁_:-/".contains(c));
    let is_known = name.contains(['|', '｜'])
        || name.split(['_', ':', '-']).any(|word| TAG_WORDS.contains(&word));
    (is_one_word && is_known).then(|| &text[end + 1..])
}
