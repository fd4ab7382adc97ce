//! Credentials that are known by their shape or their place. A result loses only these, so
//! precision comes first.
//!
//! Two quick passes find the places that are worth a closer look: long runs of a key's characters,
//! and a few keywords. No closer look reads far without moving the pass on, so the time is linear.

mod assigned;
mod blocks;
mod colours;
mod commands;
mod defaults;
mod elements;
mod exempt;
mod harmless;
mod headers;
mod jwk;
mod keywords;
mod labels;
mod literals;
mod logins;
mod names;
mod pem;
mod pgpass;
mod prefixes;
mod signs;
mod syntax;
mod tokens;
mod urls;
mod values;

pub(super) use self::harmless::is_harmless;
pub(super) use self::values::{is_argument, is_code, is_numbered_variable, looks_random};
use super::span::Span;

/// Nothing shorter holds both a keyword and a value.
const SHORTEST_BYTES: usize = 8;

pub(super) fn find(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    if text.len() >= SHORTEST_BYTES {
        blocks::read(text, &mut spans);
        if keywords::read(text, &mut spans) {
            colours::find_without(text, &mut spans, |plain, spans| {
                blocks::read(plain, spans);
                keywords::read(plain, spans);
            });
        }
    }
    if !spans.is_empty() {
        exempt::spare_links(text, &mut spans);
    }
    spans
}
