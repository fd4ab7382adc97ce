//! Compensation.

use std::sync::{Arc, Mutex};

use resilience::{Context, OnError, Runner, Signal, Stop, Tool, ToolBuilder, Undo, Verdict};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::service::*;

fn undone_by(refunds: &Service, tool: ToolBuilder) -> ToolBuilder {
    let refunds = refunds.clone();
    tool.compensate(move |arguments, context, _: Undo<Value>| {
        let refund = refunds.clone().serve(arguments, context);
        async { refund.await.map(drop) }
    })
}

#[tokio::test]
async fn on_error_fail_undoes_the_writes_last_first_and_for_good() {
    let service = Service::default();
    let failing = Service::always(Act::Fail(http(400))).tool("ship").on_error(|_| OnError::Fail);
    let runner =
        Runner::new(toolbox([service.undoable(service.write()), service.tool("mail"), failing]));
    let run = runner.start().id("r").await.unwrap();
    for (name, arguments) in [("charge", A), ("mail", A), ("charge", B)] {
        assert!(run.call(name, arguments).await.unwrap().is_success());
    }
    assert!(matches!(run.call("ship", A).await, Err(Stop::RolledBack(Some(_)))));
    assert_eq!(service.undone(), ["b", "a"]);
    let report = run.report().await.unwrap();
    assert_eq!((report.undone.len(), report.standing[0].tool.as_str()), (2, "mail"));
    drop(run);
    assert_eq!(
        runner.start().id("r").await.unwrap().call("charge", A).await,
        Err(Stop::RolledBack(None))
    );
    assert_eq!((service.effects(), service.undone().len()), (3, 2));
}

