use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use resilience_rules::BreakerOptions;
use tokio::time::Instant;

use crate::error::{Signal, ToolError};
use crate::sync::lock;
use crate::telemetry::{self, BreakerState};
use crate::time::later;

/// Stops calling a service that keeps failing, and lets one probe through after a pause.
#[derive(Debug)]
pub(crate) struct Breaker {
    name: String,
    pub(crate) options: BreakerOptions,
    /// Mirrors "closed with no faults", so that healthy calls take no lock.
    healthy: AtomicBool,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Closed { faults: u32 },
    Open { until: Instant },
    Probing,
}

impl State {
    fn shown(self) -> BreakerState {
        match self {
            Self::Closed { .. } => BreakerState::Closed,
            Self::Open { .. } => BreakerState::Open,
            Self::Probing => BreakerState::Probing,
        }
    }
}

/// What an attempt says about the service.
#[derive(Clone, Copy)]
pub(crate) enum Health {
    Good,
    Faulty,
    Unknown,
}

impl Health {
    pub(crate) fn of(error: &ToolError) -> Self {
        match error.signal() {
            Signal::Transient | Signal::Timeout => Self::Faulty,
            // Bad arguments may be behind any other signal, and may never have reached the service.
            _ => Self::Unknown,
        }
    }
}

/// Leave to make one attempt. It reports its `health` when dropped, so a cancelled probe frees its place.
pub(crate) struct Pass<'a> {
    breaker: &'a Breaker,
    probe: bool,
    pub(crate) health: Health,
}

impl Breaker {
    pub(crate) fn new(name: &str, options: BreakerOptions) -> Self {
        telemetry::new_breaker(name);
        let state = Mutex::new(State::Closed { faults: 0 });
        Self { name: name.to_owned(), options, healthy: AtomicBool::new(true), state }
    }

    pub(crate) fn allow(&self) -> Result<Pass<'_>, ToolError> {
        let pass = |probe| Ok(Pass { breaker: self, probe, health: Health::Unknown });
        if self.healthy.load(Relaxed) {
            return pass(false);
        }
        let now = Instant::now();
        let mut state = lock(&self.state);
        let wait = match *state {
            State::Closed { .. } => return pass(false),
            State::Open { until } if now >= until => {
                self.enter(&mut state, State::Probing);
                return pass(true);
            }
            State::Open { until } => until - now,
            State::Probing => self.options.cooldown.min(Duration::from_secs(1)),
        };
        drop(state);
        Err(ToolError::new(
            Signal::Transient,
            format_args!("the circuit breaker of {} is open", self.name),
        )
        .with_hint("It has failed repeatedly, so it was not called.")
        .with_retry_after(wait)
        .refused())
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.healthy.load(Relaxed) || matches!(*lock(&self.state), State::Closed { .. })
    }

    fn record(&self, probe: bool, health: Health) {
        if self.healthy.load(Relaxed) && !matches!(health, Health::Faulty) {
            return;
        }
        let mut state = lock(&self.state);
        let open = |cooldown| State::Open { until: later(Instant::now(), cooldown) };
        let next = match (*state, health) {
            // An attempt from before the breaker opened says nothing about the present.
            (State::Open { .. } | State::Probing, _) if !probe => return,
            (_, Health::Good) => State::Closed { faults: 0 },
            (State::Closed { .. }, Health::Unknown) => return,
            (State::Closed { faults }, Health::Faulty) if faults + 1 < self.options.failures => {
                State::Closed { faults: faults + 1 }
            }
            (_, Health::Faulty) => open(self.options.cooldown),
            (_, Health::Unknown) => open(Duration::ZERO),
        };
        self.enter(&mut state, next);
    }

    fn enter(&self, state: &mut State, next: State) {
        if next.shown() != state.shown() {
            telemetry::breaker(&self.name, next.shown());
        }
        *state = next;
        self.healthy.store(next == State::Closed { faults: 0 }, Relaxed);
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.breaker.record(self.probe, self.health);
    }
}
