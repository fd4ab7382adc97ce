//! What services mean by their codes, statuses and words. To teach the library another, add it here.
//!
//! Codes are compared without case or punctuation, and a leading `*` matches any prefix. Phrases are
//! lowercase words without punctuation: `*` stands for any words, and `^` for the message's start.

use crate::error::Signal::{self, *};

/// Codes that settle the signal, whatever the status.
#[rustfmt::skip]
pub(super) const DECISIVE_CODES: &[(Signal, &[&str])] = &[
    (Quota, &[
        "insufficient_quota", "insufficient_credits", "credit_balance_exhausted", "billing_error",
        "billing_disabled", "billing_not_active", "billing_hard_limit_reached", "daily_limit_exceeded",
        "*_spend_limit_exceeded", "*_spend_limit_reached", "*_usage_limit_exceeded",
        "*_usage_limit_reached", "budget_exceeded", "exceeded_current_quota_error",
        "insufficient_balance_error", "insufficient_user_quota", "Arrearage", "AccountOverdueError",
        "CreditsError",
    ]),
    (Auth, &[
        "invalid_api_key", "api_key_invalid", "api_key_expired", "expired_api_key", "invalid_auth",
        "invalid_client", "invalid_grant", "unauthorized_client", "token_revoked", "not_authed",
        "account_deactivated", "InvalidAccessKeyId", "InvalidClientTokenId", "ExpiredToken",
        "SignatureDoesNotMatch", "ExpiredTokenException", "UnrecognizedClientException",
    ]),
    (ContextOverflow, &[
        "context_length_exceeded", "*_context_window_exceeded", "exceed_context_size_error",
        "prompt_too_long", "*_max_prompt_tokens_exceeded",
    ]),
    (ContentFilter, &[
        "content_filter", "*_content_policy_violation", "ResponsibleAIPolicyViolation",
        "moderation_blocked", "data_inspection_failed",
    ]),
    (BadGeneration, &["tool_use_failed", "json_validate_failed", "output_parse_failed"]),
    (Rejected, &["card_declined", "card_error", "insufficient_funds"]),
    (NotFound, &["model_not_found", "model_decommissioned", "DeploymentNotFound"]),
    (Transient, &[
        "overloaded_error", "server_is_overloaded", "engine_overloaded", "provider_overloaded",
        "provider_unavailable", "idempotency_key_in_use",
    ]),
];

/// Codes that make any status a 429. Wording can still show that waiting will not help.
#[rustfmt::skip]
pub(super) const THROTTLING_CODES: &[&str] = &[
    "*_rate_limit_exceeded", "rate_limit_error", "rate_limited", "too_many_requests", "SlowDown",
    "Throttling", "ThrottlingException", "ProvisionedThroughputExceededException",
];

/// Codes with which a 503 or a 529 says that the request was turned away before any work began.
pub(super) const OVERLOAD_CODES: &[&str] = &["*_overloaded", "overloaded_error", "ServerBusy"];

/// Codes that say, under any status, that an earlier request for the same thing has not finished.
pub(super) const STILL_RUNNING_CODES: &[&str] = &["idempotency_key_in_use"];

/// Codes that only restate a status. They stand in for it inside a 200 or a stream.
#[rustfmt::skip]
pub(super) const GENERIC_CODES: &[(u16, &[&str])] = &[
    (400, &[
        "invalid_request_error", "invalid_request", "invalid_prompt", "BadRequestError",
        "INVALID_ARGUMENT", "FAILED_PRECONDITION", "OUT_OF_RANGE",
    ]),
    (401, &["authentication_error", "UNAUTHENTICATED"]),
    (402, &["payment_required"]),
    (403, &["permission_error", "PERMISSION_DENIED"]),
    (404, &["not_found_error", "NOT_FOUND"]),
    (413, &["request_too_large"]),
    (429, &["RESOURCE_EXHAUSTED"]),
    (500, &["api_error", "server_error", "INTERNAL"]),
    (503, &["service_unavailable_error", "unavailable_error", "UNAVAILABLE"]),
    (504, &["*_timeout", "timeout_error", "DEADLINE_EXCEEDED"]),
];

/// The status of an error inside a 200 that implies none.
pub(super) const UNSTATED: u16 = 0;

pub(super) const fn by_status(status: u16) -> Signal {
    match status {
        401 | 407 | 511 => Auth,
        402 => Quota,
        403 | 409 | 412 | 423 | 424 | 451 => Rejected,
        404 | 410 => NotFound,
        408 | 504 | 522 | 524 | 598 => Timeout,
        429 => RateLimit,
        // Groq's 498 is a lack of capacity, and nginx's 499 a dropped connection.
        421 | 425 | 498 | 499 | 500..600 | UNSTATED => Transient,
        400..500 => InvalidInput,
        _ => Unknown,
    }
}

