//! The workers' code changes while a run is in flight.

use resilience::{Decision, Limit, Stop};

use crate::pool::{Pool, Version};
use crate::service::Fault;
use crate::stage::ending;

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_run_that_waits_goes_on_under_new_code() {
    let mut pool = Pool::start(1).await;
    let agent = pool.run("brief", "post a; post b; post c; post d; post e").await;
    let workflow = pool.run("versioned", "post a; nap; refund a").await;
    let stopped = agent.answer::<String>().await.unwrap_err();
    assert_eq!(stopped.reason, Stop::Limit(Limit::Steps));
    assert_eq!((stopped.conversation.messages.len(), stopped.report.standing.len()), (5, 2));
    let Err(Stop::Approval(approval)) = ending(&workflow, false).await else {
        panic!("it went on")
    };

    pool.replace_all(Version::Second);
    agent.resume().await.unwrap();
    workflow.decide(&approval, Decision::Approve).await.unwrap();
    ending(&agent, true).await.unwrap();
    assert_eq!(ending(&workflow, false).await.unwrap(), "quoted new\ndid post a\ndid refund a");
    assert_eq!(
        pool.service.applied(agent.id()),
        ["post a", "post b", "post c", "post d", "post e"]
    );
    assert_eq!(pool.service.applied(workflow.id()), ["post a", "refund a"]);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_run_at_work_waits_for_its_old_code() {
    let mut pool = Pool::start(1).await;
    pool.service.fail("post b", Fault::LostReply);
    let run = pool.run("versioned", "post a; post b").await;
    pool.service.sender_of("post b").await;

    pool.replace_all(Version::Second);
    let stop = ending(&run, false).await.unwrap_err();
    assert!(matches!(stop, Stop::Diverged(_)), "{stop}");
    assert_eq!(pool.service.count("quote new"), 0);

    pool.replace_all(Version::First);
    // It is reported as stuck until the old code has had its turn.
    let output = loop {
        match ending(&run, false).await {
            Err(Stop::Diverged(_)) => {}
            ended => break ended.unwrap(),
        }
    };
    assert_eq!(output, "did post a\ndid post b");
    assert_eq!(pool.service.applied(run.id()), ["post a", "post b"]);
}
