//! An attribute sets what the builder sets.

use std::time::Duration;

use resilience::{
    Backoff, BreakerOptions, Context, Effect, Hold, Rate, Signal, Tool, ToolBuilder, ToolError,
    tool,
};

fn builder(name: &str) -> ToolBuilder {
    Tool::builder(name, "d", |_: serde_json::Map<String, serde_json::Value>, _: Context| async {
        Ok::<_, ToolError>(())
    })
}

#[track_caller]
fn assert_same(declared: Tool, built: &ToolBuilder) {
    assert_eq!(format!("{:?}", declared.configure()), format!("{built:?}"));
}

#[test]
fn every_plain_option_reaches_the_tool() {
    #[tool(
        name = "renamed",
        description = "d",
        effect = read,
        retry = 3,
        retry_on = [transient, rate_limit],
        backoff(start = "1s", cap = "1min", jitter = false),
        timeout = "1.5s",
        deadline = "1h 30min",
        stale = "2days",
        fallback_on = quota,
        breaker(failures = 2, cooldown = "9s", shared = "api"),
        concurrency = 8,
        rate_limit = "5/10s",
        hedge = "300ms",
        slow = "700ms",
        key = [a, r#type],
        approval,
        max_output = 1_000,
        repair = false,
    )]
    async fn everything(#[serde(rename = "A")] a: u8, r#type: u8) -> u8 {
        a + r#type
    }

    let seconds = Duration::from_secs;
    let built = builder("renamed")
        .effect(Effect::Read)
        .retry(3)
        .retry_on([Signal::Transient, Signal::RateLimit])
        .backoff(Backoff { start: seconds(1), cap: seconds(60), jitter: false })
        .timeout(Duration::from_millis(1500))
        .deadline(seconds(5400))
        .stale(seconds(172_800))
        .fallback_on([Signal::Quota])
        .breaker(BreakerOptions { failures: 2, cooldown: seconds(9), shared: Some("api".into()) })
        .concurrency(8)
        .rate_limit(Rate { calls: 5, per: seconds(10) })
        .hedge(Duration::from_millis(300))
        .slow(Duration::from_millis(700))
        .key(["A", "type"])
        .approval()
        .max_output(1000)
        .repair(false);
    assert_same(Tool::of(everything), &built);
}

#[test]
fn short_forms_take_the_defaults() {
    #[tool(description = "d", timeout = none, breaker, retry = 1, backoff(start = "1min"))]
    #[allow(deprecated)]
    async fn r#loop() {}

    let minute = Duration::from_mins(1);
    let backoff = Backoff { start: minute, cap: minute, ..Backoff::default() };
    let built = builder("loop").timeout(None).breaker(BreakerOptions::default()).retry(1);
    assert_same(Tool::of(r#loop), &built.backoff(backoff));
}

#[test]
fn hold_reaches_the_tool_and_may_stand_beside_a_key_that_can_be_left_out() {
    type Id = Option<u8>;

    #[tool(description = "d", hold = none)]
    async fn shell() {}

    #[tool(description = "d", hold = tool, key = [a, b, c])]
    async fn keyed(a: Option<&str>, b: Id, #[serde(default)] c: u8) -> bool {
        a.is_some() || b == Some(c)
    }

    assert_same(Tool::of(shell), &builder("shell").hold(Hold::None));
    assert_same(Tool::of(keyed), &builder("keyed").hold(Hold::Tool).key(["a", "b", "c"]));
}
