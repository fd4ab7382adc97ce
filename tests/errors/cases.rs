//! The replies in `cases/errors.jsonl`.

use std::collections::BTreeMap;

use resilience::{Signal, ToolError};
use serde::Deserialize;

use crate::reply;

#[derive(Deserialize)]
struct Case {
    id: String,
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
    signal: Signal,
    retryable: bool,
    wait_ms: Option<u64>,
}

impl Case {
    fn all() -> impl Iterator<Item = Self> {
        include_str!("../cases/errors.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
    }

    fn check(&self, error: &ToolError) {
        let record = error.record();
        assert_eq!(
            (record.signal, record.retryable, record.wait_ms),
            (self.signal, self.retryable, self.wait_ms),
            "{}",
            self.id
        );
        let journalled = serde_json::to_string(error).unwrap();
        assert_eq!(&serde_json::from_str::<ToolError>(&journalled).unwrap(), error);
    }
}

#[test]
fn failed_responses() {
    let cases: Vec<_> = Case::all().filter(|case| case.status != 200).collect();
    assert_eq!(cases.len(), 57);
    for case in cases {
        let headers: Vec<_> =
            case.headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        case.check(&reply(case.status, &headers, &case.body));
    }
}

/// The other successful responses fail by their finish reason, which the provider clients read.
#[test]
fn envelopes_inside_successful_responses() {
    let mut found = 0;
    for case in Case::all().filter(|case| case.status == 200) {
        let events = case.body.lines().map(|line| line.trim_start_matches("data: "));
        let mut payloads: Vec<_> =
            events.filter_map(|event| serde_json::from_str(event).ok()).collect();
        let last = payloads.pop().unwrap();
        assert!(payloads.iter().all(|earlier| ToolError::from_payload(earlier).is_none()));
        if let Some(error) = ToolError::from_payload(&last) {
            case.check(&error);
            assert!(!error.proves_refusal());
            found += 1;
        }
    }
    assert_eq!(found, 8);
}
