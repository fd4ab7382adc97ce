//! A model loop of your own, on async-openai. It takes from `resilience` only the schemas and a run.
//!
//! `OPENAI_API_KEY=... MODEL=... cargo run -p own-loop`
//! The model has to call tools in chat completions. `OPENAI_BASE_URL` chooses another server.

use anyhow::{Context as _, bail};
use async_openai::Client;
use async_openai::types::chat::{
    ChatCompletionMessageToolCalls, ChatCompletionRequestAssistantMessage,
    ChatCompletionRequestToolMessage, ChatCompletionRequestUserMessage,
    CreateChatCompletionRequest,
};
use resilience::{Context, Dialect, Runner, Signal, ToolError, tool, toolbox};

const MAX_TURNS: usize = 8;

/// The weather in a city.
#[tool(effect = read, retry = 2)]
async fn get_weather(city: String, context: Context) -> Result<String, ToolError> {
    match context.attempt() {
        1 => Err(ToolError::new(Signal::Transient, "the weather service is restarting")),
        _ => Ok(format!("It is 21 degrees and sunny in {city}.")),
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // async-openai retries a 429 or a 5xx three times by itself, and `run.step` never does, so the
    // two do not stack. Count those retries if you call this client from a tool that has `retry`.
    let client = Client::new();
    let tools = toolbox![get_weather];
    let schemas = tools.definitions().iter().map(|tool| tool.export(Dialect::OpenAi)).collect();
    let mut request = CreateChatCompletionRequest {
        model: std::env::var("MODEL").context("MODEL is not set")?,
        messages: vec![
            ChatCompletionRequestUserMessage::from("What is the weather in Paris?").into(),
        ],
        tools: Some(serde_json::from_value(schemas)?),
        ..Default::default()
    };

    // With a journal on disk and an `id`, the same code resumes after a crash.
    let run = Runner::new(tools).start().on_event(|event| println!("  {event}")).await?;
    for _ in 0..MAX_TURNS {
        let response = run.step("chat", client.chat().create(request.clone())).await?;
        let reply = response.choices.into_iter().next().context("the reply is empty")?.message;
        let calls = reply.tool_calls.unwrap_or_default();
        if calls.is_empty() {
            println!("{}", reply.content.unwrap_or_default());
            println!("Writes in doubt: {}", run.finish().await?.doubts.len());
            return Ok(());
        }
        let turn = ChatCompletionRequestAssistantMessage {
            content: reply.content.map(Into::into),
            tool_calls: Some(calls.clone()),
            ..Default::default()
        };
        request.messages.push(turn.into());
        for call in calls {
            let ChatCompletionMessageToolCalls::Function(call) = call else {
                bail!("the model called a kind of tool that it was not offered");
            };
            let outcome = run.call(&call.function.name, &call.function.arguments).await?;
            let content = outcome.into_text().into();
            let result = ChatCompletionRequestToolMessage { tool_call_id: call.id, content };
            request.messages.push(result.into());
        }
    }
    bail!("there is no answer after {MAX_TURNS} turns")
}
