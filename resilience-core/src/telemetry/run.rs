//! The span of a run, from when it is started or resumed until it is dropped.

use std::pin::Pin;
use std::sync::Mutex;

use tracing::field::Empty;
use tracing::{Span, info_span};

use super::actor::ActorSpan;
use super::data::{AgentName, RunState, StopCause, Tokens};
use super::span::{record_failure, record_usage, within};
use super::{log, measure};
use crate::id::Id;
use crate::sync::lock;

/// Follows one run, and reports when it is dropped.
pub(crate) struct RunWatch {
    span: Span,
    kind: &'static str,
    /// The latest status, and the `error.type` that an agent reported.
    ending: Mutex<(RunState, Option<&'static str>)>,
}

impl RunWatch {
    /// A run without an `agent` is a workflow, or the application's own loop.
    pub(crate) fn new(
        run: &str,
        thread: Id,
        status: RunState,
        agent: Option<AgentName<'_>>,
    ) -> Self {
        macro_rules! run_span {
            ($operation:literal, $($fields:tt)*) => {
                info_span!(
                    target: "resilience",
                    $operation,
                    otel.kind = "internal",
                    gen_ai.operation.name = $operation,
                    $($fields)*
                    resilience.run.id = run,
                    resilience.run.status = Empty,
                    "error.type" = Empty,
                    otel.status_code = Empty,
                )
            };
        }
        let (span, kind) = match agent {
            None => (run_span!("invoke_workflow",), "workflow"),
            Some(agent) => {
                let span = run_span!(
                    "invoke_agent",
                    otel.name = agent.span_name(),
                    gen_ai.agent.name = agent.name,
                    gen_ai.provider.name = Empty,
                    gen_ai.request.model = Empty,
                    gen_ai.conversation.id = %thread,
                    gen_ai.usage.input_tokens = Empty,
                    gen_ai.usage.output_tokens = Empty,
                    gen_ai.usage.cache_read.input_tokens = Empty,
                    gen_ai.usage.cache_creation.input_tokens = Empty,
                );
                (span, "agent")
            }
        };
        Self { span, kind, ending: Mutex::new((status, None)) }
    }

    /// Awaits `future` inside the run's span.
    pub(crate) fn around<F: Future>(&self, future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        within(Some(&self.span), future)
    }

    pub(crate) fn actor_span(&self) -> ActorSpan {
        ActorSpan(Some(self.span.clone()))
    }

    pub(crate) fn status(&self, status: impl Into<RunState>) {
        lock(&self.ending).0 = status.into();
    }

    /// Logs why an agent's run stopped.
    pub(crate) fn log_stop(&self, run: &str, reason: &str, cause: StopCause<'_>) {
        self.span.in_scope(|| log::stop(run, reason, cause));
    }

    pub(crate) fn end_agent(&self, tokens: Tokens, error_type: Option<&'static str>) {
        record_usage(&self.span, tokens);
        lock(&self.ending).1 = error_type;
    }
}

impl Drop for RunWatch {
    fn drop(&mut self) {
        let (RunState { label: status, is_failure }, cause) = *lock(&self.ending);
        self.span.record("resilience.run.status", status);
        if let Some(error_type) = cause.or(is_failure.then_some(status)) {
            record_failure(&self.span, error_type);
        }
        measure::run(self.kind, status);
    }
}
