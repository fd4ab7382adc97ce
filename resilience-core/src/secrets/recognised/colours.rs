//! A terminal's colour codes, which `grep --color` puts in the middle of a name or a key.

use super::syntax::split_while;
use crate::secrets::span::Span;

/// Coloured text has one of these, if only to reset the colour. The last two are escaped.
pub(super) const SIGNS: [&str; 5] = ["\u{1b}[0", "\u{1b}[m", "\u{1b}[3", "1b[", "1B["];

/// Has `find` search `text` without its codes, and adds the places in `text` of what it found.
pub(super) fn find_without(text: &str, spans: &mut Vec<Span>, find: impl Fn(&str, &mut Vec<Span>)) {
    // Each piece between two codes, by where it starts in the plain text and in `text`.
    let (mut plain, mut pieces, mut copied) = (String::new(), vec![(0, 0)], 0);
    for (bracket, _) in text.match_indices('[') {
        let Some(before) = before_escape(&text[copied..bracket]) else { continue };
        let (_, rest) =
            split_while(&text[bracket + 1..], |byte| byte.is_ascii_digit() || byte == b';');
        let Some(rest) = rest.strip_prefix(['m', 'K']) else { continue };
        plain.push_str(before);
        copied = text.len() - rest.len();
        pieces.push((plain.len(), copied));
    }
    plain.push_str(&text[copied..]);
    let mut found = Vec::new();
    find(&plain, &mut found);
    let place = |at: usize| {
        let (start, original) = pieces[pieces.partition_point(|(start, _)| *start <= at) - 1];
        original + at - start
    };
    found.retain(|span| !span.is_empty());
    spans.extend(found.iter().map(|span| place(span.start)..place(span.end - 1) + 1));
}

fn before_escape(text: &str) -> Option<&str> {
    let escaped = ["\\u001b", "\\u001B", "\\x1b"].iter().find_map(|code| text.strip_suffix(code));
    escaped.map(|rest| rest.trim_end_matches('\\')).or_else(|| text.strip_suffix('\u{1b}'))
}
