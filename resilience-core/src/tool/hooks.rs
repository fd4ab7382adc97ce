//! The functions that a tool's options name, and what they answer.

use std::pin::pin;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::context::Context;
use super::function::mismatch;
use super::restoring::{Conceal, restore};
use crate::arguments::Input;
use crate::error::{Signal, ToolError};
use crate::id::Id;
use crate::output::{Output, Verdict};
use crate::policy::contain;
use crate::secrets::scrub_values;
use crate::sync::{BoxFuture, until};
use crate::write::Write;

/// What becomes of a failure that the policies could not mend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    /// Tell the model, unless the signal is `auth` or `bug`, which stop the run.
    Recover,
    /// End the run for good, and roll it back.
    Fail,
    /// Go on without the result.
    Skip,
}

/// What `before` decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Before<T> {
    /// Make the attempt.
    Go,
    /// The work is already done, and this is its result.
    Done(T),
    /// Do not make it. The model reads the reason.
    Refuse(String),
}

impl Conceal for Before<Output> {
    fn conceal(self, values: &[String]) -> Self {
        match self {
            Self::Go => Self::Go,
            Self::Done(output) => Self::Done(output.conceal(values)),
            Self::Refuse(reason) => Self::Refuse(scrub_values(&reason, values).into_owned()),
        }
    }
}

/// What a compensation knows about the write that it undoes.
#[derive(Clone, Debug)]
pub struct Undo<T> {
    result: Option<T>,
    snapshot: Option<String>,
    write: Id,
}

impl<T> Undo<T> {
    /// The write's result. It is `None` for one that failed after it took a snapshot.
    pub fn result(&self) -> Option<&T> {
        self.result.as_ref()
    }

    /// What the write passed to [`Context::snapshot`], if anything.
    pub fn snapshot<S: DeserializeOwned>(&self) -> Result<Option<S>, ToolError> {
        let snapshot = self.snapshot.as_deref().map(serde_json::from_str).transpose();
        snapshot.map_err(|error| {
            ToolError::new(Signal::Bug, format_args!("the snapshot has another type: {error}"))
        })
    }

    /// The idempotency key that the write had. The compensation's own is in its [`Context`].
    pub fn idempotency_key(&self) -> String {
        self.write.to_string()
    }
}

impl Undo<Output> {
    pub(crate) fn of(write: &Write) -> Self {
        Self { result: write.result.clone(), snapshot: write.snapshot.clone(), write: write.id }
    }

    pub(crate) fn parse<T: DeserializeOwned>(self) -> Result<Undo<T>, ToolError> {
        let result =
            self.result.as_ref().map(Output::parse).transpose().map_err(ToolError::refused)?;
        Ok(Undo { result, snapshot: self.snapshot, write: self.write })
    }
}

type Started<R> = Result<BoxFuture<'static, Result<R, ToolError>>, ToolError>;
type Erased<X, R> = dyn Fn(&str, Context, X) -> Started<R> + Send + Sync;

/// A function of the tool's arguments, a context and one more value `X`, which answers `R`.
pub(crate) struct Hook<X, R>(Arc<Erased<X, R>>);

impl<X, R> Clone for Hook<X, R> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<X, R> Hook<X, R> {
    pub(crate) fn new<A: DeserializeOwned, Fut>(
        function: impl Fn(A, Context, X) -> Result<Fut, ToolError> + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self(Arc::new(move |arguments, context, extra| {
            let arguments = Input::accepted(arguments).parse().map_err(mismatch)?;
            Ok(Box::pin(function(arguments, context, extra)?))
        }))
    }

    /// Runs it with the arguments that the tool's function gets.
    pub(crate) async fn call(
        &self,
        arguments: &str,
        context: Context,
        extra: X,
    ) -> Result<R, ToolError>
    where
        R: Conceal,
    {
        let restored = restore(arguments, &context)?;
        let arguments = restored.as_ref().map_or(arguments, |restored| &restored.arguments);
        let answer = self.call_as_written(arguments, context, extra).await;
        match restored {
            Some(restored) => answer.conceal(&restored.values),
            None => answer,
        }
    }

    /// Runs it within the context's deadline, and contains its panics. Placeholders stay as they are.
    pub(crate) async fn call_as_written(
        &self,
        arguments: &str,
        context: Context,
        extra: X,
    ) -> Result<R, ToolError> {
        let limit = context.deadline();
        let _running = context.running();
        let future = pin!(async move { (self.0)(arguments, context, extra)?.await });
        let result = until(limit, pin!(contain(future))).await;
        result.unwrap_or_else(|| {
            Err(ToolError::new(Signal::Timeout, "a hook gave no answer in time"))
        })
    }
}

pub(crate) type Decide<T> = Arc<dyn Fn(&ToolError) -> T + Send + Sync>;

/// Says what a call is about, given its canonical arguments.
type Subject = Arc<dyn Fn(&str) -> String + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) subject: Option<Subject>,
    pub(crate) classify: Option<Decide<Option<Signal>>>,
    pub(crate) on_error: Option<Decide<OnError>>,
    pub(crate) before: Option<Hook<(), Before<Output>>>,
    pub(crate) approval: Option<Hook<(), bool>>,
    pub(crate) check: Option<Hook<Output, ()>>,
    pub(crate) correct: Option<Hook<ToolError, Option<String>>>,
    pub(crate) verify: Option<Hook<(), Verdict<Output>>>,
    pub(crate) compensate: Option<Hook<Undo<Output>, ()>>,
    pub(crate) verify_compensation: Option<Hook<(), Verdict<Output>>>,
}
