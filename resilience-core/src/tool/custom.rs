//! A user's own policy.

use std::fmt;
use std::sync::Arc;

use resilience_rules::Effect;

use super::context::Context;
use crate::error::ToolError;
use crate::output::Output;
use crate::sync::BoxFuture;

/// Your own code around each attempt, inside its timeout.
///
/// [`Attempt::run`] consumes the attempt, so a policy cannot run the function twice. To have it
/// repeated, return a retryable error: the tool's `retry` and the rules on doubt then apply.
/// Whatever a policy returns, a write counts as in doubt by what the function really did.
pub trait Policy: Send + Sync + 'static {
    /// Runs the attempt, or answers in its place.
    fn around(
        &self,
        attempt: Attempt<'_>,
    ) -> impl Future<Output = Result<Output, ToolError>> + Send;
}

type Pending<'a> = BoxFuture<'a, Result<Output, ToolError>>;

pub(crate) trait AnyPolicy: Send + Sync {
    fn around<'a>(&'a self, attempt: Attempt<'a>) -> Pending<'a>;
}

impl<P: Policy> AnyPolicy for P {
    fn around<'a>(&'a self, attempt: Attempt<'a>) -> Pending<'a> {
        Box::pin(Policy::around(self, attempt))
    }
}

/// One attempt that has not started yet.
pub struct Attempt<'a> {
    pub(crate) tool: &'a str,
    pub(crate) effect: Effect,
    pub(crate) arguments: &'a str,
    pub(crate) context: &'a Context,
    pub(crate) policies: &'a [Arc<dyn AnyPolicy>],
    pub(crate) function: Pending<'a>,
}

impl<'a> Attempt<'a> {
    /// The tool's name.
    pub fn tool(&self) -> &'a str {
        self.tool
    }

    /// The tool's effect.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// The validated arguments, as a JSON object.
    pub fn arguments(&self) -> &'a str {
        self.arguments
    }

    /// The attempt's context.
    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// Runs the policies that were added before this one, and the function.
    pub async fn run(self) -> Result<Output, ToolError> {
        match self.policies.split_last() {
            Some((outermost, policies)) => outermost.around(Self { policies, ..self }).await,
            None => self.function.await,
        }
    }
}

impl fmt::Debug for Attempt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attempt").field("tool", &self.tool).finish_non_exhaustive()
    }
}
