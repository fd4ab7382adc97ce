#![allow(unused_variables)]

use resilience::tool;

#[tool(description = "d", effect = read, fallback = lookup::lookup)]
async fn other_parameters(word: u32) -> String {
    String::new()
}

#[tool(description = "d", effect = read, fallback = lookup::lookup)]
async fn other_result(word: &str) {}

#[tool(description = "d", effect = write, compensate = lookup::lookup)]
async fn other_compensation(count: u32) {}

#[tool(description = "d", effect = write, verify = lookup::lookup)]
async fn other_answer(word: String) {}

fn main() {}
