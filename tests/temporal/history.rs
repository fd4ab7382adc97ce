//! What enters the history, and what happens at its limits.

use resilience::{CallError, Decision, Stop, register_secret};

use crate::pool::Pool;
use crate::shop::SECRET;
use crate::stage::ending;
use crate::stored::History;

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn calls_appear_under_the_names_of_their_tools() {
    let pool = Pool::start(1).await;
    let run = pool.run("agent", "post a; [x](y) a; abort now").await;
    ending(&run, true).await.unwrap_err();
    let calls = History::of(&run).await.calls();
    assert_eq!(calls, ["model", "post", "model", "xy", "model", "abort", "post.compensate"]);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn no_secret_enters_the_history() {
    const CLIENTS: &str = "sk-client-77c1e0aa31";
    register_secret(CLIENTS);
    let pool = Pool::start(1).await;
    let run = pool
        .run("workflow", format!("reveal {CLIENTS}; quote SECRET; refund a; post SECRET"))
        .await;
    let Err(Stop::Approval(approval)) = ending(&run, false).await else { panic!("it went on") };
    run.decide(&approval, Decision::Deny(format!("Use {CLIENTS}."))).await.unwrap();

    // A read gets the secret that it was called with. A write would have to store it.
    let stop = ending(&run, false).await.unwrap_err();
    assert!(stop.to_string().contains("hold a registered secret"), "{stop}");
    assert_eq!(pool.service.count(&format!("quote {SECRET}")), 1);
    assert_eq!(pool.service.applied(run.id()), [""; 0]);

    let text = History::of(&run).await.text();
    assert!(text.contains(&format!("the owner of {} has the key [redacted]", run.id())));
    assert!(!text.contains(SECRET) && !text.contains(CLIENTS));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_result_of_five_megabytes_is_cut_and_its_write_is_not_repeated() {
    let pool = Pool::start(1).await;
    let run = pool.run("agent", "export 5000000; summarise 5000000").await;
    let answer = run.answer::<String>().await.unwrap();
    assert!(
        answer.output.matches("The rest was too large to keep").count() == 2,
        "{}",
        answer.output
    );
    assert!(
        answer.output.contains("[Cut: 4999990 of 5000000 bytes are left out"),
        "{}",
        answer.output
    );
    assert_eq!((answer.report.standing.len(), answer.report.doubts.len()), (2, 0));
    assert_eq!(pool.service.applied(run.id()), ["export 5000000", "summarise 5000000"]);

    assert_eq!(pool.run("typed", 1_400_000).await.output::<usize>().await, Ok(1_400_000));
    let run = pool.run("typed", 5_000_000).await;
    for _ in 0..2 {
        let Err(CallError::Failed(error)) = run.output::<usize>().await else {
            panic!("it got a value")
        };
        assert!(error.to_string().contains("5000000 bytes is too large"), "{error}");
        run.resume().await.unwrap();
    }
    assert_eq!(pool.service.applied(run.id()), ["export 5000000"]);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_transcript_may_outgrow_a_payload_and_is_not_sent_again_with_each_step() {
    let pool = Pool::start(1).await;
    let exports: Vec<_> = (99_000..99_022).map(|bytes| format!("export {bytes}")).collect();
    let run = pool.run("agent", format!("{}; quote a; quote b", exports.join(", "))).await;
    let answer = run.answer::<String>().await.unwrap();
    assert!(serde_json::to_string(&answer.conversation).unwrap().len() > 2 << 20);
    // Each result is there twice: for the model, and in the record of its write.
    assert!(History::of(&run).await.bytes < 4_700_000);
}
