//! Kinds of response beyond the samples.

use resilience::Signal::*;
use resilience::ToolError;
use serde_json::json;

use crate::{random_text, reply};

fn message(text: &str) -> String {
    json!({"error": {"message": text}}).to_string()
}

#[test]
fn codes_outrank_statuses() {
    for (status, error, signal) in [
        (429, json!({"code": "project_spend_limit_exceeded"}), Quota),
        (429, json!({"code": "organization_usage_limit_exceeded"}), Quota),
        (
            429,
            json!({"type": "rate_limit_error", "details": {"error_code": "contract_spend_limit_reached"}}),
            Quota,
        ),
        (500, json!({"code": 500, "type": "exceed_context_size_error"}), ContextOverflow),
        (403, json!({"errors": [{"reason": "userRateLimitExceeded"}]}), RateLimit),
        (403, json!({"errors": [{"reason": "dailyLimitExceeded"}]}), Quota),
        (400, json!({"__type": "com.amazon.coral#ThrottlingException"}), RateLimit),
        (400, json!("invalid_client"), Auth),
        (400, json!("invalid_grant"), Auth),
        (429, json!({"details": [{"violations": [{"quotaValue": "0"}]}]}), Quota),
        (
            400,
            json!({"metadata": {"raw": r#"{"error":{"code":"context_length_exceeded"}}"#}}),
            ContextOverflow,
        ),
        (401, json!({"type": "invalid_request_error"}), Auth),
    ] {
        assert_eq!(
            reply(status, &[], &json!({"error": error}).to_string()).signal(),
            signal,
            "{error}"
        );
    }
    assert_eq!(reply(403, &[], "<Error><Code>InvalidAccessKeyId</Code></Error>").signal(), Auth);
}

#[test]
fn wording_corrects_misleading_statuses() {
    for (status, text, signal) in [
        (400, "You have reached your specified API usage limits.", Quota),
        (
            429,
            "Quota exceeded for metric: free_tier_requests, limit: 0\nPlease retry in 5s.",
            Quota,
        ),
        (429, "Rate limit reached on tokens per day (TPD). Try again in 9m38.016s.", Quota),
        (429, "The limit is 60 per minute and 1000 per day.", RateLimit),
        (429, "Rate limit reached. Add a payment method at example.com/billing.", RateLimit),
        (429, "Request too large for alder-2 on tokens per min (TPM).", ContextOverflow),
        (400, "input length and `max_tokens` exceed context limit: 9 + 9 > 10", ContextOverflow),
        (400, "Please reduce the length of the messages or completion.", ContextOverflow),
        (500, "the request exceeds the available context size", ContextOverflow),
        (400, "Your credit balance has run out.", Quota),
        (429, "Your project has exceeded its monthly spending cap.", Quota),
        (429, "you've reached your weekly usage limit", Quota),
        (400, "However, the model's context length is only 8192 tokens", ContextOverflow),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096", ContextOverflow),
        (400, "Input tokens exceed the configured limit of 272000 tokens", ContextOverflow),
        (400, "API key expired. Please renew the API key.", Auth),
        (403, "You have exceeded a secondary rate limit.", RateLimit),
        (402, "Your card was declined.", Rejected),
    ] {
        assert_eq!(reply(status, &[], &message(text)).signal(), signal, "{text}");
    }
}

#[test]
fn a_mention_is_not_a_meaning() {
    for text in [
        "timeout must be positive",
        "no quota is named `daily`",
        "rate limit exceeded is not a valid alert name",
        "field `key`: invalid api key format",
        "the billing address is unauthorized, or the context is too long",
        "order 503 is overloaded; try again in 5 seconds",
    ] {
        for (status, signal) in [(400, InvalidInput), (404, NotFound), (422, InvalidInput)] {
            for body in [
                text.to_owned(),
                message(text),
                json!({"code": "timeout", "detail": text}).to_string(),
            ] {
                let error = reply(status, &[], &body);
                assert_eq!((error.signal(), error.retry_after()), (signal, None), "{body}");
                assert!(error.feedback().contains(text));
            }
        }
    }
}

#[test]
fn headers_change_the_verdict() {
    assert_eq!(reply(402, &[("retry-after", "3")], "").signal(), RateLimit);
    assert!(reply(409, &[("x-should-retry", "true")], "").is_retryable());
    assert!(
        !reply(429, &[("x-should-retry", "true")], r#"{"code":"insufficient_quota"}"#)
            .is_retryable()
    );
    assert!(!reply(501, &[], "").is_retryable());
}

#[test]
fn only_a_clear_refusal_is_proof() {
    for status in [400, 401, 402, 403, 404, 409, 422, 429] {
        assert!(reply(status, &[], "").proves_refusal(), "{status}");
    }
    for status in [200, 302, 408, 424, 499, 500, 502, 503, 504, 524, 529] {
        assert!(!reply(status, &[], "").proves_refusal(), "{status}");
    }
    for code in ["rate_limit_exceeded", "insufficient_quota", "card_declined", "invalid_api_key"] {
        assert!(!reply(502, &[], &json!({"code": code}).to_string()).proves_refusal(), "{code}");
    }
    assert!(reply(503, &[("retry-after", "9")], "Maintenance in progress").proves_refusal());
    assert!(!reply(409, &[], "A request with this key is still running.").proves_refusal());
    assert!(!reply(409, &[], r#"{"code":"idempotency_key_in_use"}"#).proves_refusal());
    assert!(
        !reply(503, &[], "disconnect/reset before headers. reset reason: connection termination")
            .proves_refusal()
    );
    assert!(!reply(500, &[], "").with_signal(Rejected).proves_refusal());
}

#[test]
fn a_sign_of_doubt_counts_anywhere_in_the_body() {
    for (status, body) in [
        (503, "<!DOCTYPE html><title>503 first byte timeout</title>"),
        (503, r#"<html><iframe src="//www.herokucdn.com/error-pages/application-error.html">"#),
        (503, r#"{"errors": [{"detail": "upstream timed out"}]}"#),
        (409, r#"{"code": "request_in_progress"}"#),
        (409, r#"{"errors": [{"message": "The request is being processed"}]}"#),
    ] {
        let error = reply(status, &[("retry-after", "9")], body);
        assert_eq!((error.signal(), error.proves_refusal()), (Transient, false), "{body}");
    }
    let page = "<html><script>setTimeout(reload, 5)</script>";
    assert!(reply(503, &[("retry-after", "9")], page).proves_refusal());
}

#[test]
fn the_model_reads_explanations_and_never_pages() {
    let fields =
        json!({"title": "Invalid", "errors": [{"pointer": "#/age"}], "trace": "at db.rs:7"});
    let feedback = reply(422, &[], &fields.to_string()).feedback();
    assert_eq!(feedback, r##"HTTP 422 Unprocessable Entity: Invalid; [{"pointer":"#/age"}]"##);
    let listed = r#"{"message":["age is too low"],"error":"Bad Request","hint":"Use 18."}"#;
    assert!(reply(400, &[], listed).feedback().ends_with(r#"["age is too low"]; Use 18."#));
    assert!(reply(400, &[], r#"{"age":["too low"]}"#).feedback().contains("too low"));

    let page = reply(404, &[], "<html><body>nginx at 10.0.0.7</body></html>");
    assert_eq!(page.feedback(), "HTTP 404 Not Found");
    assert!(page.to_string().contains("10.0.0.7"));
    let overridden = reply(401, &[], &message("ask ops at 10.0.0.7")).with_signal(Rejected);
    assert_eq!(overridden.feedback(), "HTTP 401 Unauthorized");
}

#[test]
fn payloads() {
    for (payload, signal) in [
        (json!({"error": "the model runner stopped"}), Some(Transient)),
        (json!({"type": "error", "error": {"type": "timeout_error"}}), Some(Timeout)),
        (json!([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}}]), Some(RateLimit)),
        (json!({"choices": [{"error": {"code": 402, "message": "No credits"}}]}), Some(Quota)),
        (json!({"type": "response.failed", "response": {"error": null}}), Some(Transient)),
        (json!({"error": null, "code": 500}), None),
        (json!({"error": {"code": 0, "message": ""}}), None),
        (json!({"choices": [{"delta": {"content": "error"}}]}), None),
        (json!("error"), None),
    ] {
        assert_eq!(
            ToolError::from_payload(&payload).map(|error| error.signal()),
            signal,
            "{payload}"
        );
    }
}

#[test]
fn any_reply_gives_bounded_feedback() {
    let pieces = [
        "{",
        "}",
        "[",
        "\"error\":",
        "\"",
        "é",
        "<Code>",
        "</Code>",
        "retry in ",
        "9",
        "s",
        " ",
        ".",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let body = random_text(&mut rng, &pieces, 30).repeat(rng.usize(1..100));
        assert!(reply(rng.u16(..700), &[], &body).feedback().len() <= 100_200);
    }
}
