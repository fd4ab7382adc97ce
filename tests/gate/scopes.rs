//! One run's doubt, as the other runs of its scope meet it.

use std::time::Duration;

use resilience::model::Reply;
use resilience::{Answer, Journal, Run, Runner, Verdict};

use crate::shop::{ALICE, BOB, shop};
use crate::support::{agent, call, insist, result, told};
use crate::world::World;

/// Two runs of one scope. The first has sent Alice a voucher, and does not know it.
async fn two_runs(world: &World, journal: &Journal) -> (Run, Run) {
    let runner = Runner::new(shop(world)).with_journal(journal.clone());
    let first = runner.start().scope("team").await.unwrap();
    world.leave_in_doubt("send alice");
    assert!(call(&first, "send", ALICE).await.doubt().is_some());
    (first, runner.start().scope("team").await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn what_another_run_verifies_stays_news_to_the_run_that_asked() {
    let world = World::default();
    let (first, second) = two_runs(&world, &Journal::default()).await;
    world.mend_lookups();
    assert_eq!(insist(&second, "send", BOB).await.as_deref(), Some("receipt 2"));

    let repeat = result(&first, "send", ALICE).await;
    assert_eq!(world.effects(), ["send alice", "send bob"]);
    assert_eq!(repeat, "receipt 1");
}

#[tokio::test(start_paused = true)]
async fn what_the_application_settles_stays_news_to_the_run_that_asked() {
    let (world, journal) = (World::default(), Journal::default());
    let (first, second) = two_runs(&world, &journal).await;
    let doubt = journal.doubts().await.unwrap().remove(0);
    journal.settle(doubt.id, Verdict::Happened("receipt 1")).await.unwrap();
    assert_eq!(insist(&second, "send", BOB).await.as_deref(), Some("receipt 2"));

    let repeat = result(&first, "send", ALICE).await;
    assert_eq!(world.effects(), ["send alice", "send bob"]);
    assert_eq!(repeat, "receipt 1");
}

#[tokio::test(start_paused = true)]
async fn another_run_is_refused_once_and_reads_nothing_of_the_earlier_call() {
    let world = World::default();
    let (_first, second) = two_runs(&world, &Journal::default()).await;
    world.mend_lookups();

    let refused = call(&second, "send", BOB).await;
    let text = refused.text();
    assert!(!refused.is_success(), "{text}");
    assert!(!text.contains("alice") && !text.contains("receipt 1"), "{text}");
    assert_eq!(world.effects(), ["send alice"]);

    assert_eq!(result(&second, "send", BOB).await, "receipt 2");
}

#[tokio::test(start_paused = true)]
async fn after_an_hour_a_doubt_holds_back_only_the_same_call_in_other_runs() {
    let world = World::default();
    let (_first, second) = two_runs(&world, &Journal::default()).await;
    tokio::time::sleep(Duration::from_secs(3700)).await;

    assert_eq!(result(&second, "send", BOB).await, "receipt 2");
    assert!(call(&second, "send", ALICE).await.doubt().is_some());
    assert_eq!(world.effects(), ["send alice", "send bob"]);
}

#[tokio::test(start_paused = true)]
async fn a_rolled_back_doubt_is_compensated_when_another_run_finds_that_it_happened() {
    let (world, journal) = (World::default(), Journal::default());
    let (first, second) = two_runs(&world, &journal).await;
    assert_eq!(first.rollback().await.unwrap().doubts.len(), 1);
    drop(first);

    world.mend_lookups();
    assert!(insist(&second, "send", BOB).await.is_some());
    assert_eq!(world.effects(), ["send alice", "undo send alice", "send bob"]);
    assert_eq!(journal.doubts().await.unwrap(), []);
}

/// The answer of Bob's chat, whose call was held back by a doubt of Ann's chat.
async fn bobs_chat_after_anns() -> Answer {
    let (world, journal) = (World::default(), Journal::default());
    let chat = async |arguments: &str| {
        let agent = agent(shop(&world), &journal, [Reply::call("send", arguments)]);
        agent.run("Send me a voucher.").scope("team").await.unwrap()
    };
    world.leave_in_doubt("send ann@example.com");
    let anns = chat(r#"{"to": "ann@example.com"}"#).await;
    assert!(anns.report.doubts[0].arguments.contains("ann@example.com"));

    let bobs = chat(BOB).await;
    assert!(told(&bobs.conversation)[0].is_error);
    assert_eq!(world.effects(), ["send ann@example.com"]);
    bobs
}

#[tokio::test(start_paused = true)]
async fn a_conversation_holds_nothing_of_anothers_doubt() {
    let bobs = bobs_chat_after_anns().await;
    let saved = serde_json::to_string(&bobs.conversation).unwrap();
    assert!(!saved.contains("ann@example.com"), "{saved}");
    assert!(!saved.contains(&bobs.report.doubts[0].id.to_string()), "{saved}");
}

#[tokio::test(start_paused = true)]
async fn a_report_lists_anothers_doubt_without_its_arguments() {
    let report = bobs_chat_after_anns().await.report;
    assert_eq!(Vec::from_iter(report.doubts.iter().map(|doubt| &doubt.tool)), ["send"]);
    let saved = serde_json::to_string(&report).unwrap();
    assert!(!saved.contains("ann@example.com"), "{saved}");
}
