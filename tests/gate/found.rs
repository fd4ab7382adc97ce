//! Faults that the simulation found, each cut down to a few calls.

use std::future::ready;
use std::time::Duration;

use resilience::model::Reply;
use resilience::{
    Before, Effect, Journal, Run, Runner, Signal, Stop, ToolError, Toolbox, Undo, Verdict,
};
use serde_json::Value;
use tokio::time::timeout;

use crate::crashes::{after_waits, sweep};
use crate::shop::{ALICE, BOB, ORDER, keyed_payment, payment, shop};
use crate::support::{Disk, agent, call, result, told};
use crate::world::{Fault, World, refusal};

async fn in_team(runner: &Runner, id: &str) -> Run {
    runner.start().id(id).scope("team").await.unwrap()
}

/// Makes a call, and drops the run at one of its await points. Returns whether there was one left.
async fn drop_during(run: Run, tool: &str, arguments: &str, waits: usize) -> bool {
    tokio::select! {
        biased;
        () = after_waits(waits) => true,
        _ = run.call(tool, arguments) => false,
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_that_a_resumed_run_has_had_is_news_no_longer() {
    sweep(async |waits| {
        let (world, disk) = (World::default(), Disk::new());
        let runner = disk.runner(shop(&world)).await;
        let was_dropped = drop_during(in_team(&runner, "first").await, "send", ALICE, waits).await;

        let resumed = in_team(&runner, "first").await;
        for arguments in [ALICE, BOB, ALICE] {
            result(&resumed, "send", arguments).await;
        }
        assert_eq!(world.effects(), ["send alice", "send bob", "send alice"], "at wait {waits}");
        was_dropped
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_resumed_run_gets_no_result_that_another_run_has_undone_meanwhile() {
    sweep(async |waits| {
        let (world, disk) = (World::default(), Disk::new());
        let runner = disk.runner(shop(&world)).await;
        let was_dropped =
            drop_during(in_team(&runner, "first").await, "charge", ORDER, waits).await;

        let second = in_team(&runner, "second").await;
        result(&second, "charge", ORDER).await;
        second.rollback().await.unwrap();

        result(&in_team(&runner, "first").await, "charge", ORDER).await;
        assert_eq!(world.effects().last().unwrap(), "charge A-17", "at wait {waits}");
        was_dropped
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn what_before_finds_of_a_rolled_back_doubt_is_not_undone_under_its_taker() {
    let world = World::default();
    let (looking, undoing) = (world.clone(), world.clone());
    let pay = keyed_payment(&world, "pay")
        .effect(Effect::Idempotent)
        .verify(|_: Value, _| ready(Ok(Verdict::<String>::CannotTell)))
        .before(move |_: Value, _| {
            ready(Ok(looking.look_up("pay A-17").ok().flatten().map_or(Before::Go, Before::Done)))
        })
        .compensate(move |_: Value, _, _: Undo<String>| {
            undoing.land("undo pay A-17");
            ready(Ok(()))
        });
    let runner = Runner::new(Toolbox::new([pay.build().unwrap()]).unwrap());
    let first = in_team(&runner, "first").await;
    world.leave_in_doubt("pay A-17");
    assert!(call(&first, "pay", ORDER).await.doubt().is_some());
    first.rollback().await.unwrap();

    world.mend_lookups();
    assert_eq!(result(&in_team(&runner, "second").await, "pay", ORDER).await, "receipt 1");
    first.rollback().await.unwrap();
    assert_eq!(world.effects(), ["pay A-17"]);
}

#[tokio::test(start_paused = true)]
async fn a_rollback_spares_a_write_that_another_run_takes_while_it_is_under_way() {
    let world = World::default();
    let runner = Runner::new(shop(&world));
    let (first, second) = (in_team(&runner, "first").await, in_team(&runner, "second").await);
    world.leave_in_doubt("send alice");
    let doubt = call(&first, "send", ALICE).await.doubt().unwrap();
    runner.journal().settle(doubt, Verdict::Happened("receipt 1")).await.unwrap();
    result(&first, "charge", ORDER).await;

    let (report, taken) = tokio::join!(biased; first.rollback(), result(&second, "send", ALICE));
    assert_eq!((report.unwrap().undone.len(), taken.as_str()), (1, "receipt 1"));
    assert_eq!(world.effects(), ["send alice", "charge A-17", "undo charge A-17"]);
}

#[tokio::test(start_paused = true)]
async fn two_writes_that_did_not_happen_do_not_block_the_call_that_both_were_for() {
    // Which of the two the ledger lists first can depend on their random ids.
    for _ in 0..16 {
        let world = World::default();
        let runner = Runner::new(shop(&world));
        let (first, second) = (in_team(&runner, "first").await, in_team(&runner, "second").await);
        world.fail("send alice", [Fault::Fail(refusal()), Fault::LostRequest]);
        for run in [&first, &second] {
            assert!(!call(run, "send", ALICE).await.is_success());
        }
        assert_eq!(result(&first, "send", ALICE).await, "receipt 1");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_write_is_not_credited_with_the_effect_of_a_twin_in_doubt() {
    let world = World::default();
    let runner = Runner::new(shop(&world));
    let limited = ToolError::new(Signal::RateLimit, "slow down");
    world.fail("send alice", [Fault::Fail(limited), Fault::LostReply]);
    assert!(!call(&in_team(&runner, "first").await, "send", ALICE).await.is_success());
    world.break_lookups();
    assert!(call(&in_team(&runner, "second").await, "send", ALICE).await.doubt().is_some());

    world.mend_lookups();
    assert_eq!(result(&in_team(&runner, "first").await, "send", ALICE).await, "receipt 1");
    for id in ["first", "second"] {
        in_team(&runner, id).await.rollback().await.unwrap();
    }
    assert_eq!(runner.journal().doubts().await.unwrap(), []);
    let undos = world.effects().into_iter().filter(|effect| effect.starts_with("undo"));
    assert_eq!(undos.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_doubt_passes_back_from_a_conversation_that_had_a_refusal_of_its_own() {
    let world = World::default();
    let pay = payment(&world, "pay").effect(Effect::Idempotent).build().unwrap();
    let runner = Runner::new(Toolbox::new([pay]).unwrap());
    let (first, second) = (in_team(&runner, "first").await, in_team(&runner, "second").await);
    world.fail("pay A-17", [Fault::Fail(refusal()), Fault::LostRequest, Fault::LostRequest]);
    world.break_lookups();
    for run in [&first, &second, &first] {
        assert!(!call(run, "pay", ORDER).await.is_success());
    }
    assert_eq!(result(&second, "pay", ORDER).await, "receipt 1");
}

#[tokio::test(start_paused = true)]
async fn a_stored_result_says_so_also_after_a_resume() {
    sweep(async |waits| {
        let (world, disk) = (World::default(), Disk::new());
        let runner = disk.runner(shop(&world)).await;
        world.leave_in_doubt("charge A-17");
        assert!(call(&in_team(&runner, "first").await, "charge", ORDER).await.doubt().is_some());
        world.mend_lookups();
        let was_dropped =
            drop_during(in_team(&runner, "second").await, "charge", ORDER, waits).await;

        let outcome = call(&in_team(&runner, "second").await, "charge", ORDER).await;
        assert!(outcome.is_stored(), "at wait {waits}: {}", outcome.text());
        was_dropped
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_resume_that_is_cancelled_at_once_still_tells_of_the_finished_writes() {
    let (world, journal) = (World::default(), Journal::default());
    world.fail("send bob", [Fault::LostRequest]);
    let replies = [Reply::call("send", ALICE), Reply::call("send", BOB)];
    let agent = agent(shop(&world), &journal, replies);
    timeout(Duration::from_secs(1), agent.run("Send two.").id("chat")).await.unwrap_err();

    let stopped = agent.resume("chat").cancel_on(ready(())).await.unwrap_err();
    assert_eq!(stopped.reason, Stop::Cancelled);
    assert_eq!(told(&stopped.conversation)[0].text, "receipt 1");
    assert_eq!(world.requests(), ["send alice", "send bob"]);
}
