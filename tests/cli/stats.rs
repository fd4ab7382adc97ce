use std::time::Duration;

use resilience::adaptive::Routing;
use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Effect, Signal, ToolBuilder, ToolError};
use serde_json::{Value, json};

use crate::{Fixture, broken, column, tool, working};

/// Calls `tool` with `n` from 1 to `calls`.
async fn history(tool: ToolBuilder, calls: u64) -> Fixture {
    let fixture = Fixture::new().await;
    let run = fixture.runner([tool.name("probe")]).start().await.unwrap();
    for n in 1..=calls {
        let _ = run.call("probe", &json!({"n": n}).to_string()).await.unwrap();
    }
    fixture
}

fn n(arguments: &Value) -> u64 {
    arguments["n"].as_u64().unwrap()
}

#[tokio::test(start_paused = true)]
async fn percentiles_and_the_timeout_follow_the_latencies() {
    let slower = tool("probe", Effect::Read, async |arguments, _| {
        tokio::time::sleep(Duration::from_millis(20 * n(&arguments))).await;
        Ok(String::new())
    });
    let fixture = history(slower, 100).await;
    let stats = &fixture.json(&["stats"])["tools"][0];
    assert_eq!([&stats["p50_ms"], &stats["p95_ms"], &stats["p99_ms"]], [1000.0, 1900.0, 1980.0]);
    assert_eq!(stats["timeout_ms"]["suggested"], 6000.0);
    assert_eq!(stats["retries"]["suggested"], 0);
    let text = fixture.text(&["stats"]);
    assert!(text.contains("100.0%") && text.contains(r#"timeout = "6s""#), "{text}");
    assert!(text.contains("#[tool(effect = read, timeout = auto)]"), "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_heavy_tail_gets_a_hedge_and_a_write_gets_nothing_that_it_refuses() {
    for (effect, attribute) in [
        (Effect::Read, r#"#[tool(effect = read, timeout = auto(max = "120s"), hedge = auto)]"#),
        (Effect::Write, r#"#[tool(effect = write, timeout = "30s")]"#),
    ] {
        let straggling = tool("probe", effect, async |arguments, _| {
            let seconds = if n(&arguments).is_multiple_of(20) { 10 } else { 1 };
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            Ok(String::new())
        });
        assert_eq!(history(straggling, 100).await.json(&["stats"])["tools"][0]["paste"], attribute);
    }
}

#[tokio::test(start_paused = true)]
async fn a_routed_call_counts_for_the_tool_that_got_it_and_the_timeline_says_why() {
    let backup = working("backup", Effect::Read).build().unwrap();
    let routed = broken("probe", Effect::Read).fallback(backup).route(Routing::Latency);
    let fixture = history(routed, 40).await;
    let tools = &fixture.json(&["stats"])["tools"];
    assert_eq!(column(tools, "success_rate"), json!([1.0, 0.0]));
    assert!(tools[0]["calls"] == 40 && tools[1]["calls"].as_u64() < Some(15), "{tools}");
    let run = fixture.json(&["runs"])[0]["id"].as_str().unwrap().to_owned();
    let timeline = fixture.text(&["show", &run]);
    assert!(timeline.contains("chose backup (it fails least)"), "{timeline}");
}

#[tokio::test(start_paused = true)]
async fn retries_follow_what_retries_achieved() {
    // Every fifth call fails at first, and every 25th fails twice.
    let flaky = tool("probe", Effect::Read, async |arguments, context| {
        let failures: u32 =
            [5, 25].iter().map(|nth| u32::from(n(&arguments).is_multiple_of(*nth))).sum();
        let fails = context.attempt() <= failures;
        if fails { Err(ToolError::new(Signal::Transient, "busy")) } else { Ok(String::new()) }
    });
    let stats = &history(flaky.retry(1), 100).await.json(&["stats"])["tools"][0];
    assert_eq!(
        (&stats["success_rate"], &stats["signals"]),
        (&json!(0.96), &json!({"transient": 24}))
    );
    // 21/102 × (5/22)² is just over 1%.
    assert_eq!(stats["retries"]["suggested"], 3);

    let stats =
        &history(broken("probe", Effect::Read).retry(1), 20).await.json(&["stats"])["tools"][0];
    assert_eq!(stats["retries"]["suggested"], Value::Null);
    assert!(stats["retries"]["reason"].as_str().unwrap().contains("fallback"));
}

#[tokio::test(start_paused = true)]
async fn a_short_history_suggests_nothing_and_a_write_needs_verify() {
    let text = history(working("probe", Effect::Write), 19).await.text(&["stats"]);
    assert_eq!(text.matches("too little data: 19").count(), 2, "{text}");
    let text = history(working("probe", Effect::Write), 20).await.text(&["stats"]);
    assert!(text.contains("retry = 1") && text.contains("needs `verify`"), "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_fallback_hides_no_failure_and_a_made_up_name_gets_no_row() {
    let fixture = Fixture::new().await;
    let search =
        broken("search", Effect::Read).fallback(working("backup", Effect::Read).build().unwrap());
    let down =
        ScriptedModel::from_fn(|_| Err(ToolError::new(Signal::Quota, "spent"))).named("large");
    let script = [Reply::call("search", "{}").and_call("made_up", "{}"), Reply::text("Done.")];
    let agent = Agent::builder(down).fallback(ScriptedModel::new(script).named("small"));
    let agent =
        agent.tools(fixture.runner([search]).tools().clone()).journal(fixture.journal.clone());
    agent.build().unwrap().run("Search.").await.unwrap();

    let stats = fixture.json(&["stats"]);
    assert_eq!(column(&stats["tools"], "name"), json!(["backup", "search"]));
    assert_eq!(column(&stats["tools"], "success_rate"), json!([1.0, 0.0]));
    assert_eq!(column(&stats["models"], "calls"), json!([1, 2]));
    assert_eq!(column(&stats["models"], "signals"), json!([{"quota": 1}, {}]));
    assert_eq!(stats["stray_calls"], 1);
}
