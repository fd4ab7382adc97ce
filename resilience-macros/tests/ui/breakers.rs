use resilience::tool;

#[tool(description = "d", breaker(by_host = ulr))]
async fn misspelled(url: String) -> String {
    url
}

#[tool(description = "d", breaker(by = url, by_host = url))]
async fn split_twice(url: String) -> String {
    url
}

#[tool(description = "d", breaker(percent = 101))]
async fn more_than_all(url: String) -> String {
    url
}

fn main() {}
