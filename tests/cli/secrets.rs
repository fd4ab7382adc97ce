use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Effect, Signal, ToolError, Toolbox};

use crate::{Fixture, tool};

const ENV: &str = "DB_PASSWORD=swordfish";

#[tokio::test(start_paused = true)]
async fn no_command_prints_a_recognised_secret() {
    let fixture = Fixture::new().await;
    let tools = [
        tool("read", Effect::Read, async |_, _| Ok(ENV.to_owned())),
        tool("rotate", Effect::Write, async |_, _| Ok(ENV.to_owned())),
        tool("deploy", Effect::Write, async |_, _| Err(ToolError::new(Signal::Timeout, ENV))),
    ];
    let tools = Toolbox::new(tools.map(|tool| tool.build().unwrap())).unwrap();
    let calls = ["read", "rotate", "deploy"].map(|name| Reply::call(name, "{}"));
    let model = ScriptedModel::new(calls.into_iter().chain([Reply::text(ENV)]));
    let agent =
        Agent::builder(model).tools(tools).journal(fixture.journal.clone()).build().unwrap();
    agent.run(ENV).id("r1").await.unwrap();

    for words in [
        &["show", "r1"][..],
        &["show", "r1", "--json"],
        &["show", "r1", "--html"],
        &["doubts", "--json"],
        &["runs", "--json"],
    ] {
        assert!(fixture.text(words).contains("DB_PASSWORD=[redacted"), "{words:?}");
        assert!(!fixture.text(words).contains("sword"), "{words:?}");
    }
    for command in ["runs", "doubts", "stats"] {
        assert!(!fixture.text(&[command]).contains("sword"), "{command}");
    }
}
