//! The one spelling of a call. Journals store its fingerprint, so it must never change.

use resilience_core::arguments::Parameters;
use serde_json::{Value, json};

fn parameters() -> Parameters {
    let line = json!({"properties": {"count": {"default": 1}, "note": {}}});
    let shape = json!({"anyOf": [
        {"required": ["side"], "properties": {"side": {}, "corner": {}}},
        {"properties": {"radius": {"default": 2}}},
    ]});
    let lines = json!({"items": line, "default": []});
    let mut first = line;
    first["default"] = json!({"count": 1, "note": null});
    let properties = json!({"lines": lines, "first": first, "shape": shape});
    Parameters::from_schema(json!({"type": "object", "properties": properties})).unwrap()
}

#[test]
fn calls_keep_the_spelling_that_journals_know() {
    let cases = [
        (
            r#"{ "b": [1, {"d": true, "c": null}], "a": "" }"#,
            r#"{"a":"","b":[1,{"c":null,"d":true}]}"#,
        ),
        (r#"{"n": [5.0, 1.50, -0.0, 1e2, 0.0001, 0.00001]}"#, r#"{"n":[5,1.5,0,100,0.0001,1e-5]}"#),
        (r#"{"n": [9007199254740993.0, 0.10000000000000001]}"#, r#"{"n":[9007199254740993,0.1]}"#),
        (r#"{"s": "\u00e9\/\u000a\\u \"\u001f"}"#, r#"{"s":"é/\n\\u \"\u001f"}"#),
        (r#"{"a b": 1, "\u0061": 2, "a\"": 3, "Z": 4}"#, r#"{"Z":4,"a":2,"a b":1,"a\"":3}"#),
        (
            r#"{"lines": [{"note": null, "count": 1.0}, {"count": 2}]}"#,
            r#"{"lines":[{},{"count":2}]}"#,
        ),
        (r#"{"lines": [], "first": {"count": 1}, "other": null}"#, r#"{"other":null}"#),
        (
            r#"{"shape": {"side": 1, "corner": null, "radius": 2}}"#,
            r#"{"shape":{"radius":2,"side":1}}"#,
        ),
        (r#"{"shape": {"corner": null, "radius": 2}}"#, r#"{"shape":{"corner":null}}"#),
    ];
    for (given, canonical) in cases {
        assert_eq!(parameters().canonical(given), canonical);
    }
}

#[test]
fn a_field_stays_if_the_schema_needs_it() {
    let schema = json!({"type": "object", "minProperties": 1, "properties": {"note": {}}});
    let parameters = Parameters::from_schema(schema).unwrap();
    assert_eq!(parameters.canonical(r#"{ "note": null }"#), r#"{"note":null}"#);
}

#[test]
fn a_long_string_is_spelled_as_serde_json_spells_it() {
    let pieces = ["plain text ", r"\n", r#"\""#, "é", "u", "/", r"\\", r"\/", r"\u00e9"];
    let (parameters, mut random) = (parameters(), fastrand::Rng::with_seed(1));
    for _ in 0..2000 {
        let kinds = random.usize(2..=pieces.len());
        let text: String = (0..random.usize(..80)).map(|_| pieces[random.usize(..kinds)]).collect();
        let given = format!(r#"{{"a": "{text}", "b": "{text}"}}"#);
        let value: Value = serde_json::from_str(&given).unwrap();
        assert_eq!(parameters.canonical(&given), value.to_string());
    }
}
