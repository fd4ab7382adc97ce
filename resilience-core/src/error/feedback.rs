//! The words that a model reads about a failure.

use std::time::Duration;

use super::Signal;
use super::text::cut;

const MAX_HINT_BYTES: usize = 1000;

const PAGE_MARKS: &[&str] =
    &["<!DOCTYPE", "<!doctype", "<html", "<HTML", "</body>", "</BODY>", "</h1>"];

/// Whether errors with this signal are written for the model, which can act on what they say.
pub(super) fn addresses_model(signal: Signal) -> bool {
    matches!(signal, Signal::InvalidInput | Signal::NotFound | Signal::Rejected)
}

/// Whether text holds a URL or a page, which suggests that it was written for an operator.
pub(super) fn looks_internal(text: &str) -> bool {
    text.contains("://") || is_page(text)
}

/// A message may well name a tag, so a page is known by how it begins or by the tags of a whole document.
pub(super) fn is_page(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim();
    text.starts_with('<') || PAGE_MARKS.iter().any(|mark| text.contains(mark))
}

/// The text, and the advice that follows it.
pub(super) fn compose(
    signal: Signal,
    own_text: Option<&str>,
    hint: Option<&str>,
    wait: Option<Duration>,
) -> (String, String) {
    let own_text = own_text.map(str::trim).filter(|text| !text.is_empty());
    let hint = hint.map(|hint| cut(hint.trim(), MAX_HINT_BYTES));
    // A spent quota often comes with a short wait that would not help.
    let wait = wait.filter(|wait| !wait.is_zero() && signal != Signal::Quota).map(describe_wait);
    let advice = [hint.as_deref(), wait.as_deref()].into_iter().flatten().filter(|s| !s.is_empty());

    let text = own_text.unwrap_or(sentence(signal));
    let (mut ending, mut last) = (String::new(), text);
    for sentence in advice {
        ending += if last.ends_with(['.', '!', '?', '…']) { " " } else { ". " };
        ending += sentence;
        last = sentence;
    }
    (text.to_owned(), ending)
}

fn describe_wait(wait: Duration) -> String {
    // Rounded up, so that a model that obeys is never early.
    match wait.as_nanos().div_ceil(1_000_000_000) {
        1 => "Wait 1 second before trying again.".to_owned(),
        seconds => format!("Wait {seconds} seconds before trying again."),
    }
}

/// None of these invites a repeat, since that is unsafe after a write whose outcome is unknown.
fn sentence(signal: Signal) -> &'static str {
    match signal {
        Signal::Transient => "The service is temporarily unavailable.",
        Signal::RateLimit => "The service's rate limit was reached.",
        Signal::Timeout => "The call timed out.",
        Signal::InvalidInput => "The input was not accepted. Check the arguments.",
        Signal::NotFound => "What was asked for was not found.",
        Signal::Rejected => "The request was refused. Repeating it will not help.",
        Signal::Quota => "The service's quota is used up. Repeating the call will not help.",
        Signal::Auth => {
            "The tool's credentials or configuration are wrong. A person must fix them."
        }
        Signal::Bug => "The tool has an internal fault. A person must fix it.",
        Signal::ContextOverflow => "The input is too long for the model.",
        Signal::ContentFilter => "A content filter refused the request.",
        Signal::BadGeneration => "The model's reply was not usable.",
        _ => "The tool failed with an unexpected error.",
    }
}
