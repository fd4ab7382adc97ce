//! Reads a length of time as servers write it.

use std::time::Duration;

use serde_json::Value;

use crate::error::tool_error::MAX_WAIT;

pub(super) fn from_json(value: &Value) -> Option<Duration> {
    value.as_str().map_or_else(|| seconds(value.as_f64()?), delay)
}

pub(super) fn milliseconds(count: f64) -> Option<Duration> {
    seconds(count / 1000.0)
}

/// A number of seconds, or a duration such as `6m0s`.
pub(super) fn delay(text: &str) -> Option<Duration> {
    text.parse().map_or_else(|_| with_units(text), seconds)
}

pub(super) fn with_units(text: &str) -> Option<Duration> {
    // humantime can panic on a sum near 2^64 seconds, which short numbers in short text cannot reach.
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && !c.is_whitespace());
    let is_short = text.len() <= 64 && numbers.all(|number| number.len() <= 10);
    is_short.then(|| humantime::parse_duration(text).ok())?
}

fn seconds(seconds: f64) -> Option<Duration> {
    let bounded = seconds.is_finite().then(|| seconds.min(MAX_WAIT.as_secs_f64()))?;
    Duration::try_from_secs_f64(bounded).ok()
}
