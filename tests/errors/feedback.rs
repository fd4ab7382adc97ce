use std::time::Duration;
use std::{fmt, io};

use resilience::Signal::{self, *};
use resilience::ToolError;
use serde_json::json;

#[test]
fn own_text_is_read_under_three_signals() {
    for &signal in Signal::ALL {
        let error = ToolError::new(signal, "shard 7").with_hint("Ask again.");
        let is_read = matches!(signal, InvalidInput | NotFound | Rejected);
        assert_eq!(error.feedback().contains("shard 7"), is_read, "{signal}");
        assert!(error.feedback().ends_with(". Ask again."));
        assert_eq!(error.to_string(), "shard 7");
    }
}

#[test]
fn a_new_signal_reveals_only_plain_unclassified_text() {
    let reveals =
        |signal, text| ToolError::new(signal, text).with_signal(NotFound).feedback() == text;
    assert!(reveals(Unknown, "no such city"));
    assert!(!reveals(Unknown, "404 for url (http://10.0.0.7/x)"));
    assert!(!reveals(Unknown, "upstream said: <html>gone</html>"));
    assert!(!reveals(Transient, "shard 7 is down"));
}

#[test]
fn a_new_signal_settles_no_doubt() {
    assert!(ToolError::new(Unknown, "").with_signal(Rejected).proves_refusal());
    assert!(!ToolError::new(Timeout, "").with_signal(Rejected).proves_refusal());
    assert!(
        !ToolError::from(io::Error::from(io::ErrorKind::NotFound))
            .with_signal(Rejected)
            .proves_refusal()
    );
    assert!(ToolError::new(Transient, "").refused().with_signal(Unknown).proves_refusal());
}

#[test]
fn long_text_leaves_room_for_the_hint_and_the_wait() {
    let error = ToolError::new(Rejected, "é ".repeat(500_000))
        .with_hint("Ask for less.")
        .with_retry_after(Duration::from_millis(1200));
    assert!(error.feedback().len() <= 100_200 && error.to_string().len() <= 4096);
    assert!(error.feedback().ends_with("é. Ask for less. Wait 2 seconds before trying again."));
    assert!(ToolError::new(Rejected, "x".repeat(100_000)).feedback().starts_with("xxx"));
}

#[test]
fn a_failing_display_does_not_panic() {
    assert_eq!(ToolError::new(Bug, fmt::from_fn(|_| Err(fmt::Error))).to_string(), "bug");
}

#[test]
fn the_record_serialises() {
    let error = ToolError::new(RateLimit, "").with_retry_after(Duration::from_secs(2));
    assert_eq!(
        json!(error.record()),
        json!({"signal": "rate_limit", "severity": "warning", "suggested_action": "wait", "wait_ms": 2000, "retryable": true})
    );
    assert_eq!(json!(ToolError::new(Auth, "").record())["suggested_action"], "stop");
}

#[test]
fn an_error_is_one_pointer_wide() {
    assert_eq!(size_of::<Result<(), ToolError>>(), size_of::<usize>());
}
