//! Failures that only repeat what is wrong with a write's arguments, and so show no lost reply.

use std::ops::Range;

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::nfa::noncontiguous::NFA;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::progress::Progress;
use super::text::display;

/// `text` without the arguments that it quotes, of those that are `misleading`.
pub(super) fn without_quotes(text: &str, misleading: impl Fn(&str) -> bool) -> Option<String> {
    let is_quotable = |given: &String| given.len() <= text.len() && misleading(given);
    let quotable = given_strings().into_iter().filter(is_quotable);
    let quotes = covered(text, quotable.flat_map(|given| [format!("{given:?}"), given]))?;
    let (mut rest, mut copied) = (String::new(), 0);
    for quote in quotes {
        rest.extend([&text[copied..quote.start], "_"]);
        copied = quote.end;
    }
    (copied > 0).then(|| rest + &text[copied..])
}

/// The parts of `text` that any of `strings` covers. The automaton is stepped by hand, since its own
/// searches take more than linear time where one string holds another.
fn covered(text: &str, strings: impl Iterator<Item = String>) -> Option<Vec<Range<usize>>> {
    let automaton = NFA::new(strings).ok()?;
    let mut state = automaton.start_state(Anchored::No).ok()?;
    let mut parts = Vec::<Range<usize>>::new();
    for (end, byte) in (1..).zip(text.bytes()) {
        state = automaton.next_state(Anchored::No, state, byte);
        if automaton.is_match(state) {
            // The first match of a state is its longest.
            let mut start = end - automaton.pattern_len(automaton.match_pattern(state, 0));
            while let Some(overlapped) = parts.pop_if(|last| last.end > start) {
                start = start.min(overlapped.start);
            }
            parts.push(start..end);
        }
    }
    Some(parts)
}

/// Whether one of the arguments is broken JSON that gives this very error.
pub(super) fn is_from_an_argument(error: &serde_json::Error) -> bool {
    let fails_alike = |given: &str| {
        serde_json::from_str::<IgnoredAny>(given).is_err_and(|own| {
            (own.classify(), own.line(), own.column())
                == (error.classify(), error.line(), error.column())
        })
    };
    given_json().any(|given| fails_alike(&given))
}

/// Whether an argument has what this error complains of, at the line and column that it names.
/// That is no proof, since a reply may repeat its request.
pub(super) fn fits_an_argument(error: &serde_json::Error) -> bool {
    let may_be_a_reply = Progress::current().is_some_and(|now| now.has_committed());
    let complaint = display(error);
    let fits = |given: &str| {
        let lines = given.split_inclusive('\n').take(error.line().checked_sub(1)?);
        let offset = lines.map(str::len).sum::<usize>() + error.column();
        // How a document begins says nothing about which one it is.
        let (read, unread) = given.split_at_checked(offset).filter(|_| offset > 0)?;
        Some(is_about(&complaint, read.trim_end(), unread.trim_start()))
    };
    error.is_data() && !may_be_a_reply && given_json().any(|given| fits(&given) == Some(true))
}

/// Whether serde's `complaint` can be about the place between the `read` and the `unread` JSON.
fn is_about(complaint: &str, read: &str, unread: &str) -> bool {
    let found = complaint.split(", expected").next().unwrap_or_default();
    // A value that ends its object or array is reported after the bracket.
    let scalar = read.trim_end_matches(|c: char| c.is_whitespace() || "}],\"".contains(c));
    let quoted = found.split_once(['`', '"']).and_then(|(_, rest)| rest.rsplit_once(['`', '"']));
    match (found, quoted) {
        ("invalid type: sequence", _) => unread.starts_with('['),
        ("invalid type: map", _) => unread.starts_with('{'),
        ("invalid type: null", _) => scalar.ends_with("null"),
        _ if found.starts_with("missing field") => read.ends_with('}'),
        _ if found.starts_with("invalid length") => read.ends_with(']'),
        (_, quoted) => quoted.is_some_and(|(value, _)| scalar.ends_with(value)),
    }
}

/// Prose is left out, since it fails at its first letter just as an error page does.
fn given_json() -> impl Iterator<Item = String> {
    given_strings().into_iter().filter(|given| given.trim_start().starts_with(['{', '[']))
}

/// Every string in the arguments of the write that the calling code is part of.
fn given_strings() -> Vec<String> {
    let arguments =
        Progress::current().and_then(|now| serde_json::from_str(&now.arguments()?).ok());
    let (mut strings, mut values) = (Vec::new(), Vec::from_iter(arguments));
    while let Some(value) = values.pop() {
        match value {
            Value::String(string) => strings.push(string),
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.into_values()),
            _ => {}
        }
    }
    strings
}
