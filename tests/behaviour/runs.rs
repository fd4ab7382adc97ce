//! Resuming, approval and the record of a run.

use resilience::journal::RunStatus;
use resilience::{Decision, EventKind, Runner, Status, Stop, ToolError};
use tokio::time::{Instant, sleep, timeout};

use crate::service::*;

#[tokio::test(start_paused = true)]
async fn a_resumed_run_repeats_nothing_that_had_finished() {
    let (service, locked) = (Service::default(), Service::new([Act::Fail(http(401))]));
    let runner = Runner::new(toolbox([service.read("get"), service.write(), locked.read("last")]));
    let workflow = async || {
        let run = runner.start().id("r").await?;
        let mut seen = vec![run.now().await?.to_string()];
        seen.push(
            run.step("draw", async { Ok::<_, ToolError>(fastrand::u64(..)) })
                .await
                .unwrap()
                .to_string(),
        );
        for name in ["get", "charge", "get", "charge", "last"] {
            seen.push(run.call(name, A).await?.into_text());
        }
        run.finish().await.map(|_| seen)
    };
    assert!(matches!(workflow().await, Err(Stop::Tool { .. })));
    assert_eq!(runner.journal().runs().await.unwrap()[0].status, RunStatus::Stopped);
    let seen = workflow().await.unwrap();
    sleep(secs(5)).await;
    assert_eq!((workflow().await.unwrap(), service.requests(), locked.requests()), (seen, 4, 2));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_was_interrupted_is_a_doubt_when_the_run_resumes() {
    let service = Service::new([Act::CommitAndHang]);
    let runner = Runner::new(toolbox([service.tool("charge")]));
    assert!(
        timeout(ms(10), runner.start().id("r").await.unwrap().call("charge", A)).await.is_err()
    );
    let doubt = runner.journal().doubts().await.unwrap()[0].id;
    runner.journal().settle(doubt, resilience::Verdict::Happened("R-1")).await.unwrap();
    let outcome = runner.start().id("r").await.unwrap().call("charge", A).await.unwrap();
    assert_eq!((outcome.text(), service.effects()), ("R-1", 1));
}

#[tokio::test(start_paused = true)]
async fn a_changed_write_fails_clearly_and_a_changed_read_goes_on() {
    let service = Service::default();
    let runner = Runner::new(toolbox([service.read("get"), service.write()]));
    let run = runner.start().id("r").await.unwrap();
    let _ = (run.call("get", A).await, run.call("charge", A).await);
    drop(run);

    let run = runner.start().id("r").await.unwrap();
    assert!(run.call("get", B).await.unwrap().is_success());
    let Err(Stop::Diverged(why)) = run.call("charge", A_REWORDED).await else { panic!("it ran") };
    assert!(why.contains("`charge`") && why.contains("step 2"), "{why}");
    assert_eq!(service.requests(), 3);
}

#[tokio::test(start_paused = true)]
async fn concurrent_branches_may_resume_in_another_order() {
    let service = Service::default();
    let runner = Runner::new(toolbox([service.write().key(["id"])]));
    let _ = runner.start().id("r").await.unwrap().call("charge", A).await;
    let run = runner.start().id("r").await.unwrap();
    let (new, old) = tokio::join!(run.call("charge", B), run.call("charge", A));
    assert!(new.unwrap().is_success() && old.unwrap().is_success() && service.effects() == 2);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_run_keeps_its_sleep_and_the_servers_wait() {
    let service = Service::new([Act::Fail(http(429).with_retry_after(secs(50)))]);
    let (runner, began) = (Runner::new(toolbox([service.read("get")])), Instant::now());
    let workflow = async || {
        let run = runner.start().id("r").await.unwrap();
        let _ = run.call("get", A).await;
        run.sleep(secs(30)).await.unwrap();
        assert_eq!(began.elapsed(), secs(30));
        let _ = run.call("get", A).await;
    };
    assert!(timeout(secs(20), workflow()).await.is_err());
    workflow().await;
    assert_eq!(service.gaps(), [secs(50)]);
}

#[tokio::test]
async fn one_run_has_one_driver() {
    let runner = Runner::new(toolbox([]));
    let first = runner.start().id("r").await.unwrap();
    assert_eq!(runner.start().id("r").await.unwrap_err(), Stop::Busy);
    drop(first);
    assert!(runner.start().id("r").await.is_ok());
}

#[tokio::test]
async fn an_approval_covers_one_call_with_those_arguments() {
    let service = Service::default();
    let runner = Runner::new(toolbox([service.write().approval()]));
    let workflow = async |calls: &[&str]| {
        let run = runner.start().id("r").await?;
        for arguments in calls {
            assert!(run.call("charge", arguments).await?.is_success());
        }
        Ok(())
    };
    let Err(Stop::Approval(asked)) = workflow(&[A]).await else { panic!("it ran") };
    assert_eq!(workflow(&[A]).await, Err(Stop::Approval(asked.clone())));
    assert_eq!(
        runner.journal().history("r").await.unwrap().approvals(),
        std::slice::from_ref(&asked)
    );
    runner.journal().decide(&asked, Decision::Approve).await.unwrap();
    assert!(runner.journal().decide(&asked, Decision::Deny(String::new())).await.is_err());

    assert!(matches!(workflow(&[A_REWORDED]).await, Err(Stop::Approval(_))));
    assert_eq!(service.effects(), 0);
    for _ in 0..2 {
        assert!(matches!(workflow(&[A, A]).await, Err(Stop::Approval(_))));
        assert_eq!(service.effects(), 1);
    }
}

#[tokio::test]
async fn a_denial_is_feedback_and_a_bare_call_is_never_approved() {
    let service = Service::default();
    let runner = Runner::new(toolbox([service.write().approval()]));
    let run = runner.start().await.unwrap();
    let Err(Stop::Approval(asked)) = run.call("charge", A).await else { panic!("it ran") };
    runner.journal().decide(&asked, Decision::Deny("Too much.".into())).await.unwrap();
    assert!(run.call("charge", A).await.unwrap().text().ends_with("Too much."));
    assert_eq!(
        (runner.tools().call("charge", A).await.status(), service.requests()),
        (Status::NeedsApproval, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn the_journal_records_arguments_attempts_signals_times_and_result() {
    let service = Service::new([Act::Fail(http(429).with_retry_after(secs(2)))]);
    let runner = Runner::new(toolbox([service.read("get").retry(1)]));
    let run = runner.start().id("r").await.unwrap();
    let _ = run.call("get", A).await;
    let step = runner.journal().history("r").await.unwrap().steps.remove(0);
    assert_eq!(
        (step.name.as_str(), step.arguments.as_str(), step.ended.since(step.started)),
        ("get", A, secs(2))
    );
    assert_eq!(step.outcome().unwrap().text(), r#"{"receipt":1}"#);
    let kinds: Vec<_> = step.events.iter().map(|event| &event.kind).collect();
    assert!(matches!(
        kinds[..],
        [
            EventKind::Attempted { error: Some(_), .. },
            EventKind::Waiting { .. },
            EventKind::Attempted { number: 2, error: None, .. }
        ]
    ));

    assert_eq!(runner.journal().prune(secs(0)).await.unwrap(), 0);
    run.finish().await.unwrap();
    assert_eq!(
        (
            runner.journal().prune(secs(1)).await.unwrap(),
            runner.journal().prune(secs(0)).await.unwrap()
        ),
        (0, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_workflow_that_left_on_a_failure_tries_it_afresh() {
    let (outage, payments) =
        (Service::new([Act::Fail(overloaded())]), Service::new([Act::CommitAndHang]));
    let runner = Runner::new(toolbox([outage.read("get"), payments.write()]));
    let workflow = async || {
        let run = runner.start().id("r").await.unwrap();
        run.call("get", A).await.unwrap().value::<serde_json::Value>()?;
        run.call("charge", A).await.unwrap().value::<String>()
    };
    for _ in 0..3 {
        assert!(workflow().await.is_err());
    }
    let doubt = runner.journal().doubts().await.unwrap()[0].id;
    runner.journal().settle(doubt, resilience::Verdict::Happened("R-1")).await.unwrap();
    assert_eq!(
        (workflow().await.unwrap().as_str(), outage.requests(), payments.requests()),
        ("R-1", 2, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_the_workflow_went_on_from_is_replayed() {
    let runner = Runner::new(toolbox([Service::new([Act::Fail(overloaded())]).read("get")]));
    for is_up in [false, true] {
        let run = runner.start().id("r").await.unwrap();
        assert!(!run.call("get", A).await.unwrap().is_success());
        let ann = run.step("address", async { if is_up { Ok(1) } else { Err("down") } }).await;
        let bob =
            run.step("address", async { Ok::<_, ToolError>(if is_up { 3 } else { 2 }) }).await;
        assert_eq!((ann.ok(), bob.ok()), (None, Some(2)));
    }
}

#[tokio::test]
async fn a_write_that_was_repeated_after_a_stop_is_replayed() {
    let service = Service::new([Act::Fail(http(401))]);
    let runner = Runner::new(toolbox([service.write()]));
    let run = runner.start().id("r").await.unwrap();
    assert!(run.call("charge", A).await.is_err() && run.call("charge", A).await.is_ok());
    drop(run);
    assert!(runner.start().id("r").await.unwrap().call("charge", A).await.unwrap().is_success());
    assert_eq!(service.effects(), 1);
}

#[tokio::test(start_paused = true)]
async fn joined_branches_are_polled_only_when_they_are_woken() {
    let (run, polls) = (run_with([]).await, &std::cell::Cell::new(0));
    let branch = |delay| {
        let mut timer = Box::pin(sleep(ms(delay)));
        std::future::poll_fn(move |cx| {
            polls.set(polls.get() + 1);
            timer.as_mut().poll(cx).map(|()| delay)
        })
    };
    assert_eq!(run.join_all((1..=500).rev().map(branch)).await, Vec::from_iter((1..=500).rev()));
    assert!(polls.get() <= 1500, "{}", polls.get());
}

#[tokio::test]
async fn an_event_prints_as_one_line_that_cannot_steer_a_terminal() {
    let (sender, lines) = std::sync::mpsc::channel();
    let start = Runner::new(toolbox([]))
        .start()
        .on_event(move |event| sender.send(event.to_string()).unwrap());
    let _ = start.await.unwrap().call("get", "a\u{1b}[2J\nb\u{202e}c").await;
    assert_eq!(lines.recv().unwrap(), "get: called with a [2J b c");
}
