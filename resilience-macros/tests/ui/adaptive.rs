use resilience::tool;

#[tool(description = "d", effect = read)]
async fn backup() {}

#[tool(description = "d", effect = write, timeout = auto)]
async fn timed_write() {}

#[tool(description = "d", timeout = auto)]
async fn book_flight() {}

#[tool(description = "d", effect = idempotent, hedge = auto)]
async fn hedged_write() {}

#[tool(description = "d", effect = read, timeout = auto(min = "5s", max = "1s"))]
async fn crossed_bounds() {}

#[tool(description = "d", effect = read, timeout = auto(mx = "1s"))]
async fn unknown_bound() {}

#[tool(description = "d", effect = read, route)]
async fn alone() {}

#[tool(description = "d", effect = read, route = qualty, fallback = [backup])]
async fn unknown_route() {}

fn main() {}
