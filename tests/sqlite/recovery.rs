//! Replicas that are killed and shut down, and recover each other's runs.

use std::process::Stdio;
use std::time::Duration;

use resilience::journal::RunStatus;
use resilience::model::{Message, Reply, ScriptedModel};
use resilience::recovery::Notice;
use resilience::{
    Agent, Backoff, Decision, Effect, Run, Signal, Stop, Tool, ToolError, Undo, Verdict,
};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::time::sleep;

use crate::shop::{Order, Shop, call, order, toolbox};

const DIRECTORY: &str = "SQLITE_REPLICA_DIRECTORY";
const FIRST_RUN: &str = "SQLITE_REPLICA_FIRST_RUN";
const RUNS_EACH: usize = 8;
const CALLS: usize = 3;
const SOON: Duration = Duration::from_millis(20);

/// Calls the tool that its prompt names, `CALLS` times. Only `pay` can be verified.
async fn agent(shop: &Shop) -> Agent {
    let model = ScriptedModel::from_fn(|request| {
        let Message::User { text, .. } = &request.messages[0] else { panic!() };
        let ((tool, run), made) = (text.split_once(' ').unwrap(), request.messages.len() / 2);
        let call = Reply::call(tool, order(format!("slow {run} {made}")));
        Ok(if made < CALLS { call } else { Reply::text("Done.") })
    });
    let books = shop.clone();
    let pay =
        shop.tool("pay").effect(Effect::Write).settle(SOON).verify(move |Order { order }, _| {
            let found = books.calls().into_iter().find(|call| *call == format!("pay {order}"));
            async { Ok(Verdict::from(found.map(|call| format!("did {call}")))) }
        });
    let tools = toolbox(shop.tools().into_iter().chain([pay]));
    Agent::builder(model).name("desk").tools(tools).journal(shop.journal().await).build().unwrap()
}

fn recover(agent: &Agent) {
    let backoff = Backoff { start: SOON, cap: SOON, jitter: false };
    agent.recover().interval(SOON).backoff(backoff).start().unwrap();
}

/// Starts some runs and recovers all others, until its input ends.
#[tokio::test]
#[ignore = "the other tests start this as their child process"]
async fn child() {
    let Some(directory) = std::env::var_os(DIRECTORY) else { return };
    let agent = agent(&Shop::at(directory.into())).await;
    recover(&agent);
    for run in 0..RUNS_EACH {
        let prompt = format!("{}-{run}", std::env::var(FIRST_RUN).unwrap());
        tokio::spawn(agent.run(prompt).into_future());
    }
    tokio::io::stdin().read_to_end(&mut Vec::new()).await.unwrap();
    assert!(agent.shutdown(Duration::from_secs(60)).await);
    std::process::exit(0);
}

/// Returns once each of its runs has begun a call.
async fn replica(shop: &Shop, tool: &str, number: usize) -> Child {
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["recovery::child", "--exact", "--ignored"])
        .env(DIRECTORY, &shop.directory)
        .env(FIRST_RUN, format!("{tool} {number}"))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    for run in 0..RUNS_EACH {
        shop.until_called(&format!("{tool} slow {number}-{run} 0")).await;
    }
    child
}

async fn assert_all_finish_once(shop: &Shop, runs: usize) {
    let journal = shop.journal().await;
    while journal.runs().await.unwrap().iter().any(|run| !run.status.is_over()) {
        sleep(SOON).await;
    }
    assert_eq!(journal.runs().status(RunStatus::Finished).await.unwrap().len(), runs);
    let mut calls = shop.calls();
    assert_eq!(calls.len(), runs * CALLS);
    calls.sort();
    calls.dedup();
    assert_eq!((calls.len(), journal.doubts().await.unwrap()), (runs * CALLS, Vec::new()));
}

#[tokio::test]
async fn the_replicas_that_are_left_finish_the_runs_of_killed_ones() {
    let shop = Shop::new();
    let _survivors = (replica(&shop, "pay", 0).await, replica(&shop, "pay", 1).await);
    for number in 2..5 {
        replica(&shop, "pay", number).await.kill().await.unwrap();
    }
    assert_all_finish_once(&shop, 5 * RUNS_EACH).await;
}

