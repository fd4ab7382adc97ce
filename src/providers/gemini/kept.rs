//! The signatures and call ids that Gemini needs back in later requests.

use serde::{Deserialize, Serialize};

/// The signatures and call ids of one turn.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Kept {
    pub(super) text_signature: Option<String>,
    /// One for each call.
    pub(super) calls: Vec<Marks>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Marks {
    pub(super) id: Option<String>,
    pub(super) signature: Option<String>,
}
