//! An agent and a workflow on Temporal. Start a server with `temporal server start-dev`, and then:
//! `cargo run --example temporal --features temporal`
//!
//! The worker and the client share a process here. They need share only the task queue's name.

use resilience::model::{Message, Reply, ScriptedModel};
use resilience::temporal::{Client, Worker};
use resilience::{Agent, CallError, Decision, Host, Run, Stop, tool, toolbox};

/// What an order cost, in cents.
#[tool(effect = read, retry = 3)]
async fn look_up(order_id: String) -> u64 {
    1_250 * order_id.len() as u64
}

/// Pay money back to the customer.
#[tool(effect = write, key = order_id, approval)]
async fn refund(order_id: String, cents: u64) -> String {
    format!("Refunded {cents} cents for {order_id}.")
}

/// The same function runs in memory and on SQLite.
async fn refund_order<H: Host>(run: &Run<H>, order_id: String) -> Result<String, CallError> {
    let cents = run.invoke(look_up, order_id.clone()).await?;
    run.invoke(refund, (order_id, cents)).await
}

/// Any worker may be asked for any step, so this script goes by the conversation.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| match request.messages.last() {
        Some(Message::Tool(result)) => Ok(Reply::text(format!("It cost {} cents.", result.text))),
        _ => Ok(Reply::call("look_up", r#"{"order_id": "A-17"}"#)),
    })
}

async fn use_the_pool(client: &Client) -> anyhow::Result<()> {
    let run = client.start("support", "What did order A-17 cost?").await?;
    println!("The agent says: {}", run.answer::<String>().await?.output);

    let run = client.start("refund", "A-17").await?;
    if let Err(CallError::Stopped(Stop::Approval(approval))) = run.output::<String>().await {
        println!("Approving {}({})", approval.tool, approval.arguments);
        run.decide(&approval, Decision::Approve).await?;
    }
    println!("The workflow says: {}", run.output::<String>().await?);
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let address = std::env::var("TEMPORAL_ADDRESS").unwrap_or_else(|_| "localhost:7233".to_owned());
    let client = Client::connect(&format!("http://{address}"), "shop").await?;
    let worker = Worker::new(&client)
        .agent("support", Agent::builder(model()).tools(toolbox![look_up]).build()?)
        .workflow("refund", toolbox![look_up, refund], refund_order)
        .on_event(|_, event| println!("   {event}"));

    let mut used = Ok(());
    worker.run_until(async { used = use_the_pool(&client).await }).await?;
    used
}
