//! Deleting old runs.

use std::time::Duration;

use tokio::task::JoinSet;

use crate::shop::{Shop, call, order};

const DAY: Duration = Duration::from_secs(24 * 3600);

#[tokio::test(start_paused = true)]
async fn only_old_runs_that_nobody_needs_are_pruned() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    let start = async |id: &str, name| {
        let run = runner.start().id(id).scope("customer").await.unwrap();
        _ = run.call("charge", &order(name)).await.unwrap();
        run
    };
    start("finished", "a").await.finish().await.unwrap();
    start("rolled back", "b").await.rollback().await.unwrap();
    start("unfinished", "c").await;
    start("in doubt", "lost").await.finish().await.unwrap();
    start("open", "d").await.finish().await.unwrap();
    let _open = start("open", "d").await;
    tokio::time::advance(2 * DAY).await;
    start("young", "e").await.finish().await.unwrap();

    assert_eq!(runner.journal().prune(DAY).await, Ok(2));
    assert_eq!(shop.journal().await.prune(DAY).await, Ok(0));
    let left: Vec<_> =
        runner.journal().runs().await.unwrap().into_iter().map(|run| run.id).collect();
    assert_eq!(left, ["in doubt", "open", "unfinished", "young"]);

    let before = shop.calls().len();
    let run = start("next", "a").await;
    call(&run, "charge", "e").await;
    assert_eq!(shop.calls()[before..], ["charge a"], "keys go with their runs, and only so");
}

#[tokio::test]
async fn pruning_gives_the_space_back() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    let work = |_| {
        let start = runner.start();
        async move {
            let run = start.await.unwrap();
            call(&run, "charge", "x".repeat(2000)).await;
            run.finish().await.unwrap();
        }
    };
    (0..600).map(work).collect::<JoinSet<_>>().join_all().await;
    let size = || shop.files().values().map(|path| path.metadata().unwrap().len()).sum::<u64>();
    assert!(size() > 4_000_000, "{}", size());

    assert_eq!(runner.journal().prune(Duration::ZERO).await, Ok(600));
    assert!(size() < 200_000, "{}", size());
}
