//! Texts that tell of a lost reply, and business messages that resemble them. The texts follow what
//! the named clients print. Both lists are model-labelled.

use resilience::Signal::*;
use resilience::ToolError;

use crate::{ending, random_text};

#[rustfmt::skip]
const LOST: &[&str] = &[
    "sending failed: 524 <unknown status code>",
    "the mail API returned 507 Insufficient Storage: ",
    "sending failed: 409 Conflict",
    r#"API error 409: {"error":"A request with this key is still running"}"#,
    "sending failed:\n- request timed out",
    // std, tokio and serde_json
    "Connection reset by peer (os error 104)",
    "Broken pipe (os error 32)",
    "Connection timed out (os error 110)",
    "An existing connection was forcibly closed by the remote host. (os error 10054)",
    r#"Os { code: 104, kind: ConnectionReset, message: "Connection reset by peer" }"#,
    "Kind(TimedOut)",
    "unexpected end of file",
    "failed to fill whole buffer",
    "deadline has elapsed",
    "charge failed: Elapsed(())",
    r#"task 12 panicked with message "boom""#,
    "EOF while parsing a value at line 1 column 0",
    "expected value at line 1 column 1",
    // reqwest, hyper, h2 and rustls
    "error sending request for url (https://pay.example/charges)",
    "error sending request for url (https://pay.example/): operation timed out",
    "error decoding response body",
    "request or response body error",
    "HTTP status server error (502 Bad Gateway) for url (https://pay.example/)",
    "HTTP status client error (408 Request Timeout) for url (https://pay.example/)",
    "HTTP status client error (409 Conflict) for url (https://pay.example/)",
    r#"reqwest::Error { kind: Request, url: "https://pay.example/", source: TimedOut }"#,
    r#"reqwest::Error { kind: Status(503, None), url: "https://pay.example/" }"#,
    r#"reqwest::Error { kind: Decode, source: Error("missing field `id`", line: 1, column: 2) }"#,
    "hyper::Error(IncompleteMessage)",
    "connection closed before message completed",
    "client error (SendRequest)",
    "error reading a body from connection",
    "operation was canceled",
    "http2 error: stream error received: unexpected internal error encountered",
    "peer closed connection without sending TLS close_notify",
    // Statuses
    "HTTP 502",
    "503 Service Unavailable",
    "unexpected status code 500",
    "the gateway returned 504",
    r#"{"status": 503, "error": "try later"}"#,
    "HTTP 409 Conflict: a charge with this key is still running",
    "upstream connect error or disconnect/reset before headers. reset reason: connection termination",
    // gRPC
    "code: 'Deadline expired before operation could complete'",
    r#"code: 'The operation was cancelled', message: "Timeout expired""#,
    r#"code: 'The service is currently unavailable', message: "draining""#,
    r#"code: 'Internal error', message: "oops""#,
    r#"Status { code: DeadlineExceeded, message: "", source: None }"#,
    "transport error",
    "rpc error: code = Unavailable desc = error reading from server",
    "4 DEADLINE_EXCEEDED: Deadline exceeded after 5.001s",
    // AWS
    "request has timed out",
    "dispatch failure",
    "response error",
    "could not save: service error",
    "service error: unhandled error (InternalFailure)",
    "TimeoutError(TimeoutError { source: MaybeTimeoutError { kind: Operation, duration: 5s } })",
    "An error occurred (InternalError) when calling the PutObject operation",
    r#"Read timeout on endpoint URL: "https://s3.example/""#,
    // Stripe
    "timeout communicating with stripe",
    "error communicating with stripe: connection error",
    "error serializing or deserializing a request",
    "error reported by stripe: api_error (500) with message: None",
    "An error occurred with our connection to Stripe. Request was retried 2 times.",
    "Unexpected error communicating with Stripe. If this problem persists, let us know.",
    "There is currently another in-progress request using this Idempotent Key",
    // redis, lettre and databases
    "timed out",
    "broken pipe",
    "Multiplexed connection driver unexpectedly terminated- IoError",
    "network error: Resource temporarily unavailable (os error 11)",
    "response error: incomplete response",
    "error communicating with database: expected to read 5 bytes, got 0 bytes at EOF",
    "attempted to communicate with a crashed background worker",
    "error communicating with the server",
    "connection closed",
    "timeout waiting for server",
    "db error: FATAL: terminating connection due to administrator command",
    "Lost connection to MySQL server during query",
    // Node
    "read ECONNRESET",
    "write EPIPE",
    "Error: socket hang up",
    "TypeError: fetch failed",
    "SocketError: other side closed",
    "timeout of 5000ms exceeded",
    "Request failed with status code 502",
    "AbortError: This operation was aborted",
    "The operation was aborted due to timeout",
    "MCP error -32001: Request timed out",
    "MCP error -32000: Connection closed",
    "page.click: Timeout 30000ms exceeded.",
    r#"Unexpected token '<', "<!DOCTYPE "... is not valid JSON"#,
    // Python
    "Error executing tool charge: ReadTimeout",
    "HTTPSConnectionPool(host='pay.example', port=443): Read timed out. (read timeout=5)",
    "('Connection aborted.', RemoteDisconnected('Remote end closed connection without response'))",
    "Server disconnected without sending a response.",
    "Server error '502 Bad Gateway' for url 'https://pay.example/'",
    "500 Server Error: Internal Server Error for url: https://pay.example/",
    "HTTP Error 503: Service Unavailable",
    "asyncio.exceptions.TimeoutError",
    "Expecting value: line 1 column 1 (char 0)",
    "Command '['deploy']' timed out after 30 seconds",
    r#"{"error": "Traceback:\nConnectionResetError"}"#,
    // Go and curl
    r#"Post "https://pay.example/": context deadline exceeded"#,
    r#"Post "https://pay.example/": EOF"#,
    "read tcp 192.0.2.1:5000->192.0.2.2:443: i/o timeout",
    "net/http: request canceled (Client.Timeout exceeded while awaiting headers)",
    "invalid character '<' looking for beginning of value",
    "curl: (52) Empty reply from server",
    // An author's own words
    "the payment gateway timed out",
    "charge failed: timeout",
    "no response from the bank",
];

