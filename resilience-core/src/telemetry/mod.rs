//! Reports runs, calls and events to `tracing` and, under that feature, to `metrics`.
//!
//! By default it reports only fixed strings and names that the application chose. What a user, a
//! model or a tool wrote goes through `content`, which drops it unless the application opts in.
//!
//! It takes plain data. The `trace.rs` of `model`, `tool`, `run` and `agent` converts their types.

mod actor;
mod advice;
mod call;
mod content;
mod data;
mod log;
mod measure;
mod run;
mod span;

pub(crate) use actor::ActorSpan;
pub(crate) use call::CallWatch;
pub use content::record_content;
pub(crate) use content::{clean, text_part};
pub(crate) use data::{
    AgentName, BreakerState, ModelName, Origin, RunState, StopCause, Tokens, ToolFailure,
};
pub(crate) use log::is_listening;
pub(crate) use measure::IS_ON as IS_MEASURED;
pub(crate) use run::RunWatch;

use crate::event::EventKind;

/// Reports what the policies of a call did.
pub(crate) fn event(origin: Origin<'_>, name: &str, kind: &EventKind) {
    log::event(origin, name, kind);
    if let EventKind::Attempted { error: Some(error), .. } = kind
        && let Some(type_name) = error.unclassified_type()
    {
        advice::unclassified(name, type_name);
    }
    measure::event(name, kind);
}

/// Registers the gauge of a new breaker, so that it reads "closed" before the first call.
pub(crate) fn new_breaker(name: &str) {
    measure::breaker(name, None);
}

/// Reports that a breaker has changed its state.
pub(crate) fn breaker(name: &str, state: BreakerState) {
    log::breaker(name, state);
    measure::breaker(name, Some(state));
}
