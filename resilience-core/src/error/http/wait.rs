//! Finding how long a server wants its client to wait.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::HeaderMap;

use super::delay::{delay, milliseconds, with_units};
use super::envelope::Envelope;
use super::header;
use crate::error::Signal;

/// What comes before a wait in a message.
const LEADS: &[&str] = &[
    "again in ",
    "again after ",
    "retry in ",
    "retry after ",
    "available in ",
    "resets in ",
    "wait ",
];
const FILLERS: &[&str] = &["about", "and", "approximately", "at", "for", "least"];
const MAX_MESSAGE_BYTES: usize = 2048;
const MAX_DURATION_WORDS: usize = 6;

/// A reset above this many seconds is a point in time (September 2001), not a delay.
const EPOCH_THRESHOLD: f64 = 1e9;

pub(super) fn find(signal: Signal, headers: &HeaderMap, envelope: &Envelope) -> Option<Duration> {
    let is_limit = matches!(signal, Signal::RateLimit | Signal::Quota);
    retry_after(headers)
        .or(envelope.wait)
        .or_else(|| (is_limit || signal.is_retryable()).then(|| in_message(&envelope.message))?)
        .or_else(|| is_limit.then(|| until_reset(signal, headers, envelope))?)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let in_milliseconds = |name| milliseconds(header(headers, name)?.parse().ok()?);
    in_milliseconds("retry-after-ms").or_else(|| in_milliseconds("x-ms-retry-after-ms")).or_else(
        || {
            let value = header(headers, "retry-after")?;
            delay(value).or_else(|| until_date(value, headers))
        },
    )
}

/// Reset headers come with every response, so only those of a limit that is used up count.
fn until_reset(signal: Signal, headers: &HeaderMap, envelope: &Envelope) -> Option<Duration> {
    let resets = headers.keys().map(|name| name.as_str()).filter(|name| {
        name.contains("reset") && (name.contains("ratelimit") || name.contains("rate-limit"))
    });
    // OpenAI names the limit in the error's type. What remains of it is too little for this request.
    let is_named = |reset: &str| {
        ["tokens", "requests"]
            .iter()
            .any(|&limit| reset.ends_with(limit) && envelope.has_code(&[limit]))
    };
    let used_up = resets.filter(|reset| {
        match header(headers, &reset.trim_end_matches("-after").replace("reset", "remaining")) {
            Some(remaining) => remaining.parse() == Ok(0.0) || is_named(reset),
            None => signal == Signal::RateLimit,
        }
    });
    used_up.filter_map(|reset| reset_time(header(headers, reset)?, headers)).max()
}

fn reset_time(value: &str, headers: &HeaderMap) -> Option<Duration> {
    let since_epoch = match value.parse::<f64>() {
        Ok(milliseconds) if milliseconds >= EPOCH_THRESHOLD * 1000.0 => milliseconds / 1000.0,
        Ok(seconds) if seconds >= EPOCH_THRESHOLD => seconds,
        _ => return delay(value).or_else(|| until_date(value, headers)),
    };
    Some(until(UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(since_epoch).ok()?)?, headers))
}

fn until_date(value: &str, headers: &HeaderMap) -> Option<Duration> {
    let rfc_3339 = || humantime::parse_rfc3339(value).ok();
    Some(until(httpdate::parse_http_date(value).ok().or_else(rfc_3339)?, headers))
}

/// Measured on the server's clock if it shows one, since ours may differ.
fn until(time: SystemTime, headers: &HeaderMap) -> Duration {
    let sent = header(headers, "date").and_then(|date| httpdate::parse_http_date(date).ok());
    time.duration_since(sent.unwrap_or_else(SystemTime::now)).unwrap_or_default()
}

fn in_message(message: &str) -> Option<Duration> {
    let message = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_ascii_lowercase();
    let mut tails = LEADS.iter().flat_map(|lead| message.split(lead).skip(1));
    tails.find_map(|tail| {
        let sentence = tail.split(". ").next()?;
        let words: Vec<_> = (sentence.split_whitespace())
            .map(|word| word.trim_matches(['.', ',', ';', '!', '~', ')', '"']))
            .filter(|word| !FILLERS.contains(word))
            .map(|word| match word {
                "a" | "an" | "one" => "1",
                "millisecond" | "milliseconds" => "ms",
                "second(s" => "s",
                word => word,
            })
            .take(MAX_DURATION_WORDS)
            .collect();
        (1..=words.len()).rev().find_map(|count| with_units(&words[..count].join(" ")))
    })
}