#[tokio::test]
async fn a_stop_undoes_nothing() {
    let service = Service::default();
    let run = run_with([
        service.undoable(service.write()),
        Service::always(Act::Fail(http(401))).read("get"),
    ])
    .await;
    let _ = run.call("charge", A).await;
    assert!(matches!(run.call("get", A).await, Err(Stop::Tool { .. })));
    assert_eq!(service.undone().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn doubts_are_settled_first() {
    for (act, undone) in [(Act::CommitAndHang, 1), (Act::LandLate(ms(900)), 1), (Act::Hang, 0)] {
        let service = Service::new([act]);
        let run = run_with([service.undoable(service.verified())]).await;
        assert!(timeout(ms(10), run.call("charge", A)).await.is_err());
        assert_eq!(
            (run.rollback().await.unwrap().doubts.len(), service.undone().len()),
            (0, undone)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_doubt_that_cannot_be_settled_is_reported_and_not_compensated() {
    let service = Service::new([Act::Hang]);
    let run = run_with([service.undoable(service.write())]).await;
    let _ = run.call("charge", A).await;
    assert_eq!((run.rollback().await.unwrap().doubts.len(), service.undone().len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_waits_for_a_write_under_way() {
    let service = Service::always(Act::Take(ms(500)));
    let run = run_with([service.undoable(service.write())]).await;
    let (_, report) = tokio::join!(run.call("charge", A), run.rollback());
    assert_eq!(report.unwrap().undone.len(), 1);
}

#[tokio::test]
async fn a_rollback_frees_only_the_keys_of_what_it_undid() {
    let service = Service::default();
    let runner = Runner::new(toolbox([
        service.undoable(service.write().key(["id"])),
        service.tool("mail").key(["id"]),
    ]));
    for effects in [2, 3] {
        let run = runner.start().scope("ann").await.unwrap();
        let _ = (run.call("charge", A).await, run.call("mail", A).await);
        assert_eq!(service.effects(), effects);
        run.rollback().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_fails_halfway_is_restored_from_its_first_snapshot() {
    let table = Arc::new(Mutex::new(vec![1, 2, 3]));
    let (cleared, restored) = (table.clone(), table.clone());
    let refill = Tool::builder("refill", "Refills.", move |_: Value, context: Context| {
        let table = cleared.clone();
        async move {
            let rows = table.lock().unwrap().clone();
            context.snapshot(&rows).await?;
            table.lock().unwrap().clear();
            Err::<(), _>(overloaded())
        }
    });
    let refill =
        refill.schema(json!({"type": "object"})).effect(resilience::Effect::Write).retry(2);
    let refill = refill.verify(|_: Value, _| async { Ok(Verdict::<()>::DidNotHappen) }).compensate(
        move |_: Value, _, undo: Undo<()>| {
            *restored.lock().unwrap() = undo.snapshot().unwrap().unwrap();
            async { Ok(()) }
        },
    );
    let run = run_with([refill]).await;
    assert_eq!(run.call("refill", "{}").await.unwrap().attempts(), 3);
    assert_eq!(run.rollback().await.unwrap().undone.len(), 1);
    assert_eq!(*table.lock().unwrap(), [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_compensation_is_repeated_only_after_a_refusal() {
    let cases = [
        (Act::Fail(overloaded()), 2, 0),
        (Act::Fail(http(400)), 2, 0),
        (Act::CommitAndHang, 1, 1),
        (Act::Panic, 1, 1),
    ];
    for (act, requests, doubts) in cases {
        let (service, refunds) = (Service::default(), Service::new([act]));
        let run = run_with([undone_by(&refunds, service.write())]).await;
        let _ = run.call("charge", A).await;
        run.rollback().await.unwrap();
        let report = run.rollback().await.unwrap();
        assert_eq!(
            (refunds.requests(), report.doubts.len(), report.undone.len()),
            (requests, doubts, 1 - doubts)
        );
        assert_ne!(refunds.idempotency_keys()[0], service.idempotency_keys()[0]);
    }
}

#[tokio::test]
async fn a_failed_compensation_is_reported_and_the_rest_still_run() {
    let refunds = Service::new([Act::Fail(http(403))]);
    let run = run_with([undone_by(&refunds, Service::default().write())]).await;
    let _ = (run.call("charge", A).await, run.call("charge", B).await);
    let report = run.rollback().await.unwrap();
    assert_eq!(
        (report.undone.len(), report.standing[0].error.as_ref().unwrap().status()),
        (1, Some(403))
    );
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_rollback_resumes_and_verifies_its_compensation() {
    for act in [Act::CommitAndHang, Act::Hang] {
        let refunds = Service::new([act]);
        let seen = refunds.clone();
        let tool = undone_by(&refunds, Service::default().write()).verify_compensation(
            move |_: Value, _| {
                std::future::ready(Ok(Verdict::from((seen.effects() > 0).then_some(()))))
            },
        );
        let runner = Runner::new(toolbox([tool]));
        let run = runner.start().id("r").await.unwrap();
        let _ = (run.call("charge", A).await, run.call("charge", B).await);
        assert!(timeout(ms(10), run.rollback()).await.is_err());
        drop(run);
        sleep(ms(10)).await;
        let report = runner.start().id("r").await.unwrap().report().await.unwrap();
        assert_eq!((report.undone.len(), refunds.effects()), (2, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn parallel_branches_share_one_rollback_and_hear_of_it_when_it_is_done() {
    let refunds = Service::always(Act::Take(ms(500)));
    let failing =
        Service::always(Act::Hang).read("fail").timeout(ms(10)).on_error(|_| OnError::Fail);
    let slow = Service::always(Act::Take(ms(15))).read("get");
    let run = run_with([undone_by(&refunds, Service::default().write()), failing, slow]).await;
    let _ = (run.call("charge", A).await, run.call("charge", B).await);
    let bystander = async { run.call("get", A).await.and(run.call("get", B).await) };
    let ended = tokio::try_join!(bystander, run.call("fail", A), run.call("fail", B));
    assert!(matches!(ended, Err(Stop::RolledBack(_))));
    assert_eq!((refunds.gaps(), refunds.effects()), (vec![ms(500)], 2));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_verifies_anothers_doubt_answers_for_the_write() {
    let service = Service::new([Act::CommitAndHang]);
    let runner = Runner::new(toolbox([service.undoable(service.verified().key(["id"]))]));
    assert!(
        timeout(ms(10), runner.start().scope("ann").await.unwrap().call("charge", A))
            .await
            .is_err()
    );
    let second = runner.start().scope("ann").await.unwrap();
    assert!(second.call("charge", A).await.unwrap().is_success());
    assert_eq!(second.rollback().await.unwrap().undone.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn what_verify_finds_after_a_rejection_is_reported_and_not_undone() {
    for (status, undone) in [(403, 0), (422, 0), (503, 1)] {
        let service = Service::new([Act::CommitAndFail(http(status))]);
        let run = run_with([service.undoable(service.verified().key(["id"]))]).await;
        let _ = run.call("charge", A).await;
        assert!(run.call("charge", A).await.unwrap().is_success());
        let report = run.rollback().await.unwrap();
        assert_eq!((service.undone().len(), report.standing.len()), (undone, 1 - undone));
    }
}

#[tokio::test(start_paused = true)]
async fn a_compensation_that_timed_out_under_another_signal_gets_its_settling_time() {
    let refunds = Service::new([Act::Fail(http(504).with_signal(Signal::Transient))]);
    let tool = undone_by(&refunds, Service::default().write().settle(secs(30)))
        .verify_compensation(|_: Value, _| async { Ok(Verdict::<()>::DidNotHappen) });
    let run = run_with([tool]).await;
    let _ = run.call("charge", A).await;
    run.rollback().await.unwrap();
    assert_eq!(refunds.gaps(), [secs(30)]);
}
