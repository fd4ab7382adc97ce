use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Shift, Tenant};
use crate::choice::{Choice, Reason};
use crate::event::{Event, EventKind, WaitReason};
use crate::secrets::hide_secrets;
use crate::telemetry::{self, Origin};
use crate::time::{Timestamp, later};

/// The longest wait that a server or a rate limit can impose on a call without a deadline.
const PATIENCE: Duration = Duration::from_secs(60);

/// Receives the events of a run as they happen.
pub type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

/// The moments before which servers have asked not to be called, by tool or model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waits(BTreeMap<String, Timestamp>);

impl Waits {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn remaining(&self, name: &str) -> Duration {
        self.0.get(name).map_or(Duration::ZERO, |until| until.remaining())
    }

    /// The longest wait that has not passed.
    pub(crate) fn longest(&self) -> Option<Duration> {
        self.0.values().max().map(|until| until.remaining()).filter(|wait| !wait.is_zero())
    }

    pub(crate) fn insert(&mut self, name: &str, until: Timestamp) {
        let known = self.0.entry(name.to_owned()).or_insert(until);
        *known = until.max(*known);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (name, until) in &other.0 {
            self.insert(name, *until);
        }
    }

    /// Takes the waits that have not passed.
    pub(crate) fn take_current(&mut self) -> Self {
        self.0.retain(|_, until| !until.remaining().is_zero());
        std::mem::take(self)
    }
}

/// What one call carries through all its attempts: its deadline, its waits and its events.
#[derive(Default)]
pub(crate) struct CallState<'a> {
    pub(crate) deadline: Option<Instant>,
    pub(crate) waits: Waits,
    pub(crate) attempts: u32,
    pub(crate) origin: Origin<'a>,
    pub(crate) tenant: Tenant,
    /// That of its run, if that is in this process.
    pub(crate) shift: Option<&'a Shift>,
    observer: Option<&'a Observer>,
    /// The events so far, or `None` for a call that is not journalled.
    events: Option<Vec<Event>>,
}

impl<'a> CallState<'a> {
    /// The state of a call in a run, which keeps its events for the journal.
    pub(crate) fn recorded(
        origin: Origin<'a>,
        observer: Option<&'a Observer>,
        waits: Waits,
    ) -> Self {
        Self { origin, observer, waits, events: Some(Vec::new()), ..Self::default() }
    }

    /// Brings the deadline forward to at most `limit` from now.
    pub(crate) fn limit(&mut self, limit: Option<Duration>) {
        if let Some(limit) = limit {
            let limit = later(Instant::now(), limit);
            self.deadline = Some(self.deadline.map_or(limit, |deadline| deadline.min(limit)));
        }
    }

    /// Whether something is left of the deadline after `wait`.
    pub(crate) fn has_time_after(&self, wait: Duration) -> bool {
        self.deadline.is_none_or(|deadline| later(Instant::now(), wait) < deadline)
    }

    /// Whether a wait imposed by a server or a rate limit is short enough to accept.
    pub(crate) fn tolerates(&self, wait: Duration) -> bool {
        if self.deadline.is_some() { self.has_time_after(wait) } else { wait <= PATIENCE }
    }

    pub(crate) async fn wait(&mut self, name: &str, wait: Duration, reason: WaitReason) {
        self.emit(name, EventKind::Waiting { wait, reason });
        Box::pin(sleep(wait)).await;
    }

    /// Whether a journal or a subscriber wants the events of successful attempts. If not, they are
    /// not built.
    pub(crate) fn is_followed(&self) -> bool {
        self.events.is_some() || telemetry::is_listening()
    }

    pub(crate) fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    pub(crate) fn emit(&mut self, name: &str, kind: EventKind) {
        telemetry::event(self.origin, name, &kind);
        if self.events.is_none() {
            return;
        }
        let event = self.announcer()(name, kind);
        if let Some(events) = self.events.as_mut().filter(|_| event.kind.is_kept()) {
            events.push(event);
        }
    }

    /// Reports a choice, which is not built unless somebody wants it.
    pub(crate) fn choose(&mut self, name: &str, reason: Reason, choice: impl FnOnce() -> Choice) {
        if self.is_followed() || telemetry::IS_MEASURED {
            self.emit(name, EventKind::Chose { choice: choice(), reason });
        }
    }

    /// The state of a second request of this call, which runs beside the first.
    pub(crate) fn fork(&self) -> Self {
        let (waits, events) = (self.waits.clone(), self.events.as_ref().map(|_| Vec::new()));
        Self { waits, events, attempts: 0, ..*self }
    }

    /// Takes in what has happened to a [`fork`](Self::fork).
    pub(crate) fn join(&mut self, fork: Self) {
        self.waits.merge(&fork.waits);
        if let Some(events) = &mut self.events {
            events.extend(fork.events.into_iter().flatten());
            events.sort_by_key(|event| event.at);
        }
    }

    /// A function that sends an event to the observer only, bypassing telemetry and the journal. It
    /// does not borrow `self`, so a running attempt can call it.
    pub(crate) fn announcer(&self) -> impl Fn(&str, EventKind) -> Event + Send + Sync + use<'a> {
        let (Origin { step, sub_agent, call, .. }, observer) = (self.origin, self.observer);
        move |name, kind| {
            let (name, sub_agent) = (name.to_owned(), sub_agent.map(str::to_owned));
            let call_id = call.map(|id| hide_secrets(id).into_owned());
            let event =
                Event { number: 0, at: Timestamp::now(), step, name, sub_agent, call_id, kind };
            if let Some(observer) = observer {
                // A broken progress display must not break the call that it shows.
                let _ = super::contain_call(|| observer(&event));
            }
            event
        }
    }

    pub(crate) fn take_events(&mut self) -> Vec<Event> {
        let mut events = self.events.take().unwrap_or_default();
        events.shrink_to_fit();
        events
    }
}
