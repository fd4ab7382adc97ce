//! Our tools in a rig agent, and then rig's model in our agent.
//!
//! `OPENAI_API_KEY=... MODEL=... cargo run --example rig_agent --features rig`
//! `OPENAI_BASE_URL` chooses another server.

use anyhow::Context as _;
use resilience::rig::{AgentBuilderExt, Provider, SharedRun};
use resilience::{Agent, Context, Runner, Signal, ToolError, register_secret, tool, toolbox};
use rig_agent::AgentBuilder;
use rig_core::providers::openai::OpenAI;

/// The weather in a city.
#[tool(effect = read, retry = 2)]
async fn get_weather(city: String, context: Context) -> Result<String, ToolError> {
    match context.attempt() {
        1 => Err(ToolError::new(Signal::Transient, "the weather service is restarting")),
        _ => Ok(format!("It is 21 degrees and sunny in {city}.")),
    }
}

const QUESTION: &str = "What is the weather in Paris?";

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    register_secret(std::env::var("OPENAI_API_KEY").unwrap_or_default());
    let name = std::env::var("MODEL").context("MODEL is not set")?;
    let model = OpenAI::from_env()?.completion(name).erase();
    let tools = toolbox![get_weather];

    // One agent serves everyone, and each task gets a run of its own.
    let agent = AgentBuilder::new(model.clone()).toolbox(&tools).default_max_turns(5).build();
    let runner = Runner::new(tools.clone());
    let run = SharedRun::new(runner.start().on_event(|event| println!("  {event}")).await?);
    let response = agent.prompt(QUESTION).tool_context(run.context()).await?;
    println!("rig's agent: {}", response.output());
    println!("Writes in doubt: {}", run.finish().await?.doubts.len());

    let agent = Agent::builder(Provider::new(model)).tools(tools).build()?;
    let answer = agent.run(QUESTION).on_event(|event| println!("  {event}")).await?;
    println!("Our agent: {}", answer.output);
    Ok(())
}
