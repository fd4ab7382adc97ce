//! Logs an agent's run through `tracing`, and shows its progress from typed events.
//!
//! `cargo run --example telemetry`. Add `-- --content` to log arguments and results too.

use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Context, EventKind, Signal, ToolError, tool, toolbox};

/// Forecast for a city.
#[tool(retry = 3)]
async fn get_weather(context: Context, city: String, days: u8) -> Result<String, ToolError> {
    if context.attempt() == 1 {
        return Err(ToolError::new(Signal::Transient, "the weather service is restarting"));
    }
    Ok(format!("{days} days of sun in {city}"))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    resilience::telemetry::record_content(std::env::args().any(|word| word == "--content"));

    let model = ScriptedModel::new([
        Reply::call("get_weather", r#"{"city": "Paris", "days": "3"}"#),
        Reply::text("Leave the umbrella at home."),
    ]);
    let agent = Agent::builder(model).tools(toolbox![get_weather]).build()?;
    let task = agent.run("Will it rain in Paris?").id("forecast-1").on_event(|event| {
        if matches!(event.kind, EventKind::Called { .. } | EventKind::Waiting { .. }) {
            println!("{event}");
        }
    });
    println!("{}", task.await?.output);
    Ok(())
}
