//! `concurrency = auto`, against services that are overloaded and services that only look so.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::adaptive::{Choice, Reason};
use resilience::model::{Model, Reply, Request};
use resilience::{
    Agent, Context, Effect, EventKind, Runner, Tool, ToolBuilder, ToolError, Toolbox, tool,
};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::service::{http, ms, secs, toolbox};

/// What a request meets.
struct Scene {
    second: u64,
    /// The requests under way, this one included.
    load: u32,
    /// Two random numbers from 0 to 1.
    luck: [f64; 2],
}

/// How many milliseconds a request takes, and the status with which it then fails.
type Fate = (f64, Option<u16>);

#[derive(Clone)]
struct Server {
    fate: fn(&Scene) -> Fate,
    began: Instant,
    dice: Arc<Mutex<fastrand::Rng>>,
    /// Each request under way holds a weak reference.
    load: Arc<()>,
}

impl Server {
    fn new(seed: u64, fate: fn(&Scene) -> Fate) -> Self {
        let dice = Arc::new(fastrand::Rng::with_seed(seed).into());
        Self { fate, began: Instant::now(), dice, load: Arc::default() }
    }

    async fn serve(self) -> Result<(), ToolError> {
        let _counted = Arc::downgrade(&self.load);
        let (second, load) = (self.began.elapsed().as_secs(), Arc::weak_count(&self.load) as u32);
        let luck = [(); 2].map(|()| self.dice.lock().unwrap().f64());
        let (millis, status) = (self.fate)(&Scene { second, load, luck });
        if millis > 0.0 {
            sleep(ms(millis as u64)).await;
        }
        status.map_or(Ok(()), |status| Err(http(status)))
    }

    fn tool(self) -> ToolBuilder {
        let tool = Tool::builder("get", "Gets.", move |_: Value, _| self.clone().serve());
        tool.schema(json!({"type": "object"})).effect(Effect::Read).timeout(secs(3))
    }
}

/// When a call ended, how long it took, and whether it succeeded.
type Call = (Duration, Duration, bool);

async fn call(tools: Toolbox, began: Instant) -> Call {
    let start = Instant::now();
    let succeeded = tools.call("get", "{}").await.is_success();
    (began.elapsed(), start.elapsed(), succeeded)
}

/// For a minute, 40 workers each call again soon after their last call.
async fn workers(tool: ToolBuilder) -> Vec<Call> {
    let (tools, began) = (toolbox([tool]), Instant::now());
    let work = |tools: Toolbox| async move {
        let mut calls = Vec::new();
        while began.elapsed() < secs(60) {
            calls.push(call(tools.clone(), began).await);
            sleep(ms(10)).await;
        }
        calls
    };
    JoinSet::from_iter((0..40).map(|_| work(tools.clone()))).join_all().await.concat()
}

/// For a minute, about 50 calls a second arrive at random.
async fn arrivals(tool: ToolBuilder) -> Vec<Call> {
    let (tools, began, mut calls) = (toolbox([tool]), Instant::now(), JoinSet::new());
    let mut dice = fastrand::Rng::with_seed(0);
    while began.elapsed() < secs(60) {
        calls.spawn(call(tools.clone(), began));
        sleep(ms((-20.0 * (1.0 - dice.f64()).ln()) as u64)).await;
    }
    calls.join_all().await
}

fn lost(calls: &[Call]) -> f64 {
    calls.iter().filter(|(.., succeeded)| !succeeded).count() as f64 / calls.len() as f64
}

/// The successes a second in the ten seconds from `from`.
fn pace(calls: &[Call], from: u64) -> f64 {
    let counts = |call: &&Call| call.2 && (from..from + 10).contains(&call.0.as_secs());
    calls.iter().filter(counts).count() as f64 / 10.0
}

fn mean_time(calls: &[Call]) -> f64 {
    calls.iter().map(|call| call.1.as_secs_f64()).sum::<f64>() / calls.len() as f64
}

impl Scene {
    fn is_bad_time(&self) -> bool {
        (10..35).contains(&self.second)
    }

    /// The load as a multiple of a capacity that drops to 8.
    fn strain(&self) -> f64 {
        f64::from(self.load) / if self.is_bad_time() { 8.0 } else { 100.0 }
    }

    /// Around 200 ms.
    fn usual(&self) -> f64 {
        150.0 + 100.0 * self.luck[0]
    }

    fn fails(&self, share: f64) -> Option<u16> {
        (self.luck[1] < share).then_some(503)
    }
}

