use std::time::Duration;

use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Effect, Signal, ToolError, Undo, Verdict};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{Fixture, broken, column, tool, working};

/// A repair, a retry and a fallback; a write that is verified; an hour's pause; and a rollback.
async fn eventful() -> Fixture {
    let fixture = Fixture::new().await;
    let slow = tool("backup", Effect::Read, async |_, _| {
        sleep(Duration::from_millis(300)).await;
        Ok("found".to_owned())
    });
    let schema = json!({"type": "object", "properties": {"limit": {"type": "integer"}}});
    let search =
        broken("search", Effect::Read).schema(schema).retry(1).fallback(slow.build().unwrap());
    let charge = broken("charge", Effect::Write)
        .verify(async |_: Value, _| Ok(Verdict::Happened("receipt".to_owned())))
        .compensate(async |_: Value, _, _: Undo<String>| Ok(()));
    let run = fixture.runner([search, charge]).start().id("r1").await.unwrap();
    assert!(run.call("search", r#"{"limit": "3"}"#).await.unwrap().is_success());
    assert!(run.call("charge", "{}").await.unwrap().is_success());
    sleep(Duration::from_secs(3600)).await;
    run.rollback().await.unwrap();
    fixture
}

#[tokio::test(start_paused = true)]
async fn json_and_text_tell_all_that_happened() {
    let fixture = eventful().await;
    let shown = fixture.json(&["show", "r1"]);
    let steps = &shown["steps"];
    assert_eq!(column(steps, "name"), json!(["search", "charge", "charge"]));
    assert_eq!(column(steps, "outcome"), json!(["fallback", "recovered", "undone"]));
    let kinds = |step: usize| column(&steps[step]["events"], "kind");
    assert_eq!(kinds(0), json!(["repair", "failure", "wait", "failure", "fallback", "attempt"]));
    assert_eq!(kinds(1), json!(["failure", "verification", "verification"]));
    assert_eq!(kinds(2), json!(["rollback", "rollback"]));
    assert_eq!(steps[0]["events"][5]["duration_ms"], 300.0);

    let text = fixture.text(&["show", "r1"]);
    for words in
        ["rolled back", "connection reset", "falling back to backup", "it happened", "undone"]
    {
        assert!(text.contains(words), "no `{words}` in {text}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_page_has_every_mark_and_needs_nothing_else() {
    let page = eventful().await.text(&["show", "r1", "--html"]);
    let timeline = page.split("class=\"legend\"").next().unwrap();
    for mark in ["attempt", "failure", "wait", "repair", "fallback", "verification", "rollback"] {
        assert!(timeline.contains(&format!("<i class=\"{mark}")), "no {mark}");
    }
    assert!(page.contains("idle for 1h"));
    for absent in ["<script", "<link", "src=", "href=", "url(", "@import", "NaN"] {
        assert!(!page.contains(absent), "{absent}");
    }
}

#[tokio::test]
async fn text_from_anywhere_stays_text() {
    const ODD: &str =
        "\"'></title></pre><img src=x>\u{1b}[2J\u{9b}1m\u{7f}\u{202e}\u{2066}\u{e0041}\r\n\tFORGED";
    let fixture = Fixture::new().await;
    let arguments = json!({"text": ODD}).to_string();
    let tools = fixture.runner([
        tool("echo", Effect::Read, async |_, _| Ok(ODD.to_owned())),
        tool("fail", Effect::Write, async |_, _| Err(ToolError::new(Signal::Unknown, ODD))),
        working("hold", Effect::Write).approval(),
    ]);
    let reply = ["echo", ODD, "fail", "hold"]
        .into_iter()
        .fold(Reply::text(ODD), |reply, name| reply.and_call(name, &arguments));
    let agent = Agent::builder(ScriptedModel::new([reply]).named(ODD));
    let agent =
        agent.tools(tools.tools().clone()).journal(fixture.journal.clone()).build().unwrap();
    agent.run(ODD).id(ODD).scope(ODD).await.unwrap_err();
    let step = fixture.json(&["approvals"])[0]["step"].to_string();

    let page = fixture.text(&["show", ODD, "--html"]);
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img"));
    assert_eq!(fixture.json(&["show", ODD])["steps"][1]["text"], ODD);
    let mut outputs = vec![page.replace(['\n', '\t'], "")];
    for words in [&["runs"][..], &["show", ODD], &["doubts"], &["approvals"], &["stats"]] {
        outputs.extend([fixture.text(words), fixture.text(&[words, &["--json"]].concat())]);
    }
    outputs.push(fixture.text(&["approve", ODD, &step]));
    let refusal = fixture.command(&["approve", ODD, &step]).output().unwrap().stderr;
    outputs.push(String::from_utf8(refusal).unwrap());
    for output in outputs {
        assert!(output.contains("FORGED"), "{output}");
        let steers =
            ['\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}', '\u{2066}', '\u{e0041}', '\r', '\t'];
        assert!(!output.contains(steers), "{output:?}");
        assert!(!output.lines().any(|line| line.trim_start().starts_with("FORGED")), "{output}");
    }
}