#[rustfmt::skip]
const ANSWERED: &[&str] = &[
    "409 Conflict: that name is taken",
    "old text not found. Closest match:\n  12 | bail!(\"request timed out\");",
    "patch does not apply:\n-    except TimeoutError:\n+    except OSError:",
    "--- FAIL: TestFetch (0.00s)\n    fetch_test.go:12: context deadline exceeded\nFAIL\nFAIL\tapi",
    "  3 passing (12ms)\n  1 failing\n  1) api: Error: Timeout of 2000ms exceeded.",
    "src/a.ts(3,5): error TS2304: Cannot find name 'AbortError'.",
    "order 502 not found",
    "room 503 is taken",
    "total price is 500",
    "the search returned 500 rows, which is too many",
    "at most 500 characters",
    "error on line 500",
    "syntax error at 502:14",
    "invoice 409 is already paid",
    "the export is still running, so it cannot be deleted",
    "a refund is already in progress",
    "timeout must be positive",
    "timeout: must be positive",
    r#"unknown field "timeout""#,
    "request timeout must be under a minute",
    "invalid timeout",
    "deadline is in the past",
    "the deadline for changes has passed",
    "30 days have elapsed",
    "your session timed out",
    "the seat hold has timed out",
    "test parse_timeout ... FAILED",
    "test net::connection_reset ... FAILED",
    "test handles_econnreset ... FAILED",
    "thread 'adds' panicked at src/timeout.rs:5:9: assertion failed",
    "error[E0425]: cannot find value `timeout` in this scope",
    "old text not found",
    "division by zero",
    "the password reset link has expired",
    "no connection between OSL and SFO on that day",
    "the connection in Denver is too short",
    "this flight was cancelled",
    "room service unavailable after midnight",
    "the part is unavailable",
    "the gateway field is required",
    "internal transfers are not allowed",
    "the account is closed",
    "HTTP 404 Not Found: no such order",
    "HTTP 409 Conflict: the name is taken",
    "Request failed with status code 422",
    "Error: certificate cannot be used to update reservation",
    "Error: flight HAT502 not available on date 2024-05-20",
    "Error: gift card balance is not enough",
    "Error: not enough balance in payment method gift_card_503",
    "Error: not enough seats on flight HAT500",
    "Error: payment amount does not add up, total price is 500, but paid 504",
    "Error: payment method certificate_500 not found",
    "Error: payment method not found",
    // Nothing was sent.
    "error sending request: client error (Connect): tcp connect error: Connection refused (os error 111)",
    "fetch failed: connect ECONNREFUSED 127.0.0.1:80",
    "pool timed out while waiting for an open connection",
    "",
];

#[test]
fn a_clients_phrase_shows_a_lost_reply() {
    let missed: Vec<_> = LOST.iter().filter(|&&text| ending(&text.into()) != "Lost").collect();
    assert!(missed.is_empty(), "{missed:#?}");
    for text in LOST {
        assert_eq!(ending(&format!("cannot charge: {text}").into()), "Lost", "{text}");
        assert_eq!(ending(&ToolError::new(Unknown, text)), "Lost", "{text}");
    }
}

#[test]
fn a_business_message_does_not() {
    let doubted: Vec<_> =
        ANSWERED.iter().filter(|&&text| ending(&text.into()) != "Answered").collect();
    assert!(doubted.is_empty(), "{doubted:#?}");
    for text in ANSWERED {
        assert!(ToolError::new(Rejected, text).proves_refusal(), "{text}");
    }
}

#[test]
fn a_phrase_counts_past_the_cut() {
    let error =
        ToolError::from(["step done\n".repeat(50_000).as_str(); 2].join("read ECONNRESET\n"));
    assert!(!error.to_string().contains("ECONNRESET"));
    assert_eq!(ending(&error), "Lost");
}

#[test]
fn any_text_has_an_ending() {
    let mut rng = fastrand::Rng::with_seed(3);
    let pieces = ["timed out", "session", "has", " ", ":", "\\", "n", "é", "天", "502", "_", ". "];
    for _ in 0..2000 {
        let error = ToolError::from(random_text(&mut rng, &pieces, 8));
        assert!(["Answered", "Lost"].contains(&&*ending(&error)));
    }
    assert_eq!(ending(&"session timed out ".repeat(50_000).into()), "Answered");
}
