//! Reports how an agent's run ended to telemetry.

use super::{Answer, Stopped};
use crate::call::Degraded;
use crate::model::Usage;
use crate::run::{Run, Stop};
use crate::telemetry::{RunWatch, StopCause};

pub(super) fn report<T>(watch: &RunWatch, result: &Result<Answer<T>, Stopped>) {
    match result {
        Ok(answer) => {
            let error_type = match answer.degraded {
                Some(Degraded::LastResort) => Some("last_resort"),
                Some(Degraded::Limit(_)) => Some("limit"),
                _ => None,
            };
            watch.end_agent(answer.usage.into(), error_type);
        }
        Err(stopped) => {
            let error_type = error_type(&stopped.reason);
            if let Some(error_type) = error_type {
                watch.log_stop(&stopped.run_id, error_type, cause(&stopped.reason));
            }
            watch.end_agent(stopped.usage.into(), error_type);
        }
    }
}

pub(super) fn report_sub_agent<H>(run: &Run<H>, usage: Usage, stop: Option<&Stop>) {
    run.host.actor.span.end_sub_agent(usage.into(), stop.and_then(error_type));
}

fn cause(stop: &Stop) -> StopCause<'_> {
    match stop {
        Stop::Tool { error, .. } | Stop::Model(error) | Stop::RolledBack(Some(error)) => {
            StopCause::Error(error)
        }
        Stop::Guardrail(error) => StopCause::Content(error),
        stop => StopCause::Plain(stop),
    }
}

/// The span's `error.type`. A run that waits for an approval or for another process has none.
fn error_type(stop: &Stop) -> Option<&'static str> {
    Some(match stop {
        Stop::Approval(_) | Stop::Shutdown => return None,
        Stop::Tool { error, .. } | Stop::Model(error) => error.signal().as_str(),
        Stop::Limit(_) => "limit",
        Stop::Guardrail(_) => "guardrail",
        Stop::Cancelled => "cancelled",
        Stop::RolledBack(_) => "rolled_back",
        Stop::Diverged(_) => "diverged",
        Stop::Closed => "closed",
        Stop::Busy => "busy",
        Stop::Journal(_) => "journal",
    })
}
