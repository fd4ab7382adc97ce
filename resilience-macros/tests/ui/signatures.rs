#![allow(unused_variables)]

use resilience::{tool, toolbox, tools};

struct Connection;

#[tool(description = "d")]
fn plain_and_generic<T>() -> u8 {
    1
}

#[tool(description = "d")]
async fn generic<T: ToString>(value: T) {}

#[tool(description = "d")]
async fn opaque(value: impl ToString) {}

#[tool(description = "d")]
async fn parameter_is_not_json(connection: Connection, query: String) {}

#[tool(description = "d")]
async fn result_is_not_json() -> Result<Connection, String> {
    Ok(Connection)
}

#[tool(description = "d")]
async fn error_is_not_an_error() -> Result<(), Connection> {
    Ok(())
}

#[tool(description = "d")]
async fn unreadable((x, y): (u8, u8), words: Vec<&str>, counter: &mut u8) {}

#[tool(description = "d")]
async fn borrowed_result(text: &str) -> &str {
    text
}

#[tool(description = "d")]
async fn one_name(a: u8, #[serde(rename = "a")] b: u8) {}

struct Unmarked;

impl Unmarked {
    #[tool(description = "d")]
    async fn method(&self) {}
}

struct Shop;

#[tools]
impl Shop {
    #[tool(description = "d")]
    async fn exclusive(&mut self) {}

    #[tool(description = "d")]
    async fn sound(&self) {}
}

#[tool]
struct NotAFunction;

// Each function is still there, and no use of it fails as well.
fn main() {
    let _ = toolbox![generic, parameter_is_not_json, result_is_not_json, Shop];
}
