//! Classifying HTTP responses: by the body's code, then by status, then by wording.

mod delay;
mod envelope;
mod provider;
mod table;
mod wait;
mod wording;

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use self::envelope::Envelope;
use self::table::UNSTATED;
use self::wording::Wording;
use super::evidence::Evidence;
use super::{Signal, ToolError, feedback, signs};

impl ToolError {
    /// Classifies a failed HTTP response, and finds the server's wait in its headers or its body.
    ///
    /// Under `invalid_input`, `not_found` and `rejected` the model reads the status and the
    /// service's message. It never reads an HTML page.
    pub fn from_http(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let mut envelope = Envelope::of_body(body);
        envelope.add_code(header(headers, "x-amzn-errortype"));
        classify(Some(status), headers, &envelope).with_status(status)
    }

    /// As [`from_http`](Self::from_http), for a response whose body is missing or incomplete.
    #[doc(hidden)]
    pub fn from_partial_http(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let error = Self::from_http(status, headers, body);
        // Only the body would tell these from a request that is still running, or was cut off.
        if matches!(status, 409 | 500..) { error.reply_lost() } else { error }
    }

    /// Classifies an error envelope inside a successful response or a stream event, by the rules of
    /// [`from_http`](Self::from_http). Returns `None` if the payload is not an error.
    ///
    /// The service had accepted the request, so such an error never proves a refusal.
    pub fn from_payload(payload: &Value) -> Option<Self> {
        Some(classify(None, &HeaderMap::new(), &Envelope::of_payload(payload)?))
    }
}

fn classify(status: Option<u16>, headers: &HeaderMap, envelope: &Envelope) -> ToolError {
    let is_still_running = status == Some(409) && hints_at(envelope, table::STILL_RUNNING);
    let advice = retry_advice(headers);
    let signal = match signal_of(status, headers, envelope) {
        Signal::Rejected if is_still_running => Signal::Transient,
        Signal::InvalidInput | Signal::NotFound | Signal::Rejected if advice == Some(true) => {
            Signal::Transient
        }
        signal => signal,
    };

    let mut error = describe(signal, status, envelope);
    if let Some(wait) = wait::find(signal, headers, envelope) {
        error = error.with_retry_after(wait);
    }
    if advice == Some(false) || status.is_some_and(|status| table::PERMANENT.contains(&status)) {
        error = error.without_retry();
    }
    let evidence = match status {
        _ if is_still_running => Evidence::LostReply,
        _ => evidence_of(signal, status, headers, envelope),
    };
    error.with_evidence(evidence)
}

fn evidence_of(
    signal: Signal,
    status: Option<u16>,
    headers: &HeaderMap,
    envelope: &Envelope,
) -> Evidence {
    match status {
        _ if envelope.has_code(table::STILL_RUNNING_CODES) => Evidence::LostReply,
        // A 424 says that one step of several failed.
        Some(408 | 424 | 499) => Evidence::LostReply,
        Some(409) if signal == Signal::Transient => Evidence::LostReply,
        Some(400..500) => Evidence::RefusingStatus,
        Some(503 | 529) if sheds_load(headers, envelope) => Evidence::RefusingStatus,
        Some(500..) => Evidence::LostReply,
        // The rest are errors inside a reply that accepted the request.
        _ if matches!(signal, Signal::Transient | Signal::Timeout) => Evidence::LostReply,
        _ => Evidence::Inconclusive.unless(signs::tells_of_lost_reply(&envelope.everything())),
    }
}

/// Whether the service says that it turned the request away. A gateway also answers 503 for a
/// request that it has passed on.
fn sheds_load(headers: &HeaderMap, envelope: &Envelope) -> bool {
    let is_stated = |name| header(headers, name).is_some_and(|wait| !wait.is_empty());
    let says_so = is_stated("retry-after")
        || is_stated("retry-after-ms")
        || envelope.has_code(table::OVERLOAD_CODES)
        || envelope.has_code(table::THROTTLING_CODES);
    says_so && !hints_at(envelope, table::LOST_UPSTREAM)
}

/// A sign of doubt counts wherever it stands, also in a code, a detail or far down a proxy's page.
fn hints_at(envelope: &Envelope, phrases: &[&str]) -> bool {
    Wording::of_all(&envelope.everything()).has_any(phrases)
}

fn signal_of(status: Option<u16>, headers: &HeaderMap, envelope: &Envelope) -> Signal {
    if let Some(signal) = envelope.look_up(table::DECISIVE_CODES) {
        return signal;
    }
    let status = match status {
        _ if envelope.has_code(table::THROTTLING_CODES) => 429,
        Some(402 | 403) if headers.contains_key("retry-after") => 429,
        Some(403) if header(headers, "x-ratelimit-remaining") == Some("0") => 429,
        Some(status @ 400..) => status,
        Some(_) if !envelope.is_error => return Signal::Unknown,
        _ => envelope.status.or(envelope.look_up(table::GENERIC_CODES)).unwrap_or(UNSTATED),
    };
    let wording = Wording::new(&envelope.message);
    let applies = |rule: &&table::Rule| {
        rule.statuses.contains(&status)
            && wording.has_any(rule.phrases)
            && !wording.has_any(rule.unless)
            && !envelope.has_code(rule.unless_codes)
    };
    table::WORDING.iter().find(applies).map_or(table::by_status(status), |rule| rule.signal)
}

fn describe(signal: Signal, status: Option<u16>, envelope: &Envelope) -> ToolError {
    let status_line = status.map(|status| match StatusCode::from_u16(status) {
        Ok(known) if known.canonical_reason().is_some() => format!("HTTP {known}"),
        _ => format!("HTTP {status}"),
    });
    let headed = |text: &str| match (&status_line, text) {
        (Some(status_line), "") => status_line.clone(),
        (Some(status_line), text) => format!("{status_line}: {text}"),
        (None, text) => text.to_owned(),
    };
    let explanation = envelope.explanation();
    let is_page = feedback::is_page(&explanation);
    let for_model = feedback::addresses_model(signal) && !is_page && status < Some(500);
    let error = ToolError::from_parts(signal, Evidence::LostReply, &headed(&explanation));
    // The bare status stays readable, in case `with_signal` hands the error to the model.
    if for_model { error } else { error.with_own_text(&headed("")) }
}

fn retry_advice(headers: &HeaderMap) -> Option<bool> {
    let advice = header(headers, "x-should-retry").or(header(headers, "stripe-should-retry"))?;
    advice.to_ascii_lowercase().parse().ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}