#[tokio::test]
async fn rolling_restarts_leave_no_doubt_even_without_verify() {
    let shop = Shop::new();
    let mut old = replica(&shop, "mail", 0).await;
    for number in 1..4 {
        drop(old.stdin.take());
        let new = replica(&shop, "mail", number).await;
        assert!(std::mem::replace(&mut old, new).wait().await.unwrap().success());
    }
    assert_all_finish_once(&shop, 4 * RUNS_EACH).await;
}

#[tokio::test]
async fn a_decision_through_another_connection_wakes_the_run() {
    let shop = Shop::new();
    let (agent, journal) = (agent(&shop).await, shop.journal().await);
    assert!(matches!(agent.run("refund 1").id("r").await.unwrap_err().reason, Stop::Approval(_)));
    recover(&agent);
    for _ in 0..CALLS {
        let approval = loop {
            match journal.history("r").await.unwrap().approvals().pop() {
                Some(approval) => break approval,
                None => sleep(Duration::from_millis(1)).await,
            }
        };
        journal.decide(&approval, Decision::Approve).await.unwrap();
    }
    assert_all_finish_once(&shop, 1).await;
}

#[tokio::test]
async fn reasons_outlast_the_process_and_decide_what_is_pruned() {
    let shop = Shop::new();
    let first = agent(&shop).await;
    first.run("mail 1").id("cancelled").cancel_on(async {}).await.unwrap_err();
    assert!(first.shutdown(Duration::from_secs(60)).await);
    first.run("mail 2").id("handed over").await.unwrap_err();
    drop(first);

    let journal = shop.journal().await;
    let describe =
        |run: resilience::journal::RunRecord| (run.agent.unwrap(), run.reason.unwrap().to_string());
    let found = Vec::from_iter(journal.runs().await.unwrap().into_iter().map(describe));
    assert_eq!(
        found,
        ["it was cancelled", "its process shut down"].map(|why| ("desk".into(), why.into()))
    );
    assert_eq!(journal.prune(Duration::ZERO).await, Ok(1));
    journal.close("handed over").await.unwrap();
    assert_eq!(journal.prune(Duration::ZERO).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_later_process_finds_and_undoes_a_late_duplicate() {
    let shop = Shop::new();
    let runner = async |listed: &'static [&'static str]| {
        let list = move |_: Order, _| async move { Ok(Verdict::from(listed.to_vec())) };
        let (books, refunder) = (shop.clone(), shop.clone());
        let pay = Tool::builder("pay", "Pays.", move |_: Order, _| {
            let is_first = books.calls().is_empty();
            books.note("pay");
            async move { if is_first { Err(ToolError::new(Signal::Timeout, "lost")) } else { Ok("p1") } }
        });
        let pay = pay.effect(Effect::Write).retry(1).verify(list).compensate_duplicates();
        let pay = pay.compensate(move |_: Order, _, undo: Undo<String>| {
            refunder.note(&format!("undo {}", undo.result().unwrap()));
            async { Ok(()) }
        });
        shop.runner_with([pay]).await.with_name("billing")
    };
    let run = runner(&[]).await.start().await.unwrap();
    call(&run, "pay", "a").await;
    run.finish().await.unwrap();

    let (later, (sender, mut notices)) =
        (runner(&["p1", "p2"]).await, tokio::sync::mpsc::unbounded_channel());
    assert_eq!(later.journal().doubts().await, Ok(Vec::new()));
    let recovery = later.recover(Run::finish).interval(Duration::from_secs(30));
    recovery
        .on_notice(move |notice| {
            sender.send(notice).unwrap();
            async {}
        })
        .start()
        .unwrap();
    assert!(matches!(notices.recv().await, Some(Notice::Duplicate(write)) if !write.stands()));
    assert_eq!(shop.calls(), ["pay", "pay", "undo p2"]);
}
