//! What opens a breaker, and for whom.

use resilience::{BreakerOptions, Runner, Tool, ToolError, Toolbox, tool};
use serde_json::json;
use tokio::time::sleep;

use crate::service::*;

/// Whether a call of `get` succeeds in a new run, which has a scope if one is given.
async fn get(runner: &Runner, scope: Option<u32>) -> bool {
    let start = scope.iter().fold(runner.start(), |start, scope| start.scope(scope.to_string()));
    start.await.unwrap().call("get", A).await.unwrap().is_success()
}

#[tokio::test(start_paused = true)]
async fn an_outage_opens_it_as_soon_with_no_scope_one_or_many() {
    for (scopes, retry, requests) in [(0, 0, 5), (1, 0, 5), (50, 0, 5), (2, 0, 8), (50, 3, 8)] {
        let service = Service::always(Act::Fail(http(500)));
        let tool = service.read("get").retry(retry).breaker(BreakerOptions::default());
        let runner = Runner::new(toolbox([tool]));
        for call in 0..50_u32 {
            get(&runner, call.checked_rem(scopes)).await;
        }
        assert_eq!(service.requests(), requests, "{scopes} scopes");
        service.switch_to(Act::Succeed);
        sleep(secs(30)).await;
        for call in 0..50_u32 {
            assert!(get(&runner, call.checked_rem(scopes)).await);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_scope_that_keeps_failing_cannot_prolong_an_outage() {
    let service = Service::always(Act::Fail(http(500)));
    let runner = Runner::new(toolbox([service.read("get").breaker(BreakerOptions::default())]));
    for scope in 0..5 {
        get(&runner, Some(scope)).await;
    }
    for _ in 0..2 {
        sleep(secs(30)).await;
        get(&runner, Some(0)).await;
    }
    service.switch_to(Act::Succeed);
    assert_eq!((get(&runner, Some(1)).await, get(&runner, Some(0)).await), (true, false));
}

#[tokio::test(start_paused = true)]
async fn a_share_of_failures_opens_it_without_a_streak() {
    // The order of failures and successes, the stated share, and whether it opens.
    for (pattern, percent, opens) in [
        ("xx-", None, true),
        ("x-", None, false),
        ("x--", Some(20), true),
        ("xxxx-", Some(100), false),
    ] {
        for scopes in [0, 1, 7] {
            let act = |mark| if mark == 'x' { Act::Fail(http(500)) } else { Act::Succeed };
            let service = Service::new(pattern.chars().cycle().take(300).map(act));
            let tool = service.read("get").breaker(BreakerOptions::default());
            let runner = Runner::new(toolbox([percent
                .into_iter()
                .fold(tool, |tool, percent| tool.breaker_percent(percent))]));
            for call in 0..300_u32 {
                get(&runner, call.checked_rem(scopes)).await;
            }
            let expected = if opens { 10..100 } else { 300..301 };
            assert!(expected.contains(&service.requests()), "{pattern} {percent:?} {scopes}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_order_of_one_scopes_failures_bars_another() {
    for seed in 0..20 {
        let (mut dice, service) = (fastrand::Rng::with_seed(seed), Service::default());
        let options = BreakerOptions { failures: dice.u32(1..8), cooldown: secs(2), shared: None };
        let tool = service.read("get").breaker(options).breaker_percent(dice.u8(1..=100));
        let (runner, failing) = (Runner::new(toolbox([tool])), dice.f64());
        for _ in 0..300 {
            let scope = if dice.u8(..10) == 0 { dice.u32(1..4) } else { 0 };
            let fails = scope == 0 && dice.f64() < failing;
            service.switch_to(if fails { Act::Fail(http(500)) } else { Act::Succeed });
            assert!(get(&runner, Some(scope)).await || scope == 0, "seed {seed}");
            sleep(ms(dice.u64(..500))).await;
        }
    }
}

/// Fetches a page.
#[tool(effect = read, breaker(failures = 2, by_host = url))]
async fn fetch(note: Option<String>, url: String) -> Result<Option<String>, ToolError> {
    if url.contains("fine") { Ok(note) } else { Err(http(502)) }
}

/// Lists the stock.
#[tool(effect = read, breaker(failures = 2, percent = 30, by = region))]
async fn stock(#[serde(rename = "area")] region: Option<u32>) -> Result<u32, ToolError> {
    region.filter(|region| *region > 1).ok_or_else(|| http(502))
}

async fn is_barred(tools: &Toolbox, name: &str, arguments: &str) -> bool {
    tools.call(name, arguments).await.attempts() == 0
}

#[tokio::test(start_paused = true)]
async fn a_breaker_by_host_bars_that_host_however_it_is_spelt() {
    let tools = resilience::toolbox![fetch];
    for (url, barred) in [
        ("https://dead.test/a", false),
        ("https://dead.test/b", false),
        ("http://me:word@DEAD.test?q=1", true),
        (" dead.test/a b", true),
        ("//dead.test#top", true),
        ("https://dead.test:8080/", false),
        ("https://fine.test/?next=https://dead.test/", false),
        ("fine.test//dead.test", false),
        ("https://dead.test@fine.test/", false),
        ("é", false),
        ("", false),
    ] {
        let arguments = json!({"note": "\"url\": \"x\"", "url": url}).to_string();
        assert_eq!(is_barred(&tools, "fetch", &arguments).await, barred, "{url}");
    }
    assert!(is_barred(&tools, "fetch", r#"{"url": "https:\/\/dead.test\/"}"#).await);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_by_argument_bars_that_value() {
    let tools = resilience::toolbox![stock];
    for arguments in [r#"{"area": 1}"#, "{}"] {
        for barred in [false, false, true] {
            assert_eq!(is_barred(&tools, "stock", arguments).await, barred);
            assert!(tools.call("stock", r#"{"area": 2}"#).await.is_success());
        }
    }
}

#[test]
fn the_builder_refuses_a_split_or_a_share_that_cannot_work() {
    let problem = |tool: resilience::ToolBuilder| tool.build().unwrap_err().to_string();
    assert!(problem(Tool::of(fetch).configure().breaker_by("host")).contains("not a parameter"));
    assert!(problem(Tool::of(fetch).configure().breaker_percent(0)).contains("1 to 100"));
    assert!(problem(Service::default().read("get").breaker_by("id")).contains("add `breaker`"));
}
