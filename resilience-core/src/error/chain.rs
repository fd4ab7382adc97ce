//! Reading a chain of causes.

use std::error::Error;
use std::sync::Arc;
use std::{io, iter};

use super::text::display;
use super::{Signal, ToolError, foreign};

/// A chain can be circular.
const MAX_DEPTH: usize = 64;

impl ToolError {
    /// Classifies any error by the outermost of its causes that is a `ToolError` or an I/O, timeout,
    /// reqwest or sqlx error. With no such cause the signal is `unknown`.
    ///
    /// Context around that cause is kept for logs, and is not shown to the model.
    pub fn from_error(error: &(dyn Error + 'static)) -> Self {
        let recognised = causes(error).find_map(|cause| match downcast::<Self>(cause) {
            Some(classified) => Some(classified.clone()),
            None => foreign::recognise(cause),
        });
        recognised.unwrap_or_else(|| Self::new(Signal::Unknown, error)).with_chain_of(error)
    }

    /// Makes logs show `error` and its sources.
    pub(super) fn with_chain_of(self, error: &dyn Error) -> Self {
        let mut chain = display(error);
        let mut previous = 0;
        for cause in iter::successors(error.source(), |&cause| cause.source()).take(MAX_DEPTH) {
            let text = display(cause);
            // Many errors print their source as well as returning it.
            if !chain[previous..].contains(&text) {
                previous = chain.len();
                chain.extend([": ", &text]);
            }
        }
        self.with_cause(&chain)
    }
}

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
