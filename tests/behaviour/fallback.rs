//! Fallbacks and stale results.

use resilience::{Defaults, Degraded, Effect, Runner, Signal, Verdict};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::service::*;

#[tokio::test(start_paused = true)]
async fn fallbacks_go_in_order_with_their_own_policies_and_say_who_answered() {
    let down = Service::always(Act::Fail(http(500)));
    let (second, third) =
        (Service::always(Act::Fail(http(500))), Service::new([Act::Fail(http(500))]));
    let tool = down.read("get").fallback(second.read("second").build().unwrap());
    let outcome = toolbox([tool.fallback(third.read("third").retry(1).build().unwrap())])
        .call("get", A)
        .await;
    assert_eq!([down.requests(), second.requests(), third.requests()], [1, 1, 2]);
    assert_eq!(outcome.degraded(), Some(&Degraded::Fallback("third".into())));
    assert!(outcome.text().contains("`third`") && outcome.text().ends_with(r#"{"receipt":1}"#));
    assert_eq!(outcome.value::<Value>().unwrap(), json!({"receipt": 1}));
}

#[tokio::test]
async fn fallback_on_replaces_the_default_signals() {
    let service = Service::new([Act::Fail(http(404)), Act::Fail(http(500))]);
    let backup = Service::default().read("backup").build().unwrap();
    let tools = toolbox([service.read("get").fallback(backup).fallback_on([Signal::NotFound])]);
    assert!(tools.call("get", A).await.is_success());
    assert!(!tools.call("get", A).await.is_success());
}

#[tokio::test(start_paused = true)]
async fn a_stale_result_is_marked_with_its_age_and_expires() {
    let service = Service::new([Act::Succeed, Act::Fail(http(404))]);
    service.switch_to(Act::Fail(http(500)));
    let tools = toolbox([service.read("get").stale(secs(3600))]);
    assert_eq!(tools.call("get", A).await.degraded(), None);
    assert!(
        !tools.call("get", A).await.is_success(),
        "what is gone must not come back from the cache"
    );
    sleep(secs(120)).await;
    let stale = tools.call("get", r#"{"amount":1,"id":"a"}"#).await;
    assert_eq!(stale.degraded(), Some(&Degraded::Stale(secs(120))));
    assert!(stale.text().contains("2m old"), "{}", stale.text());
    assert!(!tools.call("get", B).await.is_success());
    sleep(secs(3600)).await;
    assert!(!tools.call("get", A).await.is_success());
}

#[tokio::test]
async fn a_stale_result_belongs_to_its_scope_and_dies_with_a_rollback() {
    let service = Service::new([Act::Succeed]);
    service.switch_to(Act::Fail(http(500)));
    let runner = Runner::new(toolbox([service.read("get").stale(secs(3600))]));
    let served = async |scope| {
        runner.start().scope(scope).await.unwrap().call("get", A).await.unwrap().is_success()
    };
    let first = runner.start().scope("ann").await.unwrap();
    assert!(first.call("get", A).await.unwrap().is_success());
    assert_eq!((served("ann").await, served("bob").await), (true, false));
    assert!(!runner.tools().call("get", A).await.is_success());
    assert!(!runner.start().await.unwrap().call("get", A).await.unwrap().is_success());
    first.rollback().await.unwrap();
    assert!(!served("ann").await);
}

#[tokio::test(start_paused = true)]
async fn a_write_falls_back_only_when_it_is_known_not_to_have_happened() {
    let cases = [
        (Act::Fail(overloaded()), 0, 1),
        (Act::Hang, 0, 1),
        (Act::CommitAndHang, 1, 0),
        (Act::LandLate(ms(1500)), 1, 0),
    ];
    for (act, effects, fallbacks) in cases {
        let (service, backup) = (Service::new([act]), Service::default());
        let run =
            run_with([service.verified().fallback(backup.write().name("backup").build().unwrap())])
                .await;
        assert!(run.call("charge", A).await.unwrap().is_success());
        sleep(secs(10)).await;
        assert_eq!((service.effects(), backup.effects()), (effects, fallbacks));
    }
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_call_in_doubt_never_falls_back() {
    let (service, backup) = (
        Service::new([Act::Hang, Act::Fail(overloaded()), Act::Fail(overloaded())]),
        Service::default(),
    );
    let tool = service
        .tool("put")
        .effect(Effect::Idempotent)
        .retry(1)
        .fallback(backup.tool("backup").build().unwrap());
    let run = run_with([tool]).await;
    for _ in 0..2 {
        let outcome = run.call("put", A).await.unwrap();
        assert_eq!(outcome.doubt().is_some(), !outcome.is_success());
    }
    assert_eq!((service.effects(), backup.requests()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_doubt_in_a_fallback_holds_back_both_tools() {
    let (service, backup) =
        (Service::new([Act::Fail(overloaded())]), Service::new([Act::CommitAndHang]));
    let backup_tool = || backup.write().name("backup").key(["id"]);
    let run = run_with([
        service.verified().key(["id"]).fallback(backup_tool().build().unwrap()),
        backup_tool(),
    ])
    .await;
    for name in ["charge", "charge", "backup"] {
        assert!(run.call(name, A).await.unwrap().doubt().is_some());
    }
    assert_eq!((service.requests(), backup.requests()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_key_binds_to_the_fallbacks_result_and_its_compensation_undoes_it() {
    let (service, backup) = (Service::new([Act::Fail(overloaded())]), Service::default());
    let fallback = backup.undoable(backup.write().name("backup")).build().unwrap();
    let run = run_with([service.undoable(service.verified().key(["id"]).fallback(fallback))]).await;
    let (first, second) =
        (run.call("charge", A).await.unwrap(), run.call("charge", A).await.unwrap());
    assert_eq!(
        (first.value::<Value>(), service.effects(), backup.effects()),
        (second.value(), 0, 1)
    );
    assert_eq!((second.degraded(), second.is_stored()), (first.degraded(), true));
    run.rollback().await.unwrap();
    assert_eq!((service.undone().len(), backup.undone().len()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn crossed_fallbacks_do_not_wait_for_each_other() {
    let down = |name| {
        let fail_slowly = |_: Value, _| async {
            sleep(ms(10)).await;
            Err::<(), _>(overloaded())
        };
        resilience::Tool::builder(name, "Fails.", fail_slowly)
            .schema(json!({"type": "object"}))
            .effect(Effect::Idempotent)
    };
    let (x, y) = (down("x").build().unwrap(), down("y").build().unwrap());
    let run = run_with([
        down("a").fallback(x.clone()).fallback(y.clone()),
        down("b").fallback(y).fallback(x),
    ])
    .await;
    let both = tokio::time::timeout(secs(1), run.join_all([run.call("a", A), run.call("b", A)]))
        .await
        .unwrap();
    assert!(both.into_iter().all(|outcome| outcome.unwrap().attempts() == 3));
}

#[tokio::test(start_paused = true)]
async fn a_chain_ends_at_a_fallback_that_has_run_for_the_same_key() {
    for (act, repeat, succeeds, in_doubt) in [
        (Act::CommitAndHang, A, false, true),
        (Act::Succeed, A, true, false),
        (Act::Succeed, A_REWORDED, false, false),
    ] {
        let (down, service) = (Service::always(Act::Fail(overloaded())), Service::new([act]));
        let bank = |name| service.tool(name).effect(Effect::Write).key(["id"]);
        let first = (down.verified().key(["id"]))
            .fallback(bank("second").build().unwrap())
            .fallback(bank("third").build().unwrap());
        let run = run_with([first, bank("second")]).await;
        let _ = run.call("second", A).await;
        let outcome = run.call("charge", repeat).await.unwrap();
        assert_eq!(
            (outcome.is_success(), outcome.doubt().is_some(), service.effects()),
            (succeeds, in_doubt, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn one_keys_doubt_in_a_keyless_fallback_does_not_end_the_chain_of_another() {
    let down = Service::always(Act::Fail(overloaded()));
    let (second, third) = (Service::new([Act::CommitAndHang]), Service::default());
    let first = (down.verified().key(["id"]))
        .fallback(second.tool("second").effect(Effect::Write).build().unwrap())
        .fallback(third.tool("third").effect(Effect::Write).build().unwrap());
    let runner = Runner::new(toolbox([first]));
    let run = runner.start().await.unwrap();
    let doubt = run.call("charge", A).await.unwrap().doubt().unwrap();
    assert!(run.call("charge", B).await.unwrap().is_success());
    runner.journal().settle(doubt, Verdict::Happened("R-1")).await.unwrap();
    for arguments in [r#"{"id": "c"}"#, A] {
        assert!(run.call("charge", arguments).await.unwrap().is_success());
    }
    assert_eq!((second.effects(), third.effects()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn no_fallback_follows_a_correction_that_meets_an_earlier_write() {
    for act in [Act::CommitAndHang, Act::Succeed] {
        let (service, backup) = (Service::new([act, Act::Fail(overloaded())]), Service::default());
        let tool = (service.write().key(["id"]))
            .verify(|arguments: Value, _| async move {
                Ok(if arguments["id"] == "a" {
                    Verdict::<()>::CannotTell
                } else {
                    Verdict::DidNotHappen
                })
            })
            .correct(|_: Value, _, _| async { Ok(Some(json!({"id": "a", "amount": 1}))) })
            .fallback(backup.tool("backup").effect(Effect::Write).build().unwrap());
        let run = run_with([tool]).await;
        let first = run.call("charge", A).await.unwrap();
        let second = run.call("charge", r#"{"id": "A", "amount": 1}"#).await.unwrap();
        assert_eq!((second.is_success(), second.doubt()), (first.is_success(), first.doubt()));
        assert_eq!((service.effects(), backup.effects()), (1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_chain_waits_at_a_nested_fallback_that_is_running_for_its_key() {
    let (down, service) =
        (Service::always(Act::Fail(overloaded())), Service::new([Act::Take(ms(500))]));
    let bank = |name| service.tool(name).effect(Effect::Write).key(["id"]);
    let failing = |name| {
        let tool = down.tool(name).effect(Effect::Write).key(["id"]);
        tool.verify(|_: Value, _| async { Ok(Verdict::<()>::DidNotHappen) })
    };
    let middle = failing("middle").fallback(bank("busy").build().unwrap());
    let first =
        failing("first").fallback(middle.build().unwrap()).fallback(bank("last").build().unwrap());
    let defaults = Defaults { queue: 0, ..Defaults::default() };
    let tools = toolbox([first, bank("busy")]).with_defaults(defaults).unwrap();
    let (_, outcome) = tokio::join!(tools.call("busy", A), tools.call("first", A));
    assert_eq!((outcome.is_stored(), service.effects()), (true, 1));
}
