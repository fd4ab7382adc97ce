//! A write whose outcome is unknown is never run again blindly.

use resilience::{Context, Effect, Hold, Runner, Signal, Tool, Verdict};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::service::*;

#[tokio::test(start_paused = true)]
async fn only_a_proven_refusal_frees_a_write() {
    let proofs = [429, 402, 400, 404, 403].map(http).into_iter().chain([overloaded()]);
    let proofs = proofs.map(|error| (Act::Fail(error), false));
    let doubts = [http(500), http(502), http(503), http(504), error(Signal::Unknown)]
        .map(|error| (Act::Fail(error), true));
    for (act, in_doubt) in proofs.chain(doubts).chain([(Act::Hang, true)]) {
        let service = Service::new([act]);
        let run = run_with([service.write()]).await;
        let first = run.call("charge", A).await.unwrap();
        assert_eq!(
            (first.doubt().is_some(), first.text().contains("may have happened")),
            (in_doubt, in_doubt)
        );
        assert_eq!(run.call("charge", A).await.unwrap().is_success(), !in_doubt);
        assert_eq!(run.finish().await.unwrap().doubts.len(), usize::from(in_doubt));
    }
}

#[tokio::test]
async fn after_committed_no_failure_proves_a_refusal() {
    let tool = Tool::builder("charge", "Charges.", |_: Value, context: Context| async move {
        context.committed();
        Err::<(), _>(http(429))
    });
    assert!(
        toolbox([tool.schema(json!({"type": "object"}))])
            .call("charge", "{}")
            .await
            .doubt()
            .is_some()
    );
}

