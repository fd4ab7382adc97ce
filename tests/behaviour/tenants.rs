//! One scope misbehaves, and the others go on working.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use resilience::adaptive::Routing;
use resilience::model::{Model, Reply, Request};
use resilience::{Agent, Context, Defaults, Outcome, Rate, Runner, Signal, Tool, ToolError, tool};
use serde_json::json;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep};

use crate::service::*;

/// What the web does about `url`.
async fn web(url: &str, attempt: u32) -> Result<String, ToolError> {
    sleep(ms(100)).await;
    match url {
        _ if url.contains("dead") => Err(http(502)),
        _ if url.contains("busy") => Err(http(429)),
        _ if url.contains("flaky") && attempt == 1 => Err(http(502)),
        _ if url.contains("hung") => pending().await,
        _ if url.contains("slow") => {
            sleep(secs(7)).await;
            Ok("a long page".to_owned())
        }
        _ => Ok("a page".to_owned()),
    }
}

/// Fetches a page.
#[tool(effect = read, retry = 3, breaker)]
async fn fetch(url: String, context: Context) -> Result<String, ToolError> {
    web(&url, context.attempt()).await
}

/// Fetches a page.
#[tool(name = "fetch", effect = read, timeout = "5s", concurrency = 8)]
async fn fetch_eight(url: String) -> Result<String, ToolError> {
    web(&url, 1).await
}

/// One call of `fetch`, in a run of its own.
fn visit(runner: &Runner, scope: &str, url: &str) -> JoinHandle<(Outcome, Duration)> {
    let (start, arguments) = (runner.start().scope(scope), json!({"url": url}).to_string());
    tokio::spawn(async move {
        let (run, began) = (start.await.unwrap(), Instant::now());
        (run.call("fetch", &arguments).await.unwrap(), began.elapsed())
    })
}

/// Three scopes take turns to visit `url`. Returns how many visits failed, and the longest.
async fn others(runner: &Runner, url: &str, count: usize, gap: Duration) -> (usize, Duration) {
    let mut visits = Vec::new();
    for scope in ["ann", "bob", "cy"].into_iter().cycle().take(count) {
        visits.push(visit(runner, scope, url));
        sleep(gap).await;
    }
    let (mut lost, mut longest) = (0, Duration::ZERO);
    for visit in visits {
        let (outcome, elapsed) = visit.await.unwrap();
        lost += usize::from(!outcome.is_success());
        longest = longest.max(elapsed);
    }
    (lost, longest)
}

/// The scope `eve` visits `url` `count` times at once, and again after each `gap`.
fn pester(runner: &Runner, url: &'static str, count: usize, gap: Duration) {
    let runner = runner.clone();
    tokio::spawn(async move {
        loop {
            (0..count).for_each(|_| drop(visit(&runner, "eve", url)));
            sleep(gap).await;
        }
    });
}

