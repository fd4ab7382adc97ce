use resilience::{Before, Runner};
use serde_json::Value;

use super::*;

#[tokio::test(start_paused = true)]
async fn only_the_tail_is_hedged() {
    let act =
        |request: u64| Act::Take(ms(if request % 20 == 19 { 9000 } else { 100 + request % 7 }));
    let service = Service::new((0..600).map(act));
    let tools = toolbox([service.read("get").auto_hedge()]);
    failures(&tools, 100).await;
    for _ in 0..400 {
        assert!(timed(&tools).await.1 < ms(500));
    }
    assert!(service.requests() < 535, "{}", service.requests());
}

#[tokio::test(start_paused = true)]
async fn hedges_add_a_tenth_at_most() {
    for is_routed in [false, true] {
        let service = Service::new((0..600).map(|request| Act::Take(ms(10 + request * request))));
        let tool = if is_routed {
            pair(&service, &service, Routing::Latency)
        } else {
            service.read("get")
        };
        failures(&toolbox([tool.timeout(None).auto_hedge()]), 200).await;
        assert!((210..=220).contains(&service.requests()), "{}", service.requests());
    }
    assert!(Service::default().write().auto_hedge().build().is_err());
}

#[tokio::test(start_paused = true)]
async fn a_routed_hedge_goes_to_the_other_tool() {
    let (near, far, choices) = (taking(100), taking(180), Choices::default());
    let tools = toolbox([pair(&near, &far, Routing::Latency).auto_hedge()]);
    failures(&tools, 150).await;
    near.switch_to(Act::Hang);
    let run = Runner::new(tools.clone()).start().on_event(choices.observer()).await.unwrap();
    let outcome = run.call("get", A).await.unwrap();
    assert_eq!((outcome.answered_by(), outcome.degraded()), (Some("far"), None));
    assert_eq!(
        choices.take(),
        [route("get", Reason::Latency), (Choice::Hedge(ms(100)), Reason::Latency)]
    );
    for _ in 0..300 {
        assert!(timed(&tools).await.1 < ms(500));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_does_not_overtake_before() {
    let (near, far) = (taking(100), taking(100));
    let slow_refusal = async |arguments: Value, _| {
        if arguments["id"] == "a" {
            return Ok(Before::<()>::Go);
        }
        tokio::time::sleep(secs(5)).await;
        Ok(Before::Refuse("not that one".to_owned()))
    };
    let tools = toolbox([pair(&near, &far, Routing::Latency).auto_hedge().before(slow_refusal)]);
    failures(&tools, 200).await;
    for _ in 0..20 {
        assert!(!tools.call("get", B).await.is_success());
    }
    assert_eq!(near.requests() + far.requests(), 200);
}
