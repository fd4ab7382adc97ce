// The warnings are denied, since a case must fail to compile.
#![deny(deprecated)]

use resilience::{tool, toolbox, tools};

#[tool(description = "d", retry = 3)]
async fn hotel_booking() {}

#[tool(description = "d", retry = 3, name = "order_status")]
async fn get_order() {}

struct Shop;

#[tools]
impl Shop {
    #[tool(description = "d", retry = 3)]
    async fn generate_label(&self) {}

    #[tool(description = "d", retry = 3)]
    #[allow(deprecated)]
    async fn allowed(&self) {}

    #[tool(description = "d", retry = 3)]
    async fn get_stock(&self) {}
}

#[tool(description = "d", retry = 3, effect = raed)]
async fn has_only_its_mistake() {}

fn main() {
    let _ = toolbox![hotel_booking, get_order, Shop];
}
