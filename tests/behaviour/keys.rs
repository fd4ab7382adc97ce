//! Keys, and the bounds of the memory that keeps them.

use resilience::{Journal, Runner, Stop};
use serde_json::json;

use crate::service::*;

#[tokio::test(start_paused = true)]
async fn repeats_of_a_key_share_one_execution() {
    let service = Service::always(Act::Take(ms(100)));
    let run = run_with([service.write().key(["id"])]).await;
    let (first, second, other) =
        tokio::join!(run.call("charge", A), run.call("charge", A), run.call("charge", B));
    let (first, second) = (first.unwrap(), second.unwrap());
    assert_eq!((first.value::<serde_json::Value>(), second.is_stored()), (second.value(), true));
    assert!(other.unwrap().is_success());
    assert_eq!(service.gaps(), [ms(0)], "other keys do not wait");
}

#[tokio::test]
async fn a_bound_key_refuses_other_arguments_and_a_refusal_binds_nothing() {
    let service = Service::new([Act::Fail(http(400))]);
    let run = run_with([service.write().key(["id"])]).await;
    assert!(!run.call("charge", A_REWORDED).await.unwrap().is_success());
    assert!(run.call("charge", A).await.unwrap().is_success());
    let refused = run.call("charge", A_REWORDED).await.unwrap();
    assert!(
        refused.text().contains("other arguments") && service.effects() == 1,
        "{}",
        refused.text()
    );
}

#[tokio::test]
async fn a_finished_write_without_a_key_runs_again() {
    let service = Service::default();
    let (run, tools) = (run_with([service.write()]).await, toolbox([service.write()]));
    for _ in 0..2 {
        let _ = (run.call("charge", A).await, tools.call("charge", A).await);
    }
    assert_eq!(service.effects(), 4);
}

#[tokio::test]
async fn an_optional_key_that_is_left_out_binds_nothing() {
    let service = Service::default();
    let run = run_with([service.write().key(["amount"])]).await;
    for id in ["a", "b"] {
        assert!(run.call("charge", &json!({"id": id}).to_string()).await.unwrap().is_success());
    }
    assert_eq!(service.effects(), 2);
}

#[tokio::test]
async fn a_stored_result_is_never_served_to_another_caller() {
    let service = Service::default();
    let runner = Runner::new(toolbox([service.write().key(["id"])]));
    let mut receipts = Vec::new();
    for start in [
        runner.start().scope("ann"),
        runner.start().scope("ann"),
        runner.start().scope("bob"),
        runner.start(),
        runner.start(),
    ] {
        receipts.push(
            start
                .await
                .unwrap()
                .call("charge", A)
                .await
                .unwrap()
                .value::<serde_json::Value>()
                .unwrap()["receipt"]
                .clone(),
        );
    }
    assert_eq!(receipts, [1, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_run_id_cannot_be_taken_into_another_scope() {
    let runner = Runner::new(toolbox([]));
    drop(runner.start().id("r").scope("ann").await.unwrap());
    assert!(matches!(runner.start().id("r").scope("bob").await, Err(Stop::Diverged(_))));
    assert!(matches!(runner.start().id("r").await, Err(Stop::Diverged(_))));
}

fn small(service: &Service) -> Runner {
    Runner::new(toolbox([service.write().key(["id"])])).with_journal(Journal::memory(64 << 10))
}

#[tokio::test(start_paused = true)]
async fn finished_runs_make_room_and_a_doubt_outlives_them() {
    let service = Service::new([Act::Hang]);
    let runner = small(&service);
    for id in (0..1000).chain([0]) {
        let run = runner.start().scope("ann").await.unwrap();
        assert_eq!(
            run.call("charge", &json!({"id": id.to_string()}).to_string())
                .await
                .unwrap()
                .is_success(),
            id != 0
        );
        run.finish().await.unwrap();
    }
    assert!(runner.journal().runs().await.unwrap().len() < 100);
}

#[tokio::test(start_paused = true)]
async fn a_store_full_of_doubts_refuses_writes() {
    let service = Service::always(Act::Hang);
    let run = small(&service).start().await.unwrap();
    let mut taken = 0;
    while run.call("charge", &json!({"id": taken.to_string()}).to_string()).await.is_ok() {
        taken += 1;
        assert!(taken < 1000);
    }
    assert_eq!((service.requests(), run.report().await.unwrap().doubts.len()), (taken, taken));
}

#[tokio::test]
async fn a_named_run_that_memory_has_forgotten_does_not_start_over() {
    let service = Service::default();
    let runner = small(&service);
    let _ = runner.start().id("first").await.unwrap().call("charge", A).await;
    for _ in 0..500 {
        let _ = runner.start().await.unwrap().call("charge", A).await.unwrap();
    }
    assert!(matches!(runner.start().id("first").await, Err(Stop::Journal(_))));
}

#[tokio::test]
async fn a_key_binds_however_its_text_is_escaped() {
    const SPELLINGS: [&[&str]; 7] = [
        &["u", r"\u0075"],
        &["/", r"\/", r"\u002f"],
        &[r"\\", r"\u005C"],
        &[r#"\""#, r"\u0022"],
        &[r"\n", r"\u000a"],
        &[r"\u001f", r"\u001F"],
        &["😀", r"\ud83d\ude00"],
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let text: Vec<_> = (0..random.usize(1..6)).map(|_| SPELLINGS[random.usize(..7)]).collect();
        let service = Service::default();
        let run = run_with([service.write().key(["id"])]).await;
        for _ in 0..4 {
            let id: String = text.iter().map(|ways| ways[random.usize(..ways.len())]).collect();
            let outcome = run.call("charge", &format!(r#"{{"id": "{id}"}}"#)).await.unwrap();
            assert!(outcome.is_success() && service.effects() == 1, "{id}: {}", outcome.text());
        }
    }
}
