//! What a failure says about the write that it ended.

use serde::{Deserialize, Serialize};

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
