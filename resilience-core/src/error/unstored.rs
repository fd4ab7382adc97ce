//! The parts of an error that only the process which made it knows.

use std::sync::Arc;

/// Text that is never serialised. It does not count in comparisons, so an error equals its stored copy.
#[derive(Clone, Default)]
pub(super) struct Unstored(pub(super) Option<Arc<str>>);

impl PartialEq for Unstored {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Unstored {}
