//! The timeline of a run with sub-agents.

use std::time::Duration;

use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Decision, Effect, Stop, Toolbox};
use serde_json::json;
use tokio::time::sleep;

use crate::{Fixture, column, working};

#[tokio::test(start_paused = true)]
async fn the_steps_of_a_sub_agent_stand_under_its_task() -> anyhow::Result<()> {
    let fixture = Fixture::new().await;
    let calling = |name: &'static str, calls: Reply| {
        let model = ScriptedModel::from_fn(move |request| {
            Ok(if request.messages.len() == 1 { calls.clone() } else { Reply::text("Done.") })
        });
        Agent::builder(model.named(name))
    };
    let task = json!({"task": "Go."});
    let tools = Toolbox::new([working("refund", Effect::Write).approval().build()?])?;
    let billing = calling("clerk", Reply::call("refund", "{}")).tools(tools).build()?;
    let reader = Agent::builder(ScriptedModel::from_fn(|_| Ok(Reply::text("Read.")))).build()?;
    let agent =
        calling("lead", Reply::call("read", &task).and_call("read", &task).and_call("bill", &task))
            .sub_agent("read", "Reads.", reader)
            .sub_agent("bill", "Bills.", billing)
            .journal(fixture.journal.clone())
            .build()?;

    let stopped = agent.run("Refund it.").id("r1").await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    assert_eq!(fixture.json(&["show", "r1"])["steps"][5]["outcome"], "unfinished");
    sleep(Duration::from_secs(3600)).await;
    agent.journal().decide(approval, Decision::Approve).await?;
    agent.resume("r1").await?;

    let steps = &fixture.json(&["show", "r1"])["steps"];
    let names = column(steps, "name");
    assert_eq!(
        names.as_array().unwrap()[..7],
        ["lead", "read", "scripted", "read", "scripted", "bill", "clerk"]
    );
    for task in [1, 3, 5] {
        assert_eq!(
            (&steps[task + 1]["parent"], &steps[task]["outcome"]),
            (&steps[task]["step"], &json!("ok"))
        );
    }
    assert_eq!(steps[5]["duration_ms"], 3_600_000.0);
    let text = fixture.text(&["show", "r1"]);
    assert!(text.contains("│ refund") && !text.contains("│ bill"), "{text}");
    let page = fixture.text(&["show", "r1", "--html"]);
    assert!(page.contains("class=\"nested\"") && page.contains("idle for 1h"));
    Ok(())
}
