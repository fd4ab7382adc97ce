use std::time::Duration;

use resilience::{Effect, Outcome, Runner, Signal, Stop, ToolError, Undo};
use serde_json::{Value, json};

use crate::{Fixture, broken, column, tool, working};

async fn charge(runner: &Runner, run: &str) -> Result<Outcome, Stop> {
    runner.start().id(run).scope("ada").await?.call("charge", r#"{"order":7}"#).await
}

async fn doubt() -> (Fixture, Runner, String) {
    let fixture = Fixture::new().await;
    let runner = fixture.runner([broken("charge", Effect::Write)]);
    let write = charge(&runner, "r1").await.unwrap().doubt().unwrap().to_string();
    let mended = fixture.runner([working("charge", Effect::Write)]);
    (fixture, mended, write)
}

#[tokio::test]
async fn a_repeat_gets_the_result_of_a_write_that_happened() {
    let big = r#"{"receipt": 123456789012345678901234567890}"#;
    for (typed, result) in [(big, big), (r#" "sent" "#, "sent"), ("-1", "-1"), ("null", "null")] {
        let (fixture, mended, write) = doubt().await;
        let listed = &fixture.json(&["doubts"])[0];
        assert_eq!([&listed["id"], &listed["tool"], &listed["run"]], [&write, "charge", "r1"]);
        assert!(fixture.text(&["doubts"]).contains(r#"{"order":7}"#));

        assert_eq!(
            fixture.json(&["settle", &write, "happened", "--result", typed])["happened"],
            true
        );
        assert_eq!(fixture.json(&["doubts"]), json!([]));
        assert_eq!(charge(&mended, "r2").await.unwrap().text().lines().last(), Some(result));
    }
}

#[tokio::test]
async fn a_write_that_did_not_happen_may_run_again() {
    let (fixture, mended, write) = doubt().await;
    fixture.text(&["settle", &format!(" {}\r", write[..8].to_uppercase()), "Did-Not-Happen"]);
    assert_eq!(charge(&mended, "r2").await.unwrap().text(), "done");
    fixture.fails(&["settle", &write, "did-not-happen"], 1, "is in doubt");
}

#[tokio::test]
async fn an_unclear_finding_settles_nothing() {
    let (fixture, _, write) = doubt().await;
    fixture.fails(&["settle", &write, "happened"], 1, "--result");
    fixture.fails(&["settle", &write, "happened", "--result", "{receipt: 1}"], 2, "not JSON");
    fixture.fails(&["settle", &write, "did-not-happen", "--result", "1"], 1, "has no `--result`");
    fixture.fails(&["settle", &write, "maybe"], 2, "did-not-happen");
    fixture.fails(&["settle", "", "did-not-happen"], 1, "no write");
    assert_eq!(column(&fixture.json(&["doubts"]), "id"), json!([write]));
}

#[tokio::test]
async fn a_compensation_is_settled_without_a_result() {
    let fixture = Fixture::new().await;
    let refund = async |_: Value, _, _: Undo<String>| Err(ToolError::new(Signal::Unknown, "lost"));
    let run =
        fixture.runner([working("charge", Effect::Write).compensate(refund)]).start().id("r1");
    let run = run.await.unwrap();
    assert!(run.call("charge", "{}").await.unwrap().is_success());
    let write = run.rollback().await.unwrap().doubts[0].id.to_string();

    assert_eq!(fixture.json(&["settle", &write, "happened"])["compensation"], true);
    assert_eq!(fixture.json(&["show", "r1"])["writes"][0]["state"], "undone");
}

#[tokio::test]
async fn a_resumed_run_obeys_the_decision() {
    let fixture = Fixture::new().await;
    let runner = fixture.runner([working("charge", Effect::Write).approval()]);
    for run in ["order-12", "order-34"] {
        assert!(matches!(charge(&runner, run).await, Err(Stop::Approval(_))));
    }
    let waiting = fixture.json(&["approvals"]);
    assert_eq!(column(&waiting, "run"), json!(["order-12", "order-34"]));
    assert!(fixture.text(&["approvals"]).contains(r#"charge  {"order":7}"#));
    let step = &waiting[0]["step"].to_string();

    fixture.fails(&["approve", "order-1", step], 1, "there is no run `order-1`");
    fixture.fails(&["approve", "order-12", "99"], 1, "does not await a decision");
    assert_eq!(fixture.json(&["approve", "order-12", step])["approved"], true);
    fixture.fails(&["deny", "order-12", step], 1, "does not await a decision");
    fixture.text(&["deny", "order-34", step, "--reason", "Too much."]);

    assert_eq!(fixture.json(&["approvals"]), json!([]));
    assert_eq!(charge(&runner, "order-12").await.unwrap().text(), "done");
    assert!(charge(&runner, "order-34").await.unwrap().text().ends_with("Too much."));
}

#[tokio::test]
async fn an_edit_is_checked_and_the_record_says_who_decided() {
    let fixture = Fixture::new().await;
    let echo = tool("charge", Effect::Write, async |arguments, _| Ok(arguments.to_string()));
    let schema = json!({"type": "object", "properties": {"order": {"type": "integer"}}});
    let runner = fixture
        .runner([echo.schema(schema).approval().approval_expires(Duration::from_secs(3600))]);
    charge(&runner, "r1").await.unwrap_err();
    let waiting = &fixture.json(&["approvals"])[0];
    assert!(fixture.text(&["approvals"]).contains(waiting["expires"].as_str().unwrap()));
    let step = &waiting["step"].to_string();

    fixture.fails(&["approve", "r1", step, "--edit", "{order: 8}"], 2, "not JSON");
    fixture.fails(&["approve", "r1", step, "--edit", r#"{"order":"x"}"#], 1, "does not fit");
    let decided = fixture.json(&["approve", "r1", step, "--edit", r#"{"order":8}"#, "--by", "ana"]);
    assert_eq!(decided["arguments"], r#"{"order":8}"#);
    assert_eq!(charge(&runner, "r1").await.unwrap().value::<String>().unwrap(), r#"{"order":8}"#);

    let row = &fixture.json(&["show", "r1"])["steps"][1];
    assert_eq!([&row["outcome"], &row["decided_by"]], ["edited", "ana"]);
    assert!(fixture.text(&["show", "r1"]).contains("edited and approved by ana"));
}

#[tokio::test]
async fn a_request_that_has_expired_is_neither_listed_nor_approved() {
    let fixture = Fixture::new().await;
    let brief =
        working("charge", Effect::Write).approval().approval_expires(Duration::from_micros(1));
    let runner = fixture.runner([brief]);
    let Err(Stop::Approval(request)) = charge(&runner, "r1").await else { panic!("it ran") };
    assert_eq!(fixture.json(&["approvals"]), json!([]));
    fixture.fails(&["approve", "r1", &request.step.to_string()], 1, "expired");
    assert!(charge(&runner, "r1").await.unwrap().text().contains("expired"));
    assert_eq!(
        column(&fixture.json(&["show", "r1"])["steps"], "outcome"),
        json!(["asked", "expired"])
    );
}

#[tokio::test]
async fn prune_deletes_only_old_runs_that_are_over() {
    let (fixture, runner, _) = doubt().await;
    runner.start().id("r2").await.unwrap().finish().await.unwrap();
    for age in ["30d", "30 Days", " 1.5H ", "1h30m", "6months", "5min", "9999 years"] {
        assert_eq!(fixture.json(&["prune", "--older-than", age]), json!({"pruned": 0}), "{age}");
    }
    for (age, cause) in
        [("6m", "6min or 6months"), ("6 M", "6months"), ("30", "30d"), ("1,5h", "30d")]
    {
        fixture.fails(&["prune", "--older-than", age], 2, cause);
    }
    fixture.fails(&["prune"], 2, "--older-than");
    assert_eq!(fixture.text(&["prune", "--older-than", "0s"]), "Deleted 1 run.\n");
    assert_eq!(column(&fixture.json(&["runs"]), "id"), json!(["r1"]));
}

#[tokio::test]
async fn close_ends_a_run_so_that_it_can_be_pruned() {
    let (fixture, runner, _) = doubt().await;
    let run = runner.start().id("r2").await.unwrap();
    fixture.fails(&["close", "r2"], 1, "driven elsewhere");
    drop(run);
    runner.journal().flush().await.unwrap();
    assert_eq!(fixture.json(&["close", "r2"]), json!({"closed": "r2", "standing": 0, "doubts": 0}));
    assert_eq!(column(&fixture.json(&["runs", "--status", "closed"]), "id"), json!(["r2"]));
    assert_eq!(fixture.text(&["prune", "--older-than", "0s"]), "Deleted 1 run.\n");
}
