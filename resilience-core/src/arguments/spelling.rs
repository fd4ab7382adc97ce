//! Compares names that a model has restyled or misspelled.

use std::borrow::Cow;
use std::cmp::Reverse;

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
    by_similarity(&comparable(name), candidates).into_iter().map(|(_, near)| near).collect()
}

fn by_similarity<T>(
    name: &str,
    candidates: impl Iterator<Item = (T, impl AsRef<str>)>,
) -> Vec<(f64, T)> {
    let similarity = |candidate: &str| {
        let is_part = name.len().min(candidate.len()) > 2
            && (name.contains(candidate) || candidate.contains(name));
        strsim::jaro_winkler(name, candidate).max(if is_part { NEAR_ENOUGH } else { 0.0 })
    };
    let mut near: Vec<_> = candidates
        .map(|(c, form)| (similarity(form.as_ref()), c))
        .filter(|(score, _)| *score >= NEAR_ENOUGH)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near
}

/// Any number of names, each as the set of its pairs of letters and in its [`comparable`] form.
#[derive(Debug)]
pub(super) struct Spellings(Vec<(u128, String)>);

impl Spellings {
    /// Comparing is slow, so only this many are: those that share the most pairs with the name.
    const COMPARED: usize = 12;

    pub(super) fn new(names: &[String]) -> Self {
        let forms = names.iter().map(|name| comparable(name));
        Self(forms.map(|form| (pairs(&form), form)).collect())
    }

    /// The similarity and the position of the names that resemble `name`, nearest first.
    pub(super) fn near(&self, name: &str) -> Vec<(f64, usize)> {
        let name = comparable(name);
        let own = pairs(&name);
        let overlap =
            |other: u128| 1024 * (own & other).count_ones() / (own | other).count_ones().max(1);
        let mut likeliest =
            Vec::from_iter(self.0.iter().map(|(other, _)| Reverse(overlap(*other))).zip(0..));
        if likeliest.len() > Self::COMPARED {
            likeliest.select_nth_unstable(Self::COMPARED);
            likeliest.truncate(Self::COMPARED);
            likeliest.sort_unstable();
        }
        by_similarity(
            &name,
            likeliest.into_iter().map(|(_, index): (_, usize)| (index, &self.0[index].1)),
        )
    }
}

/// One of 128 bits for each pair of neighbouring bytes.
fn pairs(name: &str) -> u128 {
    let bit = |pair: &[u8]| {
        (u32::from(pair[0]) << 8 | u32::from(pair[1])).wrapping_mul(0x9e37_79b1) >> 25
    };
    name.as_bytes().windows(2).fold(0, |set, pair| set | 1 << bit(pair))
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
