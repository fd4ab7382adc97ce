//! Finds the one value in text that also holds fences, special tokens or repeats of it.

use super::lenient::Parser;
use super::{Flaw, Json, SyntaxError, Text};
use crate::arguments::RepairKind;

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

/// A value, and what it took to read it.
#[derive(Clone)]
pub(in crate::arguments) struct Document {
    pub(in crate::arguments) value: Json,
    pub(in crate::arguments) repairs: Vec<RepairKind>,
}

impl Document {
    pub(in crate::arguments) fn parse(text: &Text, levels: usize) -> Result<Self, SyntaxError> {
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
    const LANGUAGES: [&str; 9] =
        ["jsonc", "json5", "json", "JSON", "javascript", "js", "python", "tool_code", "tool_call"];
    let rest = text.trim_start_matches('`');
    LANGUAGES.iter().find_map(|language| rest.strip_prefix(language)).unwrap_or(rest)
}

/// What follows a leading token of a chat template, such as `<|call|>` or `</tool_call>`.
pub(in crate::arguments) fn strip_token(text: &str) -> Option<&str> {
    let text = text.strip_prefix('<')?;
    let end = text.bytes().take(LONGEST_TOKEN).position(|byte| byte == b'>')?;
    let name = text[..end].trim_start_matches('/');
    let is_one_word = name.chars().all(|c| c.is_alphanumeric() || "|｜▁_:-/".contains(c));
    let is_known = name.contains(['|', '｜'])
        || name.split(['_', ':', '-']).any(|word| TAG_WORDS.contains(&word));
    (is_one_word && is_known).then(|| &text[end + 1..])
}
