//! Any text is refused within the limit, or becomes strict JSON that needs no further repair.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use resilience_core::arguments::{Limits, Names, Parameters};
use serde_json::{Value, json};

static OPEN: LazyLock<Parameters> = LazyLock::new(|| Parameters::from_schema(json!({})).unwrap());
static NAMES: LazyLock<Names> = LazyLock::new(|| Names::new(vec!["search".into(), "a.b".into()]));
static TYPED: LazyLock<Parameters> = LazyLock::new(|| {
    Parameters::from_schema(json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "query": {"type": "string", "minLength": 1},
            "limit": {"type": "integer", "minimum": 1, "maximum": 100},
            "exact": {"type": "boolean"},
            "unit": {"enum": ["celsius", "fahrenheit", null]},
            "start_date": {"type": "string", "format": "date"},
            "at": {"type": "string", "format": "date-time"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "map": {"type": "object", "additionalProperties": {"type": "number"}},
            "items": {"anyOf": [
                {"$ref": "#"},
                {"type": "array", "items": {"$ref": "#"}},
                {"type": "array", "prefixItems": [{"type": "integer"}, {"type": "string"}]},
            ]},
        },
    }))
    .unwrap()
});

fuzz_target!(|text: &str| {
    let limits = Limits::default();
    let _ = NAMES.resolve(text, &limits);
    for parameters in [&*OPEN, &*TYPED] {
        let read = |text| parameters.read(text, &limits, true, |input| input.parse::<Value>());
        let accepted = match read(text) {
            Ok(accepted) => accepted,
            Err(refusal) => {
                assert!((1..=limits.feedback_bytes).contains(&refusal.feedback.len()));
                continue;
            }
        };
        assert!(accepted.bound.is_object());
        assert_eq!(serde_json::from_str::<Value>(&accepted.text).unwrap(), accepted.bound);
        assert_eq!(accepted.repairs.is_empty(), accepted.text == text);
        assert!(read(&accepted.text).unwrap().repairs.is_empty());
        let canonical = parameters.canonical(&accepted.text);
        assert_eq!(parameters.canonical(&canonical), canonical);
        assert!(
            parameters.read(&canonical, &limits, false, |input| input.parse::<Value>()).is_ok()
        );
    }
});
