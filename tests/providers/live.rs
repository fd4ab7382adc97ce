//! Whole runs against a real server that speaks the OpenAI and Anthropic protocols.
//!
//! They need `MODEL`, and the key and base URL of both clients in the environment.

use std::env;
use std::sync::mpsc;

use resilience::model::{Message, Model};
use resilience::providers::{Anthropic, Client, OpenAi};
use resilience::{Agent, AgentBuilder, Answer, Degraded, EventKind, tool, toolbox};
use tokio::net::TcpSocket;

/// Get the temperature in a city.
#[tool(effect = read)]
async fn get_temperature(city: String) -> String {
    format!("37 degrees in {city}")
}

fn model_name() -> String {
    env::var("MODEL").expect("MODEL is not set")
}

fn brief<P>(client: Client<P>) -> Client<P> {
    client.temperature(0.0).max_tokens(60)
}

fn openai() -> OpenAi {
    brief(OpenAi::from_env(model_name()).unwrap())
}

fn anthropic() -> Anthropic {
    brief(Anthropic::from_env(model_name()).unwrap())
}

async fn round_trip(agent: AgentBuilder, is_streamed: bool) -> Answer {
    let agent = agent.tools(toolbox![get_temperature]).max_steps(3).build().unwrap();
    let (sender, pieces) = mpsc::channel();
    let task =
        agent.run("What is the temperature in Oslo?").on_event(move |event| match &event.kind {
            EventKind::Text(piece) => sender.send(piece.clone()).unwrap(),
            _ => println!("{event}"),
        });
    let answer = if is_streamed { task.stream() } else { task }.await.unwrap();
    let pieces = Vec::from_iter(pieces.try_iter());
    println!("{:?} in {} pieces, {:?}", answer.output, pieces.len(), answer.usage);

    let is_the_reading =
        |message: &Message| matches!(message, Message::Tool(r) if r.text == "37 degrees in Oslo");
    assert!(answer.conversation.messages.iter().any(is_the_reading));
    assert!(answer.output.contains("37"));
    assert!(answer.usage.input_tokens > 0 && answer.usage.output_tokens > 0);
    assert_eq!(pieces.len() > 1 && pieces.concat().ends_with(&answer.output), is_streamed);
    answer
}

async fn falls_back<P>(primary: Client<P>, fallback: impl Model)
where
    Client<P>: Model,
{
    // A port that is bound but not listening refuses connections, and nobody else can take it.
    let dead = TcpSocket::new_v4().unwrap();
    dead.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let primary = primary.base_url(format!("http://{}", dead.local_addr().unwrap())).unwrap();
    let answer = round_trip(Agent::builder(primary).fallback(fallback), false).await;
    assert_eq!(answer.degraded, Some(Degraded::Fallback(model_name())));
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn openai_finishes_a_round_trip_whole_and_streamed() {
    round_trip(Agent::builder(openai()), false).await;
    round_trip(Agent::builder(openai()), true).await;
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn responses_finishes_a_round_trip_whole_and_streamed() {
    round_trip(Agent::builder(openai().responses()), false).await;
    round_trip(Agent::builder(openai().responses()), true).await;
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn anthropic_finishes_a_round_trip_whole_and_streamed() {
    round_trip(Agent::builder(anthropic()), false).await;
    round_trip(Agent::builder(anthropic()), true).await;
}

#[tokio::test]
#[ignore = "needs a real model"]
async fn a_run_falls_back_from_a_dead_port_to_the_other_protocol() {
    falls_back(OpenAi::new("dead", "none").unwrap(), anthropic()).await;
    falls_back(Anthropic::new("dead", "none").unwrap(), openai()).await;
}
