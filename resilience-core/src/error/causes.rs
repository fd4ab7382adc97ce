//! Walking a chain of causes.

use std::error::Error;
use std::sync::Arc;
use std::{io, iter};

/// A chain can be circular.
pub(super) const MAX_DEPTH: usize = 64;

/// `error` and everything below it, outermost first.
pub(super) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| {
        // `source` skips the error that an `io::Error` wraps.
        match downcast::<io::Error>(error).and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => error.source(),
        }
    })
    .take(MAX_DEPTH)
}

/// Looks through pointers too, whose `source` skips the error that they point to.
pub(super) fn downcast<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    (error.downcast_ref::<E>())
        .or_else(|| error.downcast_ref::<Box<E>>().map(Box::as_ref))
        .or_else(|| error.downcast_ref::<Arc<E>>().map(Arc::as_ref))
        .or_else(|| error.downcast_ref::<Arc<dyn Error + Send + Sync>>()?.as_ref().downcast_ref())
}
