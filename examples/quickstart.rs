//! An agent meets four common failures. It needs no key: `cargo run --example quickstart`

use std::sync::atomic::{AtomicBool, Ordering};

use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Classify, ToolError, tool, toolbox};

#[derive(Debug, thiserror::Error, Classify)]
enum WeatherError {
    #[error("no city is named {0}")]
    #[classify(not_found, hint = "Use the city's English name.")]
    UnknownCity(String),
    #[error("503 Service Unavailable: the weather service is restarting")]
    #[classify(transient)]
    Restarting,
}

static RESTARTING: AtomicBool = AtomicBool::new(true);

/// Forecast for a city.
#[tool(effect = read, retry = 3, timeout = "5s")]
async fn get_weather(
    /// The city's name.
    #[schemars(length(min = 1))]
    city: String,
    #[schemars(range(min = 1, max = 14))] days: Option<u8>,
) -> Result<String, WeatherError> {
    if RESTARTING.swap(false, Ordering::Relaxed) {
        return Err(WeatherError::Restarting);
    }
    match city.as_str() {
        "Paris" | "Lisbon" | "Oslo" => {
            Ok(format!("{city}: dry for the next {} days", days.unwrap_or(3)))
        }
        _ => Err(WeatherError::UnknownCity(city)),
    }
}

/// Storm warnings for a city.
#[tool(effect = read, retry = 3)]
async fn get_warnings(city: String) -> Result<Vec<String>, ToolError> {
    let reply = format!("bad key in https://warnings.example/v1?city={city}&api_key=sk-live-4f9a");
    Err(ToolError::from_http(401, &Default::default(), &reply))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("The model here is scripted: it makes these mistakes on purpose. The rest is real.");
    let scenes = [
        (
            "A 503 is retried",
            vec![
                Reply::call("get_weather", r#"{"city": "Paris", "days": "3"}"#),
                Reply::text("Paris stays dry."),
            ],
        ),
        (
            "Wrong arguments go back to the model, which corrects them",
            vec![
                Reply::call("get_weather", r#"{"town": "Lisbon", "days": 30}"#),
                Reply::call("get_weather", r#"{"city": "Lisbon", "days": 14}"#),
                Reply::text("Lisbon stays dry for two weeks."),
            ],
        ),
        (
            "An invented tool name is recovered from",
            vec![
                Reply::call("fetch_weather", r#"{"city": "Oslo"}"#),
                Reply::call("get_weather", r#"{"city": "Oslo"}"#),
                Reply::text("Oslo stays dry."),
            ],
        ),
        (
            "A bad credential ends the run at once",
            vec![Reply::call("get_warnings", r#"{"city": "Oslo"}"#)],
        ),
    ];

    for (number, (title, script)) in (1..).zip(scenes) {
        println!("\n{number}. {title}");
        let agent = Agent::builder(ScriptedModel::new(script))
            .tools(toolbox![get_weather, get_warnings])
            .build()?;
        let task = agent.run("What will the weather be?").on_event(|event| {
            if event.name != "scripted" {
                println!("   {event}");
            }
        });
        match task.await {
            Ok(answer) => println!("   Answer: {}", answer.output),
            Err(stopped) => println!("   Stopped: {stopped}"),
        }
    }
    Ok(())
}
