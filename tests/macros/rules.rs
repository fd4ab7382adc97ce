//! The rules that take too many cases for the compiler, tried through the builder that shares them.

use std::time::Duration;

use resilience::{Rate, Tool, ToolError};
use serde_json::json;

fn named(name: &str) -> Result<Tool, resilience::BuildError> {
    Tool::from_schema(name, "d", json!({"type": "object"}), |_| async { Ok::<_, ToolError>(()) })
}

#[test]
fn retry_asks_for_an_effect_when_a_word_of_the_name_writes() {
    let asks = |name| named(name).unwrap().configure().retry(1).build().is_err();
    for name in [
        "send_email",
        "sendEmail",
        "HTTPPost",
        "runSQLQuery",
        "place-order",
        "get_or_create_user",
        "email_customer",
        "fetch_and_email",
        "mark_as_read",
        "open_ticket",
        "check_out",
        "top_up",
        "turnOffLights",
        "charge2",
        "SHELL",
    ] {
        assert!(asks(name), "{name}");
    }
    for name in [
        "get_weather",
        "get_order",
        "read_file",
        "order_lookup",
        "list_books",
        "sender_of",
        "runtime",
        "top_stories",
        "postcode",
        "_",
    ] {
        assert!(!asks(name), "{name}");
    }
}

#[test]
fn a_name_must_suit_every_provider() {
    for name in ["a", "_a-1", &"a".repeat(64)] {
        assert!(named(name).is_ok(), "{name}");
    }
    for name in ["", "1a", "-a", "a.b", "a b", "météo", &"a".repeat(65)] {
        assert!(named(name).is_err(), "{name}");
    }
}

#[test]
fn a_rate_is_calls_per_period() {
    for (text, calls, seconds) in
        [("10/s", 10, 1), ("100/min", 100, 60), ("5 / 10s", 5, 10), ("2/hour", 2, 3600)]
    {
        assert_eq!(text.parse(), Ok(Rate { calls, per: Duration::from_secs(seconds) }));
    }
    for text in ["", "10", "/s", "10/", "-1/s", "1.5/s", "10/parsec", "10/5"] {
        assert!(text.parse::<Rate>().unwrap_err().to_string().contains("10/s"), "{text}");
    }
}
