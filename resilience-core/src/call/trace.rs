//! Reports the outcome of a tool call to telemetry.

use super::outcome::{Outcome, Status};
use crate::telemetry::{CallWatch, Origin, ToolFailure};

/// Ends the call. `tool` is `None` if the name in the call belongs to no tool.
#[inline]
pub(super) fn report(
    watch: CallWatch<'_>,
    origin: Origin<'_>,
    tool: Option<&str>,
    outcome: &Outcome,
) {
    if watch.is_active() || !outcome.is_success() {
        report_details(watch, origin, tool, outcome);
    }
}

fn report_details(watch: CallWatch<'_>, origin: Origin<'_>, tool: Option<&str>, outcome: &Outcome) {
    let (label, error) = match outcome.status() {
        Status::Success if outcome.degraded().is_some() => ("degraded", None),
        Status::Success => ("success", None),
        Status::NeedsApproval => ("needs_approval", None),
        _ if outcome.doubt().is_some() => ("in_doubt", outcome.error()),
        _ => ("failure", outcome.error()),
    };
    if let Some(error) = error {
        let failure = ToolFailure { error, doubt: outcome.doubt(), ends_run: outcome.ends_run() };
        watch.log_failure(origin, tool, failure);
    }
    if watch.is_active() {
        watch.end_tool(label, error, outcome.attempts(), outcome.text());
    }
}
