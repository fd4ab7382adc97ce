use std::time::{Duration, Instant};

use resilience::{Signal, ToolError};

use crate::reply;

const DATE: (&str, &str) = ("date", "Tue, 03 Nov 2026 10:00:00 GMT");

fn wait_ms(status: u16, headers: &[(&str, &str)], body: &str) -> Option<u64> {
    reply(status, headers, body).record().wait_ms
}

#[test]
fn in_headers() {
    for (header, expected) in [
        (("retry-after", "1.5"), Some(1500)),
        (("retry-after", "0"), Some(0)),
        (("retry-after", "Tue, 03 Nov 2026 09:00:00 GMT"), Some(0)),
        (("retry-after", "-5"), None),
        (("retry-after", "NaN"), None),
        (("retry-after", "soon"), None),
        (("retry-after", "18446744073709551615s 1000000000ns"), None),
        (("x-ratelimit-reset-tokens", "6m0s"), Some(360_000)),
        (("anthropic-ratelimit-requests-reset", "2026-11-03T10:01:12Z"), Some(72_000)),
        (("ratelimit-reset", "7"), Some(7000)),
        (("x-ratelimit-reset", "1793700050000"), Some(50_000)),
        (("x-ratelimit-reset", "1e300"), None),
    ] {
        assert_eq!(wait_ms(429, &[DATE, header], ""), expected, "{header:?}");
    }
}

#[test]
fn only_a_limit_that_is_used_up_sets_the_wait() {
    let headers = [
        ("x-ratelimit-remaining-requests", "0"),
        ("x-ratelimit-reset-requests", "1.57s"),
        ("x-ratelimit-remaining-tokens", "900"),
        ("x-ratelimit-reset-tokens", "50s"),
    ];
    assert_eq!(wait_ms(429, &headers, ""), Some(1570));
    assert_eq!(wait_ms(429, &headers, r#"{"error": {"type": "tokens"}}"#), Some(50_000));
    assert_eq!(wait_ms(500, &headers, ""), None);
}

#[test]
fn in_bodies() {
    for (body, expected) in [
        ("Please try again in 644ms. Visit our site.", Some(644)),
        ("Please try again in 9m38.016s.", Some(578_016)),
        ("Please retry after 86400 seconds. 5 more requests were dropped.", Some(86_400_000)),
        ("Please retry in 26.510837129s.", Some(26_511)),
        ("Wait about 1 minute and 30 seconds before retrying", Some(90_000)),
        ("Try again in 250 milliseconds", Some(250)),
        (r#"{"retry_after_ms": 250}"#, Some(250)),
        (r#"{"error": {"message": "Slow down"}, "retry_after": 4}"#, Some(4000)),
        ("Try again in a moment", None),
        ("Try again in -5 seconds", None),
        (r#"{"message": "Slow down", "retry_after": 0.25}"#, Some(250)),
    ] {
        assert_eq!(wait_ms(429, &[], body), expected, "{body}");
    }
}

#[test]
fn an_absurd_wait_can_be_added_to_a_clock() {
    let stated = ToolError::new(Signal::RateLimit, "").with_retry_after(Duration::MAX);
    for error in [stated, reply(429, &[("retry-after", "1e300")], "")] {
        assert!(Instant::now().checked_add(error.retry_after().unwrap()).is_some());
    }
}
