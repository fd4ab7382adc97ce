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
            // Any other signal may come from bad arguments, or from a request that never reached
            // the service.
            _ => Self::Unknown,
        }
    }
}

/// On what grounds a request got past the breaker.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The breaker was closed.
    Ordinary,
    /// The one request that tests the service after the cooldown.
    Probe,
    /// The caller overrode an open breaker.
    Forced,
}

/// Permission for one request. It reports `health` when dropped, so that a cancelled probe lets the
/// next caller probe.
pub(crate) struct Pass<'a> {
    breaker: &'a Breaker,
    role: Role,
    pub(crate) health: Health,
}

impl Breaker {
    pub(crate) fn new(name: &str, options: BreakerOptions) -> Self {
        telemetry::new_breaker(name);
        let state = Mutex::new(State::Closed { faults: 0 });
        Self { name: name.to_owned(), options, healthy: AtomicBool::new(true), state }
    }

    /// Lets a request through, unless the breaker is open or another caller is probing.
    pub(crate) fn allow(&self) -> Result<Pass<'_>, ToolError> {
        let pass = |role| Ok(Pass { breaker: self, role, health: Health::Unknown });
        if self.healthy.load(Relaxed) {
            return pass(Role::Ordinary);
        }
        let now = Instant::now();
        let mut state = lock(&self.state);
        let wait = match *state {
            State::Closed { .. } => return pass(Role::Ordinary),
            State::Open { until } if now >= until => {
                self.enter(&mut state, State::Probing);
                return pass(Role::Probe);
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

    /// Lets a request through even if the breaker is open. Its success closes the breaker, and its
    /// failure restarts the cooldown.
    pub(crate) fn force(&self) -> Pass<'_> {
        self.allow().unwrap_or_else(|_| Pass {
            breaker: self,
            role: Role::Forced,
            health: Health::Unknown,
        })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.healthy.load(Relaxed) || matches!(*lock(&self.state), State::Closed { .. })
    }

    fn record(&self, role: Role, health: Health) {
        if self.healthy.load(Relaxed) && !matches!(health, Health::Faulty) {
            return;
        }
        let mut state = lock(&self.state);
        let open = |cooldown| State::Open { until: later(Instant::now(), cooldown) };
        let next = match (*state, health) {
            // This request started before the breaker opened, so its result is out of date.
            (State::Open { .. } | State::Probing, _) if role == Role::Ordinary => return,
            (_, Health::Good) => State::Closed { faults: 0 },
            (State::Closed { faults }, Health::Faulty) if faults + 1 < self.options.failures => {
                State::Closed { faults: faults + 1 }
            }
            (_, Health::Faulty) => open(self.options.cooldown),
            // The probe was inconclusive, so the next caller probes at once.
            (State::Probing, Health::Unknown) if role == Role::Probe => open(Duration::ZERO),
            (_, Health::Unknown) => return,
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
        self.breaker.record(self.role, self.health);
    }
}
