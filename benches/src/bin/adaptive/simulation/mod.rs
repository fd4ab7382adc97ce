//! Two replicas of a service go through trouble on a paused clock, while calls arrive at random.

mod ours;
mod rules;
mod service;
mod shape;

use std::time::Duration;

use resilience::Timestamp;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::ours::Fixed;
use self::ours::Ours;
use self::rules::{LiteLlm, Polly};
use self::service::Service;
pub(crate) use self::shape::{Scenario, Set, Shape};

/// How long a caller waits. A call without an answer counts as having taken this long.
const PATIENCE: Duration = Duration::from_secs(30);

const HOUR: Duration = Duration::from_secs(3600);

/// Who makes the calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Contender {
    Adaptive,
    Fixed(Fixed),
    /// With this timeout.
    LiteLlm(Duration),
    PollyStandard,
    PollyHedging,
}

#[derive(Clone)]
enum Client {
    Ours(Ours),
    LiteLlm(LiteLlm),
    Polly(Polly),
}

/// What callers have met.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    /// Each call's latency in seconds, and as a multiple of its service's healthy median.
    latencies: Vec<[f32; 2]>,
    unanswered: usize,
    wrong: usize,
    requests: usize,
}

impl Tally {
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.latencies.extend(other.latencies);
        self.unanswered += other.unanswered;
        self.wrong += other.wrong;
        self.requests += other.requests;
        self
    }

    pub(crate) fn figures(&self) -> Figures {
        let calls = self.latencies.len();
        let percentile = |unit: usize, percent: usize| {
            let mut values = Vec::from_iter(self.latencies.iter().map(|latency| latency[unit]));
            f64::from(*values.select_nth_unstable_by(calls * percent / 100, f32::total_cmp).1)
        };
        Figures {
            p50: percentile(1, 50),
            p99: percentile(1, 99),
            p99_seconds: percentile(0, 99),
            failures: (self.unanswered + self.wrong) as f64 / calls as f64,
            unanswered: self.unanswered as f64 / calls as f64,
            requests: self.requests as f64 / calls as f64,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Figures {
    /// Multiples of the healthy median.
    pub(crate) p50: f64,
    pub(crate) p99: f64,
    pub(crate) p99_seconds: f64,
    /// The share of calls with no answer or a wrong one.
    pub(crate) failures: f64,
    pub(crate) unanswered: f64,
    /// For each call.
    pub(crate) requests: f64,
}

/// Has `contender` serve each of the `shapes`, starting afresh at each.
pub(crate) fn simulate(contender: Contender, shapes: &[Shape]) -> Tally {
    let once = |shape: &Shape| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().expect("a runtime starts");
        runtime.block_on(serve(contender, *shape))
    };
    shapes.iter().map(once).fold(Tally::default(), Tally::and)
}

async fn serve(contender: Contender, shape: Shape) -> Tally {
    // The trouble begins on the hour, so that it lies in one hour of the week.
    let into_hour = Timestamp::now().as_micros() as u64 % HOUR.as_micros() as u64;
    sleep(2 * HOUR - Duration::from_micros(into_hour) - shape.calm()).await;
    let history = match (contender, shape.scenario) {
        (Contender::Adaptive, Scenario::WeeklySlowPeriod) => Some(ours::last_week(shape).await),
        _ => None,
    };
    let service = Service::new(shape);
    let client = match contender {
        Contender::Adaptive => Client::Ours(Ours::adaptive(&service, history.as_ref()).await),
        Contender::Fixed(fixed) => Client::Ours(Ours::fixed(&service, fixed)),
        Contender::LiteLlm(limit) => Client::LiteLlm(LiteLlm::new(&service, limit)),
        Contender::PollyStandard => Client::Polly(Polly::new(&service, false)),
        Contender::PollyHedging => Client::Polly(Polly::new(&service, true)),
    };

    let (began, mut calls) = (Instant::now(), JoinSet::new());
    let mut arrivals = fastrand::Rng::with_seed(shape.seed);
    while began.elapsed() < shape.length {
        sleep(Duration::from_secs_f64(-(1.0 - arrivals.f64()).ln() / shape.rate)).await;
        let client = client.clone();
        calls.spawn(async move {
            let began = Instant::now();
            (timeout(PATIENCE, client.call()).await.ok().flatten(), began.elapsed())
        });
    }
    let mut tally = Tally::default();
    for (answer, elapsed) in calls.join_all().await {
        let seconds = answer.map_or(PATIENCE, |_| elapsed).as_secs_f64();
        tally.latencies.push([seconds as f32, (seconds / shape.median) as f32]);
        tally.unanswered += usize::from(answer.is_none());
        tally.wrong += usize::from(answer == Some(false));
    }
    Tally { requests: service.requests(), ..tally }
}

impl Client {
    /// Whether the answer is right, if there is one.
    async fn call(&self) -> Option<bool> {
        match self {
            Self::Ours(ours) => ours.call().await,
            Self::LiteLlm(router) => router.call().await,
            Self::Polly(pipeline) => pipeline.call().await,
        }
    }
}
