#![allow(unused_variables)]

use resilience::{tool, tools};

mod other {
    use resilience::tool;

    #[tool(description = "d", effect = read)]
    pub async fn takes_number(id: u32) {}

    #[tool(description = "d", effect = read)]
    pub async fn returns_number(query: String) -> u32 {
        0
    }

    #[tool(description = "d", effect = read)]
    pub async fn renames(text: String) {}

    #[tool(description = "d", effect = write)]
    pub async fn writes(query: String) {}

    #[tool(description = "d", effect = read, approval)]
    pub async fn guarded(query: String) {}

    #[tool(description = "d", effect = read)]
    pub async fn twin(query: String) {}

    pub async fn plain(query: String) {}
}

#[tool(description = "d", effect = read, fallback = [other::takes_number])]
async fn other_parameters(query: String) {}

#[tool(description = "d", effect = read, fallback = [other::returns_number])]
async fn other_result(query: String) {}

#[tool(description = "d", effect = read, fallback = [other::renames])]
async fn other_names(query: String) {}

#[tool(description = "d", effect = read, fallback = [other::writes, other::guarded])]
async fn broken_promises(query: String) {}

#[tool(description = "d", effect = read, fallback = other::twin)]
async fn twin(query: String) {}

#[tool(description = "d", effect = read, fallback = other::plain)]
async fn not_a_tool(query: String) {}

struct Shop;

#[tools]
impl Shop {
    #[tool(description = "d", effect = read, fallback = [Self::unmarked, Self::restock])]
    async fn stock(&self) {}

    #[tool(description = "d", effect = write)]
    async fn restock(&self) {}

    async fn unmarked(&self) {}
}

fn main() {}
