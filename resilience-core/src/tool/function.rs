//! A tool's function with its types erased, and what it returns.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Context;
use crate::arguments::{Input, Mismatch};
use crate::declare::{Arguments, Keys};
use crate::error::{Signal, ToolError, scrub_secrets};
use crate::sync::BoxFuture;

/// A successful result, with registered secrets already scrubbed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub(crate) text: String,
    pub(crate) is_json: bool,
}

impl Output {
    /// A string stays as it is, and any other value becomes JSON.
    pub fn new<T: Serialize + 'static>(mut value: T) -> Result<Self, ToolError> {
        match take_string(&mut value) {
            Some(text) => Ok(Self::scrubbed(text, false)),
            None => serde_json::to_string(&value)
                .map(|text| Self::scrubbed(text, true))
                .map_err(not_json),
        }
    }

    /// Stands in for a result that is not kept. The model reads `note`, and no type can be parsed from it.
    #[doc(hidden)]
    pub fn missing(note: &str) -> Self {
        Self { text: format!("[{note}]"), is_json: true }
    }

    fn scrubbed(text: String, is_json: bool) -> Self {
        let changed = match scrub_secrets(&text) {
            Cow::Owned(changed) => Some(changed),
            Cow::Borrowed(_) => None,
        };
        Self { text: changed.unwrap_or(text), is_json }
    }

    /// The result as the model reads it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The result as a value of the type that the tool returned.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ToolError> {
        parse(&self.text, self.is_json)
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &str, is_json: bool) -> Result<T, ToolError> {
    let parsed =
        if is_json { serde_json::from_str(text) } else { serde_json::from_value(text.into()) };
    parsed.map_err(|error| {
        ToolError::new(Signal::Bug, format_args!("the result has another type: {error}"))
    })
}

fn take_string(value: &mut dyn Any) -> Option<String> {
    if let Some(text) = value.downcast_mut::<String>() {
        return Some(std::mem::take(text));
    }
    if let Some(Value::String(text)) = value.downcast_mut() {
        return Some(std::mem::take(text));
    }
    let text = (value.downcast_ref::<&str>().copied())
        .or_else(|| value.downcast_ref::<Cow<'_, str>>().map(AsRef::as_ref))
        .or_else(|| value.downcast_ref::<Box<str>>().map(AsRef::as_ref))
        .or_else(|| value.downcast_ref::<Arc<str>>().map(AsRef::as_ref));
    text.map(str::to_owned)
}

pub(super) fn not_json(error: serde_json::Error) -> ToolError {
    ToolError::new(Signal::Bug, format_args!("the value cannot be written as JSON: {error}"))
}

pub(super) fn mismatch(error: Mismatch) -> ToolError {
    ToolError::new(Signal::Bug, format_args!("accepted arguments do not fit the function: {error}"))
        .refused()
}

type Pending<'a> = BoxFuture<'a, Result<Output, ToolError>>;

/// A function with its parsed arguments. None of its code has run yet.
pub(super) enum Bound<'a> {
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
    pub(super) wants_context: bool,
    /// Tells two copies of one tool from two tools of one name.
    pub(super) code: TypeId,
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
        Self { inner: Arc::new(Plain { state, keys, start }), wants_context: false, code }
    }

    /// The same for a function that takes a [`Context`].
    pub fn of_with_context<S: Send + Sync + 'static, A: Arguments + Send + 'static>(
        code: TypeId,
        state: S,
        keys: Keys,
        start: fn(&S, A, Context) -> Pending<'_>,
    ) -> Self {
        Self { inner: Arc::new(WithContext { state, keys, start }), wants_context: true, code }
    }

    pub(super) fn bind(&self, input: Input<'_>) -> Result<Bound<'_>, Mismatch> {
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
