//! Calls that meet each other in the middle of a write, a lookup or a rollback.

use std::pin::pin;
use std::time::Duration;

use resilience::{Journal, Run, Runner, Toolbox, Verdict, toolbox, tools};
use tokio::time::{sleep, timeout};

use crate::crashes::{after_waits, sweep};
use crate::shop::{ALICE, BOB, ORDER, OTHER_ORDER, payment, shop};
use crate::support::{Disk, call, result};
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
        sleep(Duration::from_millis(5)).await;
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

/// Stalls a voucher for Alice at each of its await points, and has another process send one with
/// `arguments` meanwhile. The first call then goes on, or is dropped.
async fn beside_a_stalled_call(arguments: &str, goes_on: bool, expected: &[&str]) {
    sweep(async |waits| {
        let (world, disk) = (World::default(), Disk::new());
        let journal = disk.journal().await;
        let process = || Runner::new(shop(&world)).with_journal(journal.clone());
        let first = process().start().scope("team").await.unwrap();
        let second = process().start().scope("team").await.unwrap();

        let mut stalled = Box::pin(first.call("send", ALICE));
        tokio::select! {
            biased;
            () = after_waits(waits) => {}
            _ = &mut stalled => return false,
        }
        if world.effects().is_empty() {
            return true;
        }
        let ending = async {
            sleep(Duration::from_millis(100)).await;
            if goes_on {
                assert!(stalled.await.unwrap().is_success());
            } else {
                drop(stalled);
            }
        };
        let ((), outcome) = tokio::join!(ending, call(&second, "send", arguments));
        assert_eq!(world.effects(), expected, "at wait {waits}: {}", outcome.text());
        true
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_success_whose_caller_is_dropped_is_not_repeated_by_a_call_that_came_meanwhile() {
    beside_a_stalled_call(ALICE, false, &["send alice"]).await;
    beside_a_stalled_call(BOB, false, &["send alice"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_success_that_reaches_its_caller_holds_back_no_call_that_came_meanwhile() {
    beside_a_stalled_call(ALICE, true, &["send alice", "send alice"]).await;
    beside_a_stalled_call(BOB, true, &["send alice", "send bob"]).await;
}

struct Till(World);

#[tools]
impl Till {
    /// Charge the customer. The reply takes a moment.
    #[tool(effect = write, timeout = "5s", verify = Self::find, compensate = Self::void)]
    async fn charge(&self, order: String) -> String {
        let receipt = self.0.land(&order);
        sleep(Duration::from_millis(10)).await;
        receipt
    }

    async fn find(&self, order: String) -> anyhow::Result<Option<String>> {
        Ok(self.0.look_up(&order)?)
    }

    async fn void(&self, order: String) {
        self.0.land(&format!("undo {order}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_that_comes_after_it_was_given_up_says_what_has_become_of_it() {
    for is_rolled_back in [false, true] {
        let (world, journal) = (World::default(), Journal::default());
        let process = || Runner::new(toolbox![Till(world.clone())]).with_journal(journal.clone());
        let first = process().start().scope("team").await.unwrap();
        let mut stalled = pin!(first.call("charge", ORDER));
        timeout(Duration::from_millis(1), &mut stalled).await.unwrap_err();

        let second = process().start().scope("team").await.unwrap();
        assert_eq!(result(&second, "charge", ORDER).await, "receipt 1");
        if is_rolled_back {
            second.rollback().await.unwrap();
            let outcome = stalled.await.unwrap();
            assert!(!outcome.is_success() && outcome.text().contains("undone"), "{outcome:?}");
            assert_eq!(world.effects(), ["A-17", "undo A-17"]);
        } else {
            assert_eq!(stalled.await.unwrap().value::<String>().unwrap(), "receipt 1");
            assert_eq!(second.rollback().await.unwrap().standing.len(), 1);
            assert_eq!(world.effects(), ["A-17"]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_that_comes_after_it_was_settled_as_not_done_binds_its_key() {
    let (world, journal) = (World::default(), Journal::default());
    let run = Runner::new(shop(&world)).with_journal(journal.clone()).start().await.unwrap();
    let mut stalled = pin!(run.call("charge", ORDER));
    timeout(Duration::from_millis(1), &mut stalled).await.unwrap_err();
    sleep(Duration::from_secs(20)).await;
    let doubt = journal.doubts().await.unwrap().remove(0);
    journal.settle(doubt.id, Verdict::<String>::DidNotHappen).await.unwrap();

    assert!(stalled.await.unwrap().is_success());
    assert!(call(&run, "charge", ORDER).await.is_stored());
    run.rollback().await.unwrap();
    assert_eq!(world.effects(), ["charge A-17", "undo charge A-17"]);
}
