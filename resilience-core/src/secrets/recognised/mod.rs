//! Credentials that are known by their shape or their place. A result loses only these, so
//! precision comes first.
//!
//! Two quick passes find the places that are worth a closer look: long runs of a key's characters,
//! and a few keywords. No closer look reads far without moving the pass on, so the time is linear.

mod assigned;
mod colours;
mod commands;
mod exempt;
mod harmless;
mod headers;
mod names;
mod pem;
mod prefixes;
mod syntax;
mod tokens;
mod urls;
mod values;

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};

pub(super) use self::harmless::is_harmless;
pub(super) use self::values::{is_argument, is_code, looks_random};
use super::span::Span;

/// Nothing shorter holds both a keyword and a value.
const SHORTEST_BYTES: usize = 8;
/// The searcher's vector code needs about this much text, and its other code is slow.
const VECTOR_BYTES: usize = 24;

/// Looks at the keyword in this span, adds what it finds, and says where the pass goes on.
type Reader = fn(&str, Span, &mut Vec<Span>) -> usize;

/// A part of a word covers several spellings of it. The search goes by the first three bytes, so
/// these should be rare. It is fastest with 33 to 64 keywords.
#[rustfmt::skip]
const KEYWORDS: &[(&[&str], Reader)] = &[
    (&["ssw", "ssph", "pass\"", "_pass", "PASS", "pwd", "Pwd", "PWD", "_PW"], assigned::read),
    (&["_PAT", "PAT_", "_pat"], assigned::read),
    (&["cret", "CRET", "oken", "OKEN", "key", "Key", "KEY"], assigned::read),
    (&["uth", "UTH", "credential", "Credential", "okie"], assigned::read),
    (&["Bearer ", "bearer "], headers::read_bearer),
    (&["://", ":\\/"], urls::read),
    (&["@tcp("], urls::read_go_address),
    (&["PRIVATE KEY"], pem::read),
    (&["mysql", "iadb", "sshpass ", "-cli ", "curl ", "gin -"], commands::read),
    (&["IDENTIFIED BY "], assigned::read_sql),
];

static SEARCHER: LazyLock<(AhoCorasick, Vec<Reader>)> = LazyLock::new(|| {
    let each = KEYWORDS.iter().flat_map(|(words, read)| words.iter().map(|word| (*word, *read)));
    let (mut words, readers): (Vec<_>, _) = each.unzip();
    words.extend(colours::SIGNS);
    let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words);
    (searcher.expect("the keywords are few and short"), readers)
});

pub(super) fn find(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    if text.len() >= SHORTEST_BYTES {
        tokens::find(text, &mut spans);
        if read_keywords(text, &mut spans) {
            colours::find_without(text, &mut spans, |plain, spans| {
                tokens::find(plain, spans);
                read_keywords(plain, spans);
            });
        }
    }
    if !spans.is_empty() {
        exempt::spare_links(text, &mut spans);
    }
    spans
}

/// Also says whether the text has colour codes.
fn read_keywords(text: &str, spans: &mut Vec<Span>) -> bool {
    let (searcher, readers) = &*SEARCHER;
    let mut padded = [0; VECTOR_BYTES];
    let haystack = match padded.get_mut(..text.len()) {
        Some(start) => {
            start.copy_from_slice(text.as_bytes());
            &padded
        }
        None => text.as_bytes(),
    };
    let (mut at, mut is_coloured) = (0, false);
    while let Some(found) = searcher.find(Input::new(haystack).range(at..)) {
        let reader = readers.get(found.pattern().as_usize());
        is_coloured |= reader.is_none();
        at = reader.map_or(0, |read| read(text, found.range(), spans)).max(found.end());
    }
    is_coloured
}
