//! What clients print when a reply is lost. To teach the library another phrase, add it here.
//!
//! A phrase is whole lowercase words without punctuation. `^` means that it must open a clause, and
//! `$` that it must close one. `5xx` stands for a server error, a 408, a 424 or a 499,
//! `#` for milliseconds such as `5000ms`, and `ts#` for a code such as `TS2304`.

use self::Meaning::*;
use self::Voice::*;

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Lost,
    /// Lost, unless it is said of one of the [`THINGS_THAT_EXPIRE`].
    TimedOut,
    /// A request failed at some stage. It is lost unless the text also says `NeverConnected`.
    Failed,
    /// As `Failed`, but only where no cause follows that would say more.
    LostIfLast,
    NeverConnected,
    /// A 409. It is lost if the text also says `Running`.
    Conflict,
    Running,
    /// The text is a test runner's or a compiler's report, which only quotes the errors in it.
    Report,
}

/// Who would write a phrase.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Voice {
    /// Only a library. It counts even in an error that its author calls a refusal.
    Client,
    /// A library, or an author who speaks of a flight's connection or a customer's request.
    Anyone,
}

#[rustfmt::skip]
pub(super) const PHRASES: &[(Meaning, Voice, &[&str])] = &[
    // The operating system, as Rust, Node, Python and Go print it.
    (Lost, Client, &[
        "connection reset by peer", "timed out os error", "broken pipe os error", "connectionreset",
        "connectionaborted", "brokenpipe", "unexpectedeof", "kind timedout", "source timedout",
        "econnreset", "econnaborted", "etimedout", "esockettimedout", "epipe",
        "software caused connection abort", "forcibly closed by the remote host",
        "did not properly respond after a period of time", "failed to fill whole buffer",
    ]),
    (Lost, Anyone, &[
        "connection reset", "connection was reset", "connection aborted", "broken pipe$",
        "connection closed$", "connection closed by", "connection closed unexpectedly",
        "connection closed while", "connection was closed", "connection lost", "connection was lost",
        "lost connection", "lost the connection", "connection dropped", "connection terminated",
        "connection broken", "closed the connection", "unexpected eof$", "^unexpected end of file$",
        "^eof$", "timedout",
    ]),
    (Failed, Client, &["ehostunreach", "enetunreach", "no route to host", "network is unreachable"]),

    // Timeouts in general, tokio and tower.
    (TimedOut, Anyone, &["timed out"]),
    (Lost, Client, &["deadline has elapsed", "timeouterror", "timeoutexception"]),
    (Lost, Anyone, &[
        "^elapsed$", "request timeout$", "read timeout$", "write timeout$", "socket timeout$",
        "connection timeout$", "response timeout$", "upstream timeout$", "operation timeout$",
        "network timeout$", "timeout after", "timeout while", "timeout waiting", "timeout awaiting",
        "timeout calling", "timeout reading", "timeout expired", "timeout exceeded",
        "timeout reached", "timeout was reached", "timeout occurred", "timeout error",
        "due to timeout", "deadline exceeded$", "no response from", "no response received",
        "did not respond$", "did not respond in", "did not respond within",
    ]),
    (LostIfLast, Anyone, &["^timeout$"]),

    // reqwest, hyper, h2 and rustls.
    (Lost, Client, &[
        "error decoding response body", "request or response body error", "error following redirect",
        "reqwest error kind decode", "reqwest error kind body", "http status server error",
        "connection closed before message completed", "incompletemessage", "client error sendrequest",
        "error reading a body from connection", "error writing a body to connection",
        "end of file before message length reached", "received unexpected message from connection",
        "dispatch task is gone", "http2 error", "h2 protocol error", "stream error received",
        "without sending tls close_notify", "invalid http version parsed",
    ]),
    (Lost, Anyone, &["^operation was canceled$", "^channel closed$"]),
    (Failed, Client, &["error sending request", "reqwest error kind request"]),
    (Failed, Anyone, &["connection error$", "network error", "transport error$"]),

    // Statuses.
    (Lost, Client, &[
        "http 5xx", "http 1 1 5xx", "http 2 5xx", "http error 5xx", "http status 5xx",
        "status code 5xx", "status_code 5xx", "statuscode 5xx", "httpstatuscode 5xx",
        "http_status 5xx", "kind status 5xx", "status some 5xx", "5xx internal server error",
        "5xx server error", "5xx bad gateway", "5xx service unavailable", "5xx gateway timeout",
        "5xx service temporarily unavailable", "5xx gateway time out", "5xx request timeout",
        "5xx failed dependency", "http status client error 5xx", "5xx client error",
        "5xx unknown status code", "5xx insufficient storage", "5xx loop detected",
        "5xx not implemented", "upstream connect error or disconnect", "upstream request timeout",
    ]),
    (Lost, Anyone, &[
        "status 5xx", "error 5xx$", "error code 5xx", "response code 5xx", "returned 5xx$",
        "returned a 5xx", "answered 5xx$", "responded 5xx$", "responded with 5xx",
        "failed with 5xx", "failed 5xx$", "internal server error", "bad gateway", "gateway timeout$",
        "^service unavailable$", "^server error$", "^internal error$",
    ]),

    // A request that is still running, or a 409 without the body that would say whether it is.
    (Lost, Client, &[
        "idempotency_key_in_use", "another in progress request", "http status client error 409",
        "kind status 409", "409 client error conflict for url", "409 conflict for url",
    ]),
    (Lost, Anyone, &[
        "request is still running", "request is still being processed", "request is outstanding",
        "request is still in progress", "failed with status code 409",
    ]),
    (Conflict, Client, &["http 409", "409 conflict", "status 409", "status code 409", "error 409"]),
    (LostIfLast, Anyone, &["409 conflict", "status 409", "http 409", "error 409"]),
    (Running, Client, &[
        "still running", "already running", "in progress", "in flight", "being processed",
        "still processing", "currently processing", "concurrent request",
    ]),

    // A reply that cannot be read: serde_json, JavaScript, Python and Go.
    (Lost, Anyone, &[
        "eof while parsing", "expected value at line 1 column 1", "unexpected end of json input",
        "unexpected token doctype", "unexpected token html", "in json at position 0",
        "expecting value line 1 column 1", "looking for beginning of value",
        "failed to parse response", "failed to decode response", "invalid json response",
    ]),

    // A panic, and this library's own errors in `Debug` form.
    (Lost, Client, &["panicked with message", "joinerror panic", "joinerror cancelled"]),
    (Lost, Client, &["ending lost retryable_by_its_author"]),

    // gRPC: tonic, Go, Node and Python.
    (Lost, Client, &[
        "deadline expired before operation could complete", "code deadlineexceeded",
        "deadline_exceeded", "code the operation was cancelled", "code cancelled message",
        "code canceled desc", "code internal error", "code internal message", "code internal desc",
        "status internal message", "code unknown error", "unrecoverable data loss",
        "statuscode internal", "13 internal$", "rst_stream",
    ]),
    (Failed, Client, &[
        "code the service is currently unavailable", "code unavailable message",
        "code unavailable desc", "status unavailable message", "statuscode unavailable",
        "14 unavailable$",
    ]),

    // The AWS SDKs.
    (Lost, Client, &[
        "responseerror responseerror", "internalfailure", "internalservererror",
        "internalserverexception", "serviceunavailable", "serviceunavailableexception",
        "unhandled error internalerror", "error occurred internalerror",
        "we encountered an internal error", "read timeout on endpoint url",
    ]),
    (Lost, Anyone, &["^response error$"]),
    (Failed, Client, &["^dispatch failure$", "dispatchfailure"]),
    (LostIfLast, Anyone, &["^service error$"]),

    // The Stripe SDKs.
    (Lost, Client, &[
        "timeout communicating with stripe", "error serializing or deserializing a request",
        "error deserializing a request", "api_error 5xx", "stripeapierror",
        "invalid json received from the stripe api",
    ]),
    (Failed, Client, &[
        "error communicating with stripe", "our connection to stripe", "stripeconnectionerror",
        "apiconnectionerror",
    ]),

    // redis, sqlx, tokio-postgres and MySQL. lettre prints only phrases that stand above.
    (Lost, Client, &[
        "connection driver unexpectedly terminated", "encountered unexpected or invalid data",
        "crashed background worker", "error occurred while decoding",
        "error parsing response from server", "unexpected message from server",
        "terminating connection due to", "server has gone away",
    ]),
    (Failed, Client, &["error communicating with database", "error communicating with the server"]),

    // Node: http, undici and axios.
    (Lost, Client, &[
        "socket hang up", "other side closed", "und_err_socket", "und_err_headers_timeout",
        "und_err_body_timeout", "headerstimeouterror", "bodytimeouterror", "aborterror",
        "this operation was aborted", "err_stream_premature_close", "typeerror terminated",
        "err_connection_reset", "err_connection_closed", "err_empty_response", "err_timed_out",
        "mcp error 32001",
    ]),
    (Lost, Anyone, &["timeout of # exceeded", "timeout # exceeded", "^premature close$", "operation was aborted$"]),
    (Failed, Anyone, &["^fetch failed$", "^failed to fetch$"]),

    // Python: requests, urllib3, httpx, aiohttp and smtplib.
    (Lost, Client, &[
        "readtimeout", "writetimeout", "readtimeouterror", "apitimeouterror", "timeoutexpired",
        "remotedisconnected", "remote end closed connection", "connectionreseterror",
        "connectionabortederror", "brokenpipeerror", "incompleteread", "chunkedencodingerror",
        "remoteprotocolerror", "httpx readerror", "httpx writeerror", "serverdisconnectederror",
        "smtpserverdisconnected", "cancellederror", "peer closed connection without sending",
    ]),
    (Lost, Anyone, &["server disconnected", "connection unexpectedly closed"]),
    (Failed, Client, &["max retries exceeded with url", "connectionerror"]),

    // Go, and curl.
    (Lost, Client, &[
        "context deadline exceeded", "context canceled", "i o timeout", "client timeout exceeded",
        "use of closed network connection", "server closed idle connection", "server sent goaway",
        "driver bad connection", "empty reply from server",
    ]),

    (NeverConnected, Client, &[
        "connection refused", "connectionrefused", "connectionrefusederror", "econnrefused",
        "tcp connect error", "client error connect", "dns error", "enotfound", "eai_again",
        "failed to lookup address information", "failed to establish a new connection",
        "name or service not known", "no such host",
    ]),

    // cargo, pytest, unittest, Jest, Vitest, Maven, Go, Mocha and tsc.
    (Report, Client, &[
        "^test result failed", "^error could not compile", "short test summary info",
        "^failed failures", "^failed errors", "^test suites$", "^test files", "^tests run$",
        "^fail fail", "passing #", "error ts#",
    ]),
];

/// When one of these has "timed out", no request is left without its answer.
#[rustfmt::skip]
pub(super) const THINGS_THAT_EXPIRE: &[&str] = &[
    "session", "offer", "hold", "quote", "cart", "invitation", "link", "code", "token", "pool",
];
