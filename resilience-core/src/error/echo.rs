//! Failures that only repeat what is wrong with a write's arguments, and so show no lost reply.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::progress::Progress;

/// `text` without the arguments that it quotes, of those that are `misleading`.
pub(super) fn without_quotes(text: &str, misleading: impl Fn(&str) -> bool) -> Option<String> {
    let quotable = given_strings().into_iter().filter(|given| misleading(given));
    let mut spellings: Vec<_> = quotable.flat_map(|given| [format!("{given:?}"), given]).collect();
    spellings.retain(|spelling| text.contains(spelling));
    let remove = |rest: String, spelling: &String| rest.replace(spelling, "_");
    (!spellings.is_empty()).then(|| spellings.iter().fold(text.to_owned(), remove))
}

/// Whether one of the arguments is broken JSON that gives this very error.
pub(super) fn is_from_an_argument(error: &serde_json::Error) -> bool {
    // Any prose fails at its first letter, just as an error page does.
    let is_json = |given: &&String| given.trim_start().starts_with(['{', '[']);
    let fails_alike = |given: &String| {
        serde_json::from_str::<IgnoredAny>(given).is_err_and(|own| {
            (own.classify(), own.line(), own.column())
                == (error.classify(), error.line(), error.column())
        })
    };
    given_strings().iter().filter(is_json).any(fails_alike)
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
