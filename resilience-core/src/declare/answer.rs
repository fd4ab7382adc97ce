//! Brings what users' functions return to one form: async or not, a `Result` or not.
//!
//! An inherent method wins over a trait's method of the same name, but only where it applies. Each
//! pair below uses that to choose by a type that the macro cannot see.

use std::convert::Infallible;
use std::marker::PhantomData;

use crate::error::{Signal, ToolError};

pub struct Returned<R>(pub R);

impl<T, E> Returned<Result<T, E>> {
    pub const FALLIBLE: bool = true;

    pub fn result(self) -> Result<T, E> {
        self.0
    }
}

pub trait PlainValue<T> {
    const FALLIBLE: bool = false;

    fn result(self) -> Result<T, Infallible>;
}

impl<T> PlainValue<T> for Returned<T> {
    fn result(self) -> Result<T, Infallible> {
        Ok(self.0)
    }
}

/// Whether a tool returns a `Result`, as a type.
pub enum Shape<const FALLIBLE: bool> {}

pub trait Split<R> {
    type Success;
}

impl<T, E> Split<Result<T, E>> for Shape<true> {
    type Success = T;
}

impl<T> Split<T> for Shape<false> {
    type Success = T;
}

/// A call that has not been made, so that an error which is not `Send` is never held at an await.
pub struct Deferred<F, R>(F, PhantomData<fn() -> R>);

impl<F: FnOnce() -> R, R> Deferred<F, R> {
    pub fn new(call: F) -> Self {
        Self(call, PhantomData)
    }
}

impl<F: FnOnce() -> R, R: Future> Deferred<F, R> {
    pub fn start(self) -> R {
        (self.0)()
    }
}

pub trait Immediate<R> {
    fn start(self) -> impl Future<Output = R>;
}

impl<F: FnOnce() -> R, R> Immediate<R> for Deferred<F, R> {
    async fn start(self) -> R {
        (self.0)()
    }
}

/// What a `classify` function answers.
#[diagnostic::on_unimplemented(
    message = "`classify` cannot answer with `{Self}`",
    label = "its answer is not a classification",
    note = "return a `Signal`, a `ToolError`, or an `Option` of either"
)]
pub trait Classification {
    /// Amends `error`, which is how the failure is classified without that function.
    fn amend(self, error: ToolError) -> ToolError;
}

#[diagnostic::do_not_recommend]
impl Classification for Signal {
    fn amend(self, error: ToolError) -> ToolError {
        error.with_signal(self)
    }
}

#[diagnostic::do_not_recommend]
impl Classification for ToolError {
    fn amend(self, error: ToolError) -> ToolError {
        self.in_place_of(&error)
    }
}

#[diagnostic::do_not_recommend]
impl<C: Classification> Classification for Option<C> {
    fn amend(self, error: ToolError) -> ToolError {
        match self {
            Some(classification) => classification.amend(error),
            None => error,
        }
    }
}
