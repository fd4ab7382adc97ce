//! Serves a toolbox over MCP: on stdio, or on loopback HTTP if a port is given.
//!
//! `cargo run --example mcp_server --features mcp -- 8000`

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use resilience::mcp::{Server, progress};
use resilience::{Signal, ToolError, tool, toolbox};
use schemars::JsonSchema;
use serde::Serialize;

static RECEIPTS: AtomicU32 = AtomicU32::new(0);

/// The price of a product, in cents.
#[tool(effect = read, retry = 2)]
async fn get_price(
    product: String,
    #[schemars(range(min = 1, max = 99))] quantity: u32,
) -> Result<u32, ToolError> {
    match product.as_str() {
        "tea" => Ok(450 * quantity),
        _ => Err(ToolError::new(Signal::NotFound, "The shop sells only tea.")),
    }
}

/// Charge the customer for an order.
#[tool(effect = write, key = order_id)]
async fn charge(order_id: String, amount_cents: u32) -> Result<String, ToolError> {
    let receipt = RECEIPTS.fetch_add(1, SeqCst) + 1;
    Ok(format!("Receipt {receipt}: {amount_cents} cents for order {order_id}."))
}

/// Ship an order. This takes a second.
#[tool(effect = write, key = order_id)]
async fn ship(order_id: String) -> Result<String, ToolError> {
    for done in 0..4 {
        progress(done.into(), Some(4.0)).await;
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(format!("Order {order_id} is on its way."))
}

/// Clients get its schema as the tool's `outputSchema`.
#[derive(Serialize, JsonSchema)]
struct Refund {
    order_id: String,
    days_to_arrive: u32,
}

/// Refund an order. The client's user is asked first.
#[tool(effect = write, approval)]
async fn refund(order_id: String) -> Result<Refund, ToolError> {
    Ok(Refund { order_id, days_to_arrive: 3 })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server = Server::new(toolbox![get_price, charge, ship, refund]).named("tea-shop", "1.0.0");
    match std::env::args().nth(1) {
        Some(port) => server.http(port.parse()?).await?,
        None => server.stdio().await?,
    }
    Ok(())
}
