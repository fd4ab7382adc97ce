//! Durations and rates, as they are written in attributes.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::Rate;

/// Text that does not spell the duration or the rate that was expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    text: String,
    expected: &'static str,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not {}", self.text, self.expected)
    }
}

impl Error for ParseError {}

/// Reads a duration such as `300ms`, `5s` or `1h 30min`.
pub fn parse_duration(text: &str) -> Result<Duration, ParseError> {
    humantime::parse_duration(text).map_err(|_| ParseError {
        text: text.to_owned(),
        expected: r#"a duration; write a number and a unit, as in "300ms", "5s", "2min" or "1h""#,
    })
}

/// Reads a rate such as `10/s`, `100/min` or `5/10s`.
impl FromStr for Rate {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let rate = text.split_once('/').and_then(|(calls, period)| {
            let period = period.trim();
            let one = if period.starts_with(char::is_alphabetic) { "1" } else { "" };
            let per = parse_duration(&format!("{one}{period}")).ok()?;
            Some(Self { calls: calls.trim().parse().ok()?, per })
        });
        rate.ok_or_else(|| ParseError {
            text: text.to_owned(),
            expected: r#"a rate; write calls per period, as in "10/s", "100/min" or "5/10s""#,
        })
    }
}
