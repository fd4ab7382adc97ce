//! Sums up what each tool and model has done.

use std::collections::BTreeMap;
use std::time::Duration;

use resilience::adaptive::Choice;
use resilience::journal::{History, StepKind, StepRecord};
use resilience::{Degraded, Effect, EventKind, Signal, Status, ToolError};
use serde::Serialize;

use crate::suggest::{Attempts, Suggestion, percentile};
use crate::text::Millis;

#[derive(Serialize)]
pub(crate) struct Stats {
    pub(crate) runs: usize,
    pub(crate) tools: Vec<Summary>,
    pub(crate) models: Vec<Summary>,
    /// Calls that were refused under a name that never ran, such as one that a model made up.
    pub(crate) stray_calls: usize,
}

#[derive(Serialize)]
pub(crate) struct Summary {
    pub(crate) name: String,
    pub(crate) calls: usize,
    successes: usize,
    pub(crate) success_rate: f64,
    pub(crate) p50_ms: Option<Millis>,
    pub(crate) p95_ms: Option<Millis>,
    pub(crate) p99_ms: Option<Millis>,
    /// Failed attempts, and calls that failed without one.
    pub(crate) signals: BTreeMap<Signal, usize>,
    pub(crate) is_write: bool,
    pub(crate) timeout_ms: Suggestion<Millis>,
    pub(crate) retries: Suggestion<u32>,
    /// The suggestions as code: an attribute for a tool, and calls of the builder for a model.
    pub(crate) paste: Option<String>,
}

#[derive(Default)]
pub(crate) struct Tally {
    runs: usize,
    tools: BTreeMap<String, Service>,
    models: BTreeMap<String, Service>,
}

/// The history of one tool or model.
#[derive(Default)]
struct Service {
    calls: usize,
    successes: usize,
    /// Of the calls that made an attempt, with their retries and waits.
    durations: Vec<Duration>,
    signals: BTreeMap<Signal, usize>,
    attempts: Attempts,
    /// That of its writes, if it has made any.
    effect: Option<Effect>,
}

impl Tally {
    pub(crate) fn add(&mut self, history: &History) {
        self.runs += 1;
        history.steps.iter().for_each(|record| self.add_step(record));
        for write in history.writes.iter().filter(|write| write.effect != Effect::Read) {
            self.tools.entry(write.tool.clone()).or_default().effect = Some(write.effect);
        }
    }

    /// Each fallback ends a failed call of one service, and begins a call of the next.
    fn add_step(&mut self, record: &StepRecord) {
        let (services, mut name, result) = match (record.kind, record.outcome(), record.reply()) {
            (StepKind::Tool, Some(outcome), _) if outcome.status() != Status::NeedsApproval => {
                let is_stale = matches!(outcome.degraded(), Some(Degraded::Stale(_)));
                let result =
                    if outcome.is_success() && !is_stale { Ok(()) } else { Err(outcome.error()) };
                (&mut self.tools, &record.name, result)
            }
            // The step is named after the model that was asked last.
            (StepKind::Model, _, Some(reply)) => {
                let first = record.events.first().map_or(&record.name, |event| &event.name);
                (&mut self.models, first, reply.map(drop).map_err(Some))
            }
            _ => return,
        };
        let (mut began, mut attempted) = (record.started, false);
        let mut hedged_at = None;
        for event in &record.events {
            let service = services.entry(name.clone()).or_default();
            match &event.kind {
                // The attempts of `verify` have another name.
                EventKind::Attempted { number, elapsed, error } if event.name == *name => {
                    attempted = true;
                    service.attempts.add(*number, *elapsed, error.as_ref());
                    service.count(error.as_ref().map(ToolError::signal));
                }
                // A hedge at another tool is a call of that one, and ends this one unless it fails.
                EventKind::Attempted { number, elapsed, error }
                    if hedged_at == Some(&event.name) =>
                {
                    let signal = error.as_ref().map(ToolError::signal);
                    let other = services.entry(event.name.clone()).or_default();
                    other.attempts.add(*number, *elapsed, error.as_ref());
                    other.count(signal);
                    let answerer = record.outcome().map(|outcome| outcome.answered_by());
                    let has_won = error.is_none()
                        && result.is_ok()
                        && answerer.flatten().unwrap_or(&record.name) == event.name;
                    other.end(Some(*elapsed), if has_won { Ok(()) } else { Err(signal) });
                    if has_won {
                        return;
                    }
                }
                EventKind::Hedged => hedged_at = Some(&event.name),
                EventKind::Chose { choice: Choice::Route(to), .. } => name = to,
                EventKind::Unfit { error } => {
                    services.entry(event.name.clone()).or_default().count(Some(error.signal()));
                }
                EventKind::FellBack { to, signal } => {
                    service.end(attempted.then(|| event.at.since(began)), Err(Some(*signal)));
                    (name, began, attempted) = (to, event.at, false);
                }
                _ => {}
            }
        }
        let result = result.map_err(|error| error.map(ToolError::signal));
        let service = services.entry(name.clone()).or_default();
        service.end(attempted.then(|| record.ended.since(began)), result);
    }

    pub(crate) fn finish(self) -> Stats {
        let (stray, tools): (Vec<_>, Vec<_>) =
            self.tools.into_iter().partition(|(_, service)| service.was_only_refused());
        Stats {
            runs: self.runs,
            tools: (tools.into_iter())
                .map(|tool| {
                    summarise(tool, |tool| {
                        tool.attempts.attribute(tool.effect.unwrap_or(Effect::Read))
                    })
                })
                .collect(),
            models: (self.models.into_iter())
                .filter(|(_, model)| model.calls > 0)
                .map(|model| summarise(model, |model| model.attempts.builder_calls()))
                .collect(),
            stray_calls: stray.iter().map(|(_, service)| service.calls).sum(),
        }
    }
}

impl Service {
    fn count(&mut self, signal: Option<Signal>) {
        if let Some(signal) = signal {
            *self.signals.entry(signal).or_default() += 1;
        }
    }

    /// A call that made no attempt has no `duration`.
    fn end(&mut self, duration: Option<Duration>, result: Result<(), Option<Signal>>) {
        self.calls += 1;
        self.successes += usize::from(result.is_ok());
        match duration {
            Some(duration) => self.durations.push(duration),
            None => self.count(result.err().flatten()),
        }
    }

    fn was_only_refused(&self) -> bool {
        let refused = self.signals.get(&Signal::InvalidInput).copied().unwrap_or(0);
        self.durations.is_empty() && refused == self.calls
    }
}

fn summarise(
    (name, mut service): (String, Service),
    paste: fn(&Service) -> Option<String>,
) -> Summary {
    service.durations.sort_unstable();
    let at = |percent| percentile(&service.durations, percent).map(Millis);
    Summary {
        name,
        paste: paste(&service),
        calls: service.calls,
        successes: service.successes,
        success_rate: service.successes as f64 / service.calls as f64,
        p50_ms: at(50),
        p95_ms: at(95),
        p99_ms: at(99),
        signals: service.signals,
        is_write: service.effect == Some(Effect::Write),
        timeout_ms: service.attempts.timeout(),
        retries: service.attempts.retries(),
    }
}
