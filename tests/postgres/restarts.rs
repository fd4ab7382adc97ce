//! The server crashes. No other test can run meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::{Shop, call, connect, fresh, setting};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server"]
async fn runs_go_on_through_crashes_of_the_server() {
    let (shop, mut runs) = (Shop::default(), JoinSet::new());
    let (next, is_over) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicBool::new(false)));
    for variable in ["POSTGRES_URL", "POSTGRES_POOLER_URL"] {
        let runner = shop.runner(connect(&fresh(variable)).await);
        for _ in 0..5 {
            let (runner, next, is_over) = (runner.clone(), Arc::clone(&next), Arc::clone(&is_over));
            runs.spawn(async move {
                let (run, mut steps) = (runner.start().await.unwrap(), 0);
                while !is_over.load(SeqCst) {
                    call(&run, "charge", next.fetch_add(1, SeqCst)).await;
                    steps += 1;
                }
                assert_eq!(runner.journal().history(run.id()).await.unwrap().steps.len(), steps);
                run.finish().await.unwrap();
            });
        }
    }
    for _ in 0..3 {
        let goal = next.load(SeqCst) + 100;
        while next.load(SeqCst) < goal {
            assert!(runs.try_join_next().is_none(), "a run has stopped");
            sleep(Duration::from_millis(5)).await;
        }
        let mut restart = Command::new(setting("POSTGRES_CONTROL"));
        assert!(restart.args(["restart", "-m", "immediate"]).status().await.unwrap().success());
    }
    is_over.store(true, SeqCst);
    runs.join_all().await;
    assert_eq!(shop.sorted(), Vec::from_iter(0..next.load(SeqCst)));
}
