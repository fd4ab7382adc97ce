//! What runs may count on.

use std::time::Duration;

use resilience::journal::{RunStatus, WriteState};
use resilience::{Effect, Stop, Verdict};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::shop::{Shop, call, order};

#[tokio::test]
async fn a_resumed_run_repeats_nothing() {
    let shop = Shop::new();
    for calls in 1..=3 {
        let run = shop.start("run").await;
        for tool in &["look", "mail", "mail"][..calls] {
            assert_eq!(call(&run, tool, "a").await, format!("did {tool} a"));
        }
    }
    assert_eq!(shop.calls(), ["look a", "mail a", "mail a"]);
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_stands_still_while_the_journal_works() {
    let (shop, started) = (Shop::new(), Instant::now());
    let work = async {
        let runner = shop.runner().await;
        let run = runner.start().id("run").await.unwrap();
        for number in 0..20 {
            call(&run, "charge", number).await;
        }
        assert_eq!(shop.runner().await.start().id("run").await.unwrap_err(), Stop::Busy);
        run.rollback().await.unwrap();
        drop(run);
        runner.journal().prune(Duration::ZERO).await.unwrap()
    };
    assert_eq!(timeout(Duration::from_millis(1), work).await, Ok(1));
    assert_eq!(started.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_write_is_in_doubt_until_it_is_settled() {
    let shop = Shop::new();
    let run = shop.start("run").await;
    timeout(Duration::from_secs(1), run.call("charge", &order("stuck"))).await.unwrap_err();
    drop(run);

    let journal = shop.journal().await;
    let [doubt] = &journal.doubts().await.unwrap()[..] else { panic!("not one doubt") };
    assert_eq!(doubt.state, WriteState::InDoubt);
    journal.settle(doubt.id, Verdict::Happened("by hand")).await.unwrap();
    assert_eq!(journal.doubts().await.unwrap(), []);
    assert_eq!(call(&shop.start("run").await, "charge", "stuck").await, "by hand");
    assert_eq!(shop.calls(), ["charge stuck"]);
}

#[tokio::test]
async fn one_task_drives_a_run_at_a_time() {
    let shop = Shop::new();
    let runners = [shop.runner().await, shop.runner().await];
    let run = runners[0].start().id("run").await.unwrap();
    for runner in &runners {
        assert_eq!(runner.start().id("run").await.unwrap_err(), Stop::Busy);
    }
    drop(run);
    for runner in runners.iter().cycle().take(20) {
        call(&runner.start().id("run").await.unwrap(), "mail", "a").await;
    }
    assert_eq!(shop.calls(), ["mail a"]);
}

#[tokio::test]
async fn a_start_that_is_dropped_keeps_no_lease() {
    let shop = Shop::new();
    let (runner, other) = (shop.runner().await, shop.runner().await);
    tokio::select! {
        biased;
        _ = runner.start().id("run").into_future() => {}
        () = async {} => {}
    }
    drop(runner.start().id("run").await.unwrap());
    other.start().id("run").await.unwrap();
}

#[tokio::test]
async fn open_runs_share_one_lock() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    let starts: JoinSet<_> = (0..2000).map(|_| runner.start().into_future()).collect();
    let runs = starts.join_all().await;
    assert!(runs.iter().all(Result::is_ok));
    assert_eq!(shop.files().keys().filter(|name| name.starts_with("-lock-")).count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_runs_share_commits() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    // An open snapshot keeps every commit in the log.
    let _reader = shop.sql("BEGIN; SELECT count(*) FROM runs;");
    let work = |number| {
        let start = runner.start();
        async move { call(&start.await.unwrap(), "charge", number).await }
    };
    (0..500).map(work).collect::<JoinSet<_>>().join_all().await;
    drop(runner);

    // A frame is a header of 24 bytes and a page. Only a commit's last has a size in its header.
    let log = std::fs::read(&shop.files()["-wal"]).unwrap();
    let commits = log[32..].chunks(24 + 4096).filter(|frame| frame[4..8] != [0; 4]).count();
    assert!((1..1000).contains(&commits), "{commits} commits for 2,500 changes");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_starts_again_is_listed_last() {
    let shop = Shop::new();
    let tools = [shop.tool("set").effect(Effect::Idempotent), shop.tool("mail")];
    let runner = shop.runner_with(tools).await;
    let run = runner.start().id("run").await.unwrap();
    for (tool, name) in [("set", "lost"), ("mail", "lost"), ("mail", "a"), ("set", "lost")] {
        _ = run.call(tool, &order(name)).await.unwrap();
    }
    let doubts = runner.journal().doubts().await.unwrap();
    runner.journal().settle(doubts[0].id, Verdict::Happened(())).await.unwrap();

    let writes = runner.journal().history("run").await.unwrap().writes;
    let listed: Vec<_> = writes.iter().map(|write| (&*write.tool, write.state)).collect();
    let done = ("mail", WriteState::Done);
    assert_eq!(listed, [done, done, ("set", WriteState::InDoubt)]);
}

#[tokio::test(start_paused = true)]
async fn runs_are_listed_oldest_first_under_any_id() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    let ids =
        ["z", "", "a'; DROP TABLE runs; --", "../up", "nul\0one", "nul\0two", "1", "1.0", "é"];
    for id in ids {
        let run = runner.start().id(id).await.unwrap();
        call(&run, "mail", "a").await;
        assert_eq!(run.finish().await.unwrap().standing.len(), 1);
        tokio::time::advance(Duration::from_secs(1)).await;
    }
    let runs = shop.journal().await.runs().await.unwrap();
    assert_eq!(runs.iter().map(|run| &run.id).collect::<Vec<_>>(), ids);
    assert!(runs.iter().all(|run| run.status == RunStatus::Finished));
    let unknown = runner.journal().history("nul").await.unwrap_err();
    assert_eq!(unknown.to_string(), "there is no run `nul`");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_journal_does_not_make_a_running_write_look_dead() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    let run = runner.start().await.unwrap();
    let lock = shop.sql("BEGIN IMMEDIATE");
    let wire = tokio::spawn(async move { run.call("wire", &order("stuck")).await });
    // This is longer than the write's timeout, and than any grace after it.
    tokio::time::sleep(Duration::from_millis(2500)).await;
    drop(lock);
    shop.until_called("wire stuck").await;

    let journal = runner.journal();
    let doubt = journal.doubts().await.unwrap().remove(0);
    let settled = journal.settle(doubt.id, Verdict::<()>::DidNotHappen).await;
    assert!(doubt.state != WriteState::Running || settled.is_err(), "settled while it ran");
    assert!(wire.await.unwrap().unwrap().doubt().is_some());
}