/// Server errors that another attempt will meet again.
pub(super) const PERMANENT: &[u16] = &[501, 505];

/// Wording that corrects a status. Each rule names the statuses that are known to hide its meaning,
/// so that a 404 or a 422 that merely mentions a quota is left alone.
pub(super) struct Rule {
    pub(super) signal: Signal,
    pub(super) statuses: &'static [u16],
    pub(super) phrases: &'static [&'static str],
    pub(super) unless: &'static [&'static str],
    pub(super) unless_codes: &'static [&'static str],
}

const fn rule(signal: Signal, statuses: &'static [u16], phrases: &'static [&'static str]) -> Rule {
    Rule { signal, statuses, phrases, unless: &[], unless_codes: &[] }
}

const SHORT_WINDOW: &[&str] = &["per min", "per minute", "per second", "per hour"];

/// The first rule that matches wins.
#[rustfmt::skip]
pub(super) const WORDING: &[Rule] = &[
    rule(Quota, &[400, 403, 429, UNSTATED], &[
        "credit balance is too low", "credit balance * too low * api", "api usage limits",
        "api usage limit", "prepayment credits", "quota * limit 0", "used all available credits",
        "^ your credit balance",
    ]),
    Rule {
        unless: SHORT_WINDOW,
        ..rule(Quota, &[429], &[
            "per day", "per month", "daily * limit", "daily * quota", "monthly * limit",
            "monthly * quota", "spend limit", "spending limit", "insufficient balance",
            "insufficient credits", "out of credits", "credits * depleted", "credits * exhausted",
            "weekly * limit", "spending cap",
        ])
    },
    Rule {
        unless: &["retry in", "try again in"],
        // Gemini says the same of a per-minute limit.
        unless_codes: &["RESOURCE_EXHAUSTED"],
        ..rule(Quota, &[429, UNSTATED], &["exceeded your current quota"])
    },
    // One request is larger than the whole allowance of a minute.
    rule(ContextOverflow, &[413, 429], &["request too large for"]),
    rule(ContextOverflow, &[400, 413, 422, 500, UNSTATED], &[
        "maximum context length", "maximum prompt length", "context length exceeded",
        "context window exceeded", "exceeds * context window", "exceed * context window",
        "exceeds * context length", "exceeds * context size", "exceed context limit",
        "longer than * context length", "greater than the context length", "maximum model length",
        "prompt is too long", "prompt too long", "input is too long for * model",
        "input token count * exceeds", "reduce the length of the messages",
        "exceeded model token limit", "context length is only", "too many tokens * prompt",
        "too many input tokens", "input tokens exceed", "inputs tokens max new tokens must be",
    ]),
    rule(ContentFilter, &[400, 403, UNSTATED], &[
        "flagged * usage policy", "flagged * usage policies", "requires moderation * flagged",
        "content management policy", "content filtering policy", "result of our safety system",
        "content exists risk",
    ]),
    rule(BadGeneration, &[400, 500, UNSTATED], &[
        "error parsing tool call", "failed to parse tool call", "failed to call a function",
        "tool call validation failed",
    ]),
    // Only at the start: further in, the key may be one of the request's fields.
    rule(Auth, &[400, 403, UNSTATED], &[
        "^ api key not valid", "^ api key expired", "^ incorrect api key", "^ invalid api key",
        "^ your api key * leaked",
    ]),
    rule(RateLimit, &[403, UNSTATED], &[
        "rate limit exceeded", "rate limit reached", "exceeded * rate limit", "rate limited",
        "too many requests", "quota exceeded * per minute",
    ]),
    rule(Quota, &[403], &["quota exceeded", "exceeded your quota", "key limit exceeded"]),
    rule(Rejected, &[402], &["declined", "insufficient funds"]),
    rule(Timeout, &[UNSTATED], &["timed out", "deadline exceeded"]),
    rule(NotFound, &[UNSTATED], &["^ model * not found"]),
];

/// An earlier request for the same thing has not finished, so the thing may yet happen.
#[rustfmt::skip]
pub(super) const STILL_RUNNING: &[&str] = &[
    "still running", "already running", "in progress", "in flight", "being processed",
    "still processing", "currently processing", "request is outstanding", "concurrent request",
];

/// A proxy's 503 for a request that it had already passed on. Heroku's page does not say which it is.
#[rustfmt::skip]
pub(super) const LOST_UPSTREAM: &[&str] = &[
    "connection termination", "connection reset", "remote reset", "timeout", "timed out",
    "backend fetch failed", "backend read error", "still running", "still processing",
    "local reset", "protocol error", "herokucdn", "socket hang up", "econnreset", "etimedout",
    "deadline exceeded", "connection closed", "prematurely closed",
];
