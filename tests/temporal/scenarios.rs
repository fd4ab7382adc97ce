//! Each scenario runs as an agent and as a workflow, in memory, on SQLite and on Temporal.

use resilience::{Decision, Journal, Signal, Stop, Verdict};

use crate::pool::Pool;
use crate::service::{Fault, Service};
use crate::stage::{Host, Stage};

macro_rules! on_every_host {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            use super::*;

            #[tokio::test]
            async fn memory() {
                let play = async |is_agent| {
                    $scenario(Stage::new(Host::Local(Journal::default(), Service::start().await), is_agent)).await;
                };
                tokio::join!(play(true), play(false));
            }

            #[tokio::test]
            async fn sqlite() {
                let play = async |is_agent| {
                    let directory = tempfile::tempdir().unwrap();
                    let journal = resilience::sqlite::open(directory.path().join("runs.db")).await.unwrap();
                    $scenario(Stage::new(Host::Local(journal, Service::start().await), is_agent)).await;
                };
                tokio::join!(play(true), play(false));
            }

            #[tokio::test]
            #[ignore = "needs a Temporal server"]
            async fn temporal() {
                let play = async |is_agent| $scenario(Stage::new(Host::Temporal(&Pool::start(1).await), is_agent)).await;
                tokio::join!(play(true), play(false));
            }
        }
    )*};
}

on_every_host![
    calls_are_answered_in_order,
    a_key_answers_repeats,
    verify_settles_a_timeout,
    the_application_settles_a_doubt,
    an_approval_covers_one_call,
    an_abort_rolls_back,
    a_stopped_run_resumes,
    a_resumed_run_keeps_its_routes,
    a_cancelled_run_rolls_back,
    two_aborts_make_one_rollback,
];

async fn calls_are_answered_in_order(mut stage: Stage<'_>) {
    // More branches than the SDK joins in a plain loop.
    let reads: Vec<_> = (0..40).map(|item| format!("quote {item}")).collect();
    let answer = stage.run(&format!("{}; post a; post a", reads.join(", "))).await.unwrap();
    assert_eq!(answer, reads.join("\n").replace("quote", "quoted") + "\ndid post a\ndid post a");
    assert_eq!(stage.applied(), ["post a", "post a"]);

    assert_eq!(stage.resume().await.unwrap(), answer);
    assert!(matches!(stage.rollback().await, Err(Stop::Diverged(_))));
    assert_eq!((stage.service().count("quote 0"), stage.applied().len()), (1, 2));
}

async fn a_key_answers_repeats(mut stage: Stage<'_>) {
    let answer = stage.run("charge a; charge a; charge b; charge a").await.unwrap();
    let (notes, results): (Vec<_>, Vec<_>) =
        answer.lines().partition(|line| line.contains("stored result"));
    assert_eq!(
        (notes.len(), results),
        (2, vec!["did charge a", "did charge a", "did charge b", "did charge a"])
    );
    assert_eq!(stage.applied(), ["charge a", "charge b"]);
}

async fn verify_settles_a_timeout(mut stage: Stage<'_>) {
    stage.service().fail("hurry landed", Fault::LostReply);
    stage.service().fail("hurry lost", Fault::LostRequest);
    assert_eq!(
        stage.run("hurry landed; hurry lost").await.unwrap(),
        "did hurry landed\ndid hurry lost"
    );
    assert_eq!(stage.applied(), ["hurry landed", "hurry lost"]);
    assert_eq!(
        (stage.service().count("hurry landed"), stage.service().count("hurry lost")),
        (1, 2)
    );
}

async fn the_application_settles_a_doubt(mut stage: Stage<'_>) {
    stage.service().fail("wire a", Fault::LostReply);
    stage.service().fail("wire b", Fault::LostReply);
    stage.service().fail("quote a", Fault::Status(401));
    stage.run("wire a; wire a; quote a; wire a; wire b").await.unwrap_err();
    let [doubt] = &stage.doubts().await[..] else { panic!("not one doubt") };
    stage.settle(doubt, Verdict::Happened("seen in the books".to_owned())).await.unwrap();
    let again = stage.settle(doubt, Verdict::DidNotHappen).await.unwrap_err();
    assert!(again.to_string().contains("is not in doubt"), "{again}");

    let answer = stage.resume().await.unwrap();
    assert_eq!(answer.matches("may have happened").count(), 3, "{answer}");
    assert!(answer.contains("stored result.]\nseen in the books"), "{answer}");
    assert_eq!(stage.applied(), ["wire a", "wire b"]);

    // A doubt outlives the end of its run.
    let [doubt] = &stage.doubts().await[..] else { panic!("not one doubt") };
    stage.settle(doubt, Verdict::Happened(String::new())).await.unwrap();
    assert_eq!(stage.doubts().await, []);
}

