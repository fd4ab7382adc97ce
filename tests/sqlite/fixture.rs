//! A committed journal of each format, which every later version must be able to resume.
//!
//! A resumed run finds its steps and keys by their fingerprints, so this pins those too.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use resilience::journal::{RunStatus, StepKind, WriteState};
use resilience::model::{Image, Native, Reply, ScriptedModel};
use resilience::{
    Agent, Context, Decision, Effect, Guardrail, Journal, Run, Runner, Signal, Stop, Task, Tool,
    ToolBuilder, ToolError, Undo, Verdict,
};

use crate::formats::{self, Format};
use crate::shop::{Order, Shop, call, order, toolbox};

fn tools(shop: &Shop) -> impl Iterator<Item = ToolBuilder> {
    let halfway = |_: Order, context: Context| async move {
        context.snapshot("old rows").await?;
        Err::<String, _>(ToolError::new(Signal::Transient, "cleared, but not filled"))
    };
    let halfway = Tool::builder("replace", "Fails halfway.", halfway).effect(Effect::Write);
    let noting = shop.clone();
    let release = move |Order { order }, _, _: Undo<String>| {
        noting.note(&format!("undo {order}"));
        async move {
            if order == "never undone" {
                pending::<()>().await;
            }
            Err(ToolError::new(Signal::Timeout, "no answer"))
        }
    };
    let unfit = |_: String| async { Err(ToolError::new(Signal::Transient, "too old")) };
    let eventful = (shop.tool("search").effect(Effect::Read).retry(1).check(unfit))
        .hedge(Duration::from_millis(100))
        .correct(|Order { order }, _, _| async move {
            Ok((order == "slow").then(|| Order { order: "fast".to_owned() }))
        })
        .fallback(shop.tool("archive").effect(Effect::Read).build().unwrap());
    shop.tools().into_iter().chain([
        shop.undoable(halfway).verify(|_: Order, _| async { Ok(Verdict::<String>::DidNotHappen) }),
        shop.tool("hold").effect(Effect::Idempotent).compensate(release),
        eventful,
    ])
}

fn task(shop: &Shop, journal: &Journal, model: ScriptedModel) -> Task {
    let judge = shop.clone();
    let guardrail = Guardrail::function(move |_| {
        judge.note("guardrail");
        async { Ok(()) }
    });
    let agent = Agent::builder(model).tools(toolbox(tools(shop))).input_guardrail(guardrail);
    let agent = agent.journal(journal.clone()).build().unwrap();
    agent.run("Charge it.").image(Image::Url("https://example.com/a.png".to_owned())).id("agent")
}

async fn workflow(shop: &Shop, runner: &Runner) -> (u32, String) {
    let run = runner.start().id("finished").scope("customer").await.unwrap();
    let own = async {
        shop.note("own");
        Ok::<_, ToolError>(7)
    };
    let own = run.step("own", own).await.unwrap();
    run.sleep(Duration::from_secs(1)).await.unwrap();
    assert!(run.call("look", "{'order': 'repaired'}").await.unwrap().is_success());
    assert!(!run.call("look", "{}").await.unwrap().is_success());
    call(&run, "charge", "bound").await;
    let found = call(&run, "search", "slow").await;
    for tool in ["mail", "hold"] {
        assert!(run.call(tool, &order("lost")).await.unwrap().doubt().is_some());
    }
    run.finish().await.unwrap();
    (own, found)
}

async fn refund(run: &Run, name: &str) -> Result<bool, Stop> {
    Ok(run.call("refund", &order(name)).await?.is_success())
}

#[tokio::test(start_paused = true)]
#[ignore = "writes the fixtures that are missing; one of a released format must not change"]
async fn write() {
    for format in Format::CURRENT.into_iter().filter(|format| !format.path().exists()) {
        write_in(format).await;
    }
    crate::stored_types::write_if_missing();
}

async fn write_in(format: Format) {
    let shop = Shop::new();
    let (journal, save) = format.create(&shop).await;
    let runner = Runner::new(toolbox(tools(&shop))).with_journal(journal);
    let (journal, start) =
        (runner.journal(), async |id: &str| runner.start().id(id).await.unwrap());
    workflow(&shop, &runner).await;
    formats::write_what_format_1_lacks(&shop, journal).await.unwrap();

    let native = Native { origin: "test".to_owned(), data: serde_json::json!([{ "id": 1 }]) };
    let reply = Reply { native: Some(Box::new(native)), ..Reply::call("charge", order("agent")) };
    let outage = ToolError::new(Signal::Quota, "no credit").with_hint("Pay.");
    task(&shop, journal, ScriptedModel::with_failures([Ok(reply), Err(outage)])).await.unwrap_err();

    let run = start("suspended").await;
    for (name, decision) in [("no", Decision::Deny("No.".to_owned())), ("yes", Decision::Approve)] {
        let Err(Stop::Approval(approval)) = refund(&run, name).await else { panic!() };
        journal.decide(&approval, decision).await.unwrap();
        refund(&run, name).await.unwrap();
    }
    refund(&run, "open").await.unwrap_err();

    let run = start("rolled back").await;
    call(&run, "charge", "undone").await;
    call(&run, "hold", "maybe undone").await;
    run.rollback().await.unwrap();

    let (running, rolling_back) = (start("running").await, start("rolling back").await);
    assert!(!rolling_back.call("replace", &order("table")).await.unwrap().is_success());
    call(&rolling_back, "hold", "never undone").await;
    let stuck = order("stuck");
    // The copy is taken with both under way, as a kill would leave them.
    let copy = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        save();
    };
    tokio::select! {
        _ = async { tokio::join!(running.call("charge", &stuck), rolling_back.rollback()) } => {}
        () = copy => {}
    }
}

