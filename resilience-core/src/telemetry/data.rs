//! The plain data that the rest of the crate reports.

use std::fmt::Display;

use crate::error::ToolError;
use crate::id::Id;

/// The run and the step that something happens in. A call outside a run has neither.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin<'a> {
    pub(crate) run: Option<&'a str>,
    pub(crate) step: u64,
    /// The name of the agent that takes the step.
    pub(crate) agent: Option<&'a str>,
    /// Its path, if it is a sub-agent.
    pub(crate) sub_agent: Option<&'a str>,
    /// The id that the conversation has for the model's call.
    pub(crate) call: Option<&'a str>,
}

impl Origin<'_> {
    pub(super) fn step(self) -> Option<i64> {
        self.run.map(|_| signed(self.step))
    }
}

/// The values of the breaker's gauge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BreakerState {
    Closed = 0,
    Probing = 1,
    Open = 2,
}

#[derive(Clone, Copy)]
pub(crate) struct ModelName<'a> {
    pub(crate) provider: &'a str,
    pub(crate) name: &'a str,
}

/// An agent, with the first of its models.
#[derive(Clone, Copy)]
pub(crate) struct AgentName<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) model: ModelName<'a>,
}

impl AgentName<'_> {
    pub(super) fn span_name(self) -> Option<String> {
        self.name.map(|name| format!("invoke_agent {name}"))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Tokens {
    pub(crate) input: u64,
    pub(crate) output: u64,
    /// The parts of `input` that were read from the provider's cache, and written to it.
    pub(crate) cache_read: u64,
    pub(crate) cache_creation: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct ToolFailure<'a> {
    pub(crate) error: &'a ToolError,
    /// The write that the call left in doubt.
    pub(crate) doubt: Option<Id>,
    pub(crate) ends_run: bool,
}

/// A run's status, as spans and metrics show it.
#[derive(Clone, Copy)]
pub(crate) struct RunState {
    pub(crate) label: &'static str,
    pub(crate) is_failure: bool,
}

/// Why a run stopped. The variant decides whether the text may be logged.
#[derive(Clone, Copy)]
pub(crate) enum StopCause<'a> {
    /// Logged like the cause of a failed call.
    Error(&'a ToolError),
    /// May quote a user or a model, so it is logged only if content is recorded.
    Content(&'a dyn Display),
    /// This library's own wording, which is always logged.
    Plain(&'a dyn Display),
}

/// OpenTelemetry has no unsigned integers, and would get a `u64` as a string.
pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
