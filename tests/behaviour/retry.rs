//! Retries, their pauses, their budget, and servers' waits.

use std::sync::Mutex;

use resilience::{Backoff, Effect, Signal, Tool};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::service::*;

#[tokio::test(start_paused = true)]
async fn pauses_double_from_a_tenth_of_a_second_with_jitter() {
    let service = Service::always(Act::Fail(http(503)));
    let outcome = toolbox([service.read("get").retry(12)]).call("get", A).await;
    assert_eq!(outcome.attempts(), 13);
    let gaps = service.gaps();
    for (gap, least) in gaps.iter().zip([100, 200, 400, 800, 1600]) {
        assert!((ms(least)..=ms(least * 3 / 2 + 1)).contains(gap), "{gaps:?}");
    }
    let capped = &gaps[9..];
    assert!(capped.iter().all(|gap| (secs(15)..=secs(30)).contains(gap)), "{gaps:?}");
    assert!(capped.iter().any(|gap| *gap != capped[0]), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn a_stated_backoff_is_kept_to() {
    let service = Service::always(Act::Fail(http(503)));
    let backoff = Backoff { start: secs(1), cap: secs(3), jitter: false };
    let _ = toolbox([service.read("get").retry(4).backoff(backoff)]).call("get", A).await;
    assert_eq!(service.gaps(), [secs(1), secs(2), secs(3), secs(3)]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_waits_as_the_server_says_or_else_a_second() {
    let service =
        Service::new([Act::Fail(http(429)), Act::Fail(http(429).with_retry_after(secs(45)))]);
    assert!(toolbox([service.read("get").retry(2)]).call("get", A).await.is_success());
    assert!(service.gaps()[0] >= secs(1));
    assert_eq!(service.gaps()[1], secs(45));
}

#[tokio::test(start_paused = true)]
async fn retry_on_narrows_what_is_retried() {
    let service = Service::new([Act::Fail(http(429)), Act::Fail(http(503))]);
    let _ =
        toolbox([service.read("get").retry(5).retry_on([Signal::RateLimit])]).call("get", A).await;
    assert_eq!(service.requests(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_bounds_attempts_and_pauses() {
    let (service, began) = (Service::always(Act::Hang), Instant::now());
    let _ = toolbox([service.read("get").retry(9).timeout(secs(2)).deadline(secs(5))])
        .call("get", A)
        .await;
    assert_eq!((service.requests(), began.elapsed()), (3, secs(5)));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_too_long_is_told_and_not_slept() {
    for (deadline, wait) in [(Some(secs(30)), 31), (None, 3600)] {
        let (service, began) =
            (Service::always(Act::Fail(http(429).with_retry_after(secs(wait)))), Instant::now());
        let tool = deadline
            .into_iter()
            .fold(service.read("get").retry(3), |tool, deadline| tool.deadline(deadline));
        let run = run_with([tool]).await;
        for arguments in [A, B] {
            let outcome = run.call("get", arguments).await.unwrap();
            assert_eq!(outcome.error().unwrap().retry_after(), Some(secs(wait)));
        }
        assert_eq!((service.requests(), began.elapsed()), (1, secs(0)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_beyond_the_deadline_falls_back_at_once() {
    let (service, began) =
        (Service::always(Act::Fail(http(429).with_retry_after(secs(20)))), Instant::now());
    let backup = Service::default().read("backup").build().unwrap();
    let outcome = toolbox([service.read("get").retry(3).deadline(secs(10)).fallback(backup)])
        .call("get", A)
        .await;
    assert_eq!((outcome.is_success(), began.elapsed()), (true, secs(0)));
}

#[tokio::test(start_paused = true)]
async fn the_models_own_repeat_does_not_come_early() {
    let limited = || Service::new([Act::Fail(http(429).with_retry_after(secs(5)))]);
    let service = limited();
    let run = run_with([service.read("get")]).await;
    assert!(!run.call("get", A).await.unwrap().is_success());
    assert!(run.call("get", B).await.unwrap().is_success());
    assert_eq!(service.gaps(), [secs(5)]);

    let service = limited();
    let tools = toolbox([service.read("get")]);
    assert!(!tools.call("get", A).await.is_success());
    assert!(tools.call("get", A).await.is_success());
    assert_eq!(service.gaps(), [secs(5)]);
}

#[tokio::test(start_paused = true)]
async fn the_budget_keeps_an_outage_from_multiplying_the_load() {
    let service = Service::always(Act::Fail(error(Signal::Transient)));
    let tools = toolbox([service.read("get").retry(3)]);
    for _ in 0..10_000 {
        let _ = tools.call("get", A).await;
    }
    assert_eq!(service.requests(), 10_100);
}

#[tokio::test(start_paused = true)]
async fn the_budget_holds_for_many_conversations_too() {
    let service = Service::always(Act::Fail(error(Signal::Transient)));
    let runner = resilience::Runner::new(toolbox([service.read("get").retry(3)]));
    let call = |runner: resilience::Runner| async move {
        runner.start().await.unwrap().call("get", A).await.unwrap()
    };
    tokio::task::JoinSet::from_iter((0..500).map(|_| call(runner.clone()))).join_all().await;
    assert_eq!(service.requests(), 700);
}

#[tokio::test(start_paused = true)]
async fn the_budget_still_covers_scattered_faults() {
    let dice = Mutex::new(fastrand::Rng::with_seed(1));
    let tool = Tool::builder("get", "Gets.", move |_: Value, _| {
        std::future::ready(if dice.lock().unwrap().f64() < 0.2 {
            Err(error(Signal::Transient))
        } else {
            Ok(())
        })
    });
    let tools = toolbox([tool.schema(json!({"type": "object"})).effect(Effect::Read).retry(3)]);
    let mut successes = 0;
    for _ in 0..10_000 {
        successes += u32::from(tools.call("get", "{}").await.is_success());
    }
    assert!(successes >= 9950, "{successes}");
}
