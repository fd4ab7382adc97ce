//! Runs a tool's function once, and tells how that ended whatever a user's policy makes of it.

use std::pin::pin;
use std::sync::Mutex;

use resilience_rules::Secrets;

use crate::arguments::Input;
use crate::error::{Ending, Progress, Signal, ToolError};
use crate::output::Output;
use crate::sync::{BoxFuture, lock};
use crate::tool::{Attempt, Bound, Conceal, Context, OpenWrite, mismatch, restore};
use crate::toolbox::Candidate;

type Pending<'a> = BoxFuture<'a, Result<Output, ToolError>>;

/// What the function itself did. It is followed only under a policy, which can hide that.
#[derive(Default)]
pub(super) enum Fate {
    #[default]
    Unobserved,
    NotStarted,
    Started,
    Succeeded,
    Failed(ToolError),
}

/// `write` comes from a permit. Only a tool that is harmless to repeat runs without one.
///
/// Each thing that the tool needs around its function is one more layer, so a plain read has none.
#[inline]
pub(super) fn invoke<'a: 'r, 'r>(
    tool: &'a Candidate,
    arguments: &'r str,
    bound: Option<Bound<'a>>,
    context: Option<Context>,
    write: Option<&'r OpenWrite>,
    fate: &'r Mutex<Fate>,
) -> Pending<'r> {
    let spec = tool.spec();
    let mut function: Pending<'r> = match bound {
        Some(Bound::Ready(function)) if tool.options.secrets != Some(Secrets::Restore) => function,
        bound => Box::pin(bind_and_run(tool, arguments, bound, context.clone())),
    };
    if let Some(write) = write {
        function = Box::pin(async move { write.progress.track(pin!(function)).await });
    }
    if let Some(classify) = &spec.hooks.classify {
        let classified = |error: ToolError| match classify(&error) {
            Some(signal) => error.with_signal(signal),
            None => error,
        };
        function = Box::pin(async move { function.await.map_err(classified) });
    }
    let Some(context) = context else { return function };
    Box::pin(async move {
        let _running = context.running();
        if spec.policies.is_empty() {
            return function.await;
        }
        *lock(fate) = Fate::NotStarted;
        let function = Box::pin(async {
            *lock(fate) = Fate::Started;
            let result = function.await;
            *lock(fate) = result
                .as_ref()
                .map_or_else(|error| Fate::Failed(error.clone()), |_| Fate::Succeeded);
            result
        });
        let (name, effect, policies) = (tool.name(), tool.effect, &spec.policies);
        Attempt { tool: name, effect, arguments, context: &context, policies, function }.run().await
    })
}

/// Runs a function that has yet to get its arguments, their secrets or its context.
async fn bind_and_run<'a>(
    tool: &'a Candidate,
    arguments: &str,
    bound: Option<Bound<'a>>,
    context: Option<Context>,
) -> Result<Output, ToolError> {
    let function = &tool.spec().function;
    let bind = |arguments: &str| function.bind(Input::accepted(arguments)).map_err(mismatch);
    let restored = match (&context, tool.options.secrets) {
        (Some(context), Some(Secrets::Restore)) => restore(arguments, context)?,
        _ => None,
    };
    let bound = match &restored {
        Some(restored) => {
            bind(&restored.arguments).map_err(|error| error.without(&restored.values))?
        }
        None => bound.map_or_else(|| bind(arguments), Ok)?,
    };
    let result = match bound {
        Bound::Ready(function) => function.await,
        Bound::NeedsContext(start) => start(context.unwrap_or_default()).await,
    };
    match restored {
        Some(restored) => result.conceal(&restored.values),
        None => result,
    }
}

/// What decides how an attempt at a write ended, beside its error.
#[derive(Clone, Copy)]
pub(super) struct Circumstances<'a> {
    pub(super) progress: &'a Progress,
    pub(super) has_key: bool,
    pub(super) retries_on_trust: bool,
}

impl Circumstances<'_> {
    pub(super) fn ending_of(self, error: &ToolError) -> Ending {
        let is_trusted = self.retries_on_trust && !self.progress.has_committed();
        match self.progress.ending_of(error) {
            _ if is_trusted && error.is_retryable_by_its_author() => Ending::Refused,
            // A key marks work that matters, and a message does not say how far it got.
            Ending::Answered if self.has_key && error.is_plain_message() => Ending::Unclear,
            ending => ending,
        }
    }

    /// The ending, or `None` for a success, and what the caller gets. A policy may answer in the
    /// function's place, but not over a doubt.
    pub(super) fn judge(
        self,
        fate: Fate,
        result: Result<Output, ToolError>,
    ) -> (Option<Ending>, Result<Output, ToolError>) {
        let ending = match (&fate, &result) {
            (Fate::Unobserved | Fate::Succeeded, Ok(_)) => return (None, result),
            (Fate::Failed(error), _) | (Fate::Unobserved, Err(error)) => self.ending_of(error),
            (Fate::NotStarted, _) if self.progress.has_committed() => Ending::Unclear,
            (Fate::NotStarted, _) => Ending::Refused,
            (Fate::Started, _) => Ending::Lost,
            (Fate::Succeeded, Err(_)) => Ending::Unclear,
        };
        let result = match (result, fate) {
            (Ok(output), _) if matches!(ending, Ending::Refused | Ending::Answered) => Ok(output),
            (Err(error), _) | (Ok(_), Fate::Failed(error)) => Err(error),
            (Ok(_), _) => Err(ToolError::new(Signal::Timeout, "a policy gave up on it")),
        };
        (Some(ending), result)
    }
}