type Shape = (&'static str, fn(&Scene) -> Fate);

const OVERLOADS: [Shape; 6] = [
    ("refuses", |s| if s.strain() > 1.0 { (0.0, Some(429)) } else { (s.usual(), None) }),
    ("refuses late", |s| if s.strain() > 1.0 { (20.0, Some(503)) } else { (s.usual(), None) }),
    ("sheds", |s| (s.usual(), s.fails(1.0 - 1.0 / s.strain()))),
    ("queues", |s| (s.usual() * s.strain().max(1.0), None)),
    ("thrashes", |s| (s.usual() * s.strain().max(1.0).powi(2), None)),
    ("hangs", |s| (if s.strain() > 1.0 { 1e6 } else { s.usual() }, None)),
];

const NOT_OVERLOADS: [Shape; 8] = [
    ("healthy", |s| (s.usual(), None)),
    ("rare failures", |s| (s.usual(), s.fails(0.02))),
    ("heavy tail", |s| (100.0 / (1.0 - s.luck[0]).powf(0.7), None)),
    ("cache", |s| (if s.luck[1] < 0.5 { 1.0 } else { 2.0 * s.usual() }, None)),
    ("brownout", |s| (s.usual(), s.fails(if s.is_bad_time() { 0.3 } else { 0.0 }))),
    ("slow period", |s| (s.usual() * if s.is_bad_time() { 4.0 } else { 1.0 }, None)),
    ("outage", |s| if s.is_bad_time() { (20.0, Some(503)) } else { (s.usual(), None) }),
    ("silence", |s| (if s.is_bad_time() { 1e6 } else { s.usual() }, None)),
];

#[tokio::test(start_paused = true)]
async fn it_follows_a_drop_in_capacity_and_its_return() {
    for (name, fate) in OVERLOADS {
        let calls = workers(Server::new(1, fate).tool().auto_concurrency()).await;
        // The service can answer 40 calls a second in the bad time, and the workers make 190.
        let seen = (lost(&calls), pace(&calls, 25), pace(&calls, 50));
        assert!(seen.0 < 0.05 && seen.1 > 25.0 && seen.2 > 180.0, "{name}: {seen:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_costs_little_where_load_is_not_the_trouble() {
    for (index, (name, fate)) in NOT_OVERLOADS.into_iter().enumerate() {
        let free = arrivals(Server::new(1, fate).tool()).await;
        let limited = arrivals(Server::new(1, fate).tool().auto_concurrency()).await;
        let cost = mean_time(&limited) / mean_time(&free);
        // The first four are healthy.
        assert!(cost < if index < 4 { 1.001 } else { 2.0 }, "{name}: {cost}");
        assert!(lost(&limited) < lost(&free) + 0.01, "{name}");
    }
}

/// Gets.
#[tool(effect = read, retry = 3, concurrency = auto(max = 50))]
async fn get(context: Context) -> Result<(), ToolError> {
    context.data::<Server>().unwrap().clone().serve().await
}

fn takes_five(scene: &Scene) -> Fate {
    if scene.load > 5 { (0.0, Some(429)) } else { (scene.usual(), None) }
}

#[tokio::test(start_paused = true)]
async fn a_burst_meets_few_refusals_and_each_change_has_its_reason() -> anyhow::Result<()> {
    let events = Arc::new(Mutex::new(Vec::new()));
    let (seen, runner) = (Arc::clone(&events), Runner::new(resilience::toolbox![get]));
    let start = runner.start().data(Server::new(1, takes_five));
    let run = start.on_event(move |event| seen.lock().unwrap().push(event.kind.clone())).await?;
    let mut attempts = 0;
    for outcome in run.join_all((0..300).map(|_| run.call("get", "{}"))).await {
        let outcome = outcome?;
        assert!(outcome.is_success());
        attempts += outcome.attempts();
    }
    assert!(attempts <= 310, "{attempts}");
    let mut events = events.lock().unwrap().clone();
    events.retain(|kind| matches!(kind, EventKind::Chose { .. }));
    let chose =
        |slots, reason| EventKind::Chose { choice: Choice::Concurrency(Some(slots)), reason };
    assert_eq!(events[..2], [chose(5, Reason::Overload), chose(6, Reason::Headroom)]);
    assert_eq!(events[0].to_string(), "chose a concurrency of 5 (the service is overloaded)");
    Ok(())
}

impl Model for Server {
    fn name(&self) -> &str {
        "busy"
    }

    async fn complete(&self, _: Request<'_>) -> Result<Reply, ToolError> {
        self.clone().serve().await.map(|()| Reply::text("done"))
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_gets_as_many_requests_as_it_can_take() -> anyhow::Result<()> {
    let builder = || Agent::builder(Server::new(1, takes_five));
    assert!(builder().concurrency(0).build().is_err());
    for (builder, all_succeed) in
        [(builder(), false), (builder().auto_concurrency(), true), (builder().concurrency(5), true)]
    {
        let agent = builder.build()?;
        let ask = |agent: Agent| async move { agent.run("Hi.").await.is_ok() };
        let runs = JoinSet::from_iter((0..100).map(|_| ask(agent.clone())));
        assert_eq!(!runs.join_all().await.contains(&false), all_succeed);
    }
    Ok(())
}
