//! Runs a tool's function once, and tells how that ended whatever a user's policy makes of it.

use std::pin::pin;
use std::sync::Mutex;

use resilience_rules::Secrets;

use crate::arguments::Input;
use crate::error::{Ending, Progress, Signal, ToolError};
use crate::output::Output;
use crate::sync::lock;
use crate::tool::{Attempt, Bound, Conceal, Context, OpenWrite, mismatch, restore};
use crate::toolbox::Candidate;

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
pub(super) async fn invoke<'a>(
    tool: &'a Candidate,
    arguments: &str,
    bound: Option<Bound<'a>>,
    context: Option<Context>,
    write: Option<&OpenWrite>,
    fate: &Mutex<Fate>,
) -> Result<Output, ToolError> {
    let spec = tool.spec();
    let bind = |arguments: &str| spec.function.bind(Input::accepted(arguments)).map_err(mismatch);
    let restored = match (&context, tool.options.secrets) {
        (Some(context), Some(Secrets::Restore)) => restore(arguments, context)?.map(Box::new),
        _ => None,
    };
    let bound = match &restored {
        Some(restored) => {
            bind(&restored.arguments).map_err(|error| error.without(&restored.values))?
        }
        None => bound.map_or_else(|| bind(arguments), Ok)?,
    };
    let function = match bound {
        Bound::Ready(function) => function,
        Bound::NeedsContext(start) => start(context.clone().unwrap_or_default()),
    };
    let function = async {
        let result = match write {
            Some(write) => write.progress.track(pin!(function)).await,
            None => function.await,
        };
        let result = match restored {
            Some(restored) => result.conceal(&restored.values),
            None => result,
        };
        result.map_err(|error| {
            match spec.hooks.classify.as_ref().and_then(|classify| classify(&error)) {
                Some(signal) => error.with_signal(signal),
                None => error,
            }
        })
    };
    let Some(context) = context else { return function.await };
    let _running = context.running();
    if spec.policies.is_empty() {
        return function.await;
    }
    *lock(fate) = Fate::NotStarted;
    let function = Box::pin(async {
        *lock(fate) = Fate::Started;
        let result = function.await;
        *lock(fate) =
            result.as_ref().map_or_else(|error| Fate::Failed(error.clone()), |_| Fate::Succeeded);
        result
    });
    let attempt = Attempt {
        tool: tool.name(),
        effect: tool.effect,
        arguments,
        context: &context,
        policies: &spec.policies,
        function,
    };
    Box::pin(attempt.run()).await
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
