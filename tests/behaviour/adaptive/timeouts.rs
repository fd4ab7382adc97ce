use resilience::{Defaults, Effect, Runner, tool, toolbox};
use tokio::time::sleep;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_timeout_starts_at_its_bound_follows_the_latency_and_says_why() {
    let (service, choices) = (taking(500), Choices::default());
    let runner = Runner::new(toolbox([service.read("get").auto_timeout(..)]));
    let run = runner.start().on_event(choices.observer()).await.unwrap();
    for _ in 0..50 {
        assert!(run.call("get", A).await.unwrap().is_success());
    }
    let timeout = |millis, reason| (Choice::Timeout(ms(millis)), reason);
    assert_eq!(
        choices.take(),
        [timeout(60_000, Reason::Unmeasured), timeout(1500, Reason::Latency)]
    );

    service.switch_to(Act::Hang);
    for _ in 0..2 {
        assert!(!run.call("get", A).await.unwrap().is_success());
    }
    assert_eq!(choices.take(), [timeout(1500, Reason::Latency), timeout(3000, Reason::TimedOut)]);
}

#[tokio::test(start_paused = true)]
async fn it_widens_when_the_service_slows_down_and_narrows_again() {
    let service = taking(100);
    let tools = toolbox([service.read("get").auto_timeout(..)]);
    failures(&tools, 200).await;
    service.switch_to(Act::Take(secs(10)));
    assert!((1..=4).contains(&failures(&tools, 100).await));

    service.switch_to(Act::Take(ms(100)));
    failures(&tools, 700).await;
    service.switch_to(Act::Hang);
    assert_eq!(timed(&tools).await.1, secs(1));
}

#[tokio::test(start_paused = true)]
async fn it_keeps_to_its_bounds() {
    let service = taking(1);
    let tools = toolbox([service.read("get").auto_timeout(ms(200)..=secs(1))]);
    failures(&tools, 33).await;
    service.switch_to(Act::Hang);
    for limit in [200, 400, 800, 1000, 1000] {
        assert_eq!(timed(&tools).await.1, ms(limit));
    }
}

#[tokio::test(start_paused = true)]
async fn requests_that_hang_do_not_drive_it_up() {
    let mut random = fastrand::Rng::with_seed(1);
    let act = |call| if call > 30 && random.u8(..10) == 0 { Act::Hang } else { Act::Take(ms(500)) };
    let tools = toolbox([Service::new((0..1500).map(act)).read("get").auto_timeout(..)]);
    let mut waits = Vec::new();
    for _ in 0..1500 {
        let (outcome, time) = timed(&tools).await;
        waits.extend((!outcome.is_success()).then_some(time));
    }
    let late = &waits[waits.len() / 2..];
    assert!(late.iter().sum::<Duration>() / (late.len() as u32) < secs(3), "{late:?}");
}

#[tokio::test(start_paused = true)]
async fn slow_answers_that_it_has_hidden_are_found() {
    let mut random = fastrand::Rng::with_seed(2);
    let act = |call| Act::Take(if call > 100 && random.u8(..10) == 0 { secs(8) } else { ms(100) });
    let tools = toolbox([Service::new((0..1500).map(act)).read("get").auto_timeout(..)]);
    assert!(failures(&tools, 1000).await > 0);
    assert_eq!(failures(&tools, 500).await, 0);
}

/// Sleeps.
#[tool(retry = 1, timeout = auto(min = "50ms", max = "5s"))]
async fn get_nap(millis: u64) {
    sleep(ms(millis)).await;
}

#[tokio::test(start_paused = true)]
async fn the_attribute_sets_the_bounds_and_a_retry_gets_twice_as_long() {
    let tools = toolbox![get_nap];
    for _ in 0..30 {
        assert!(tools.call("get_nap", r#"{"millis": 1}"#).await.is_success());
    }
    let outcome = tools.call("get_nap", r#"{"millis": 90}"#).await;
    assert!(outcome.is_success() && outcome.attempts() == 2);
}

#[tokio::test(start_paused = true)]
async fn a_write_refuses_it_and_the_defaults_pass_a_write_over() {
    let service = taking(10);
    for tool in
        [service.write(), service.tool("book"), service.tool("put").effect(Effect::Idempotent)]
    {
        let error = tool.auto_timeout(..).build().unwrap_err().to_string();
        assert!(error.contains("leaves a write in doubt"), "{error}");
    }
    assert!(service.read("get").auto_timeout(secs(2)..secs(1)).build().is_err());

    let defaults =
        Defaults { auto_timeout: true, auto_hedge: true, retry: Some(0), ..Defaults::default() };
    let tools =
        toolbox([service.tool("get"), service.tool("book")]).with_defaults(defaults).unwrap();
    for _ in 0..30 {
        _ = (tools.call("get", A).await, tools.call("book", A).await);
    }
    service.switch_to(Act::Take(secs(20)));
    assert!(!tools.call("get", A).await.is_success());
    assert!(tools.call("book", A).await.is_success());
}
