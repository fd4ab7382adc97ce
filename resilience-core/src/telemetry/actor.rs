//! The span that an actor's calls go into: the run's own, or that of a sub-agent's task.

use std::pin::Pin;

use tracing::field::Empty;
use tracing::{Span, info_span};

use super::content;
use super::data::{AgentName, ModelName, Origin, Tokens};
use super::span::{record_failure, record_usage, within};
use crate::id::Id;

/// Absent on a host whose runs have no span.
#[derive(Clone, Debug, Default)]
pub(crate) struct ActorSpan(pub(super) Option<Span>);

impl ActorSpan {
    /// Opens the span of a sub-agent's task within this one.
    pub(crate) fn sub_agent(
        &self,
        origin: Origin<'_>,
        thread: Id,
        agent: AgentName<'_>,
        call: &str,
    ) -> Self {
        let open = |parent: &Span| {
            let _entered = parent.enter();
            info_span!(
                target: "resilience",
                "invoke_agent",
                otel.name = agent.span_name(),
                otel.kind = "internal",
                gen_ai.operation.name = "invoke_agent",
                gen_ai.agent.name = agent.name,
                gen_ai.tool.call.id = content::call_id(call).as_deref(),
                gen_ai.provider.name = agent.model.provider,
                gen_ai.request.model = agent.model.name,
                gen_ai.conversation.id = %thread,
                gen_ai.usage.input_tokens = Empty,
                gen_ai.usage.output_tokens = Empty,
                gen_ai.usage.cache_read.input_tokens = Empty,
                gen_ai.usage.cache_creation.input_tokens = Empty,
                resilience.run.id = origin.run,
                resilience.step = origin.step(),
                "error.type" = Empty,
                otel.status_code = Empty,
            )
        };
        Self(self.0.as_ref().map(open))
    }

    /// Awaits `future` inside the span.
    pub(crate) fn around<F: Future>(&self, future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        within(self.0.as_ref(), future)
    }

    /// Names the first model of a run, which its task may have chosen.
    pub(crate) fn name_model(&self, model: ModelName<'_>) {
        if let Some(span) = &self.0 {
            span.record("gen_ai.provider.name", model.provider)
                .record("gen_ai.request.model", model.name);
        }
    }

    pub(crate) fn end_sub_agent(&self, tokens: Tokens, error_type: Option<&str>) {
        let Some(span) = &self.0 else { return };
        record_usage(span, tokens);
        if let Some(error_type) = error_type {
            record_failure(span, error_type);
        }
    }
}
