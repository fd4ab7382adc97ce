//! The journal in PostgreSQL. The tests that need a server are ignored, and `.ci/postgres` runs them.

mod command;
mod connecting;
mod network;
#[cfg(unix)]
mod replicas;
mod restarts;

use std::sync::{Arc, Mutex};

use resilience::{Effect, Id, Journal, Run, Runner, Tool, Toolbox, postgres};
use serde_json::{Value, json};

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run .ci/postgres"))
}

/// The URL of a schema that no other test uses.
fn fresh(variable: &str) -> String {
    format!("{}?schema=Test-{}", setting(variable), Id::random())
}

async fn connect(url: &str) -> Journal {
    postgres::connect(url).await.unwrap()
}

/// Notes the order of each call that runs.
#[derive(Clone, Default)]
struct Shop(Arc<Mutex<Vec<u64>>>);

impl Shop {
    fn runner(&self, journal: Journal) -> Runner {
        let tool = |name, effect| {
            let shop = self.clone();
            let function = move |arguments: Value, _| {
                shop.0.lock().unwrap().extend(arguments["order"].as_u64());
                async { Ok("done") }
            };
            let schema =
                json!({"properties": {"order": {"type": "integer"}}, "required": ["order"]});
            Tool::builder(name, "Works on an order.", function).schema(schema).effect(effect)
        };
        let tools = [
            tool("look", Effect::Read),
            tool("charge", Effect::Write).key(["order"]),
            tool("refund", Effect::Write).approval(),
        ];
        Runner::new(Toolbox::new(tools.map(|tool| tool.build().unwrap())).unwrap())
            .with_journal(journal)
    }

    fn sorted(&self) -> Vec<u64> {
        let mut orders = self.0.lock().unwrap().clone();
        orders.sort_unstable();
        orders
    }
}

async fn call(run: &Run, tool: &str, order: u64) {
    let outcome = run.call(tool, &json!({"order": order}).to_string()).await.unwrap();
    assert!(outcome.is_success(), "{outcome:?}");
}
