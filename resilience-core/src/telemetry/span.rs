//! What the spans of calls and runs have in common.

use std::future::poll_fn;
use std::pin::Pin;

use tracing::Span;

use super::data::{Tokens, signed};

/// Awaits `future` inside `span`. Unlike `Instrument`, it does not move the future, which may be large.
pub(super) fn within<F: Future>(
    span: Option<&Span>,
    mut future: Pin<&mut F>,
) -> impl Future<Output = F::Output> {
    poll_fn(move |cx| {
        let _entered = span.map(Span::enter);
        future.as_mut().poll(cx)
    })
}

pub(super) fn record_failure(span: &Span, error_type: &str) {
    span.record("error.type", error_type).record("otel.status_code", "ERROR");
}

pub(super) fn record_usage(span: &Span, tokens: Tokens) {
    span.record("gen_ai.usage.input_tokens", signed(tokens.input))
        .record("gen_ai.usage.output_tokens", signed(tokens.output));
    // A provider that says nothing about its cache looks like one that missed it, so zero is left out.
    let counted = |tokens: u64| (tokens > 0).then(|| signed(tokens));
    span.record("gen_ai.usage.cache_read.input_tokens", counted(tokens.cache_read))
        .record("gen_ai.usage.cache_creation.input_tokens", counted(tokens.cache_creation));
}
