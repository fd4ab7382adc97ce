//! The span and the measurements of one call to a tool or a model.

use std::pin::Pin;

use serde_json::Value;
use tokio::time::Instant;
use tracing::field::Empty;
use tracing::span::Entered;
use tracing::{Span, info_span};

use super::data::{ModelName, Origin, Tokens, ToolFailure, signed};
use super::span::{record_failure, record_usage, within};
use super::{content, log, measure};
use crate::error::ToolError;

/// Reported in place of any unknown tool name, so that a model cannot create new series.
const NO_SUCH_TOOL: &str = "_OTHER";

/// The span and metrics of one call. Without a subscriber or metrics it is empty and does not
/// allocate.
pub(crate) struct CallWatch<'a>(Option<Box<Watched<'a>>>);

/// Reports on drop, so that a cancelled call is counted too.
struct Watched<'a> {
    span: Span,
    kind: &'static str,
    name: &'a str,
    began: Instant,
    outcome: &'static str,
    error_type: Option<&'static str>,
}

impl<'a> CallWatch<'a> {
    /// `tool` is `None` where the name in the call belongs to no tool.
    #[inline]
    pub(crate) fn tool(origin: Origin<'_>, tool: Option<&'a str>, arguments: &str) -> Self {
        if !measure::IS_ON && !log::is_listening() {
            return Self(None);
        }
        Self::watch_tool(origin, tool.unwrap_or(NO_SUCH_TOOL), arguments)
    }

    fn watch_tool(origin: Origin<'_>, name: &'a str, arguments: &str) -> Self {
        let span = info_span!(
            target: "resilience",
            "execute_tool",
            otel.name = format_args!("execute_tool {name}"),
            otel.kind = "internal",
            gen_ai.operation.name = "execute_tool",
            gen_ai.agent.name = origin.agent,
            gen_ai.tool.name = name,
            gen_ai.tool.call.id = origin.call.and_then(content::call_id).as_deref(),
            "gen_ai.tool.type" = "function",
            resilience.run.id = origin.run,
            resilience.step = origin.step(),
            gen_ai.tool.call.arguments = content::text(arguments).as_deref(),
            gen_ai.tool.call.result = Empty,
            resilience.outcome = Empty,
            resilience.attempts = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        );
        Self::new(span, "tool", name)
    }

    /// `messages` builds the input messages, and runs only if content is recorded.
    pub(crate) fn model(
        origin: Origin<'_>,
        model: impl Into<ModelName<'a>>,
        system: Option<&str>,
        messages: impl FnOnce() -> Value,
    ) -> Self {
        if !measure::IS_ON && !log::is_listening() {
            return Self(None);
        }
        let ModelName { provider, name } = model.into();
        let span = info_span!(
            target: "resilience",
            "chat",
            otel.name = format_args!("chat {name}"),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.agent.name = origin.agent,
            gen_ai.provider.name = provider,
            gen_ai.request.model = name,
            resilience.run.id = origin.run,
            resilience.step = origin.step(),
            gen_ai.system_instructions = system.and_then(content::instructions),
            gen_ai.input.messages = content::json(messages),
            gen_ai.output.messages = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty,
            resilience.outcome = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        );
        Self::new(span, "model", name)
    }

    fn new(span: Span, kind: &'static str, name: &'a str) -> Self {
        if !measure::IS_ON && span.is_disabled() {
            return Self(None);
        }
        let (began, outcome, error_type) = (Instant::now(), "cancelled", Some("cancelled"));
        Self(Some(Box::new(Watched { span, kind, name, began, outcome, error_type })))
    }

    /// Puts what is logged into the call's span, until the guard is dropped.
    pub(crate) fn enter(&self) -> Option<Entered<'_>> {
        self.span().map(Span::enter)
    }

    /// Awaits `future` inside the call's span.
    pub(crate) fn around<F: Future>(&self, future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        within(self.span(), future)
    }

    fn span(&self) -> Option<&Span> {
        self.0.as_ref().map(|watched| &watched.span)
    }

    /// Whether a span or a metric follows the call.
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        self.0.is_some()
    }

    /// Logs a tool's failure. Warnings may have a subscriber even if the watch is not active.
    pub(crate) fn log_failure(
        &self,
        origin: Origin<'_>,
        tool: Option<&str>,
        failure: ToolFailure<'_>,
    ) {
        let _entered = self.enter();
        log::failed_call(origin, tool.unwrap_or(NO_SUCH_TOOL), failure);
    }

    /// Ends a tool call. `result` is the text that the model reads.
    pub(crate) fn end_tool(
        self,
        outcome: &'static str,
        error: Option<&ToolError>,
        attempts: u32,
        result: &str,
    ) {
        let Some(mut watched) = self.0 else { return };
        watched.end(outcome, error);
        (watched.span)
            .record("resilience.attempts", signed(attempts))
            .record("gen_ai.tool.call.result", content::text(result).as_deref());
    }

    /// Ends a model call. `reply` builds the output messages, and runs only if content is recorded.
    pub(crate) fn end_model(
        self,
        reply: Result<impl FnOnce() -> Value, &ToolError>,
        tokens: Tokens,
    ) {
        let Some(mut watched) = self.0 else { return };
        let error = reply.as_ref().err().copied();
        watched.end(if error.is_none() { "success" } else { "failure" }, error);
        record_usage(&watched.span, tokens);
        measure::tokens(watched.name, tokens);
        watched.span.record("gen_ai.output.messages", reply.ok().and_then(content::json));
    }
}

impl Watched<'_> {
    fn end(&mut self, outcome: &'static str, error: Option<&ToolError>) {
        (self.outcome, self.error_type) = (outcome, error.map(|error| error.signal().as_str()));
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        self.span.record("resilience.outcome", self.outcome);
        if let Some(error_type) = self.error_type {
            record_failure(&self.span, error_type);
        }
        measure::call(self.kind, self.name, self.outcome, self.error_type, self.began.elapsed());
    }
}
