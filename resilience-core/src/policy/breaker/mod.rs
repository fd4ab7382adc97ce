//! Stops calling a service that keeps failing: for one tenant, or for all.

mod circuit;
mod split;

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use foldhash::fast::RandomState;
use resilience_rules::{BreakerOptions, Split};
use tokio::time::Instant;

use self::circuit::{Common, Gate, Own, Threshold};
use super::Tenant;
use super::recent::Recent;
use crate::error::{Signal, ToolError};
use crate::sync::lock;
use crate::telemetry::{self, BreakerState};
use crate::time::later;

/// The share of failures that opens a breaker which states none. It is above a half, since a
/// service that answers every retry still serves all calls.
const DEFAULT_PERCENT: u8 = 60;

/// A circuit that has seen no failure for this long, or for two cooldowns, may be forgotten.
const MEMORY: Duration = Duration::from_secs(600);

/// Each part of the service has a circuit for each tenant and a common one. A request has to pass
/// both. An open circuit lets one probe through after a pause.
#[derive(Debug)]
pub(crate) struct Breaker {
    name: String,
    pub(crate) options: BreakerOptions,
    pub(crate) percent: Option<u8>,
    threshold: Threshold,
    hashes: RandomState,
    /// Mirrors "there are no circuits", so that healthy calls take no lock.
    healthy: AtomicBool,
    circuits: Mutex<Circuits>,
}

/// Only those that have failed lately exist.
#[derive(Debug)]
struct Circuits {
    own: Recent<Key, Own>,
    common: Recent<u64, Common>,
    recorded: u64,
    aged: Option<Instant>,
    shown: BreakerState,
}

/// Who calls which part of the service. A breaker that is not split has the one part 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) tenant: Tenant,
    pub(crate) part: u64,
}

/// What an attempt says about the service.
#[derive(Clone, Copy, PartialEq)]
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
    /// Both circuits were closed.
    Ordinary,
    /// It tests its tenant's circuit. That tenant is known to fail, so its failure bars nobody else.
    OwnProbe,
    /// It tests the common circuit.
    CommonProbe,
    /// The caller overrode an open circuit.
    Forced,
}

/// Permission for one request. It reports `health` when dropped, so that a cancelled probe lets the
/// next caller probe.
pub(crate) struct Pass<'a> {
    breaker: &'a Breaker,
    key: Key,
    role: Role,
    pub(crate) health: Health,
    run: Option<u64>,
}

impl Breaker {
    pub(crate) fn new(name: &str, options: BreakerOptions, percent: Option<u8>) -> Self {
        telemetry::new_breaker(name);
        let (own, common, recorded, aged) = Default::default();
        Self {
            name: name.to_owned(),
            threshold: Threshold::new(options.failures, percent.unwrap_or(DEFAULT_PERCENT)),
            options,
            percent,
            hashes: RandomState::default(),
            healthy: AtomicBool::new(true),
            circuits: Circuits { own, common, recorded, aged, shown: BreakerState::Closed }.into(),
        }
    }

    /// The part of the service that a call with these `arguments` goes to.
    pub(crate) fn part(&self, split: &Split, arguments: &str) -> u64 {
        split::part(split, arguments, &self.hashes)
    }

