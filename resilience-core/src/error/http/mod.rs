//! Classifying HTTP responses: by the body's code, then by status, then by wording.

mod envelope;
mod table;
mod wait;
mod wording;

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use self::envelope::Envelope;
use self::table::UNSTATED;
use self::wording::Wording;
use super::{Signal, ToolError, feedback};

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

    /// Classifies an error envelope inside a successful response or a stream event, by the rules of
    /// [`from_http`](Self::from_http). Returns `None` if the payload is not an error.
    ///
    /// The service had accepted the request, so such an error never proves a refusal.
    pub fn from_payload(payload: &Value) -> Option<Self> {
        Some(classify(None, &HeaderMap::new(), &Envelope::of_payload(payload)?))
    }
}

fn classify(status: Option<u16>, headers: &HeaderMap, envelope: &Envelope) -> ToolError {
    // A sign of doubt counts wherever it stands, also in a code, a detail or a proxy's page.
    let hints_at = |phrases| Wording::new(&envelope.everything()).has_any(phrases);
    let is_still_running = status == Some(409) && hints_at(table::STILL_RUNNING);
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
    match status {
        _ if is_still_running => error.in_doubt(),
        Some(503) if !hints_at(table::LOST_UPSTREAM) => error.refused(),
        // A 424 says that one step of several failed.
        Some(status @ 400..500) if status != 424 => error,
        _ => error.in_doubt(),
    }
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
    let error = ToolError::new(signal, headed(&explanation));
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
