//! Keeps the calls of one tool within its cap.

use std::collections::HashMap;

use super::meter::Meter;
use crate::call::Outcome;
use crate::model::ToolCall;
use crate::run::{Host, Run, Stop, ToolStep};
use crate::toolbox::Toolbox;

/// Awaits `step`, which makes `call`, unless its tool has reached its cap.
pub(super) async fn within_cap<H: Host>(
    run: &Run<H>,
    meter: &Meter,
    call: &ToolCall,
    step: impl Future<Output = Result<ToolStep, Stop>>,
) -> Result<ToolStep, Stop> {
    let tool = run.worker().tools().find(&call.name).map(|tool| tool.name());
    let Some((tool, left)) = tool.and_then(|tool| Some((tool, meter.calls_left_of(tool)?))) else {
        return step.await;
    };
    // It counts before it is made, since calls that run together draw on one cap.
    meter.add_calls_of(tool, 1);
    let step = match left {
        0 => {
            let why = format!(
                "`{tool}` has been called as often as this task allows, so this call was not run. \
                 Do not call it again."
            );
            Box::pin(run.refuse(call, why)).await
        }
        _ => step.await,
    };
    if !step.as_ref().is_ok_and(|step| has_reached_its_tool(&step.outcome)) {
        meter.add_calls_of(tool, -1);
    }
    step
}

/// For each of a turn's calls, whether its cap has room for it after the open ones before it.
pub(super) fn within_caps<'a>(
    tools: &Toolbox,
    meter: &Meter,
    calls: impl Iterator<Item = (&'a ToolCall, bool)>,
) -> Vec<bool> {
    let mut open = HashMap::new();
    let has_room = |(call, is_open): (&ToolCall, bool)| {
        let Some(tool) = tools.find(&call.name).map(|tool| tool.name()) else { return true };
        let count: &mut u32 = open.entry(tool).or_default();
        *count += u32::from(is_open);
        meter.calls_left_of(tool).is_none_or(|left| *count <= left)
    };
    calls.map(has_room).collect()
}

/// Bad arguments and a denial use up nothing.
fn has_reached_its_tool(outcome: &Outcome) -> bool {
    outcome.is_success()
        || outcome.attempts() > 0
        || outcome.doubt().is_some()
        || outcome.delegated().is_some()
}