    /// Lets a request through, unless a circuit is open or another caller is probing it.
    pub(crate) fn allow(&self, key: Key) -> Result<Pass<'_>, ToolError> {
        if self.healthy.load(Relaxed) {
            return Ok(self.pass(key, Role::Ordinary));
        }
        let admitted = self.admit(key);
        admitted.map(|role| self.pass(key, role)).map_err(|wait| self.refusal(key, wait))
    }

    /// Lets a request through even if a circuit is open. Its success closes both, and its failure
    /// restarts the cooldown of its tenant.
    pub(crate) fn force(&self, key: Key) -> Pass<'_> {
        self.pass(key, self.admit(key).unwrap_or(Role::Forced))
    }

    pub(crate) fn is_closed(&self, key: Key) -> bool {
        self.healthy.load(Relaxed) || lock(&self.circuits).gates(key) == [Gate::Closed; 2]
    }

    fn pass(&self, key: Key, role: Role) -> Pass<'_> {
        Pass { breaker: self, key, role, health: Health::Unknown, run: None }
    }

    /// The error is how long the caller has to wait.
    fn admit(&self, key: Key) -> Result<Role, Duration> {
        let mut circuits = lock(&self.circuits);
        let [own, common] = circuits.gates(key);
        if [own, common] == [Gate::Closed; 2] {
            return Ok(Role::Ordinary);
        }
        let now = Instant::now();
        let rest = |gate| match gate {
            Gate::Open { until } => until.saturating_duration_since(now),
            _ => Duration::ZERO,
        };
        let wait = rest(own).max(rest(common));
        let role = match (own, common) {
            _ if !wait.is_zero() => return Err(wait),
            (Gate::Open { .. }, _) => Role::OwnProbe,
            (Gate::Closed, Gate::Open { .. }) => Role::CommonProbe,
            _ => return Err(self.options.cooldown.min(Duration::from_secs(1))),
        };
        circuits.probed(key, role).into_iter().for_each(|gate| *gate = Gate::Probing);
        self.show(&mut circuits, BreakerState::Probing);
        Ok(role)
    }

    #[cold]
    fn refusal(&self, key: Key, wait: Duration) -> ToolError {
        let hint = match key.part {
            0 => "It has failed repeatedly, so it was not called.",
            _ => "It has failed repeatedly for this target, so it was not called. Others may work.",
        };
        ToolError::new(
            Signal::Transient,
            format_args!("the circuit breaker of {} is open", self.name),
        )
        .with_hint(hint)
        .with_retry_after(wait)
        .refused()
    }

    fn record(&self, pass: &Pass<'_>) {
        let circuits = &mut *lock(&self.circuits);
        circuits.recorded += 1;
        let is_barred = circuits.gates(pass.key) != [Gate::Closed; 2];
        match pass.health {
            // This request started before a circuit opened, so its result is out of date.
            _ if is_barred && pass.role == Role::Ordinary => return,
            Health::Good => self.succeed(circuits, pass.key),
            Health::Faulty if is_barred => {
                self.end_probe(circuits, pass, self.options.cooldown);
                circuits.own.renew(pass.key, Own::default).gate = open_for(self.options.cooldown);
            }
            Health::Faulty => self.fail(circuits, pass),
            // The probe was inconclusive, so the next caller probes at once.
            Health::Unknown => self.end_probe(circuits, pass, Duration::ZERO),
        }
        self.healthy.store(circuits.own.is_empty() && circuits.common.is_empty(), Relaxed);
    }

    fn end_probe(&self, circuits: &mut Circuits, pass: &Pass<'_>, cooldown: Duration) {
        let probed = circuits.probed(pass.key, pass.role);
        if let Some(gate) = probed.filter(|gate| **gate == Gate::Probing) {
            *gate = open_for(cooldown);
            self.show(circuits, BreakerState::Open);
        }
    }

    fn succeed(&self, circuits: &mut Circuits, key: Key) {
        if circuits.own.get(&key).is_some_and(|own| !own.succeed(self.threshold)) {
            circuits.own.remove(&key);
        }
        if circuits.common.get(&key.part).is_some_and(|common| !common.succeed(self.threshold)) {
            circuits.common.remove(&key.part);
        }
        self.show(circuits, BreakerState::Closed);
        // A tenant that has gone never closes its circuit, which would keep all calls on the lock.
        if circuits.recorded.is_multiple_of(64) {
            circuits.age(MEMORY.max(self.options.cooldown.saturating_mul(2)));
        }
    }

    fn fail(&self, circuits: &mut Circuits, pass: &Pass<'_>) {
        let own = circuits.own.renew(pass.key, Own::default);
        if pass.run.is_some() && std::mem::replace(&mut own.run, pass.run) == pass.run {
            return;
        }
        let common = circuits.common.renew(pass.key.part, || Common::new(circuits.recorded));
        let opens = [own.fail(self.threshold), common.fail(own, self.threshold)];
        for (gate, opens) in [&mut own.gate, &mut common.gate].into_iter().zip(opens) {
            if opens {
                *gate = open_for(self.options.cooldown);
            }
        }
        if opens.contains(&true) {
            self.show(circuits, BreakerState::Open);
        }
    }

    /// Telemetry has one state for the breaker: the latest of any circuit.
    fn show(&self, circuits: &mut Circuits, state: BreakerState) {
        if std::mem::replace(&mut circuits.shown, state) != state {
            telemetry::breaker(&self.name, state);
        }
    }
}

impl Circuits {
    /// The tenant's own gate, and the common one.
    fn gates(&mut self, key: Key) -> [Gate; 2] {
        let own = self.own.get(&key).map(|own| own.gate);
        [own, self.common.get(&key.part).map(|common| common.gate)].map(Option::unwrap_or_default)
    }

    fn probed(&mut self, key: Key, role: Role) -> Option<&mut Gate> {
        match role {
            Role::OwnProbe => Some(&mut self.own.get(&key)?.gate),
            Role::CommonProbe => Some(&mut self.common.get(&key.part)?.gate),
            Role::Ordinary | Role::Forced => None,
        }
    }

    fn age(&mut self, memory: Duration) {
        let now = Instant::now();
        if now.saturating_duration_since(*self.aged.get_or_insert(now)) >= memory {
            self.aged = Some(now);
            self.own.age();
            self.common.age();
        }
    }
}

fn open_for(cooldown: Duration) -> Gate {
    Gate::Open { until: later(Instant::now(), cooldown) }
}

impl Pass<'_> {
    /// Makes the failures of `run` count as one.
    pub(crate) fn count_once(&mut self, run: Option<&str>) {
        self.run = run.map(|run| self.breaker.hashes.hash_one(run));
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if self.health == Health::Faulty || !self.breaker.healthy.load(Relaxed) {
            self.breaker.record(self);
        }
    }
}
