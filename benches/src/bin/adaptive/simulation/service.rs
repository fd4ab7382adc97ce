//! The two replicas.

use std::f64::consts::TAU;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::{Signal, ToolError};
use tokio::time::{Instant, sleep};

use super::shape::{Scenario, Set, Shape};

/// The share of requests that fail even while all is well.
const BLIPS: f64 = 0.002;

/// How long a request that hangs takes, in seconds.
const FOR_EVER: f64 = 1e4;

#[derive(Clone)]
pub(super) struct Service(Arc<Mutex<State>>);

struct State {
    shape: Shape,
    began: Instant,
    random: fastrand::Rng,
    requests: usize,
    /// When a replica that is short of capacity has worked off its queue, in seconds.
    busy_until: f64,
}

impl Service {
    pub(super) fn new(shape: Shape) -> Self {
        let (began, random) = (Instant::now(), fastrand::Rng::with_seed(!shape.seed));
        Self(Arc::new(Mutex::new(State { shape, began, random, requests: 0, busy_until: 0.0 })))
    }

    pub(super) fn requests(&self) -> usize {
        self.0.lock().unwrap().requests
    }

    /// Whether the answer is right.
    pub(super) async fn request(self, replica: usize) -> Result<bool, ToolError> {
        let (seconds, answer) = self.0.lock().unwrap().fate(replica);
        sleep(Duration::from_secs_f64(seconds.min(FOR_EVER))).await;
        answer.ok_or_else(|| ToolError::new(Signal::Transient, "unavailable"))
    }
}

impl State {
    /// How long a request takes, and its answer.
    fn fate(&mut self, replica: usize) -> (f64, Option<bool>) {
        self.requests += 1;
        let (shape, now) = (self.shape, self.began.elapsed().as_secs_f64());
        let [radius, angle, luck, tail, blip] = [(); 5].map(|()| self.random.f64());
        let normal = (-2.0 * (1.0 - radius).ln()).sqrt() * (TAU * angle).cos();
        let near = shape.median * (shape.spread * normal).exp();
        let usual = near * if replica == 1 { shape.distance } else { 1.0 };
        let (answer, refusal) = ((blip >= BLIPS).then_some(true), (usual / 10.0, None));

        let since = now - shape.calm().as_secs_f64();
        let is_hit = replica == shape.troubled && since >= 0.0;
        let is_in_window = is_hit && since < shape.length.as_secs_f64() * 0.35;
        let strength = if shape.set == Set::HeldOut { (since / 20.0).min(1.0) } else { 1.0 };
        match shape.scenario {
            Scenario::Brownout if is_in_window => {
                let slowness = shape.number(0, [5.0, 15.0], [3.0, 30.0]).powf(strength);
                let failures = shape.number(1, [0.1, 0.4], [0.05, 0.6]) * strength;
                match (luck < failures, shape.is_harsh) {
                    (true, true) => (FOR_EVER, None),
                    (true, false) => (usual * slowness, None),
                    (false, _) => (usual * slowness, answer),
                }
            }
            Scenario::Flapping if is_hit && is_down(&shape, since) => match shape.is_harsh {
                true => (FOR_EVER, None),
                false => refusal,
            },
            Scenario::HeavyTail if luck < shape.number(0, [0.03, 0.06], [0.02, 0.09]) => {
                let exponent = shape.number(1, [1.2, 1.8], [0.9, 2.2]);
                (usual * 6.0 * (1.0 - tail).powf(-1.0 / exponent), answer)
            }
            // It works off even the requests that their callers have given up.
            Scenario::DropInCapacity if is_in_window => {
                let capacity = shape.rate * shape.number(0, [0.4, 0.7], [0.2, 0.85]);
                let wait = (self.busy_until - now).max(0.0);
                if !shape.is_harsh
                    && wait > shape.median * shape.number(1, [10.0, 20.0], [5.0, 40.0])
                {
                    return refusal;
                }
                self.busy_until = now + wait + 1.0 / capacity;
                (wait + usual, answer)
            }
            Scenario::WeeklySlowPeriod if is_hit || shape.is_harsh && since >= 0.0 => {
                (usual * shape.number(0, [3.0, 6.0], [2.0, 8.0]), answer)
            }
            Scenario::BetterButSlower if replica == shape.troubled => {
                (near, answer.map(|_| luck >= shape.number(0, [0.2, 0.35], [0.12, 0.45])))
            }
            Scenario::BetterButSlower => {
                (near * shape.number(1, [2.0, 3.0], [1.5, 4.0]), answer.map(|_| luck >= 0.02))
            }
            _ => (usual, answer),
        }
    }
}

fn is_down(shape: &Shape, since: f64) -> bool {
    let period = shape.number(0, [30.0, 60.0], [15.0, 90.0]);
    let share = shape.number(1, [0.3, 0.5], [0.2, 0.6]);
    match shape.set {
        Set::Tuning => (since / period).fract() < share,
        Set::HeldOut => {
            let stretch = (3.0 * since / period) as u64;
            fastrand::Rng::with_seed(shape.seed << 16 | stretch).f64() < share
        }
    }
}
