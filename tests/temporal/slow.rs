//! Checks and measurements that take minutes: `TEMPORAL_SLOW=1 .ci/temporal`.

use std::time::Instant;

use resilience::Stop;
use tokio::task::JoinSet;

use crate::pool::Pool;
use crate::service::Fault;
use crate::stage::ending;
use crate::stored::History;

fn plan(calls: impl Iterator<Item = String>) -> String {
    calls.collect::<Vec<_>>().join("; ")
}

#[tokio::test]
#[ignore = "needs a Temporal server, and minutes"]
async fn two_thousand_steps_fit() {
    let pool = Pool::start(1).await;
    let began = Instant::now();
    let call = |step| format!("{} {step}", if step % 2 == 0 { "post" } else { "quote" });
    let run = pool.run("agent", plan((0..2000).map(call))).await;
    assert_eq!(ending(&run, true).await.unwrap().lines().count(), 2000);
    assert_eq!(pool.service.applied(run.id()), (0..2000).step_by(2).map(call).collect::<Vec<_>>());
    let (took, History { events, bytes }) = (began.elapsed(), History::of(&run).await);
    println!(
        "2,000 model steps with a call each: {} events, {bytes} bytes, {took:.0?}",
        events.len()
    );
}

#[tokio::test]
#[ignore = "needs a Temporal server, and minutes"]
async fn a_history_full_of_bytes_leaves_room_to_roll_back() {
    fill(plan((0..100).map(|step| format!("post {step}; export 700000")))).await;
}

#[tokio::test]
#[ignore = "needs a Temporal server, and minutes"]
async fn a_history_full_of_events_leaves_room_to_roll_back() {
    fill(plan((0..4000).map(|step| format!("post {step}")))).await;
}

async fn fill(plan: String) {
    let pool = Pool::start(1).await;
    let run = pool.run("workflow", plan).await;
    let stop = ending(&run, false).await.unwrap_err();
    assert!(
        matches!(&stop, Stop::Journal(why) if why.to_string().contains("as large as Temporal allows")),
        "{stop}"
    );

    let undone = run.rollback().await.unwrap().undone.len();
    let mut applied = pool.service.applied(run.id());
    applied.retain(|entry| entry.contains("post"));
    let (done, undid) = ((0..undone).map(|step| format!("post {step}")), (0..undone).rev());
    assert_eq!(
        applied,
        done.chain(undid.map(|step| format!("undo post {step}"))).collect::<Vec<_>>()
    );
    let History { events, bytes } = History::of(&run).await;
    println!(
        "stopped after {undone} writes, and rolled them back: {} events, {bytes} bytes",
        events.len()
    );
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn time_to_notice_a_lost_worker() {
    let mut pool = Pool::start(2).await;
    pool.service.fail("quote a", Fault::LostReply);
    let run = pool.run("workflow", "quote a").await;
    let busy = pool.service.sender_of("quote a").await;
    pool.kill(busy);
    let killed = Instant::now();
    assert_eq!(ending(&run, false).await.unwrap(), "quoted a");
    println!("the run ended on the other worker {:.1?} after the kill", killed.elapsed());
}

/// A run has three model steps, a read and a write. Twenty are under way at a time.
#[tokio::test]
#[ignore = "needs a Temporal server, and minutes"]
async fn runs_per_second() {
    for workers in [1, 2] {
        let pool = Pool::start(workers).await;
        let run_all = async |each: usize| {
            let mut lanes = JoinSet::new();
            for client in vec![pool.client.clone(); 20] {
                lanes.spawn(async move {
                    for _ in 0..each {
                        ending(&client.start("agent", "quote a; post a").await.unwrap(), true)
                            .await
                            .unwrap();
                    }
                });
            }
            lanes.join_all().await;
        };
        run_all(1).await;
        let began = Instant::now();
        run_all(10).await;
        println!(
            "{workers} worker(s): {:.1} runs per second",
            200.0 / began.elapsed().as_secs_f64()
        );
    }
}