#[tokio::test(start_paused = true)]
async fn what_a_doubt_holds_back_depends_on_the_key_and_the_hold() {
    type Make = fn(&Service) -> resilience::ToolBuilder;
    let cases: [(Make, [bool; 3]); 6] = [
        (|service| service.write().key(["id"]), [false, false, true]),
        (|service| service.write(), [false, false, false]),
        (|service| service.tool("charge"), [false, false, false]),
        (|service| service.write().hold(Hold::Call), [false, true, true]),
        (|service| service.write().hold(Hold::None), [true, true, true]),
        (|service| service.tool("charge").hold(Hold::Call), [false, true, true]),
    ];
    for (make, runs) in cases {
        let run = run_with([make(&Service::new([Act::Hang]))]).await;
        let _ = run.call("charge", A).await;
        for (arguments, runs) in [r#"{"amount":"1","id":"a"}"#, A_REWORDED, B].into_iter().zip(runs)
        {
            assert_eq!(
                run.call("charge", arguments).await.unwrap().is_success(),
                runs,
                "{arguments}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_bare_doubt_holds_back_the_same_call_for_ten_minutes() {
    let tools = toolbox([Service::new([Act::Hang]).write()]);
    let _ = tools.call("charge", A).await;
    assert!(tools.call("charge", B).await.is_success());
    sleep(secs(599)).await;
    assert!(tools.clone().with([]).unwrap().call("charge", A).await.doubt().is_some());
    sleep(secs(2)).await;
    assert!(tools.call("charge", A).await.is_success());
}

#[tokio::test(start_paused = true)]
async fn a_parallel_call_does_not_repeat_it() {
    let service = Service::new([Act::CommitAndHang, Act::CommitAndHang]);
    let run = run_with([service.write()]).await;
    let _ = tokio::join!(run.call("charge", A), run.call("charge", A_REWORDED));
    assert_eq!(service.effects(), 1);
    let tools = toolbox([service.write()]);
    let _ = tokio::join!(tools.call("charge", A), tools.call("charge", A), tools.call("charge", A));
    assert_eq!(service.effects(), 2);
}

#[tokio::test(start_paused = true)]
async fn cancellation_leaves_a_doubt() {
    let service = Service::always(Act::CommitAndHang);
    let (run, tools) = (run_with([service.write()]).await, toolbox([service.write()]));
    assert!(timeout(ms(10), run.call("charge", A)).await.is_err());
    assert!(timeout(ms(10), tools.call("charge", A)).await.is_err());
    assert!(run.call("charge", A).await.unwrap().doubt().is_some());
    assert!(tools.call("charge", A).await.doubt().is_some());
    assert_eq!(service.effects(), 2);
}

#[tokio::test(start_paused = true)]
async fn cancellation_between_attempts_leaves_none() {
    let service = Service::new([Act::Fail(http(429))]);
    let run = run_with([service.verified().retry(1)]).await;
    assert!(timeout(ms(10), run.call("charge", A)).await.is_err());
    assert_eq!(run.report().await.unwrap().doubts, []);
}

#[tokio::test(start_paused = true)]
async fn verify_turns_every_kind_of_failure_into_exactly_one_effect() {
    let acts = [
        Act::CommitAndHang,
        Act::CommitAndFail(http(502)),
        Act::CommitAndFail(overloaded()),
        Act::Fail(http(502)),
        Act::Hang,
        Act::LandLate(ms(1900)),
    ];
    for act in acts {
        let service = Service::new([act]);
        let outcome = toolbox([service.verified().retry(3)]).call("charge", A).await;
        sleep(secs(10)).await;
        assert_eq!((outcome.text(), service.effects()), (r#"{"receipt":1}"#, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn verify_runs_before_the_models_repeat_too() {
    let service = Service::new([Act::CommitAndFail(overloaded())]);
    let run = run_with([service.verified()]).await;
    assert!(!run.call("charge", A).await.unwrap().is_success());
    assert!(run.call("charge", A).await.unwrap().is_success());
    assert_eq!((service.effects(), service.lookups()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn did_not_happen_counts_only_after_the_settling_time() {
    let service = Service::new([Act::Hang]);
    let _ = toolbox([service.verified().retry(1).settle(secs(30))]).call("charge", A).await;
    assert_eq!(service.gaps(), [secs(31)]);

    let service = Service::new([Act::Hang]);
    let outcome = toolbox([service.verified().retry(1).deadline(ms(1500))]).call("charge", A).await;
    assert_eq!((outcome.doubt().is_some(), service.requests()), (true, 1));
}

#[tokio::test(start_paused = true)]
async fn verify_has_its_own_timeout_and_retries() {
    let (service, lookup) =
        (Service::new([Act::CommitAndHang]), Service::new([Act::Hang, Act::Fail(http(500))]));
    let tool = service.write().verify(move |arguments, context| {
        let found = lookup.clone().serve(arguments, context);
        async { found.await.map(Verdict::Happened) }
    });
    let began = Instant::now();
    assert!(toolbox([tool]).call("charge", A).await.is_success());
    assert!(began.elapsed() < secs(3));
}

#[tokio::test(start_paused = true)]
async fn without_an_answer_the_doubt_stays_until_the_application_settles_it() {
    for (verdict, text, requests) in
        [(Verdict::Happened("R-9"), "R-9", 1), (Verdict::DidNotHappen, r#"{"receipt":1}"#, 2)]
    {
        let service = Service::new([Act::Hang]);
        let tool =
            service.write().retry(3).verify(|_: Value, _| async { Ok(Verdict::<()>::CannotTell) });
        let runner = Runner::new(toolbox([tool]));
        let run = runner.start().await.unwrap();
        let doubt = run.call("charge", A).await.unwrap().doubt().unwrap();
        assert_eq!(run.call("charge", A).await.unwrap().doubt(), Some(doubt));
        runner.journal().settle(doubt, verdict.clone()).await.unwrap();
        assert!(runner.journal().settle(doubt, verdict).await.is_err());
        let repeat = run.call("charge", A).await.unwrap();
        assert_eq!((repeat.text().lines().last(), service.requests()), (Some(text), requests));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reworded_call_first_learns_that_the_earlier_one_happened() {
    let service = Service::new([Act::CommitAndHang]);
    let run = run_with([service.verified()]).await;
    assert!(timeout(ms(10), run.call("charge", A)).await.is_err());
    let told = run.call("charge", A_REWORDED).await.unwrap();
    assert!(told.text().contains("did happen") && service.effects() == 1, "{}", told.text());
    assert!(run.call("charge", A_REWORDED).await.unwrap().is_success());
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_call_keeps_its_key_until_it_succeeds() {
    let tool = |service: &Service| service.tool("put").effect(Effect::Idempotent).retry(1);
    let script = || Service::new([Act::Hang, Act::Fail(overloaded())]);
    let (in_run, bare) = (script(), script());
    let (run, tools) = (run_with([tool(&in_run)]).await, toolbox([tool(&bare)]));
    for _ in 0..3 {
        let _ = (run.call("put", A).await, tools.call("put", A).await);
    }
    for keys in [in_run.idempotency_keys(), bare.idempotency_keys()] {
        assert!(
            keys.len() == 4 && keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3],
            "{keys:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_doubt_reaches_other_runs_only_through_a_scope() {
    let runner = Runner::new(toolbox([Service::new([Act::Hang]).write().key(["id"])]));
    let call = async |scope| {
        let run = runner.start().scope(scope).await.unwrap();
        let _ = run.call("charge", A).await;
        run.finish().await.unwrap().doubts.len()
    };
    assert_eq!([call("ann").await, call("ann").await, call("bob").await], [1, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_bare_doubt_that_is_settled_as_happened_answers_the_repeat() {
    let service = Service::new([Act::CommitAndHang]);
    let tools = toolbox([service.write()]);
    let doubt = tools.call("charge", A).await.doubt().unwrap();
    tools.settle(doubt, Verdict::Happened("R-1")).await.unwrap();
    let repeat = tools.call("charge", A).await;
    assert_eq!(
        (repeat.value(), repeat.is_stored(), service.effects()),
        (Ok("R-1".to_owned()), true, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_settled_doubt_answers_other_runs_of_its_scope_for_an_hour() {
    for (later, effects) in [(3599, 1), (3601, 2)] {
        let service = Service::new([Act::CommitAndHang]);
        let runner = Runner::new(toolbox([service.write()]));
        let call =
            async || runner.start().scope("ann").await.unwrap().call("charge", A).await.unwrap();
        let doubt = call().await.doubt().unwrap();
        sleep(secs(86_400)).await;
        runner.journal().settle(doubt, Verdict::Happened("R-1")).await.unwrap();
        sleep(secs(later)).await;
        assert_eq!((call().await.is_success(), service.effects()), (true, effects));
    }
}

#[tokio::test]
async fn verify_catches_a_tool_that_was_refused_in_its_second_step() {
    for repeat in [A, A_REWORDED] {
        let service = Service::new([Act::CommitAndFail(error(Signal::Rejected))]);
        let run = run_with([service.verified().key(["id"])]).await;
        assert!(!run.call("charge", A).await.unwrap().is_success());
        assert_eq!(run.call("charge", repeat).await.unwrap().is_success(), repeat == A);
        assert_eq!((service.effects(), run.report().await.unwrap().standing.len()), (1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_under_another_signal_still_needs_the_settling_time() {
    #[derive(Debug, thiserror::Error, resilience::Classify)]
    #[error("the network failed")]
    #[classify(transient)]
    struct Network(#[from] tokio::time::error::Elapsed);

    let elapsed = timeout(ms(1), std::future::pending::<()>()).await.unwrap_err();
    let relabelled = error(Signal::Timeout).with_signal(Signal::Unknown);
    for failure in [
        Network(elapsed).into(),
        http(504).with_signal(Signal::Transient),
        relabelled.with_signal(Signal::Transient),
    ] {
        let service = Service::new([Act::Fail(failure)]);
        let _ = toolbox([service.verified().retry(1).settle(secs(30))]).call("charge", A).await;
        assert_eq!(service.gaps(), [secs(30)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_doubt_without_its_optional_key_holds_back_a_call_with_one() {
    let service = Service::new([Act::CommitAndHang]);
    let runner = Runner::new(toolbox([service.write().key(["amount"])]));
    let run = runner.start().await.unwrap();
    let (keyless, keyed) =
        tokio::join!(run.call("charge", r#"{"id": "a"}"#), run.call("charge", A));
    let doubt = keyless.unwrap().doubt().unwrap();
    assert_eq!((keyed.unwrap().doubt(), service.effects()), (Some(doubt), 1));

    runner.journal().settle(doubt, Verdict::Happened("R-1")).await.unwrap();
    assert!(run.call("charge", A).await.unwrap().text().contains("did happen"));
    assert!(run.call("charge", A).await.unwrap().is_success());
}
