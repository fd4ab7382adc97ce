//! Errors of other libraries that classify themselves.

mod io;
mod json;
#[cfg(feature = "reqwest")]
mod reqwest;
#[cfg(feature = "sqlx")]
mod sqlx;

use std::error::Error;
use std::str::Utf8Error;
use std::string::FromUtf8Error;

use tokio::time::error::Elapsed;

use super::causes::downcast;
use super::evidence::Evidence;
use super::{Signal, ToolError};

/// Classifies one link of a chain. `None` leaves the decision to the links below it.
pub(super) fn recognise(error: &(dyn Error + 'static)) -> Option<ToolError> {
    #[cfg(feature = "reqwest")]
    if let Some(error) = downcast(error) {
        return Some(reqwest::classify(error));
    }
    #[cfg(feature = "sqlx")]
    if let Some(error) = downcast(error) {
        return sqlx::classify(error);
    }
    if let Some(elapsed) = downcast::<Elapsed>(error) {
        return Some(ToolError::new(Signal::Timeout, elapsed));
    }
    if let Some(error) = downcast(error) {
        return json::classify(error);
    }
    if is_utf8_error(error) {
        // The bytes may be the output of work that is done.
        let text = format!("the data is not UTF-8 text: {error}");
        return Some(ToolError::from_parts(Signal::InvalidInput, Evidence::Inconclusive, &text));
    }
    io::classify(downcast(error)?)
}

fn is_utf8_error(error: &(dyn Error + 'static)) -> bool {
    downcast::<Utf8Error>(error).is_some() || downcast::<FromUtf8Error>(error).is_some()
}
