//! The events that go to `tracing`.

use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing::{Level, event};

use super::content;
use super::data::{BreakerState, Origin, StopCause, ToolFailure, signed};
use crate::event::{EventKind, WaitReason};

/// Whether any subscriber may want `INFO` spans and events. It costs one atomic load.
#[inline]
pub(crate) fn is_listening() -> bool {
    LevelFilter::current() >= Level::INFO
}

/// Each event names its run, because a log that keeps only warnings has no spans.
macro_rules! log {
    ($level:ident, $origin:expr, $name:expr, $message:literal $(, $($fields:tt)+)?) => {
        event!(
            name: $message,
            target: "resilience",
            Level::$level,
            { resilience.run.id = $origin.run, resilience.name = $name, $($($fields)+)? },
            $message
        )
    };
}

macro_rules! log_failure {
    ($level:ident, $origin:expr, $name:expr, $message:literal, $error:expr $(, $($fields:tt)+)?) => {
        log!(
            $level, $origin, $name, $message,
            signal = $error.signal().as_str(),
            http.response.status_code = $error.status().map(signed),
            cause = content::cause($error),
            $($($fields)+)?
        )
    };
}

pub(super) fn event(origin: Origin<'_>, name: &str, kind: &EventKind) {
    match kind {
        EventKind::Attempted { number, elapsed, error: None } => log!(
            INFO,
            origin,
            name,
            "attempt succeeded",
            attempt = signed(*number),
            elapsed_ms = millis(*elapsed)
        ),
        EventKind::Attempted { number, elapsed, error: Some(error) } => log_failure!(
            WARN,
            origin,
            name,
            "attempt failed",
            error,
            attempt = signed(*number),
            elapsed_ms = millis(*elapsed)
        ),
        EventKind::Waiting { wait, reason } => {
            let reason = match reason {
                WaitReason::Backoff => "backoff",
                WaitReason::Server => "server",
                WaitReason::Settling => "settling",
            };
            log!(INFO, origin, name, "waiting", wait_ms = millis(*wait), reason);
        }
        // A path may hold keys that the model made up.
        EventKind::Repaired(repair) => log!(
            INFO,
            origin,
            name,
            "repaired",
            repair = ?repair.kind,
            path = content::text(&repair.path).as_deref()
        ),
        EventKind::FellBack { to, signal } => {
            log!(WARN, origin, name, "falling back", to, signal = signal.as_str());
        }
        // An error from `check` may quote the result, so it counts as content whatever its signal.
        EventKind::Unfit { error } => log!(
            WARN,
            origin,
            name,
            "check failed",
            signal = error.signal().as_str(),
            cause = content::text(&error.to_string()).as_deref()
        ),
        EventKind::Hedged => log!(INFO, origin, name, "hedged"),
        EventKind::Chose { choice, reason } => log!(
            INFO,
            origin,
            name,
            "chose",
            option = choice.option(),
            choice = %choice,
            reason = reason.label()
        ),
        EventKind::Corrected => log!(INFO, origin, name, "corrected"),
        EventKind::Verified { happened } => log!(INFO, origin, name, "verified", happened),
        EventKind::Compensated { error: None } => log!(INFO, origin, name, "compensated"),
        EventKind::Compensated { error: Some(error) } => {
            log_failure!(ERROR, origin, name, "compensation failed", error);
        }
        EventKind::Shrunk => log!(INFO, origin, name, "context shrunk"),
        // The span has the tokens.
        EventKind::Used(_) => {}
        // These are not logged: they hold content, or a tool name that the model may have made up.
        EventKind::Called { .. }
        | EventKind::Started
        | EventKind::Answered { .. }
        | EventKind::Stopped { .. }
        | EventKind::NeedsApproval
        | EventKind::Asked(_)
        | EventKind::Decided { .. }
        | EventKind::Finished { .. }
        | EventKind::Text(_)
        | EventKind::TextDropped => {}
    }
}

pub(super) fn failed_call(origin: Origin<'_>, name: &str, failure: ToolFailure<'_>) {
    let ToolFailure { error, doubt, ends_run } = failure;
    let doubt = doubt.map(tracing::field::display);
    if ends_run {
        log_failure!(ERROR, origin, name, "call failed", error, doubt);
    } else {
        log_failure!(WARN, origin, name, "call failed", error, doubt);
    }
}

pub(super) fn stop(run: &str, reason: &str, cause: StopCause<'_>) {
    let cause = || match cause {
        StopCause::Error(error) => content::cause(error),
        StopCause::Content(text) => content::text(&text.to_string()).map(Into::into),
        StopCause::Plain(text) => Some(text.to_string()),
    };
    event!(
        name: "run stopped",
        target: "resilience",
        Level::WARN,
        { resilience.run.id = run, reason, cause = cause() },
        "run stopped"
    );
}

pub(super) fn breaker(name: &str, state: BreakerState) {
    // A breaker belongs to no run.
    let origin = Origin::default();
    match state {
        BreakerState::Open => log!(WARN, origin, name, "breaker opened"),
        BreakerState::Probing => log!(INFO, origin, name, "breaker probing"),
        BreakerState::Closed => log!(INFO, origin, name, "breaker closed"),
    }
}

fn millis(duration: Duration) -> i64 {
    signed(duration.as_millis())
}
