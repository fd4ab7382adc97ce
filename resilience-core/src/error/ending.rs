//! What a failure says about the write that it ended.

use serde::{Deserialize, Serialize};

use super::{Signal, ToolError};

/// How a failed attempt at a write ended, from the surest to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    /// There is proof that nothing was done.
    Refused,
    /// The tool's own code said no, with no sign of a lost reply.
    Answered,
    /// The attempt is over, and nothing says what it did.
    Unclear,
    /// The request may have been carried out, or may yet be.
    Lost,
}

impl ToolError {
    /// The ending that this error shows by itself, whatever came before it in the attempt.
    pub(crate) fn ending(&self) -> Ending {
        match self.signal() {
            _ if self.proves_refusal() => Ending::Refused,
            Signal::Unknown if !self.is_timeout() => Ending::Unclear,
            _ => Ending::Lost,
        }
    }

    /// Whether it is only a message of the author's, with no class.
    pub(crate) fn is_plain_message(&self) -> bool {
        false
    }

    /// Whether the author's own class calls it retryable, and nothing in it shows a lost reply.
    pub(crate) fn is_retryable_by_its_author(&self) -> bool {
        false
    }
}