#[tokio::test(start_paused = true)]
async fn a_dead_url_closes_the_tool_only_for_the_scope_that_asks_for_it() {
    for (count, gap) in [(1, secs(12)), (2, secs(60)), (20, secs(5))] {
        let runner = Runner::new(resilience::toolbox![fetch]);
        pester(&runner, "https://dead.test/", count, gap);
        assert_eq!(others(&runner, "https://fine.test/", 100, secs(3)).await.0, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_scope_that_is_rate_limited_leaves_the_others_their_retries() {
    let runner = Runner::new(resilience::toolbox![fetch]);
    pester(&runner, "https://busy.test/", 34, secs(10));
    sleep(secs(25)).await;
    assert_eq!(others(&runner, "https://flaky.test/", 200, ms(500)).await.0, 0);
}

#[tokio::test(start_paused = true)]
async fn the_budget_refills_with_time() {
    let tools = resilience::toolbox![fetch];
    for _ in 0..34 {
        let _ = tools.call("fetch", r#"{"url": "busy"}"#).await;
    }
    sleep(secs(24 * 3600)).await;
    assert!(tools.call("fetch", r#"{"url": "flaky"}"#).await.is_success());
}

#[tokio::test(start_paused = true)]
async fn hung_calls_make_no_other_scope_wait() {
    let runner = Runner::new(resilience::toolbox![fetch_eight]);
    others(&runner, "fine", 1, secs(1)).await;
    pester(&runner, "hung", 64, secs(40));
    assert_eq!(others(&runner, "fine", 300, ms(200)).await, (0, ms(100)));
}

#[tokio::test(start_paused = true)]
async fn a_backlog_keeps_to_its_part_for_as_long_as_it_lasts() {
    let runner = Runner::new(resilience::toolbox![fetch_eight]);
    let ask = async || visit(&runner, "ann", "fine").await.unwrap().1;
    ask().await;
    pester(&runner, "hung", 800, secs(3600));
    for _ in 0..100 {
        sleep(secs(7)).await;
        assert_eq!(ask().await, ms(100));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lone_scope_has_every_slot_and_a_newcomer_gets_the_next() {
    let runner = Runner::new(resilience::toolbox![fetch_eight]);
    let began = Instant::now();
    for visit in Vec::from_iter((0..16).map(|_| visit(&runner, "eve", "fine"))) {
        assert!(visit.await.unwrap().0.is_success());
    }
    assert_eq!(began.elapsed(), ms(200));
    pester(&runner, "hung", 64, secs(3600));
    sleep(secs(1)).await;
    assert_eq!(others(&runner, "fine", 1, secs(5)).await, (0, ms(4100)));
    assert_eq!(others(&runner, "fine", 100, ms(30)).await, (0, ms(100)));
}

#[tokio::test(start_paused = true)]
async fn a_flood_leaves_the_others_a_part_of_the_rate() {
    let tool = Tool::of(fetch).configure().rate_limit(Rate { calls: 100, per: secs(60) });
    let runner = Runner::new(toolbox([tool]));
    others(&runner, "fine", 1, secs(1)).await;
    pester(&runner, "fine", 300, secs(60));
    assert_eq!(others(&runner, "fine", 60, secs(3)).await, (0, ms(100)));
}

#[tokio::test(start_paused = true)]
async fn one_scopes_failures_lower_no_automatic_limit_for_the_others() {
    for url in ["hung", "busy", "dead"] {
        let tool = Tool::of(fetch).configure().timeout(secs(5)).auto_concurrency();
        let runner = Runner::new(toolbox([tool]));
        others(&runner, "fine", 100, ms(20)).await;
        pester(&runner, url, 64, secs(4));
        assert_eq!(others(&runner, "fine", 500, ms(40)).await, (0, ms(100)), "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_turns_away_the_scope_that_filled_it() -> anyhow::Result<()> {
    let defaults = Defaults { queue: 20, ..Defaults::default() };
    let runner = Runner::new(resilience::toolbox![fetch_eight].with_defaults(defaults)?);
    let flood = Vec::from_iter((0..28).map(|_| visit(&runner, "eve", "hung")));
    sleep(secs(1)).await;
    assert_eq!(others(&runner, "fine", 5, ms(1)).await.0, 0);
    let mut refused = 0;
    for visit in flood {
        refused += usize::from(visit.await?.0.error().unwrap().signal() == Signal::RateLimit);
    }
    assert_eq!(refused, 5);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn scopes_that_come_and_go_at_random_never_pass_a_limit_or_leave_a_slot_held() {
    for seed in 0..20 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let acts = [Act::Hang, Act::Take(ms(300)), Act::Succeed, Act::Fail(http(500))];
        let service = Service::new((0..60).map(|_| dice.choice(&acts).unwrap().clone()));
        let tool = service.read("get").timeout(secs(1)).concurrency(4);
        let defaults = Defaults { queue: 12, ..Defaults::default() };
        let tools = toolbox([tool.rate_limit(Rate { calls: 6, per: secs(1) })]);
        let runner = Runner::new(tools.with_defaults(defaults).unwrap());
        let call = |scope: u32, patience| {
            let start = runner.start().scope(scope.to_string());
            async move {
                let run = start.await.unwrap();
                tokio::time::timeout(patience, run.call("get", A)).await.is_ok()
            }
        };
        let mut calls = JoinSet::new();
        while service.requests() < 60 {
            calls.spawn(call(dice.u32(..4).pow(2) / 4, ms(dice.u64(..4000))));
            sleep(ms(dice.u64(..200))).await;
        }
        calls.join_all().await;
        sleep(secs(1)).await;
        assert!(service.gaps().windows(6).all(|gaps| gaps.iter().sum::<Duration>() >= secs(1)));
        service.switch_to(Act::Take(ms(100)));
        let last: JoinSet<_> = (0..5).map(|scope| call(scope, ms(150))).collect();
        assert_eq!(last.join_all().await.into_iter().filter(|ended| *ended).count(), 4, "{seed}");
    }
}

/// Answers with its name, and fails on a prompt that holds it.
struct Touchy(&'static str, Arc<AtomicUsize>);

impl Model for Touchy {
    fn name(&self) -> &str {
        self.0
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        self.1.fetch_add(1, SeqCst);
        match format!("{:?}", request.messages).contains(self.0) {
            true => Err(http(500)),
            false => Ok(Reply::text(self.0)),
        }
    }
}

fn touchy_agent() -> (Agent, Arc<AtomicUsize>) {
    let requests = Arc::default();
    let agent = Agent::builder(Touchy("primary", Arc::clone(&requests)));
    (agent.fallback(Touchy("backup", Arc::default())).build().unwrap(), requests)
}

#[tokio::test(start_paused = true)]
async fn one_bad_prompt_moves_no_other_run_to_the_fallback() -> anyhow::Result<()> {
    let (agent, _) = touchy_agent();
    // The second prompt fails on both models, so its run tries each twice.
    for prompt in ["primary", "primary backup"] {
        let _ = agent.run(prompt).await;
        assert_eq!(agent.run("Hi.").await?.output, "primary");
        let _ = agent.run(prompt).scope("eve").await;
        assert_eq!(agent.run("Hi.").scope("eve").await?.output, "primary");
    }
    for _ in 0..10 {
        assert_eq!(agent.run("primary").scope("eve").await?.output, "backup");
    }
    assert_eq!(agent.run("Hi.").scope("ann").await?.output, "primary");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_model_that_fails_two_runs_cools_down() -> anyhow::Result<()> {
    for scopes in [0, 1, 10] {
        let (agent, requests) = touchy_agent();
        for run in 0..10_u32 {
            let task = run.checked_rem(scopes).into_iter();
            task.fold(agent.run("primary"), |task, scope| task.scope(scope.to_string())).await?;
        }
        assert_eq!(requests.load(SeqCst), 8, "{scopes} scopes");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn one_bad_prompt_routes_no_other_run_to_the_fallback() -> anyhow::Result<()> {
    let [primary, backup] = ["primary", "backup"].map(|name| Touchy(name, Arc::default()));
    let agent = Agent::builder(primary).fallback(backup).route(Routing::Latency).build()?;
    let mut moved = 0;
    for run in 0..200 {
        if run == 100 {
            agent.run("primary").await?;
        }
        moved += usize::from(agent.run("Hi.").await?.output == "backup" && run >= 100);
    }
    assert!(moved <= 5, "{moved}");
    Ok(())
}

/// Fetches a page.
#[tool(name = "fetch", effect = read, timeout = "5s", route, fallback = [mirror])]
async fn fetch_routed(url: String) -> Result<String, ToolError> {
    web(&url, 1).await
}

/// Fetches an archived page.
#[tool(effect = read)]
async fn mirror(url: String) -> String {
    sleep(ms(300)).await;
    url
}

#[tokio::test(start_paused = true)]
async fn a_scope_whose_calls_fail_or_hang_routes_no_others_away() {
    for url in ["https://dead.test/", "https://hung.test/"] {
        let runner = Runner::new(resilience::toolbox![fetch_routed]);
        others(&runner, "https://fine.test/", 100, secs(1)).await;
        pester(&runner, url, 10, secs(7));
        let mut moved = 0;
        for _ in 0..100 {
            sleep(secs(1)).await;
            let (outcome, _) = visit(&runner, "ann", "https://fine.test/").await.unwrap();
            moved += usize::from(outcome.answered_by().is_some());
        }
        assert!(moved <= 10, "{url}: {moved}");
    }
}

#[tokio::test(start_paused = true)]
async fn calls_leave_a_tool_that_fails_for_all_scopes() {
    let runner = Runner::new(resilience::toolbox![fetch_routed]);
    others(&runner, "https://fine.test/", 100, secs(1)).await;
    others(&runner, "https://hung.test/", 30, secs(1)).await;
    let (outcome, time) = visit(&runner, "ann", "https://hung.test/").await.unwrap();
    assert!(outcome.is_success() && time < secs(1), "{time:?}");
}

/// Fetches a page.
#[tool(name = "fetch", effect = read, timeout = auto)]
async fn fetch_in_time(url: String) -> Result<String, ToolError> {
    web(&url, 1).await
}

#[tokio::test(start_paused = true)]
async fn a_scope_with_slow_calls_gets_its_time_among_fast_ones() {
    let (runner, mut lost) = (Runner::new(resilience::toolbox![fetch_in_time]), Vec::new());
    for round in 0..7 {
        assert_eq!(others(&runner, "https://fine.test/", 300, ms(200)).await.0, 0);
        let (outcome, _) = visit(&runner, "eve", "https://slow.test/").await.unwrap();
        lost.extend((!outcome.is_success()).then_some(round));
    }
    assert_eq!(lost, [0, 1, 2]);
}
