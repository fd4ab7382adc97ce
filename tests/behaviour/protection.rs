//! Breakers, concurrency, rate limits and hedging.

use resilience::{BreakerOptions, Defaults, Degraded, Rate, Signal, Toolbox};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::service::*;

fn breaker() -> BreakerOptions {
    BreakerOptions { failures: 2, cooldown: secs(10), shared: None }
}

async fn call_times(tools: &Toolbox, times: usize) {
    for _ in 0..times {
        let _ = tools.call("get", A).await;
    }
}

/// How many of `count` simultaneous calls succeed.
async fn burst(tools: &Toolbox, count: usize) -> usize {
    let call = |tools: Toolbox| async move { tools.call("get", A).await.is_success() };
    let calls: JoinSet<_> = (0..count).map(|_| call(tools.clone())).collect();
    calls.join_all().await.into_iter().filter(|succeeded| *succeeded).count()
}

#[tokio::test(start_paused = true)]
async fn a_breaker_opens_says_when_to_come_back_and_probes_once() {
    let service = Service::always(Act::Fail(http(500)));
    let tools = toolbox([service.read("get").breaker(breaker())]);
    call_times(&tools, 2).await;
    sleep(secs(3)).await;
    let refused = tools.call("get", A).await;
    assert_eq!((service.requests(), refused.error().unwrap().retry_after()), (2, Some(secs(7))));
    assert!(refused.text().contains('7'), "{}", refused.text());

    sleep(secs(7)).await;
    call_times(&tools, 3).await;
    assert_eq!(service.requests(), 3, "a failed probe opens it again");

    sleep(secs(10)).await;
    service.switch_to(Act::Take(secs(1)));
    assert_eq!(burst(&tools, 5).await, 1);
    assert_eq!(burst(&tools, 5).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_ignores_what_the_model_gets_wrong() {
    for signal in [Signal::InvalidInput, Signal::NotFound, Signal::Rejected, Signal::Unknown] {
        let service = Service::always(Act::Fail(error(signal)));
        let tools = toolbox([service.read("get").breaker(breaker())]);
        for _ in 0..5 {
            let _ = (tools.call("get", "{}").await, tools.call("get", A).await);
        }
        assert_eq!(service.requests(), 5);
    }
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_ends_the_retries_and_falls_back() {
    let service = Service::always(Act::Fail(http(500)));
    let backup = Service::default().read("backup").build().unwrap();
    let outcome = toolbox([service.read("get").retry(9).breaker(breaker()).fallback(backup)])
        .call("get", A)
        .await;
    assert_eq!(
        (service.requests(), outcome.degraded()),
        (2, Some(&Degraded::Fallback("backup".into())))
    );
}

#[tokio::test(start_paused = true)]
async fn tools_can_share_a_breaker_and_a_fallback_shares_its_own() {
    let shared = || BreakerOptions { shared: Some("api".into()), ..breaker() };
    let (down, sibling) = (Service::always(Act::Fail(http(500))), Service::default());
    let tools =
        toolbox([down.read("get").breaker(shared()), sibling.read("list").breaker(shared())]);
    call_times(&tools, 2).await;
    assert_eq!((tools.call("list", A).await.is_success(), sibling.requests()), (false, 0));

    let down = Service::always(Act::Fail(http(500)));
    let backup = down.read("get").breaker(breaker()).build().unwrap();
    let front = Service::always(Act::Fail(http(500)))
        .read("front")
        .fallback(backup.clone())
        .build()
        .unwrap();
    let tools = Toolbox::new([front, backup]).unwrap();
    call_times(&tools, 2).await;
    let _ = tools.call("front", A).await;
    assert_eq!(down.requests(), 2);
}

#[tokio::test(start_paused = true)]
async fn slow_successes_open_the_breaker() {
    let service = Service::always(Act::Take(secs(3)));
    let tools = toolbox([service.read("get").breaker(breaker()).slow(secs(2))]);
    assert_eq!((burst(&tools, 2).await, burst(&tools, 2).await), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_probe_leaves_the_breaker_ready_for_the_next() {
    let service = Service::new([Act::Fail(http(500)), Act::Fail(http(500)), Act::Hang]);
    let tools = toolbox([service.read("get").breaker(breaker())]);
    call_times(&tools, 2).await;
    sleep(secs(10)).await;
    assert!(timeout(secs(1), tools.call("get", A)).await.is_err());
    assert!(tools.call("get", A).await.is_success());
}

#[tokio::test(start_paused = true)]
async fn concurrency_queues_calls_without_using_up_their_timeout() {
    let (service, began) = (Service::always(Act::Take(secs(1))), Instant::now());
    let tools = toolbox([service.read("get").concurrency(3).timeout(secs(2))]);
    assert_eq!((burst(&tools, 12).await, began.elapsed()), (12, secs(4)));
}

#[tokio::test(start_paused = true)]
async fn a_queue_is_bounded_by_its_length_and_the_deadline() {
    let tool = || Service::always(Act::Take(secs(1))).read("get").concurrency(1);
    let short =
        toolbox([tool()]).with_defaults(Defaults { queue: 4, ..Defaults::default() }).unwrap();
    assert_eq!(burst(&short, 20).await, 5);
    assert_eq!(burst(&toolbox([tool().deadline(ms(2500))]), 20).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_pause_between_attempts_holds_no_slot() {
    let service = Service::new([Act::Fail(http(429).with_retry_after(secs(30)))]);
    assert_eq!(burst(&toolbox([service.read("get").concurrency(1).retry(1)]), 2).await, 2);
    assert_eq!(service.gaps(), [secs(0), secs(30)]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_holds_in_every_period_and_counts_retries() {
    let service = Service::new(vec![Act::Fail(http(500)); 5]);
    let tools = toolbox([service.read("get").retry(2).rate_limit(Rate { calls: 3, per: secs(1) })]);
    assert_eq!((burst(&tools, 20).await, service.requests()), (20, 25));
    assert!(
        service.gaps().windows(3).all(|gaps| gaps.iter().sum::<std::time::Duration>() >= secs(1))
    );
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_too_far_off_is_told_to_the_model() {
    let tools =
        toolbox([Service::default().read("get").rate_limit(Rate { calls: 1, per: secs(3600) })]);
    assert!(tools.call("get", A).await.is_success());
    let error = tools.call("get", A).await.error().cloned().unwrap();
    assert_eq!((error.signal(), error.retry_after()), (Signal::RateLimit, Some(secs(3600))));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_cuts_the_slow_tail_and_its_loser_is_cancelled() {
    let (service, began) = (Service::new([Act::Take(secs(5)), Act::Take(ms(100))]), Instant::now());
    assert!(toolbox([service.read("get").hedge(ms(300))]).call("get", A).await.is_success());
    assert_eq!(began.elapsed(), ms(400));
    sleep(secs(10)).await;
    assert_eq!(service.effects(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_fails_leaves_the_first_request_running() {
    for signal in [Signal::Transient, Signal::Rejected] {
        let service = Service::new([Act::Take(secs(5)), Act::Fail(error(signal))]);
        assert!(toolbox([service.read("get").hedge(ms(300))]).call("get", A).await.is_success());
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_keeps_to_the_concurrency_limit() {
    let service = Service::always(Act::Take(secs(5)));
    assert!(
        toolbox([service.read("get").hedge(ms(300)).concurrency(1)])
            .call("get", A)
            .await
            .is_success()
    );
    assert_eq!(service.requests(), 1);
}

#[tokio::test(start_paused = true)]
async fn calls_dropped_at_any_moment_leave_nothing_held() {
    for seed in 0..50 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let acts = [Act::Hang, Act::Fail(http(500)), Act::Take(ms(400)), Act::Fail(http(429))];
        let service = Service::new((0..30).map(|_| dice.choice(&acts).unwrap().clone()));
        let tool = service.read("get").retry(2).timeout(secs(1)).hedge(ms(200)).concurrency(2);
        let tools = toolbox([tool.breaker(breaker()).rate_limit(Rate { calls: 5, per: secs(1) })]);
        while service.requests() < 30 {
            let dropped = |tools: Toolbox, after| async move {
                drop(timeout(after, tools.call("get", A)).await)
            };
            (0..8)
                .map(|_| dropped(tools.clone(), ms(dice.u64(..3000))))
                .collect::<JoinSet<_>>()
                .join_all()
                .await;
            sleep(secs(10)).await;
        }
        service.switch_to(Act::Take(ms(100)));
        assert!(tools.call("get", A).await.is_success(), "seed {seed}");
        let began = Instant::now();
        assert_eq!((burst(&tools, 2).await, began.elapsed()), (2, ms(100)), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_line_behind_one_write_is_bounded() {
    let service = Service::always(Act::Take(ms(500)));
    let defaults = Defaults { queue: 5, ..Defaults::default() };
    let tools = toolbox([service.write()]).with_defaults(defaults).unwrap();
    let run = resilience::Runner::new(tools).start().await.unwrap();
    let outcomes = run.join_all((0..20).map(|_| run.call("charge", A))).await;
    let signal = outcomes[19].as_ref().unwrap().error().map(|error| error.signal());
    assert_eq!((service.effects(), signal), (6, Some(Signal::RateLimit)));
}

#[tokio::test(start_paused = true)]
async fn the_wait_that_a_failed_hedge_was_given_is_kept() {
    let service = Service::new([Act::Hang, Act::Fail(http(429).with_retry_after(secs(9)))]);
    let tools = toolbox([service.read("get").hedge(ms(300)).timeout(secs(1)).retry(1)]);
    assert!(tools.call("get", A).await.is_success());
    assert_eq!(service.gaps(), [ms(300), secs(9)]);
}