async fn restored(format: Format) -> (Shop, Runner) {
    let shop = Shop::new();
    let runner = Runner::new(toolbox(tools(&shop))).with_journal(format.open(&shop).await);
    (shop, runner)
}

#[tokio::test(start_paused = true)]
async fn it_holds_every_kind_of_record() {
    for format in Format::ALL {
        let (_shop, runner) = restored(format).await;
        let mut found = BTreeSet::new();
        for run in runner.journal().runs().await.unwrap() {
            let history = runner.journal().history(&run.id).await.unwrap();
            found.insert(format!("run {:?}", run.status));
            found.extend(history.steps.iter().map(|step| format!("step {:?}", step.kind)));
            found.extend(history.writes.iter().map(|write| format!("write {:?}", write.state)));
        }
        let runs = {
            use RunStatus::*;
            [Running, Suspended, Stopped, RollingBack, RolledBack, Finished]
                .map(|s| format!("run {s:?}"))
        };
        let steps = {
            use StepKind::*;
            [Tool, Model, Guardrail, Approval, Clock, Own, Rollback].map(|s| format!("step {s:?}"))
        };
        let writes = {
            use WriteState::*;
            [Running, InDoubt, Done, NotDone, Undoing, UndoInDoubt, Undone]
                .map(|s| format!("write {s:?}"))
        };
        let later = ["run Interrupted", "run Closed", "step Message"].map(str::to_owned);
        let later = later.into_iter().filter(|_| format != Format::File1);
        assert_eq!(found, runs.into_iter().chain(steps).chain(writes).chain(later).collect());
    }
}

#[tokio::test(start_paused = true)]
async fn its_finished_run_replays_and_its_scope_keeps_keys_and_doubts() {
    for format in Format::ALL {
        let (shop, runner) = restored(format).await;
        let (own, found) = workflow(&shop, &runner).await;
        assert!(own == 7 && found.contains("did archive"), "{own}, {found}");

        let run = runner.start().scope("customer").await.unwrap();
        assert!(call(&run, "charge", "bound").await.ends_with("stored result.]\ndid charge bound"));
        // After an hour, only a doubt of format 1 still holds the whole tool.
        let held = if format == Format::File1 { "other" } else { "lost" };
        assert!(run.call("mail", &order(held)).await.unwrap().doubt().is_some());
        assert_eq!(shop.calls(), [""; 0]);

        let doubts = runner.journal().doubts().await.unwrap();
        let repeated = run.call("hold", &order("lost")).await.unwrap().doubt();
        assert!(doubts.iter().any(|doubt| Some(doubt.id) == repeated), "its key has changed");
    }
}

#[tokio::test(start_paused = true)]
async fn its_agent_goes_on_where_it_stopped() {
    for format in Format::ALL {
        let (shop, runner) = restored(format).await;
        let model = ScriptedModel::new([Reply::text("Charged.")]);
        let answer = task(&shop, runner.journal(), model.clone()).await.unwrap();
        assert_eq!((answer.output.as_str(), answer.report.standing.len()), ("Charged.", 1));
        assert!(format!("{:?}", model.requests()).contains("did charge agent"));
        assert_eq!(shop.calls(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn its_decisions_stand_and_its_open_approval_can_be_given() {
    for format in Format::ALL {
        let (shop, runner) = restored(format).await;
        let approval = runner.journal().history("suspended").await.unwrap().approvals().remove(0);
        runner.journal().decide(&approval, Decision::Approve).await.unwrap();
        let run = runner.start().id("suspended").await.unwrap();
        for (name, is_approved) in [("no", false), ("yes", true), ("open", true)] {
            assert_eq!(refund(&run, name).await, Ok(is_approved));
        }
        assert_eq!(shop.calls(), ["refund open"]);
    }
}

#[tokio::test(start_paused = true)]
async fn its_killed_runs_repeat_nothing() {
    for format in Format::ALL {
        let (shop, runner) = restored(format).await;
        let run = runner.start().id("running").await.unwrap();
        assert!(run.call("charge", &order("stuck")).await.unwrap().doubt().is_some());

        let report = runner.start().id("rolling back").await.unwrap().report().await.unwrap();
        assert_eq!(report.doubts[0].state, WriteState::UndoInDoubt);
        assert_eq!(shop.calls(), ["undo table"]);
    }
}

#[tokio::test(start_paused = true)]
async fn recovery_reports_its_runs_and_resumes_none() {
    let (shop, runner) = restored(Format::File1).await;
    let (journal, (sender, mut unclaimed)) =
        (runner.journal(), tokio::sync::mpsc::unbounded_channel());
    let before = journal.runs().await.unwrap();
    assert!(journal.run("agent").await.unwrap().unwrap().status.is_over());
    let agent = Agent::builder(ScriptedModel::new([])).name("desk").tools(toolbox(tools(&shop)));
    let agent = agent.journal(journal.clone()).build().unwrap();
    let listener = move |notice| {
        if let resilience::recovery::Notice::Unclaimed(run) = notice {
            sender.send(run.id).unwrap();
        }
        async {}
    };
    agent.recover().on_notice(listener).start().unwrap();
    let found = BTreeSet::from([unclaimed.recv().await.unwrap(), unclaimed.recv().await.unwrap()]);
    assert_eq!(Vec::from_iter(found), ["rolling back", "running"]);
    assert!(agent.shutdown(Duration::from_secs(60)).await);
    assert_eq!((journal.runs().await.unwrap(), shop.calls().len()), (before, 0));
}
