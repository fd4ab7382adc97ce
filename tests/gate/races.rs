//! Calls that meet each other in the middle of a write, a lookup or a rollback.

use std::time::Duration;

use resilience::{Journal, Run, Runner, Toolbox, Verdict};

use crate::shop::{ORDER, OTHER_ORDER, payment, shop};
use crate::support::{call, result};
use crate::world::{Fault, World, refusal};

#[tokio::test(start_paused = true)]
async fn a_rollback_leaves_a_write_that_has_passed_to_another_run_meanwhile() {
    let (world, journal) = (World::default(), Journal::default());
    let runner = Runner::new(shop(&world)).with_journal(journal.clone());
    let first = runner.start().scope("team").await.unwrap();
    world.leave_in_doubt("charge A-17");
    assert!(call(&first, "charge", ORDER).await.doubt().is_some());
    let doubt = journal.doubts().await.unwrap().remove(0);
    journal.settle(doubt.id, Verdict::Happened("receipt 1")).await.unwrap();
    result(&first, "charge", OTHER_ORDER).await;

    // It takes the result while the rollback is busy with the later charge.
    let second = runner.start().scope("team").await.unwrap();
    let taking = async {
        tokio::time::sleep(Duration::from_millis(5)).await;
        result(&second, "charge", ORDER).await
    };
    let (report, taken) = tokio::join!(first.rollback(), taking);
    report.unwrap();
    assert_eq!(taken, "receipt 1");
    assert_eq!(world.effects(), ["charge A-17", "charge B-4", "undo charge B-4"]);
}

/// Two runs of one scope pay for the same order. The first one's payment has been refused.
async fn after_a_refusal(world: &World, then: Fault) -> (Run, Run) {
    let pay = payment(world, "pay").timeout(Duration::from_secs(5)).build().unwrap();
    let runner = Runner::new(Toolbox::new([pay]).unwrap());
    let first = runner.start().scope("team").await.unwrap();
    world.fail("pay A-17", [Fault::Fail(refusal()), then]);
    assert!(!call(&first, "pay", ORDER).await.is_success());
    let second = runner.start().scope("team").await.unwrap();
    world.break_lookups();
    assert!(call(&second, "pay", ORDER).await.doubt().is_some());
    world.mend_lookups();
    (first, second)
}

#[tokio::test(start_paused = true)]
async fn a_refused_write_is_not_credited_with_the_effect_of_a_twin_in_doubt() {
    let world = World::default();
    let (first, second) = after_a_refusal(&world, Fault::LostReply).await;
    assert_eq!(result(&first, "pay", ORDER).await, "receipt 1");
    assert_eq!(result(&second, "pay", ORDER).await, "receipt 1");
    assert_eq!(world.effects(), ["pay A-17"]);

    let (first, second) = (first.rollback().await.unwrap(), second.rollback().await.unwrap());
    assert_eq!(first.standing.len() + second.standing.len(), 1);
    assert_eq!((first.doubts.len(), second.doubts.len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn two_writes_that_did_not_happen_do_not_block_each_other() {
    let world = World::default();
    let (first, _second) = after_a_refusal(&world, Fault::LostRequest).await;
    assert_eq!(result(&first, "pay", ORDER).await, "receipt 1");
    assert_eq!(world.effects(), ["pay A-17"]);
}
