//! The tools that most tests share. The fixtures hold their names and arguments, so those must stay.

// Some have `retry` and no `effect` on purpose.
#![allow(deprecated)]

use anyhow::Result;
use resilience::{Context, Effect, Tool, ToolBuilder, Toolbox, Verdict, toolbox, tools};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::world::World;

pub(crate) const ORDER: &str = r#"{"order": "A-17"}"#;
pub(crate) const OTHER_ORDER: &str = r#"{"order": "B-4"}"#;
pub(crate) const ALICE: &str = r#"{"to": "alice"}"#;
pub(crate) const BOB: &str = r#"{"to": "bob"}"#;
pub(crate) const EMAIL: &str = r#"{"text": "It has shipped."}"#;
pub(crate) const EMAIL_REWORDED: &str = r#"{"text": "It is on its way."}"#;
pub(crate) const LISBON: &str = r#"{"city": "Lisbon"}"#;
pub(crate) const QUERY: &str = r#"{"query": "returns"}"#;

struct Shop(World);

pub(crate) fn shop(world: &World) -> Toolbox {
    toolbox![Shop(world.clone())]
}

#[tools]
impl Shop {
    /// Charge the customer for an order.
    #[tool(effect = write, key = order, timeout = "5s", verify = Self::find_charge, compensate = Self::void_charge)]
    async fn charge(&self, order: String) -> Result<String> {
        Ok(self.0.request(format!("charge {order}")).await?)
    }

    async fn find_charge(&self, order: String) -> Result<Option<String>> {
        Ok(self.0.look_up(&format!("charge {order}"))?)
    }

    async fn void_charge(&self, order: String) -> Result<String> {
        Ok(self.0.request(format!("undo charge {order}")).await?)
    }

    /// Send somebody a voucher.
    #[tool(effect = write, timeout = "5s", verify = Self::find_voucher, compensate = Self::void_voucher)]
    async fn send(&self, to: String) -> Result<String> {
        Ok(self.0.request(format!("send {to}")).await?)
    }

    async fn find_voucher(&self, to: String) -> Result<Option<String>> {
        Ok(self.0.look_up(&format!("send {to}"))?)
    }

    async fn void_voucher(&self, to: String) -> Result<String> {
        Ok(self.0.request(format!("undo send {to}")).await?)
    }

    /// Order one of an article.
    #[tool(effect = write, retry = 3, timeout = "5s", verify = Self::find_order)]
    async fn place_order(&self, sku: String) -> Result<String> {
        Ok(self.0.request(format!("order {sku}")).await?)
    }

    async fn find_order(&self, sku: String) -> Result<Option<String>> {
        Ok(self.0.look_up(&format!("order {sku}"))?)
    }

    /// Pay an order back.
    #[tool(effect = write, approval)]
    async fn refund(&self, order: String) -> Result<String> {
        Ok(self.0.request(format!("refund {order}")).await?)
    }

    /// Reserve the stock for an order. The warehouse takes an idempotency key.
    #[tool(effect = idempotent, timeout = "5s")]
    async fn reserve(&self, order: String, context: Context) -> Result<String> {
        Ok(self.0.request(format!("reserve {order} under {}", context.idempotency_key())).await?)
    }

    /// Write to the customer.
    #[tool]
    async fn send_email(&self, text: String) -> Result<String> {
        Ok(self.0.request(format!("email {text}")).await?)
    }

    /// Book a room.
    #[tool(retry = 3, timeout = "5s", on_error = recover)]
    async fn hotel_booking(&self, city: String) -> Result<String> {
        Ok(self.0.request(format!("room {city}")).await?)
    }

    /// Run a cargo command.
    #[tool(retry = 3, timeout = "5s", on_error = recover)]
    async fn cargo(&self, command: String) -> Result<String> {
        Ok(self.0.request(format!("cargo {command}")).await?)
    }

    /// Buy the postage for an order.
    #[tool(retry = 3, timeout = "5s", on_error = recover)]
    async fn generate_label(&self, order: String) -> Result<String> {
        Ok(self.0.request(format!("label {order}")).await?)
    }

    /// Search the manual.
    #[tool(retry = 3, timeout = "5s", on_error = recover)]
    async fn search_docs(&self, query: String) -> Result<String> {
        Ok(self.0.request(format!("search {query}")).await?)
    }

    /// Read this much of the log.
    #[tool(effect = read)]
    async fn read_log(&self, bytes: usize) -> String {
        "ok\n".repeat(bytes / 3)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Payment {
    order: String,
}

/// A way to pay for an order, with a `verify`, from which to build chains of fallbacks.
pub(crate) fn payment(world: &World, name: &'static str) -> ToolBuilder {
    let (paying, looking) = (world.clone(), world.clone());
    let pay = move |Payment { order }, _| {
        let world = paying.clone();
        async move { world.request(format!("{name} {order}")).await }
    };
    let find = move |Payment { order }, _| {
        std::future::ready(looking.look_up(&format!("{name} {order}")).map(Verdict::from))
    };
    Tool::builder(name, "Pay for an order.", pay).effect(Effect::Write).verify(find)
}

pub(crate) fn keyed_payment(world: &World, name: &'static str) -> ToolBuilder {
    payment(world, name).key(["order"])
}
