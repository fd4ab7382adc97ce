//! The facts in an error body, whichever service's shape it has.

use std::time::Duration;

use serde_json::Value;

use super::delay;
use crate::error::feedback::is_page;

/// Where an error object keeps a code, the most specific first. `*` is each item of an array.
const CODE_PATHS: &[&str] = &[
    "details/error_code",
    "details/*/reason",
    "errors/*/reason",
    "errors/*/extensions/code",
    "innererror/code",
    "metadata/error_type",
    "error_code",
    "code",
    "type",
    "__type",
    "status",
];
const STATUS_PATHS: &[&str] = &["code", "status", "status_code", "error_code"];
const MESSAGE_PATHS: &[&str] = &[
    "message",
    "Message",
    "error_description",
    "detail",
    "description",
    "msg",
    "title",
    "status_msg",
];

/// Where services say more, such as which fields were wrong. Others may hold a stack trace.
#[rustfmt::skip]
const DETAIL_PATHS: &[&str] = &[
    "error", "errors", "message", "detail", "details", "description", "reason", "decline_code",
    "invalid-params", "issues", "fields", "violations", "hint", "allowed", "suggestions",
];
const WAIT_PATHS: &[&str] =
    &["details/*/retryDelay", "retry_after", "retryAfter", "parameters/retry_after"];

const MAX_CODES: usize = 16;
const MAX_CODE_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Envelope {
    /// Whether the body declares itself an error, as one inside a 200 must.
    pub(super) is_error: bool,
    /// The service's own words. They exclude fields that echo the request or the model's output.
    pub(super) message: String,
    pub(super) status: Option<u16>,
    pub(super) wait: Option<Duration>,
    codes: Vec<String>,
    /// The rest of the explanation, whose wording is not evidence.
    details: Vec<String>,
}

impl Envelope {
    pub(super) fn of_body(body: &str) -> Self {
        let body = body.trim_start_matches('\u{feff}').trim();
        match serde_json::from_str(body) {
            Ok(json) => Self::of_payload(&json).unwrap_or_else(|| Self::of_json(&json, &json)),
            Err(_) if is_page(body) => Self::of_markup(body),
            Err(_) => Self { message: body.to_owned(), ..Self::default() },
        }
    }

    pub(super) fn of_payload(payload: &Value) -> Option<Self> {
        let payload = payload.get(0).unwrap_or(payload);
        let is = |field: &str, value: &str| payload[field] == value;
        let error = [payload, &payload["response"], &payload["choices"][0]]
            .into_iter()
            .map(|holder| &holder["error"])
            .find(|error| is_present(error))
            .or((is("type", "error") || is("object", "error")).then_some(payload))
            // MiniMax puts this in every reply, with a zero for success.
            .or(Some(&payload["base_resp"]).filter(|base| base["status_code"].as_u64() > Some(0)))
            .or(is("type", "response.failed").then_some(&Value::Null))?;
        Some(Self { is_error: true, ..Self::of_json(error, payload) })
    }

    /// `error` is a part of `whole`, or all of it.
    fn of_json(error: &Value, whole: &Value) -> Self {
        let object = if error.is_object() { error } else { whole };
        let find = |paths: &'static [&str]| paths.iter().flat_map(|path| select(object, path));
        let mut envelope = Self {
            message: (find(MESSAGE_PATHS).chain([error]).filter_map(Value::as_str))
                .find(|message| !message.is_empty())
                .unwrap_or_default()
                .to_owned(),
            status: find(STATUS_PATHS).find_map(as_failed_status),
            wait: [object, whole].into_iter().find_map(stated_wait),
            ..Self::default()
        };

        // Google words daily, zero and per-minute limits alike, and tells them apart only here.
        let mut quotas = find(&["details/*/violations/*/quotaId"]).filter_map(Value::as_str);
        if quotas.any(|quota| quota.contains("PerDay") || quota.contains("Daily"))
            || find(&["details/*/violations/*/quotaValue"]).any(|allowance| allowance == "0")
        {
            envelope.add_code(Some("insufficient_quota"));
        }
        // OpenRouter forwards the answer of the provider behind it.
        if let Some(raw) = object["metadata"]["raw"].as_str().filter(|raw| !is_page(raw)) {
            envelope.add_upstream(raw);
        }
        find(CODE_PATHS).chain([error]).for_each(|code| envelope.add_code(code.as_str()));

        let details =
            find(DETAIL_PATHS).filter(|detail| is_present(detail) && !detail.is_boolean());
        let details =
            details.map(|detail| detail.as_str().map_or_else(|| detail.to_string(), str::to_owned));
        envelope.details = details.filter(|detail| !envelope.message.starts_with(detail)).collect();
        if envelope.message.is_empty() && envelope.details.is_empty() && is_present(error) {
            envelope.details.push(object.to_string());
        }
        envelope
    }

