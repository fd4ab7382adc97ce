//! What `#[derive(Classify)]` calls.

use std::error::Error;
use std::fmt::Display;
use std::marker::PhantomData;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

pub use super::registry::Derived;
use super::{Classify, Signal, ToolError, registry};

/// Looks for a derived type in a chain, by autoref: one that is no `Error` cannot be in any.
#[derive(Debug)]
pub struct Sought<E>(pub PhantomData<E>);

pub trait InChains {
    fn recognise(&self, link: &(dyn Error + 'static)) -> Option<ToolError>;
}

impl<E: Classify + Error + 'static> InChains for Sought<E> {
    fn recognise(&self, link: &(dyn Error + 'static)) -> Option<ToolError> {
        registry::classify_as::<E>(link)
    }
}

pub trait InNoChain {
    fn recognise(&self, _: &(dyn Error + 'static)) -> Option<ToolError> {
        None
    }
}

impl<E> InNoChain for &Sought<E> {}

/// Gives logs the sources of a derived type, by autoref: it may implement `Display` alone.
#[derive(Debug)]
pub struct Subject<'a, E>(pub &'a E);

pub trait WithSources {
    fn explain(&self, classified: ToolError) -> ToolError;
}

impl<E: Error> WithSources for Subject<'_, E> {
    fn explain(&self, classified: ToolError) -> ToolError {
        classified.with_chain_of(self.0)
    }
}

pub trait WithoutSources {
    fn explain(&self, classified: ToolError) -> ToolError {
        classified
    }
}

impl<E> WithoutSources for &Subject<'_, E> {}

#[diagnostic::on_unimplemented(
    message = "a function that classifies must return `Signal` or `ToolError`, not `{Self}`"
)]
pub trait Verdict {
    fn on(self, error: &impl Display) -> ToolError;
}

impl Verdict for Signal {
    fn on(self, error: &impl Display) -> ToolError {
        ToolError::new(self, error)
    }
}

impl Verdict for ToolError {
    fn on(self, _: &impl Display) -> ToolError {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "`retry_after` needs a `Duration` or an `Option<Duration>`, not `{Self}`",
    note = "give a number its unit, as in `retry_after = Duration::from_secs(*seconds)`"
)]
pub trait Wait {
    fn wait(&self) -> Option<Duration>;
}

impl Wait for Duration {
    fn wait(&self) -> Option<Duration> {
        Some(*self)
    }
}

impl Wait for Option<Duration> {
    fn wait(&self) -> Option<Duration> {
        *self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Wait> Wait for &T {
    fn wait(&self) -> Option<Duration> {
        (**self).wait()
    }
}

pub fn with_wait(error: ToolError, wait: impl Wait) -> ToolError {
    match wait.wait() {
        Some(wait) => error.with_retry_after(wait),
        None => error,
    }
}

/// Lets a hint name a path, as thiserror's messages can. Other fields are left as they are.
pub trait PathInHint {
    fn in_hint(&self) -> path::Display<'_>;
}

impl PathInHint for PathBuf {
    fn in_hint(&self) -> path::Display<'_> {
        Path::display(self)
    }
}

pub trait FieldInHint: Sized {
    fn in_hint(&self) -> &Self {
        self
    }
}

impl<T: ?Sized> FieldInHint for &T {}
