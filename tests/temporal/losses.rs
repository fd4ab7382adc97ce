//! Workers die, or only seem to.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use resilience::journal::RunStatus;
use resilience::{Decision, Stop};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::pool::{Pool, Version};
use crate::service::{Fault, Verb};
use crate::stage::ending;

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_lost_worker_leaves_a_doubt_and_other_calls_move_on() {
    let mut pool = Pool::start(1).await;
    let faults = [
        ("notify a", Fault::LostReply),
        ("post landed", Fault::LostReply),
        ("post lost", Fault::LostRequest),
        ("quote a", Fault::LostReply),
        ("model 0", Fault::LostReply),
    ];
    let mut runs = Vec::new();
    for (entry, fault) in faults {
        pool.service.fail(entry, fault);
        let is_agent = entry == "model 0";
        runs.push(if is_agent {
            pool.run("agent", "quote b").await
        } else {
            pool.run("workflow", entry).await
        });
        pool.service.sender_of(entry).await;
    }
    pool.replace_all(Version::First);

    assert!(ending(&runs[0], false).await.unwrap().contains("may have happened"));
    assert_eq!(runs[0].report().await.unwrap().doubts.len(), 1);
    assert_eq!(ending(&runs[1], false).await.unwrap(), "did post landed");
    assert_eq!(ending(&runs[2], false).await.unwrap(), "did post lost");
    assert_eq!(ending(&runs[3], false).await.unwrap(), "quoted a");
    assert_eq!(ending(&runs[4], true).await.unwrap(), "quoted b");
    assert_eq!(faults.map(|(entry, _)| pool.service.count(entry)), [1, 1, 2, 2, 2]);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn approvals_and_rollbacks_survive_the_loss_of_every_worker() {
    let mut pool = Pool::start(2).await;
    pool.service.fail("undo refund b", Fault::LostReply);
    pool.service.fail("undo post a", Fault::LostRequest);
    let run = pool.run("agent", "post a; refund b; abort now").await;
    let Err(Stop::Approval(approval)) = ending(&run, true).await else { panic!("it went on") };

    pool.replace_all(Version::First);
    assert_eq!(run.status().await.unwrap(), RunStatus::Suspended);
    assert_eq!(run.approvals().await.unwrap(), std::slice::from_ref(&approval));
    run.decide(&approval, Decision::Approve).await.unwrap();
    for compensation in ["undo refund b", "undo post a"] {
        pool.service.sender_of(compensation).await;
        pool.replace_all(Version::First);
    }
    // A compensation that did not happen is tried again, and one that did is not.
    assert!(matches!(ending(&run, true).await, Err(Stop::RolledBack(Some(_)))));
    assert_eq!(
        pool.service.applied(run.id()),
        ["post a", "refund b", "undo refund b", "undo post a"]
    );
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_tool_that_blocks_its_thread_does_not_pass_for_a_lost_worker() {
    let pool = Pool::start(1).await;
    assert_eq!(ending(&pool.run("workflow", "block now").await, false).await.unwrap(), "unblocked");
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_worker_that_was_given_up_cannot_write_when_it_wakes() {
    let mut pool = Pool::start(1).await;
    pool.service.fail("hurry a", Fault::LostRequest);
    let run = pool.run("workflow", "hurry a; refund a").await;
    // Awake, it would time out, look for its write, and try again. Its `verify` must not find one.
    let zombie = pool.service.sender_of("hurry a").await;
    let signal = |name| {
        let command = format!("kill -s {name} {zombie}");
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    };
    signal("STOP");
    pool.service.fail("hurry a", Fault::Status(400));
    pool.add();
    assert!(matches!(ending(&run, false).await, Err(Stop::Approval(_))));

    signal("CONT");
    sleep(Duration::from_secs(3)).await;
    assert_eq!(pool.service.count("hurry a"), 2);
    assert_eq!(pool.service.applied(run.id()), [""; 0]);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_hundred_runs_on_three_workers_that_keep_being_killed() {
    let mut pool = Pool::start(3).await;
    pool.service.set_latency(150);
    // More at once would only queue up in the dev server.
    let (mut runs, lanes) = (JoinSet::new(), Arc::new(Semaphore::new(20)));
    for number in 0..100 {
        let (client, service) = (pool.client.clone(), pool.service.clone());
        let lanes = Arc::clone(&lanes);
        let (is_agent, aborts) = (number % 2 == 0, number % 3 == 0);
        runs.spawn(async move {
            let _lane = lanes.acquire().await;
            let plan = if aborts {
                "post a; charge b; abort now"
            } else {
                "post a; quote a; charge b; charge b"
            };
            let run =
                client.start(if is_agent { "agent" } else { "workflow" }, plan).await.unwrap();
            let ended = ending(&run, is_agent).await;
            let mut expected = vec!["post a", "charge b"];
            if aborts {
                assert!(matches!(ended, Err(Stop::RolledBack(_))), "{}: {ended:?}", run.id());
                expected.extend(["undo charge b", "undo post a"]);
            } else {
                let output = ended.unwrap();
                let results: Vec<_> =
                    output.lines().filter(|line| !line.contains("stored result")).collect();
                assert_eq!(results, ["did post a", "quoted a", "did charge b", "did charge b"]);
            }
            assert_eq!(service.applied(run.id()), expected, "{}", run.id());
        });
    }
    let ended = tokio::spawn(runs.join_all());

    // Kills go by the number of writes, so that they are spread over the runs on any machine.
    let (mut random, mut kills, mut next) = (fastrand::Rng::with_seed(8), 0, 10);
    while !ended.is_finished() {
        sleep(Duration::from_millis(20)).await;
        let writes = pool.service.seen(|request| request.verb == Verb::Apply);
        let Some(write) = writes.last().filter(|_| writes.len() >= next) else { continue };
        // Every other kill hits a worker in mid-write.
        let anyone = random.choice(pool.processes()).unwrap();
        pool.kill(if kills % 2 == 0 { write.process } else { anyone });
        while pool.processes().len() < 3 {
            pool.add();
        }
        (kills, next) = (kills + 1, writes.len() + random.usize(15..45));
    }
    ended.await.unwrap();
    let lookups = pool.service.seen(|request| request.verb == Verb::Find).len();
    println!("{kills} kills, and {lookups} lookups of writes in doubt");
    assert!(lookups > 0, "no kill hit a write");
}
