use resilience::{tool, toolbox};

#[tool(description = "d", retyr = 3, backoff(start = "1s"))]
async fn misspelled() {}

#[tool(description = "d", breaker(threshold = 3))]
async fn unknown_part() {}

#[tool(description = "d", retry = 1, retry = 2, effect = read)]
async fn repeated() {}

#[tool(description = "d", retry = "3", timeout = 5, effect = "read", hedge = "1s")]
async fn malformed() {}

#[tool(description = "d", retry = 3 timeout = "5s", "approval", deadline: "9s")]
async fn punctuation() {}

#[tool(description = "d", effect = reed, on_error = recovr, retry = 1, retry_on = [transent])]
async fn unknown_words() {}

#[tool(description = "d", timeout = "5 parsecs", rate_limit = "10")]
async fn bad_text() {}

#[tool(description = "d", timeout = "0s", concurrency = 0, breaker(failures = 0))]
async fn zeros() {}

#[tool(description = "d", timeout = "10s", deadline = "5s")]
async fn deadline_below_timeout() {}

#[tool(description = "d", retry = 1, backoff(start = "2s", cap = "1s"))]
async fn low_cap() {}

#[tool(description = "d", backoff(start = "1s"), retry_on = [timeout])]
async fn without_retry() {}

#[tool(description = "d", fallback_on = [quota], slow = "1s", settle = "1s")]
async fn without_companions() {}

#[tool(description = "d", retry = 1, retry_on = [transient, auth])]
async fn permanent_signal() {}

#[tool]
async fn no_description() {}

#[tool(description = "d", name = "weather.get")]
async fn dotted_name() {}

// Each function is still there, and is still a tool.
fn main() {
    let _ = async { misspelled().await };
    let _ = toolbox![misspelled, malformed, no_description, dotted_name];
}
