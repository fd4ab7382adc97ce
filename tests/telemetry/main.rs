//! What `tracing` and `metrics` are told.

mod capture;
#[cfg(feature = "metrics")]
mod measurements;
mod privacy;
mod spans;

use std::time::Duration;

use resilience::model::{Reply, ScriptedModel, Usage};
use resilience::{Context, Signal, ToolError, Toolbox, tool, toolbox};

/// Fails once.
#[tool(effect = read, retry = 1)]
async fn weather(context: Context, city: String, days: Option<u8>) -> Result<String, ToolError> {
    tokio::time::sleep(Duration::from_millis(250)).await;
    tracing::info!("the tool's own event");
    match (context.attempt(), city.as_str()) {
        (_, "Atlantis") => Err(ToolError::new(Signal::NotFound, format!("{city} has sunk"))),
        (1, _) => {
            Err(ToolError::new(Signal::Transient, "https://ada:hunter22@weather.test is down"))
        }
        _ => Ok(format!("{} days of drizzle in {city}", days.unwrap_or(1))),
    }
}

/// Never works.
#[tool(effect = read, breaker, fallback = mirror)]
async fn origin() -> Result<String, ToolError> {
    Err(ToolError::new(Signal::Transient, "down"))
}

/// Always works.
#[tool(effect = read)]
async fn mirror() -> String {
    "mirrored".to_owned()
}

/// Fails in the author's own words.
#[tool(effect = read)]
async fn grumble(about: String) -> Result<(), String> {
    Err(format!("I dislike {about}"))
}

fn tools() -> Toolbox {
    toolbox![weather, origin, grumble]
}

/// Asks for the weather in Oslo, and answers.
fn forecaster() -> ScriptedModel {
    let usage = Usage::new(10, 2);
    let replies = [Reply::call("weather", r#"{"city": "Oslo"}"#), Reply::text("Take an umbrella.")];
    ScriptedModel::new(replies.map(|reply| Reply { usage, ..reply })).named("small")
}

fn broken(signal: Signal) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| Err(ToolError::new(signal, "no luck"))).named("large")
}
