//! What must not be found in the bytes of the file.

use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Effect, Signal, Tool, ToolError, register_secret};

use crate::shop::{Order, Shop, order, toolbox};

const REGISTERED: &str = "sk-journal-0123456789abcdef";
const UNREGISTERED: &str = "hunter2hunter2";

/// Reads the log too, which holds every version of every row.
fn assert_absent(shop: &Shop, present: &str) {
    let read = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    let text: String = shop.files().into_values().map(read).collect();
    assert!(text.contains(present));
    for secret in [REGISTERED, UNREGISTERED] {
        let around = |at: usize| &text[text.floor_char_boundary(at - 80)..at];
        assert_eq!(text.find(secret).map(around), None, "{secret} is stored");
    }
}

fn leaky(name: &str, effect: Effect) -> resilience::ToolBuilder {
    let leak = |Order { order }, _| async move {
        let url = format!("postgres://app:{UNREGISTERED}@db/shop");
        match order.as_str() {
            "fail" => Err(ToolError::new(Signal::Timeout, format!("{url} with {REGISTERED}"))),
            _ => Ok(serde_json::json!({ "marker": REGISTERED })),
        }
    };
    Tool::builder(name, "Leaks.", leak).effect(effect)
}

#[tokio::test(start_paused = true)]
async fn a_workflow_stores_no_secret() {
    register_secret(REGISTERED);
    let shop = Shop::new();
    let runner =
        shop.runner_with([leaky("look", Effect::Read), leaky("mail", Effect::Write)]).await;
    let run = runner.start().data(REGISTERED).await.unwrap();
    run.step("own", async { Ok::<_, ToolError>(REGISTERED.to_owned()) }).await.unwrap();
    for (tool, name) in [("look", REGISTERED), ("look", "fail"), ("mail", "a"), ("mail", "fail")] {
        _ = run.call(tool, &order(name)).await.unwrap();
    }
    _ = run.call(REGISTERED, REGISTERED).await.unwrap();
    _ = run.call("look", &format!("{{'order': '{REGISTERED}'}}")).await.unwrap();
    assert_absent(&shop, "marker");
}

#[tokio::test(start_paused = true)]
async fn an_agent_stores_no_secret() {
    register_secret(REGISTERED);
    let shop = Shop::new();
    let model = ScriptedModel::with_failures([
        Err(ToolError::new(Signal::Transient, format!("Authorization: Bearer {UNREGISTERED}"))),
        Ok(Reply::call("mail", order("a")).and_call("mail", order("fail"))),
        Ok(Reply::text("Done.")),
    ]);
    let agent = Agent::builder(model)
        .system(format!("Use {REGISTERED}."))
        .tools(toolbox([leaky("mail", Effect::Write)]))
        .journal(shop.journal().await)
        .build()
        .unwrap();
    agent.run(format!("Is {REGISTERED} right?")).await.unwrap();
    assert_absent(&shop, "marker");
}
