//! The span and the measurements of one call to a tool or a model.

use std::pin::Pin;

use tokio::time::Instant;
use tracing::field::Empty;
use tracing::span::Entered;
use tracing::{Span, info_span};

use super::{Origin, content, log, measure, record_failure, record_usage, signed, within};
use crate::error::ToolError;
use crate::model::{AnyModel, Reply, Request, Usage};
use crate::tool::{Outcome, Status};

/// Stands for every name that a model made up.
const NO_SUCH_TOOL: &str = "_OTHER";

/// Follows one call. It is empty, and costs nothing, where nobody listens.
pub(crate) struct CallWatch<'a>(Option<Box<Watched<'a>>>);

/// Reports when it is dropped, so that a cancelled call counts too.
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
            gen_ai.tool.name = name,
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

    pub(crate) fn model(origin: Origin<'_>, model: &'a dyn AnyModel, request: Request<'_>) -> Self {
        if !measure::IS_ON && !log::is_listening() {
            return Self(None);
        }
        let span = info_span!(
            target: "resilience",
            "chat",
            otel.name = format_args!("chat {}", model.name()),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = model.provider(),
            gen_ai.request.model = model.name(),
            resilience.run.id = origin.run,
            resilience.step = origin.step(),
            gen_ai.system_instructions = request.system.and_then(content::instructions),
            gen_ai.input.messages = content::input(request.messages),
            gen_ai.output.messages = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            resilience.outcome = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        );
        Self::new(span, "model", model.name())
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

    #[inline]
    pub(crate) fn end_tool(self, origin: Origin<'_>, tool: Option<&str>, outcome: &Outcome) {
        if self.0.is_some() || !outcome.is_success() {
            self.report_tool(origin, tool.unwrap_or(NO_SUCH_TOOL), outcome);
        }
    }

    fn report_tool(self, origin: Origin<'_>, name: &str, outcome: &Outcome) {
        let (ending, error) = match outcome.status() {
            Status::Success if outcome.degraded().is_some() => ("degraded", None),
            Status::Success => ("success", None),
            Status::NeedsApproval => ("needs_approval", None),
            _ if outcome.doubt().is_some() => ("in_doubt", outcome.error()),
            _ => ("failure", outcome.error()),
        };
        if let Some(error) = error {
            let _entered = self.enter();
            log::failed_call(origin, name, outcome, error);
        }
        let Some(mut watched) = self.0 else { return };
        watched.end(ending, error);
        (watched.span)
            .record("resilience.attempts", signed(outcome.attempts()))
            .record("gen_ai.tool.call.result", content::text(outcome.text()).as_deref());
    }

    /// `usage` includes the attempts that were thrown away.
    pub(crate) fn end_model(self, reply: &Result<Reply, ToolError>, usage: Usage) {
        let Some(mut watched) = self.0 else { return };
        watched.end(if reply.is_ok() { "success" } else { "failure" }, reply.as_ref().err());
        record_usage(&watched.span, usage);
        measure::tokens(watched.name, usage);
        watched
            .span
            .record("gen_ai.output.messages", reply.as_ref().ok().and_then(content::output));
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