    /// S3 and Azure Storage answer in XML. Any other page is kept for the log alone.
    fn of_markup(body: &str) -> Self {
        let between = |open, close| Some(body.split_once(open)?.1.split_once(close)?.0);
        let mut envelope = Self::default();
        envelope.add_code(between("<Code>", "</Code>"));
        match between("<Message>", "</Message>") {
            Some(message) => envelope.message = message.to_owned(),
            None => envelope.details.push(body.to_owned()),
        }
        envelope
    }

    /// Each level of nesting at least doubles the escaping, so the recursion is shallow.
    fn add_upstream(&mut self, body: &str) {
        let upstream = Self::of_body(body);
        self.message.extend([": ", &upstream.message]);
        self.codes.extend(upstream.codes);
        self.wait = self.wait.or(upstream.wait);
    }

    pub(super) fn add_code(&mut self, code: Option<&str>) {
        // AWS writes `namespace#Code` and `Code:url`.
        let code = code.and_then(|code| code.rsplit('#').next()?.split(':').next());
        let code = code.filter(|code| code.len() <= MAX_CODE_BYTES && !code.contains(' '));
        self.codes.extend(code.filter(|_| self.codes.len() < MAX_CODES).map(str::to_owned));
    }

    pub(super) fn has_code(&self, known: &[&str]) -> bool {
        self.codes.iter().any(|code| is_among(code, known))
    }

    /// What a table says about the most specific code that it knows.
    pub(super) fn look_up<T: Copy>(&self, table: &[(T, &[&str])]) -> Option<T> {
        let row_of = |code: &String| table.iter().find(|(_, known)| is_among(code, known));
        self.codes.iter().find_map(row_of).map(|&(meaning, _)| meaning)
    }

    pub(super) fn explanation(&self) -> String {
        let parts = [&self.message].into_iter().chain(&self.details).map(String::as_str);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
    }

    pub(super) fn everything(&self) -> String {
        [self.codes.join(" "), self.explanation()].join(" ")
    }
}

fn stated_wait(holder: &Value) -> Option<Duration> {
    let mut waits = WAIT_PATHS.iter().flat_map(|path| select(holder, path));
    waits
        .find_map(delay::from_json)
        .or_else(|| delay::milliseconds(holder["retry_after_ms"].as_f64()?))
}

/// Ignores case and punctuation, so that `rateLimitExceeded` is `rate_limit_exceeded`.
/// A known code that starts with `*` matches any code that ends like it.
fn is_among(code: &str, known: &[&str]) -> bool {
    fn backwards(code: &str) -> impl Iterator<Item = u8> {
        code.bytes().rev().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
    }
    known.iter().any(|known| {
        let mut code = backwards(code);
        backwards(known).all(|byte| code.next() == Some(byte))
            && (known.starts_with('*') || code.next().is_none())
    })
}

fn select<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    match path.split_once("/*/") {
        Some((array, rest)) => {
            let items = value[array].as_array().into_iter().flatten();
            items.flat_map(|item| select(item, rest)).collect()
        }
        None => path.split('/').try_fold(value, |value, key| value.get(key)).into_iter().collect(),
    }
}

/// Successful replies carry `"error": null`, `false`, `0`, `""` or `{}`.
fn is_present(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_u64() != Some(0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(is_present),
    }
}

fn as_failed_status(value: &Value) -> Option<u16> {
    let number = value.as_u64().or_else(|| value.as_str()?.parse().ok())?;
    u16::try_from(number).ok().filter(|status| (400..600).contains(status))
}
