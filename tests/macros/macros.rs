//! What `#[tool]`, `#[tools]` and `toolbox!` make of code that compiles.
//!
//! The lints are strict here, because an expansion must cause no warning in a strict crate.
#![deny(warnings, clippy::pedantic)]

mod crates;
mod derives;
mod hooks;
mod methods;
mod neighbours;
mod options;
mod parameters;
mod paths;
mod plain;
mod results;
mod rules;
mod typed;

use resilience::Toolbox;
use serde_json::Value;

/// The text of a call that must succeed.
async fn answer(tools: &Toolbox, name: &str, arguments: &str) -> String {
    let outcome = tools.call(name, arguments).await;
    assert!(outcome.is_success(), "{name}({arguments}): {}", outcome.text());
    outcome.text().to_owned()
}

/// The text of a call that must fail.
async fn feedback(tools: &Toolbox, name: &str, arguments: &str) -> String {
    let outcome = tools.call(name, arguments).await;
    assert!(!outcome.is_success(), "{name}({arguments}): {}", outcome.text());
    outcome.text().to_owned()
}

fn names(tools: &Toolbox) -> Vec<&str> {
    tools.tools().map(resilience::Tool::name).collect()
}

fn schema(tools: &Toolbox) -> &Value {
    &tools.definitions()[0].schema
}