async fn an_approval_covers_one_call(mut stage: Stage<'_>) {
    let Err(Stop::Approval(first)) = stage.run("post a; refund a; refund b").await else {
        panic!("it went on")
    };
    assert_eq!((&*first.tool, &*first.arguments), ("refund", r#"{"item":"a"}"#));
    assert_eq!(stage.resume().await, Err(Stop::Approval(first.clone())));
    let mut forged = first.clone();
    forged.arguments = r#"{"item":"b"}"#.to_owned();
    assert!(matches!(stage.decide(&forged, Decision::Approve).await, Err(Stop::Journal(_))));
    assert_eq!(stage.applied(), ["post a"]);

    let Err(Stop::Approval(second)) = stage.decide(&first, Decision::Approve).await else {
        panic!("it went on")
    };
    assert!(matches!(stage.decide(&first, Decision::Approve).await, Err(Stop::Journal(_))));
    let answer = stage.decide(&second, Decision::Deny("Too much.".to_owned())).await.unwrap();
    assert!(answer.ends_with("has not been run. Too much."), "{answer}");
    assert_eq!(stage.applied(), ["post a", "refund a"]);
}

async fn an_abort_rolls_back(mut stage: Stage<'_>) {
    stage.service().fail("undo post a", Fault::Status(400));
    let Err(Stop::RolledBack(Some(cause))) =
        stage.run("post a; notify a; charge b; abort now").await
    else {
        panic!("it was not rolled back");
    };
    assert_eq!(cause.signal(), Signal::Rejected);
    assert_eq!(stage.applied(), ["post a", "notify a", "charge b", "undo charge b"]);

    let report = stage.rollback().await.unwrap();
    assert_eq!((report.undone.len(), report.standing.len(), report.doubts.len()), (2, 1, 0));
    assert!(matches!(stage.resume().await, Err(Stop::RolledBack(_))));
    assert_eq!(stage.applied()[4..], ["undo post a"]);
}

async fn two_aborts_make_one_rollback(mut stage: Stage<'_>) {
    let ended = stage.run("post a; post b; abort this, quote a, abort that").await;
    assert!(matches!(ended, Err(Stop::RolledBack(_))), "{ended:?}");
    assert_eq!(stage.applied(), ["post a", "post b", "undo post b", "undo post a"]);
}

async fn a_stopped_run_resumes(mut stage: Stage<'_>) {
    stage.service().fail("post b", Fault::Status(401));
    stage.service().fail("model 3", Fault::Status(401));
    let stop = stage.run("quote a; post a; post b; quote b").await.unwrap_err();
    assert!(matches!(&stop, Stop::Tool { tool, .. } if tool == "post"), "{stop}");
    if stage.is_agent {
        assert!(matches!(stage.resume().await, Err(Stop::Model(_))));
    }
    assert_eq!(stage.resume().await.unwrap(), "quoted a\ndid post a\ndid post b\nquoted b");
    assert_eq!(stage.applied(), ["post a", "post b"]);
    assert_eq!(stage.service().count("quote a"), 1);
    assert_eq!(stage.service().count("model 1"), usize::from(stage.is_agent));
}

async fn a_resumed_run_keeps_its_routes(mut stage: Stage<'_>) {
    stage.service().fail("quote a", Fault::Status(401));
    let plan: String = (0..8).map(|parcel| format!("ship {parcel}; ")).collect();
    stage.run(&(plan + "quote a")).await.unwrap_err();
    let applied = stage.applied();
    assert!(applied.len() == 8 && applied.concat().contains("courier"), "{applied:?}");

    let answer = stage.resume().await.unwrap();
    assert_eq!(answer, format!("did {}\nquoted a", applied.join("\ndid ")));
    assert_eq!(stage.applied(), applied);
}

async fn a_cancelled_run_rolls_back(mut stage: Stage<'_>) {
    let service = stage.service().clone();
    service.fail("post b", Fault::LostReply);
    let cancel = async move { _ = service.sender_of("post b").await };
    assert_eq!(stage.run_until("post a; post b; post c", cancel).await, Err(Stop::Cancelled));
    assert_eq!(stage.doubts().await.len(), 1);

    assert_eq!(stage.rollback().await.unwrap().undone.len(), 2);
    assert_eq!(stage.applied(), ["post a", "post b", "undo post b", "undo post a"]);
}
