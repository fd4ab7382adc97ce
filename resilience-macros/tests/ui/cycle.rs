use resilience::tool;

#[tool(description = "d", effect = read, fallback = second)]
async fn first() {}

#[tool(description = "d", effect = read, fallback = first)]
async fn second() {}

fn main() {}
