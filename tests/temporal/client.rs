//! Starting runs, and mistakes in doing so.

use resilience::temporal::sdk::UntypedWorkflow;
use resilience::temporal::{Client, Prompt, Worker};
use resilience::{Decision, Limit, Stop};

use crate::pool::{Pool, sdk};
use crate::service::Fault;
use crate::shop::{Shop, follow};
use crate::stage::ending;

#[track_caller]
fn assert_says<T>(result: Result<T, impl ToString>, words: &str) {
    let said = result.err().expect("it did not fail").to_string();
    assert!(said.contains(words), "{said}");
}

#[tokio::test]
async fn an_address_needs_its_scheme() {
    assert_says(Client::connect("localhost:7233", "shop").await, "must begin with `http://`");
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn an_id_starts_one_run() {
    let pool = Pool::start(1).await;
    let run = pool.run("workflow", "refund a").await;
    let start = |plan| pool.client.start("workflow", plan).id(run.id());
    let Err(Stop::Approval(approval)) = ending(&run, false).await else { panic!("it went on") };
    start("refund a").await.unwrap().decide(&approval, Decision::Approve).await.unwrap();
    ending(&run, false).await.unwrap();

    assert_eq!(ending(&start("refund a").await.unwrap(), false).await.unwrap(), "did refund a");
    assert_says(start("refund b").await, "was started for another task");
    assert_eq!(pool.service.applied(run.id()), ["refund a"]);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn mistakes_are_named() {
    let pool = Pool::start(1).await;
    assert_says(
        pool.client.start("agent", "post a").scope("customer-7").await,
        "the scope `customer-7` would not hold",
    );
    assert_says(pool.client.start("agent", "x".repeat(3 << 20)).await, "Temporal can carry");
    assert_says(pool.client.run("absent").resume().await, "there is no run `absent`");
    assert_says(pool.client.run("absent").output::<()>().await, "there is no run `absent`");
    assert_says(
        pool.run("agnet", "").await.answer::<String>().await,
        "no agent or workflow `agnet`",
    );
    assert_says(pool.run("workflow", 7).await.output::<String>().await, "its input does not fit");
    assert_says(
        pool.run("workflow", "quote a").await.output::<u8>().await,
        "ended with another type",
    );

    let run = pool.run("workflow", "post a; panic").await;
    assert_says(run.output::<String>().await, "the plan has a bug");
    assert_eq!(run.rollback().await.unwrap().undone.len(), 1);

    let tools = || Shop { service: pool.service.address }.tools();
    let worker = Worker::new(&pool.client).workflow("plan", tools(), follow).workflow(
        "plan",
        tools(),
        follow,
    );
    assert_says(worker.run().await, "offers `plan` twice");
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_doubt_holds_back_the_next_run_of_its_conversation() {
    let pool = Pool::start(1).await;
    pool.service.fail("notify a", Fault::LostReply);
    let stopped =
        pool.run("hasty", "notify a").await.answer::<String>().await.unwrap_err().into_inner();
    assert_eq!((stopped.reason, stopped.report.doubts.len()), (Stop::Limit(Limit::Time), 1));

    let run = pool.run("agent", Prompt::new("notify a", Vec::new(), stopped.conversation)).await;
    let answer = run.answer::<String>().await.unwrap();
    assert!(answer.output.contains("may have happened"), "{}", answer.output);
    assert_eq!((pool.service.count("notify a"), answer.report.doubts.len()), (1, 1));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn temporals_own_cancellation_leaves_the_run_resumable() {
    let pool = Pool::start(1).await;
    pool.service.fail("post a", Fault::LostReply);
    let run = pool.run("workflow", "post a; nap; post b").await;
    pool.service.sender_of("post a").await;
    let workflow = sdk().await.get_workflow_handle::<UntypedWorkflow>(run.id());
    workflow.cancel(Default::default()).await.unwrap();
    assert_eq!(ending(&run, false).await, Err(Stop::Cancelled));

    run.resume().await.unwrap();
    assert_eq!(ending(&run, false).await.unwrap(), "did post a\ndid post b");
    assert_eq!(pool.service.applied(run.id()), ["post a", "post b"]);
}
