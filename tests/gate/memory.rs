//! What a journal keeps when it runs out of room, and what it need not keep at all.

use std::time::Duration;

use resilience::model::Reply;
use resilience::{Approval, Conversation, Decision, Journal, Run, Runner, Stop};

use crate::shop::{ORDER, QUERY, shop};
use crate::support::{Disk, agent, call, result, told};
use crate::world::{Fault, World};

/// It stands for the default of 64 MiB.
const ROOM: usize = 512 << 10;

fn small_runner(world: &World) -> Runner {
    Runner::new(shop(world)).with_journal(Journal::memory(ROOM))
}

async fn read_log(runner: &Runner, bytes: usize) -> Run {
    let run = runner.start().await.unwrap();
    result(&run, "read_log", &format!(r#"{{"bytes": {bytes}}}"#)).await;
    run
}

/// Finishes runs that together take twice the room that there is.
async fn crowd_out(runner: &Runner) {
    for _ in 0..16 {
        read_log(runner, ROOM / 8).await.finish().await.unwrap();
    }
}

async fn fail_a_search(world: &World, runner: &Runner, tenant: &str) {
    world.fail("search returns", vec![Fault::LostRequest; 4]);
    let run = runner.start().scope(tenant).await.unwrap();
    assert!(!call(&run, "search_docs", QUERY).await.is_success());
    run.finish().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn failed_searches_do_not_keep_other_tenants_from_writing() {
    let world = World::default();
    let runner = Runner::new(shop(&world)).with_journal(Journal::memory(16 << 10));
    for tenant in 0..100 {
        fail_a_search(&world, &runner, &format!("tenant-{tenant}")).await;
    }

    let run = runner.start().scope("another tenant").await.unwrap();
    assert_eq!(result(&run, "charge", ORDER).await, "receipt 1");
}

#[tokio::test(start_paused = true)]
async fn a_failed_search_leaves_no_doubt() {
    let world = World::default();
    let runner = small_runner(&world);
    fail_a_search(&world, &runner, "tenant").await;
    assert_eq!(world.requests(), ["search returns"; 4]);
    assert_eq!(runner.journal().doubts().await.unwrap().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_failed_search_does_not_keep_its_run_from_being_pruned() {
    let (world, disk) = (World::default(), Disk::new());
    let runner = disk.runner(shop(&world)).await;
    fail_a_search(&world, &runner, "tenant").await;

    tokio::time::sleep(Duration::from_secs(120)).await;
    assert_eq!(runner.journal().prune(Duration::from_secs(60)).await.unwrap(), 1);
}

async fn ask_for_a_refund(runner: &Runner) -> Approval {
    match runner.start().id("refund").await.unwrap().call("refund", ORDER).await {
        Err(Stop::Approval(approval)) => approval,
        other => panic!("it did not wait: {other:?}"),
    }
}

async fn assert_it_can_be_approved(world: &World, runner: &Runner, approval: &Approval) {
    runner.journal().decide(approval, Decision::Approve).await.unwrap();
    let run = runner.start().id("refund").await.unwrap();
    assert_eq!(result(&run, "refund", ORDER).await, "receipt 1");
    assert_eq!(world.effects(), ["refund A-17"]);
}

#[tokio::test(start_paused = true)]
async fn a_result_larger_than_the_journal_does_not_evict_a_run_that_awaits_approval() {
    let world = World::default();
    let runner = small_runner(&world);
    let approval = ask_for_a_refund(&runner).await;

    let large = read_log(&runner, ROOM + ROOM / 64).await;
    result(&large, "read_log", r#"{"bytes": 3}"#).await;
    large.finish().await.unwrap();
    assert_it_can_be_approved(&world, &runner, &approval).await;
}

#[tokio::test(start_paused = true)]
async fn abandoned_runs_are_evicted_before_an_older_one_that_awaits_approval() {
    let world = World::default();
    let runner = small_runner(&world);
    let approval = ask_for_a_refund(&runner).await;

    for _ in 0..16 {
        drop(read_log(&runner, ROOM / 8).await);
    }
    assert_it_can_be_approved(&world, &runner, &approval).await;
}

#[tokio::test(start_paused = true)]
async fn an_evicted_run_whose_id_looks_generated_does_not_start_afresh() {
    let (world, id) = (World::default(), "9f86d081884c7d659a2feaa0c55ad015");
    let runner = small_runner(&world);
    let run = runner.start().id(id).await.unwrap();
    result(&run, "charge", ORDER).await;
    run.finish().await.unwrap();
    crowd_out(&runner).await;

    // It may be refused, or answered from what is left of it.
    if let Ok(again) = runner.start().id(id).await {
        let _ = again.call("charge", ORDER).await;
    }
    assert_eq!(world.effects(), ["charge A-17"]);
}

async fn charge_in_a_chat(world: &World, journal: &Journal, earlier: Conversation) -> Conversation {
    let agent = agent(shop(world), journal, [Reply::call("charge", ORDER)]);
    agent.run("Charge order A-17.").continuing(earlier).await.unwrap().conversation
}

#[tokio::test(start_paused = true)]
async fn a_conversation_keeps_its_keys_when_its_runs_are_evicted() {
    let world = World::default();
    let runner = small_runner(&world);
    let first = charge_in_a_chat(&world, runner.journal(), Conversation::default()).await;
    crowd_out(&runner).await;

    let second = charge_in_a_chat(&world, runner.journal(), first).await;
    assert_eq!(world.effects(), ["charge A-17"]);
    assert!(told(&second)[1].text.contains("receipt 1"), "{:?}", told(&second));
}

#[tokio::test(start_paused = true)]
async fn a_conversation_keeps_its_keys_when_its_runs_are_pruned() {
    let (world, disk) = (World::default(), Disk::new());
    let (journal, mut conversation) = (disk.journal().await, Conversation::default());
    for _ in 0..3 {
        conversation = charge_in_a_chat(&world, &journal, conversation).await;
        tokio::time::sleep(Duration::from_secs(120)).await;
        assert_eq!(journal.prune(Duration::from_secs(60)).await.unwrap(), 1);

        let file = rusqlite::Connection::open(disk.path()).unwrap();
        assert_eq!(file.query_row("SELECT count(*) FROM writes", [], |row| row.get(0)), Ok(0));
    }
    assert_eq!(world.effects(), ["charge A-17"]);
}

#[tokio::test(start_paused = true)]
async fn a_saved_conversation_carries_its_keys_to_another_process() {
    let world = World::default();
    let first = charge_in_a_chat(&world, &Journal::default(), Conversation::default()).await;
    let saved = serde_json::to_string(&first).unwrap();

    let restored = serde_json::from_str(&saved).unwrap();
    let second = charge_in_a_chat(&world, &Journal::default(), restored).await;
    assert_eq!(world.effects(), ["charge A-17"]);
    assert!(told(&second)[1].text.contains("receipt 1"), "{:?}", told(&second));
}

#[tokio::test(start_paused = true)]
async fn the_doubts_of_one_scope_keep_no_other_from_writing() {
    let world = World::default();
    world.lose_every_reply();
    let runner = Runner::new(shop(&world)).with_journal(Journal::memory(256 << 10));
    let mut rooms = 0..;
    let stop = loop {
        let run = runner.start().scope("ann").await.unwrap();
        let city = format!(r#"{{"city": "{}"}}"#, rooms.next().unwrap());
        if let Err(stop) = run.call("hotel_booking", &city).await {
            break stop;
        }
        run.finish().await.unwrap();
    };
    assert!(stop.to_string().contains("`ann`"), "{stop}");

    let run = runner.start().scope("bob").await.unwrap();
    call(&run, "hotel_booking", r#"{"city": "Lisbon"}"#).await.doubt().unwrap();
    assert_eq!(world.effects().last().unwrap(), "room Lisbon");
}
