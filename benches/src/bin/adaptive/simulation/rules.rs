//! The published rules of LiteLLM's router and of Polly's standard handlers, written out in Rust.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::service::Service;

/// Latency-based routing over two deployments, with two retries and the default cooldown.
#[derive(Clone)]
pub(super) struct LiteLlm {
    service: Service,
    limit: Duration,
    began: Instant,
    deployments: Arc<Mutex<[Deployment; 2]>>,
}

#[derive(Default)]
struct Deployment {
    /// The last ten, in seconds. A timeout counts as 1,000.
    latencies: VecDeque<f64>,
    /// The minute, with its successes and failures.
    minute: (u64, u32, u32),
    cools_until: Duration,
}

impl LiteLlm {
    pub(super) fn new(service: &Service, limit: Duration) -> Self {
        Self { service: service.clone(), limit, began: Instant::now(), deployments: Arc::default() }
    }

    pub(super) async fn call(&self) -> Option<bool> {
        let mut failed = None;
        for _ in 0..3 {
            let Some(replica) = self.pick(failed) else {
                sleep(Duration::from_secs(5)).await;
                continue;
            };
            let began = Instant::now();
            let result = timeout(self.limit, self.service.clone().request(replica)).await;
            let (answer, latency) = match result {
                Ok(Ok(answer)) => (Some(answer), Some(began.elapsed().as_secs_f64())),
                Ok(Err(_)) => (None, None),
                Err(_) => (None, Some(1000.0)),
            };
            let now = self.began.elapsed();
            self.deployments.lock().unwrap()[replica].record(answer.is_some(), latency, now);
            if answer.is_some() {
                return answer;
            }
            failed = Some(replica);
        }
        None
    }

    /// The lowest mean latency among those that do not cool down. A retry prefers another.
    fn pick(&self, failed: Option<usize>) -> Option<usize> {
        let deployments = self.deployments.lock().unwrap();
        let rank = |replica: &usize| {
            let latencies = &deployments[*replica].latencies;
            let mean = latencies.iter().sum::<f64>() / latencies.len().max(1) as f64;
            (failed == Some(*replica), Duration::from_secs_f64(mean.abs()))
        };
        let is_ready = |replica: &usize| deployments[*replica].cools_until <= self.began.elapsed();
        (0..2).filter(is_ready).min_by_key(rank)
    }
}

impl Deployment {
    fn record(&mut self, has_succeeded: bool, latency: Option<f64>, now: Duration) {
        self.latencies.extend(latency);
        if self.latencies.len() > 10 {
            self.latencies.pop_front();
        }
        if self.minute.0 != now.as_secs() / 60 {
            self.minute = (now.as_secs() / 60, 0, 0);
        }
        let (_, successes, failures) = &mut self.minute;
        if has_succeeded {
            *successes += 1;
            return;
        }
        *failures += 1;
        if *failures > *successes && *successes + *failures >= 5 {
            self.cools_until = now + Duration::from_secs(5);
        }
    }
}

/// The standard resilience handler with a fallback to the second replica, or the standard hedging
/// handler over both. Each attempt has ten seconds, and each replica a breaker.
#[derive(Clone)]
pub(super) struct Polly {
    service: Service,
    hedges: bool,
    breakers: Arc<Mutex<[Breaker; 2]>>,
}

/// Opens for 5 s once 10% of at least 100 calls in 30 s have failed, and then lets one probe through.
#[derive(Default)]
struct Breaker {
    calls: VecDeque<(Instant, bool)>,
    open_until: Option<Instant>,
}

const BREAK: Duration = Duration::from_secs(5);

enum Miss {
    Failed,
    Open,
}

impl Polly {
    pub(super) fn new(service: &Service, hedges: bool) -> Self {
        Self { service: service.clone(), hedges, breakers: Arc::default() }
    }

    pub(super) async fn call(&self) -> Option<bool> {
        if self.hedges {
            return self.hedged().await;
        }
        match self.retried(0).await {
            None => self.retried(1).await,
            answer => answer,
        }
    }

    /// Three retries, after pauses that double from two seconds.
    async fn retried(&self, replica: usize) -> Option<bool> {
        for pause in [0, 2, 4, 8] {
            sleep(Duration::from_secs(pause)).await;
            match self.attempt(replica).await {
                Ok(answer) => return Some(answer),
                Err(Miss::Open) => break,
                Err(Miss::Failed) => {}
            }
        }
        None
    }

    /// The second replica is asked after two seconds, or as soon as the first has failed.
    async fn hedged(&self) -> Option<bool> {
        let (mut first, mut second) = (pin!(self.attempt(0)), pin!(self.attempt(1)));
        match timeout(Duration::from_secs(2), &mut first).await {
            Ok(Ok(answer)) => Some(answer),
            Ok(Err(_)) => second.await.ok(),
            Err(_) => tokio::select! {
                biased;
                Ok(answer) = &mut first => Some(answer),
                Ok(answer) = &mut second => Some(answer),
                else => None,
            },
        }
    }

    async fn attempt(&self, replica: usize) -> Result<bool, Miss> {
        let is_probe = self.breakers.lock().unwrap()[replica].admit()?;
        let answer = timeout(Duration::from_secs(10), self.service.clone().request(replica)).await;
        let answer = answer.ok().and_then(Result::ok);
        self.breakers.lock().unwrap()[replica].record(answer.is_some(), is_probe);
        answer.ok_or(Miss::Failed)
    }
}

impl Breaker {
    /// Whether the request is a probe.
    fn admit(&mut self) -> Result<bool, Miss> {
        match &mut self.open_until {
            Some(until) if Instant::now() < *until => Err(Miss::Open),
            Some(until) => {
                *until = Instant::now() + BREAK;
                Ok(true)
            }
            None => Ok(false),
        }
    }

    fn record(&mut self, has_succeeded: bool, is_probe: bool) {
        if is_probe && has_succeeded {
            *self = Self::default();
        }
        self.calls.push_back((Instant::now(), has_succeeded));
        while self.calls.front().is_some_and(|(at, _)| at.elapsed() > Duration::from_secs(30)) {
            self.calls.pop_front();
        }
        let failures = || self.calls.iter().filter(|(_, has_succeeded)| !has_succeeded).count();
        let is_failing = || {
            self.open_until.is_none()
                && self.calls.len() >= 100
                && 10 * failures() >= self.calls.len()
        };
        if !has_succeeded && (is_probe || is_failing()) {
            self.open_until = Some(Instant::now() + BREAK);
        }
    }
}
