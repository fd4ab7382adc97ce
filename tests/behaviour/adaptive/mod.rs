//! Timeouts, hedges and routes that adapt.

mod benchmark;
mod hedges;
mod history;
mod models;
mod routes;
mod timeouts;
mod writes;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::adaptive::{Choice, Reason, Routing};
use resilience::{Event, EventKind, Outcome, ToolBuilder, Toolbox};
use tokio::time::Instant;

use crate::service::*;

/// Makes `count` calls of `get`, and returns how many failed.
async fn failures(tools: &Toolbox, count: usize) -> usize {
    let mut failures = 0;
    for _ in 0..count {
        failures += usize::from(!tools.call("get", A).await.is_success());
    }
    failures
}

async fn timed(tools: &Toolbox) -> (Outcome, Duration) {
    let began = Instant::now();
    (tools.call("get", A).await, began.elapsed())
}

/// `get`, which `near` serves, routed with its fallback `far`.
fn pair(near: &Service, far: &Service, routing: Routing) -> ToolBuilder {
    near.read("get").fallback(far.read("far").build().unwrap()).route(routing)
}

fn taking(millis: u64) -> Service {
    Service::always(Act::Take(ms(millis)))
}

#[derive(Clone, Default)]
struct Choices(Arc<Mutex<Vec<(Choice, Reason)>>>);

impl Choices {
    fn observer(&self) -> impl Fn(&Event) + Send + Sync + use<> {
        let choices = self.clone();
        move |event| {
            if let EventKind::Chose { choice, reason } = &event.kind {
                choices.0.lock().unwrap().push((choice.clone(), *reason));
            }
        }
    }

    fn take(&self) -> Vec<(Choice, Reason)> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn route(to: &str, reason: Reason) -> (Choice, Reason) {
    (Choice::Route(to.to_owned()), reason)
}
