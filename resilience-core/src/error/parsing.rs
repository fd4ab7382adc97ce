//! The errors of parsers, which the model reads though nothing classified them.

use std::error::Error;
use std::net::AddrParseError;
use std::num::ParseIntError;

use super::causes::downcast;
use super::message::type_name;
use super::text::display;

/// A string this short is no credential.
const HARMLESS_BYTES: usize = 5;

/// The parsers of other crates cannot be downcast to. They are known by a line and a column, or by
/// their name if they are too small to hold any data.
pub(super) fn is_parse_error(link: &(dyn Error + 'static)) -> bool {
    downcast::<ParseIntError>(link).is_some()
        || downcast::<AddrParseError>(link).is_some()
        || size_of_val(link) <= 1 && type_name(link).starts_with("Parse")
        || names_a_position(&display(link))
}

fn names_a_position(text: &str) -> bool {
    let heading = text.lines().next().unwrap_or_default();
    heading.split(" at line ").skip(1).any(|rest| {
        let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        after_number.trim_start_matches(',').starts_with(" column ")
    })
}

/// A parser quotes its input away from the name that would show it to be a secret: serde a string of
/// the wrong type, and others an excerpt behind a margin.
pub(super) fn without_data(text: &str) -> String {
    let is_excerpt = |line: &&str| {
        line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|')
    };
    let text = Vec::from_iter(text.lines().filter(|line| !is_excerpt(line))).join("\n");
    if let Some((before, rest)) = text.split_once(": string \"")
        && let Some((string, after)) = rest.rsplit_once("\", expected")
        && string.len() > HARMLESS_BYTES
    {
        return format!("{before}: string, expected{after}");
    }
    text
}
