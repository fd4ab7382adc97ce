//! The two replicas as a tool and its fallback, with options that adapt or with fixed ones.

use std::time::Duration;

use resilience::adaptive::Routing;
use resilience::serde_json::{Value, json};
use resilience::{Backoff, BreakerOptions, Effect, Journal, Runner, Tool, ToolBuilder, Toolbox};
use tokio::time::{Instant, sleep, sleep_until};

use super::HOUR;
use super::service::Service;
use super::shape::Shape;

const NAMES: [&str; 2] = ["near", "far"];

/// How long after an answer the caller knows whether it was right.
const HINDSIGHT: Duration = Duration::from_secs(2);

/// The options of both replicas.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fixed {
    /// The replica that is called, of which the other is the fallback.
    pub(crate) first: usize,
    pub(crate) timeout: Duration,
    pub(crate) retry: u32,
    pub(crate) hedge: Option<Duration>,
    /// The cooldown of a breaker, and what it takes for slow.
    pub(crate) breaker: Option<Duration>,
    pub(crate) slow: Option<Duration>,
    pub(crate) concurrency: Option<u32>,
}

impl Fixed {
    /// A tool and its fallback with no other option.
    pub(crate) const PLAIN: Self = Self {
        first: 0,
        timeout: Duration::from_secs(60),
        retry: 0,
        hedge: None,
        breaker: None,
        slow: None,
        concurrency: None,
    };
}

#[derive(Clone)]
pub(super) struct Ours {
    tools: Toolbox,
    name: &'static str,
    scores: bool,
}

impl Ours {
    pub(super) async fn adaptive(service: &Service, history: Option<&Journal>) -> Self {
        let [near, far] = [0, 1].map(|index| replica(service, index, 1).auto_timeout(..));
        let tools = toolbox(near.auto_hedge().route(Routing::Quality), far);
        if let Some(journal) = history {
            tools.learn(journal).await.expect("a journal in memory can be read");
        }
        Self { tools, name: NAMES[0], scores: true }
    }

    pub(super) fn fixed(service: &Service, fixed: Fixed) -> Self {
        let [first, second] = [fixed.first, 1 - fixed.first].map(|index| {
            let mut tool = replica(service, index, fixed.retry).timeout(fixed.timeout);
            if let Some(hedge) = fixed.hedge {
                tool = tool.hedge(hedge);
            }
            if let Some(cooldown) = fixed.breaker {
                tool = tool.breaker(BreakerOptions { cooldown, ..BreakerOptions::default() });
            }
            if let Some(slow) = fixed.breaker.and(fixed.slow) {
                tool = tool.slow(slow);
            }
            if let Some(slots) = fixed.concurrency {
                tool = tool.concurrency(slots);
            }
            tool
        });
        Self { tools: toolbox(first, second), name: NAMES[fixed.first], scores: false }
    }

    pub(super) async fn call(&self) -> Option<bool> {
        let outcome = self.tools.call(self.name, "{}").await;
        let is_right = outcome.value::<bool>().ok()?;
        if self.scores {
            let Self { tools, name, .. } = self.clone();
            tokio::spawn(async move {
                sleep(HINDSIGHT).await;
                tools.score(name, &outcome, f64::from(u8::from(is_right))).expect("it is a score");
            });
        }
        Some(is_right)
    }
}

/// Records the same minutes a week earlier, and two quiet spells after them, and waits for the week to end.
pub(super) async fn last_week(shape: Shape) -> Journal {
    let (began, journal) = (Instant::now(), Journal::default());
    for (hour, length) in [(0, shape.length), (5, shape.calm()), (9, shape.calm())] {
        sleep_until(began + hour * HOUR).await;
        let (service, end) =
            (Service::new(shape.on_occasion(hour.into())), Instant::now() + length);
        let mut runs = tokio::task::JoinSet::new();
        for index in [0, 1] {
            let tools =
                Toolbox::new([build(replica(&service, index, 0))]).expect("it has one tool");
            let runner = Runner::new(tools).with_journal(journal.clone());
            runs.spawn(async move {
                let run = runner.start().await.expect("a run starts");
                while Instant::now() < end {
                    _ = run.call(NAMES[index], "{}").await;
                    sleep(Duration::from_secs(1)).await;
                }
            });
        }
        runs.join_all().await;
    }
    sleep_until(began + 7 * 24 * HOUR).await;
    journal
}

fn replica(service: &Service, index: usize, retry: u32) -> ToolBuilder {
    let service = service.clone();
    let request = move |_: Value, _| service.clone().request(index);
    let tool = Tool::builder(NAMES[index], "Asks one replica.", request);
    let tool = tool.schema(json!({"type": "object"})).effect(Effect::Read);
    // Jitter would make the figures differ from run to run.
    let backoff = Backoff { jitter: false, ..Backoff::default() };
    if retry == 0 { tool } else { tool.retry(retry).backoff(backoff) }
}

fn toolbox(first: ToolBuilder, second: ToolBuilder) -> Toolbox {
    Toolbox::new([build(first.fallback(build(second)))]).expect("it has one tool")
}

fn build(tool: ToolBuilder) -> Tool {
    tool.build().expect("the options agree")
}
