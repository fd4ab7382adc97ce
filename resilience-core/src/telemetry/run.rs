//! The span of a run, from when it is started or resumed until it is dropped.

use std::pin::Pin;
use std::sync::Mutex;

use tracing::field::Empty;
use tracing::{Span, info_span};

use super::{log, measure, record_failure, record_usage, within};
use crate::agent::{Answer, Stopped};
use crate::model::Chain;
use crate::run::{RunRecord, RunStatus, Stop};
use crate::sync::lock;
use crate::tool::Degraded;

/// Follows one run, and reports when it is dropped.
pub(crate) struct RunWatch {
    span: Span,
    kind: &'static str,
    /// The last status, and what an agent said to be the cause of it.
    ending: Mutex<(RunStatus, Option<&'static str>)>,
}

impl RunWatch {
    /// A run without `models` is a workflow, or the application's own loop.
    pub(crate) fn new(run: &RunRecord, models: Option<&Chain>) -> Self {
        macro_rules! run_span {
            ($operation:literal, $($fields:tt)*) => {
                info_span!(
                    target: "resilience",
                    $operation,
                    otel.kind = "internal",
                    gen_ai.operation.name = $operation,
                    $($fields)*
                    resilience.run.id = run.id,
                    resilience.run.status = Empty,
                    "error.type" = Empty,
                    otel.status_code = Empty,
                )
            };
        }
        let (span, kind) = match models.and_then(|chain| chain.models().next()) {
            None => (run_span!("invoke_workflow",), "workflow"),
            Some(model) => {
                let span = run_span!(
                    "invoke_agent",
                    gen_ai.provider.name = model.provider(),
                    gen_ai.request.model = model.name(),
                    gen_ai.conversation.id = %run.thread,
                    gen_ai.usage.input_tokens = Empty,
                    gen_ai.usage.output_tokens = Empty,
                );
                (span, "agent")
            }
        };
        Self { span, kind, ending: Mutex::new((run.status, None)) }
    }

    /// Awaits `future` inside the run's span.
    pub(crate) fn around<F: Future>(&self, future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        within(Some(&self.span), future)
    }

    pub(crate) fn status(&self, status: RunStatus) {
        lock(&self.ending).0 = status;
    }

    pub(crate) fn end_agent<T>(&self, result: &Result<Answer<T>, Stopped>) {
        let (usage, error_type) = match result {
            Ok(answer) => {
                let gave_up = answer.degraded == Some(Degraded::LastResort);
                (answer.usage, gave_up.then_some("last_resort"))
            }
            Err(stopped) => {
                let error_type = error_type(&stopped.reason);
                if let Some(error_type) = error_type {
                    self.span.in_scope(|| log::stop(&stopped.run_id, error_type, &stopped.reason));
                }
                (stopped.usage, error_type)
            }
        };
        record_usage(&self.span, usage);
        lock(&self.ending).1 = error_type;
    }
}

/// Waiting for an approval is no error.
fn error_type(stop: &Stop) -> Option<&'static str> {
    Some(match stop {
        Stop::Approval(_) => return None,
        Stop::Tool { error, .. } | Stop::Model(error) => error.signal().as_str(),
        Stop::Limit(_) => "limit",
        Stop::Guardrail(_) => "guardrail",
        Stop::Cancelled => "cancelled",
        Stop::RolledBack(_) => "rolled_back",
        Stop::Diverged(_) => "diverged",
        Stop::Busy => "busy",
        Stop::Journal(_) => "journal",
    })
}

impl Drop for RunWatch {
    fn drop(&mut self) {
        let (status, cause) = *lock(&self.ending);
        let (status, is_failure) = match status {
            RunStatus::Finished => ("finished", false),
            RunStatus::Suspended => ("suspended", false),
            RunStatus::Running => ("unfinished", false),
            RunStatus::Stopped => ("stopped", true),
            RunStatus::RollingBack => ("rolling_back", true),
            RunStatus::RolledBack => ("rolled_back", true),
        };
        self.span.record("resilience.run.status", status);
        if let Some(error_type) = cause.or(is_failure.then_some(status)) {
            record_failure(&self.span, error_type);
        }
        measure::run(self.kind, status);
    }
}
