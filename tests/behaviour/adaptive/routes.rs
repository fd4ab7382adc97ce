use resilience::{Attempt, Output, Policy, Runner, Signal, ToolError, tool, toolbox};
use tokio::time::sleep;

use super::*;

/// How many of `count` calls reach `service`.
async fn share(service: &Service, tools: &Toolbox, count: usize) -> usize {
    let before = service.requests();
    assert_eq!(failures(tools, count).await, 0);
    service.requests() - before
}

#[tokio::test(start_paused = true)]
async fn calls_move_gradually_to_the_faster_tool_and_a_few_explore() {
    let (near, far) = (taking(100), taking(250));
    let tools = toolbox([pair(&near, &far, Routing::Latency)]);
    failures(&tools, 100).await;
    assert!((1..=10).contains(&share(&far, &tools, 400).await));

    near.switch_to(Act::Take(secs(1)));
    assert_eq!(share(&near, &tools, 4).await, 4);
    failures(&tools, 40).await;
    assert!((1..=10).contains(&share(&near, &tools, 400).await));
}

#[tokio::test(start_paused = true)]
async fn calls_leave_a_tool_that_fails_fast_and_come_back_after_its_outage() {
    let (near, far, choices) = (taking(100), taking(200), Choices::default());
    let tools = toolbox([pair(&near, &far, Routing::Latency)]);
    failures(&tools, 100).await;
    near.switch_to(Act::Fail(http(503)));
    assert!(share(&near, &tools, 500).await < 20);

    let run = Runner::new(tools.clone()).start().on_event(choices.observer()).await.unwrap();
    let outcome = run.call("get", A).await.unwrap();
    assert!(outcome.text().starts_with('{') && outcome.answered_by() == Some("far"));
    assert_eq!(choices.take(), [route("far", Reason::Health)]);

    near.switch_to(Act::Take(ms(100)));
    failures(&tools, 250).await;
    assert!(share(&near, &tools, 100).await > 95);
}

#[tokio::test(start_paused = true)]
async fn a_hang_is_noticed_before_any_timeout() {
    let (near, far) = (taking(100), taking(200));
    let tools = toolbox([pair(&near, &far, Routing::Latency)]);
    failures(&tools, 100).await;
    near.switch_to(Act::Hang);
    let before = near.requests();
    for _ in 0..200 {
        let tools = tools.clone();
        tokio::spawn(async move { tools.call("get", A).await });
        sleep(ms(200)).await;
    }
    assert!(near.requests() - before < 12, "{}", near.requests() - before);
}

#[tokio::test(start_paused = true)]
async fn a_queue_counts_as_latency() {
    let (near, far) = (taking(100), taking(250));
    let tools = toolbox([pair(&near, &far, Routing::Latency).concurrency(1)]);
    let mut calls = tokio::task::JoinSet::new();
    for _ in 0..1000 {
        let tools = tools.clone();
        calls.spawn(async move { timed(&tools).await.1 });
        sleep(ms(50)).await;
    }
    // Alone, `near` would keep the last call waiting for 50 s.
    let slowest = calls.join_all().await.into_iter().max().unwrap();
    assert!(slowest < secs(3), "{slowest:?}");
}

/// Guesses.
#[tool(effect = read, route = quality, check = is_sure, fallback = [ponder])]
async fn guess(n: u32) -> bool {
    sleep(ms(100)).await;
    !n.is_multiple_of(3)
}

/// Thinks.
#[tool(effect = read)]
async fn ponder(n: u32) -> bool {
    sleep(ms(900)).await;
    n != 399
}

async fn is_sure(answer: &bool) -> anyhow::Result<()> {
    anyhow::ensure!(*answer, "unsure");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn check_judges_every_tool_and_the_better_one_wins_although_it_is_slower() {
    let (tools, mut attempts) = (toolbox![guess], 0);
    for n in 0..400 {
        let outcome = tools.call("guess", &format!(r#"{{"n": {n}}}"#)).await;
        assert_eq!(outcome.is_success(), n != 399);
        attempts += if n < 200 { 0 } else { outcome.attempts() };
    }
    assert!(attempts < 210, "{attempts}");
}

#[tokio::test(start_paused = true)]
async fn scores_move_calls_both_ways() {
    let (near, far) = (taking(100), taking(300));
    let tools = toolbox([pair(&near, &far, Routing::Quality)]);
    for (near_score, far_score, winner) in [(0.6, 0.9, &far), (0.9, 0.5, &near), (0.8, 0.8, &near)]
    {
        for _ in 0..900 {
            let outcome = tools.call("get", A).await;
            let score = if outcome.answered_by().is_some() { far_score } else { near_score };
            tools.score("get", &outcome, score).unwrap();
        }
        assert!(share(winner, &tools, 100).await >= 80, "{near_score} against {far_score}");
    }
    let outcome = tools.call("get", A).await;
    assert!(tools.score("get", &outcome, f64::NAN).is_err());
    assert!(tools.score("other", &outcome, 1.0).is_err());
}

#[tokio::test(start_paused = true)]
async fn the_bad_key_of_a_fallback_stops_nothing() {
    let far = Service::always(Act::Fail(http(401)));
    assert_eq!(failures(&toolbox([pair(&taking(100), &far, Routing::Latency)]), 100).await, 0);
    assert!((1..10).contains(&far.requests()));
}

struct Closed;

impl Policy for Closed {
    async fn around(&self, _: Attempt<'_>) -> Result<Output, ToolError> {
        Err(ToolError::new(Signal::Rejected, "closed"))
    }
}

#[tokio::test(start_paused = true)]
async fn routing_gets_around_neither_a_policy_nor_an_approval() {
    let service = taking(100);
    let routed = || pair(&service, &service, Routing::Latency).auto_hedge();
    for tool in [routed().policy(Closed), routed().approval()] {
        assert_eq!(failures(&toolbox([tool]), 100).await, 100);
    }
    assert_eq!(service.requests(), 0);
    assert!(service.read("get").route(Routing::Latency).build().is_err());
}

#[tokio::test(start_paused = true)]
async fn every_candidate_is_still_tried_once() {
    let down = [(); 3].map(|()| Service::always(Act::Fail(http(500))));
    let second = down[1].read("second").fallback(down[2].read("third").build().unwrap());
    let tools =
        toolbox([down[0].read("get").fallback(second.build().unwrap()).route(Routing::Latency)]);
    assert_eq!(failures(&tools, 50).await, 50);
    assert_eq!(down.map(|service| service.requests()), [50; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_picked_fallback_fails_goes_on_to_the_tool_that_was_called() {
    for status in [400, 404, 503] {
        let far = Service::always(Act::Fail(http(status)));
        let tool = pair(&taking(100), &far, Routing::Latency).fallback_on([Signal::Quota]);
        assert_eq!(failures(&toolbox([tool]), 100).await, 0, "{status}");
        assert!(far.requests() > 0);
    }
}
