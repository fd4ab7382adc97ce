//! Fault injection and replay, on a paused clock.

mod conversations;
mod desk;
mod endings;
mod faults;
mod growth;
mod map;
mod refusals;
mod replay;
mod stores;

use std::sync::{Arc, Mutex};

use resilience::{Effect, Tool, ToolBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Order {
    order: u32,
}

/// Makes tools, and remembers the orders that any of them ran for.
#[derive(Clone, Default)]
struct Shop(Arc<Mutex<Vec<u32>>>);

impl Shop {
    fn tool(&self, name: &str, effect: Effect) -> ToolBuilder {
        let shop = self.clone();
        let function = move |Order { order }, _| {
            shop.0.lock().unwrap().push(order);
            async move { Ok(format!("order {order}")) }
        };
        Tool::builder(name, "Works on an order.", function).effect(effect)
    }

    fn ran(&self) -> Vec<u32> {
        self.0.lock().unwrap().clone()
    }
}

fn order(order: u32) -> String {
    format!(r#"{{"order": {order}}}"#)
}
