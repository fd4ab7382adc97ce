//! Compares names that a model has restyled or misspelled.

use std::borrow::Cow;

/// Below this similarity a suggestion misleads more than it helps.
const NEAR_ENOUGH: f64 = 0.75;
const LONGEST_COMPARED: usize = 128;

/// The letters of a name without its case and word breaks: `unitPrice` and `unit-price` agree.
///
/// Markdown's `unit\_price` does too. A dash at either end or between digits carries meaning (`A-`, `-1`, `1-2`), and stays.
pub(super) fn unstyled(name: &str) -> impl Iterator<Item = char> {
    let name = name.trim();
    let breaks_words = move |at: usize| match (
        name[..at].trim_end_matches('\\').chars().next_back(),
        name[at + 1..].chars().next(),
    ) {
        (Some(left), Some(right)) => {
            left.is_alphanumeric()
                && right.is_alphanumeric()
                && !(left.is_numeric() && right.is_numeric())
        }
        _ => false,
    };
    name.char_indices()
        .filter(move |&(at, c)| !(matches!(c, '_' | '-' | ' ') && breaks_words(at)))
        .filter(move |&(at, _)| !name[at..].starts_with("\\_"))
        .flat_map(|(_, c)| c.to_lowercase())
}

pub(super) fn same_but_for_style(a: &str, b: &str) -> bool {
    unstyled(a).eq(unstyled(b))
}

/// The item, if there is exactly one.
pub(super) fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

pub(super) fn comparable(name: &str) -> String {
    unstyled(name).take(LONGEST_COMPARED).collect()
}

/// The candidates that resemble `name`, nearest first. Each comes with its [`comparable`] form.
pub(super) fn nearest<'a>(
    name: &str,
    candidates: impl Iterator<Item = (&'a str, impl AsRef<str>)>,
) -> Vec<&'a str> {
    let name = comparable(name);
    let similarity = |candidate: &str| {
        let is_part = name.len().min(candidate.len()) > 2
            && (name.contains(candidate) || candidate.contains(&name));
        strsim::jaro_winkler(&name, candidate).max(if is_part { NEAR_ENOUGH } else { 0.0 })
    };
    let mut near: Vec<_> = candidates
        .map(|(c, form)| (similarity(form.as_ref()), c))
        .filter(|(score, _)| *score >= NEAR_ENOUGH)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().map(|(_, candidate)| candidate).collect()
}

/// At most `bytes` of `text`, marked if it was cut.
pub(super) fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    const MARK: &str = "…";
    match bytes.checked_sub(MARK.len()) {
        _ if text.len() <= bytes => text.into(),
        Some(kept) => [&text[..text.floor_char_boundary(kept)], MARK].concat().into(),
        None => "".into(),
    }
}
