use serde_json::Error;

use crate::error::evidence::Evidence::{Inconclusive, LostReply, Proof};
use crate::error::text::display;
use crate::error::{Signal, ToolError, echo, parsing};

pub(super) fn classify(error: &Error) -> Option<ToolError> {
    let text = display(error);
    if error.is_io() {
        None
    } else if echo::is_from_an_argument(error) {
        let text = format!("an argument is not valid JSON: {text}");
        Some(ToolError::from_parts(Signal::InvalidInput, Proof, &text))
    } else if echo::fits_an_argument(error) {
        let text = format!("an argument seems to be JSON of the wrong shape: {text}");
        Some(ToolError::from_parts(Signal::InvalidInput, Inconclusive, &text))
    } else {
        // What failed to parse is usually the answer to a request that was carried out.
        let evidence = if is_a_persons_slip(error, &text) { Inconclusive } else { LostReply };
        let unparsed = ToolError::from_parts(Signal::Unknown, evidence, &text);
        Some(unparsed.with_message(&parsing::without_data(&text)))
    }
}

/// Whether it is a mistake of edited files, which no server makes and no cut or error page causes.
fn is_a_persons_slip(error: &Error, text: &str) -> bool {
    const SLIPS: [&str; 5] =
        ["trailing comma", "key must be a string", "expected `", "invalid escape", "control char"];
    error.is_syntax() && SLIPS.iter().any(|slip| text.starts_with(slip))
}
