//! A tool's function, with its types erased.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::Context;
use crate::arguments::{Input, Mismatch};
use crate::error::{Signal, ToolError};
use crate::output::Output;
use crate::sync::BoxFuture;

/// The JSON name of each parameter, in order.
#[doc(hidden)]
pub type Keys = &'static [&'static str];

/// What a function's arguments are read into.
#[doc(hidden)]
pub trait Arguments: Sized {
    fn read(input: Input<'_>, keys: Keys) -> Result<Self, Mismatch>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Arguments for T {
    fn read(input: Input<'_>, _: Keys) -> Result<Self, Mismatch> {
        input.parse()
    }
}

pub(crate) fn mismatch(error: Mismatch) -> ToolError {
    ToolError::new(Signal::Bug, format_args!("accepted arguments do not fit the function: {error}"))
        .refused()
}

type Pending<'a> = BoxFuture<'a, Result<Output, ToolError>>;

/// A function with its parsed arguments. None of its code has run yet.
pub(crate) enum Bound<'a> {
    Ready(Pending<'a>),
    NeedsContext(Box<dyn FnOnce(Context) -> Pending<'a> + Send + 'a>),
}

trait Bind: Send + Sync {
    fn bind(&self, input: Input<'_>) -> Result<Bound<'_>, Mismatch>;
}

/// The code that a tool runs.
#[doc(hidden)]
#[derive(Clone)]
pub struct Function {
    inner: Arc<dyn Bind>,
    pub(crate) wants_context: bool,
    pub(crate) is_blocking: bool,
    /// Tells two copies of one tool from two tools of one name.
    pub(crate) code: TypeId,
    /// Makes the JSON schema of its result, which few programs ask for.
    pub(super) output_schema: Option<Arc<dyn Fn() -> serde_json::Value + Send + Sync>>,
}

impl Function {
    /// A function that needs no [`Context`], which spares building one.
    pub fn plain<A, T, F, Fut>(function: F) -> Self
    where
        A: DeserializeOwned + Send + 'static,
        T: Serialize + 'static,
        F: Fn(A) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        Self::of(TypeId::of::<F>(), function, &[], |function, arguments| {
            Box::pin(async move { Output::new(function(arguments).await?) })
        })
    }

    /// A function that takes a [`Context`].
    pub fn with_context<A, T, F, Fut>(function: F) -> Self
    where
        A: DeserializeOwned + Send + 'static,
        T: Serialize + 'static,
        F: Fn(A, Context) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        Self::of_with_context(TypeId::of::<F>(), function, &[], |function, arguments, context| {
            Box::pin(async move { Output::new(function(arguments, context).await?) })
        })
    }

    /// `start` is a pointer, so that tools with the same types of parameters share all other code.
    pub fn of<S: Send + Sync + 'static, A: Arguments + 'static>(
        code: TypeId,
        state: S,
        keys: Keys,
        start: fn(&S, A) -> Pending<'_>,
    ) -> Self {
        Self {
            inner: Arc::new(Plain { state, keys, start }),
            wants_context: false,
            is_blocking: false,
            code,
            output_schema: None,
        }
    }

    /// The same for a function that takes a [`Context`].
    pub fn of_with_context<S: Send + Sync + 'static, A: Arguments + Send + 'static>(
        code: TypeId,
        state: S,
        keys: Keys,
        start: fn(&S, A, Context) -> Pending<'_>,
    ) -> Self {
        Self {
            inner: Arc::new(WithContext { state, keys, start }),
            wants_context: true,
            is_blocking: false,
            code,
            output_schema: None,
        }
    }

    /// States that it calls [`run_blocking`](super::run_blocking).
    #[must_use]
    pub fn blocking(self) -> Self {
        Self { is_blocking: true, ..self }
    }

    /// States the schema of its result, if the type of that has one.
    #[must_use]
    pub fn returning(self, schema: Option<fn() -> serde_json::Value>) -> Self {
        Self { output_schema: schema.map(|schema| Arc::new(schema) as _), ..self }
    }

    pub(crate) fn bind(&self, input: Input<'_>) -> Result<Bound<'_>, Mismatch> {
        self.inner.bind(input)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").finish_non_exhaustive()
    }
}

struct Plain<S, A> {
    state: S,
    keys: Keys,
    start: fn(&S, A) -> Pending<'_>,
}

impl<S: Send + Sync, A: Arguments> Bind for Plain<S, A> {
    fn bind(&self, input: Input<'_>) -> Result<Bound<'_>, Mismatch> {
        Ok(Bound::Ready((self.start)(&self.state, A::read(input, self.keys)?)))
    }
}

struct WithContext<S, A> {
    state: S,
    keys: Keys,
    start: fn(&S, A, Context) -> Pending<'_>,
}

impl<S: Send + Sync, A: Arguments + Send> Bind for WithContext<S, A> {
    fn bind(&self, input: Input<'_>) -> Result<Bound<'_>, Mismatch> {
        let arguments = A::read(input, self.keys)?;
        Ok(Bound::NeedsContext(Box::new(move |context| {
            (self.start)(&self.state, arguments, context)
        })))
    }
}
