//! Faults that the simulation found, each cut down to a few calls.

use resilience::{Run, Runner};

use crate::crashes::{after_waits, sweep};
use crate::shop::{ALICE, BOB, ORDER, shop};
use crate::support::{Disk, result};
use crate::world::World;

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
