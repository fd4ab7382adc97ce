//! The measurements that go to `metrics`. Each label is a fixed string or a name that the
//! application chose, so a model cannot create new series.

use std::time::Duration;

use super::data::{BreakerState, Tokens};
use crate::choice::{Choice, Reason};
use crate::event::EventKind;

pub(crate) const IS_ON: bool = cfg!(feature = "metrics");

const CALLS: &str = "resilience_calls_total";
const DURATION: &str = "resilience_call_duration_seconds";
const SIGNALS: &str = "resilience_signals_total";
const RECOVERIES: &str = "resilience_recoveries_total";
const TOKENS: &str = "resilience_tokens_total";
const RUNS: &str = "resilience_runs_total";
const CHOICES: &str = "resilience_choices_total";
const ROUTES: &str = "resilience_routes_total";
const SETTING: &str = "resilience_adaptive_setting";
const BREAKER: &str = "resilience_breaker_state";

/// Records a measurement if the `metrics` feature is on. Otherwise it only type-checks its
/// arguments.
macro_rules! measure {
    ($kind:ident($metric:ident, $($label:literal => $value:expr),+).$method:ident($amount:expr)) => {{
        #[cfg(feature = "metrics")]
        {
            describe();
            metrics::$kind!($metric, $($label => $value),+).$method($amount);
        }
        #[cfg(not(feature = "metrics"))]
        let _ = || ($metric, $($value,)+ $amount);
    }};
}

pub(super) fn call(
    kind: &'static str,
    name: &str,
    outcome: &'static str,
    error_type: Option<&'static str>,
    elapsed: Duration,
) {
    let error_type = error_type.unwrap_or("none");
    measure!(counter(
        CALLS, "kind" => kind, "name" => name.to_owned(), "outcome" => outcome, "error_type" => error_type
    ).increment(1));
    measure!(histogram(DURATION, "kind" => kind, "name" => name.to_owned()).record(elapsed));
}

pub(super) fn event(name: &str, kind: &EventKind) {
    let action = match kind {
        EventKind::Attempted { error: Some(error), .. } => {
            let signal = error.signal().as_str();
            return measure!(
                counter(SIGNALS, "name" => name.to_owned(), "signal" => signal).increment(1)
            );
        }
        EventKind::Chose { choice, reason } => return chosen(name, choice, *reason),
        EventKind::Repaired(_) => "repair",
        EventKind::Waiting { .. } => "wait",
        EventKind::Hedged => "hedge",
        EventKind::FellBack { .. } => "fallback",
        EventKind::Corrected => "correct",
        EventKind::Verified { .. } => "verify",
        EventKind::Compensated { error: None } => "compensate",
        EventKind::Shrunk => "shrink",
        _ => return,
    };
    measure!(counter(RECOVERIES, "name" => name.to_owned(), "action" => action).increment(1));
}

fn chosen(name: &str, choice: &Choice, reason: Reason) {
    let (option, reason) = (choice.option(), reason.label());
    let value = match choice {
        Choice::Timeout(time) | Choice::Hedge(time) => time.as_secs_f64(),
        Choice::Concurrency(slots) => slots.map_or(f64::INFINITY, f64::from),
        Choice::Route(to) => {
            return measure!(counter(
                ROUTES, "name" => name.to_owned(), "to" => to.clone(), "reason" => reason
            ).increment(1));
        }
    };
    measure!(counter(
        CHOICES, "name" => name.to_owned(), "option" => option, "reason" => reason
    ).increment(1));
    measure!(gauge(SETTING, "name" => name.to_owned(), "option" => option).set(value));
}

pub(super) fn tokens(model: &str, Tokens { input, output, .. }: Tokens) {
    for (kind, tokens) in [("input", input), ("output", output)] {
        measure!(counter(TOKENS, "name" => model.to_owned(), "type" => kind).increment(tokens));
    }
}

pub(super) fn run(kind: &'static str, status: &'static str) {
    measure!(counter(RUNS, "kind" => kind, "status" => status).increment(1));
}

/// Sets the breaker's gauge. `None` registers it without changing its value, since an older breaker
/// of this name may be open.
pub(super) fn breaker(name: &str, state: Option<BreakerState>) {
    match state {
        Some(state) => measure!(gauge(BREAKER, "name" => name.to_owned()).set(state as u8)),
        None => measure!(gauge(BREAKER, "name" => name.to_owned()).increment(0)),
    }
}

#[cfg(feature = "metrics")]
fn describe() {
    use metrics::{Unit, describe_counter, describe_gauge, describe_histogram};

    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        describe_counter!(CALLS, "Calls of tools and models, by how they ended.");
        describe_histogram!(DURATION, Unit::Seconds, "How long calls took, with their retries.");
        describe_counter!(SIGNALS, "Attempts that failed, whether or not their call did.");
        describe_counter!(RECOVERIES, "What the policies did about failures and slowness.");
        describe_counter!(TOKENS, "Tokens that models read and wrote.");
        describe_counter!(RUNS, "Runs, by where they stood when they were left.");
        describe_counter!(CHOICES, "Values that options which adapt have chosen, by reason.");
        describe_counter!(ROUTES, "Where `route` has sent requests, by reason.");
        describe_gauge!(SETTING, "The latest value of an option that adapts. Times are seconds.");
        describe_gauge!(BREAKER, "0 while a breaker is closed, 1 while it probes, 2 while open.");
    });
}
