use resilience::{Effect, Runner};

use super::*;

fn order(id: usize) -> String {
    format!(r#"{{"id": "{id}", "amount": 1}}"#)
}

#[tokio::test(start_paused = true)]
async fn a_doubt_pins_a_write_to_its_tool() {
    let (near, far, choices) = (taking(900), taking(10), Choices::default());
    let idempotent =
        |service: &Service, name| service.write().name(name).effect(Effect::Idempotent);
    let tool = idempotent(&near, "charge").fallback(idempotent(&far, "far").build().unwrap());
    let runner = Runner::new(toolbox([tool.route(Routing::Latency)]));
    let run = runner.start().on_event(choices.observer()).await.unwrap();
    let orders = async |ids: std::ops::Range<usize>| {
        for id in ids {
            assert!(run.call("charge", &order(id)).await.unwrap().is_success());
        }
    };
    orders(0..60).await;
    far.switch_to(Act::CommitAndHang);
    assert!(run.call("charge", A).await.unwrap().doubt().is_some());
    let key = far.idempotency_keys().pop();

    far.switch_to(Act::Fail(overloaded()));
    orders(60..120).await;
    assert_eq!(choices.take().pop(), Some(route("charge", Reason::Health)));
    far.switch_to(Act::Succeed);
    let before = near.requests();
    assert!(run.call("charge", A).await.unwrap().is_success());
    assert_eq!(choices.take(), [route("far", Reason::Pinned)]);
    assert_eq!((near.requests(), far.idempotency_keys().pop()), (before, key));
}

#[tokio::test(start_paused = true)]
async fn no_order_is_made_twice_or_lost_whichever_tool_gets_it() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut act = |_| match random.u8(..12) {
            0 => Act::CommitAndHang,
            1 => Act::Hang,
            2 => Act::LandLate(ms(900)),
            3 => Act::CommitAndFail(http(500)),
            4 => Act::Fail(overloaded()),
            _ => Act::Take(ms(random.u64(10..200))),
        };
        let [near, far] = [(); 2].map(|()| Service::new((0..200).map(&mut act)));
        let tool = near.verified().key(["id"]).route(Routing::Latency);
        let fallback = far.verified().name("far");
        let fallback = if seed % 2 == 0 { fallback.key(["id"]) } else { fallback };
        let run = run_with([tool.fallback(fallback.build().unwrap())]).await;
        for id in 0..30 {
            let call = async || run.call("charge", &order(id)).await.unwrap();
            // A caller that goes away leaves a doubt too.
            _ = tokio::time::timeout(ms(random.u64(1..300)), call()).await;
            while !call().await.is_success() {}
            assert!(call().await.is_stored());
            assert_eq!(near.effects() + far.effects(), id + 1, "seed {seed}");
        }
        assert!(near.effects() > 0 && far.effects() > 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_promises_less_is_never_picked() {
    let (service, notice) = (taking(500), taking(1));
    let lesser = [
        notice.read("notice"),
        notice.verified().name("irreversible"),
        notice.undoable(notice.write().name("unverified")),
    ];
    let tool = lesser.into_iter().fold(service.undoable(service.verified()), |tool, lesser| {
        tool.fallback(lesser.build().unwrap())
    });
    let run = run_with([tool.route(Routing::Latency)]).await;
    for id in 0..40 {
        assert!(run.call("charge", &order(id)).await.unwrap().is_success());
    }
    assert_eq!((service.effects(), notice.requests()), (40, 0));
    service.switch_to(Act::Fail(overloaded()));
    assert!(run.call("charge", A).await.unwrap().degraded().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_safe_to_repeat_is_not_routed_to_a_plain_write() {
    let (service, plain) = (taking(500), taking(1));
    let tool = service.tool("put").effect(Effect::Idempotent).route(Routing::Latency);
    let tools = toolbox([tool.fallback(plain.write().build().unwrap())]);
    for _ in 0..40 {
        assert!(tools.call("put", A).await.is_success());
    }
    assert_eq!(plain.requests(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_a_picked_fallback_refuses_is_made_once_by_the_tool_that_was_called() {
    let (near, far) = (taking(100), Service::always(Act::Fail(http(404))));
    let tool = near.verified().fallback(far.verified().name("far").build().unwrap());
    let run = run_with([tool.route(Routing::Latency)]).await;
    for id in 0..40 {
        assert!(run.call("charge", &order(id)).await.unwrap().is_success());
    }
    assert!(near.effects() == 40 && far.requests() > 0);
}
