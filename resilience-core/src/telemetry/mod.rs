//! Reports runs, calls and events to `tracing` and, under that feature, to `metrics`.
//!
//! Only our own words and the names that the application chose get out. What a user, a model or a
//! tool wrote goes through `content`, which is silent until the application opts in.

mod call;
mod content;
mod log;
mod measure;
mod run;

use std::future::poll_fn;
use std::pin::Pin;

use tracing::Span;

pub(crate) use call::CallWatch;
pub use content::record_content;
pub(crate) use log::{Origin, is_listening};
pub(crate) use measure::BreakerState;
pub(crate) use run::RunWatch;

use crate::event::EventKind;
use crate::model::Usage;

/// Reports what the policies of a call did.
pub(crate) fn event(origin: Origin<'_>, name: &str, kind: &EventKind) {
    log::event(origin, name, kind);
    measure::event(name, kind);
}

/// Reports that a breaker exists, and is closed until it says otherwise.
pub(crate) fn new_breaker(name: &str) {
    measure::breaker(name, None);
}

/// Reports that a breaker has changed its state.
pub(crate) fn breaker(name: &str, state: BreakerState) {
    log::breaker(name, state);
    measure::breaker(name, Some(state));
}

/// Awaits `future` inside `span`. Unlike `Instrument`, it leaves a large future where it is.
fn within<F: Future>(
    span: Option<&Span>,
    mut future: Pin<&mut F>,
) -> impl Future<Output = F::Output> {
    poll_fn(move |cx| {
        let _entered = span.map(Span::enter);
        future.as_mut().poll(cx)
    })
}

fn record_failure(span: &Span, error_type: &str) {
    span.record("error.type", error_type).record("otel.status_code", "ERROR");
}

fn record_usage(span: &Span, usage: Usage) {
    span.record("gen_ai.usage.input_tokens", signed(usage.input_tokens))
        .record("gen_ai.usage.output_tokens", signed(usage.output_tokens));
}

/// OpenTelemetry has no unsigned integers, and would get a `u64` as a string.
fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
