use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use resilience::{Context, Effect, Tool, ToolError, Toolbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::support::{Echo, run_time_tool};
use crate::types::{Drawing, One};

#[test]
fn a_derived_schema_is_tidy_closed_and_bounded() {
    let expected = json!({
        "type": "object",
        "properties": {"it": {"type": "integer", "minimum": 0, "maximum": u32::MAX}},
        "required": ["it"],
        "additionalProperties": false,
    });
    assert_eq!(*Echo::of::<One<u32>>().schema(), expected);
}

#[tokio::test]
async fn a_written_schema_keeps_its_extra_keys() {
    let properties = json!({"user_id": {"type": "integer"}, "page_size": {"type": "integer"}});
    let echo = Echo::with_schema(
        json!({"type": "object", "properties": properties, "required": ["user_id"]}),
    );
    let valid = json!({"user_id": 1, "pageSize": "2", "extra": null});
    assert_eq!(echo.runs(&valid.to_string()).await, valid);
    assert_eq!(
        echo.runs(r#"{"userId": 1, "pageSize": "2"}"#).await,
        json!({"user_id": 1, "page_size": 2})
    );
    echo.refuses(r#"{"user_id": 1, "extra": 1, "extra": 2}"#).await;
    echo.refuses(r#"{"user_id": 1, "extra": {"$serde_json::private::RawValue": "[]"}}"#).await;
}

#[tokio::test]
async fn older_drafts_keep_their_meaning() {
    let echo = Echo::with_schema(json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": {"a number": {"type": "integer"}},
        "properties": {"n": {"$ref": "#/definitions/a%20number", "maximum": 1}},
    }));
    assert_eq!(echo.runs(r#"{"n": "5"}"#).await, json!({"n": 5}));
    let echo = Echo::with_schema(
        json!({"properties": {"pair": {"items": [{"type": "integer"}], "additionalItems": false}}}),
    );
    assert_eq!(echo.runs(r#"{"pair": ["5"]}"#).await, json!({"pair": [5]}));
    echo.refuses(r#"{"pair": [5, 6]}"#).await;
}

#[test]
fn a_bad_schema_is_an_error_that_says_why() {
    for (schema, reason) in [
        (json!({"type": "objet"}), "/type"),
        (json!({"type": "string"}), "object"),
        (json!({"anyOf": [{"$ref": "#"}]}), "itself"),
        (json!({"properties": {"a": {"pattern": "("}}}), "pattern"),
        (json!({"properties": {"a": {"$ref": "#/$defs/gone"}}}), "gone"),
    ] {
        let error = run_time_tool(schema).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_reference_is_never_fetched() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    for address in [
        format!("http://{}/a", server.local_addr().unwrap()),
        format!("file://{}", file.path().display()),
    ] {
        assert!(run_time_tool(json!({"properties": {"a": {"$ref": address}}})).is_err());
    }
    assert!(server.accept().is_err());
}

#[tokio::test]
async fn a_type_may_refuse_what_its_schema_admits() {
    let feedback =
        Echo::of::<One<Vec<SocketAddr>>>().refuses(r#"{"it": ["127.0.0.1:1", "nowhere"]}"#).await;
    assert!(feedback.contains("it[1]: invalid socket address"), "{feedback}");
}

#[tokio::test]
async fn unusual_types_are_read() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Empty {}
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Unusual {
        #[schemars(with = "Value")]
        raw: Box<RawValue>,
        any: Value,
        letter: char,
        empty: Empty,
        #[serde(flatten)]
        rest: BTreeMap<String, u8>,
    }
    let echo = Echo::of::<Unusual>();
    let valid =
        json!({"raw": [1, {"a": "\n"}], "any": {"b": 1.5}, "letter": "é", "empty": {}, "more": 1});
    assert_eq!(echo.runs(&valid.to_string()).await, valid);
    echo.refuses(r#"{"raw": 1, "any": 1, "letter": "a", "empty": {"stray": 1}}"#).await;
}

#[tokio::test]
async fn a_doubt_holds_back_every_spelling_of_the_call() {
    let started = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&started);
    let draw = move |_: Drawing, _: Context| {
        counter.fetch_add(1, Ordering::Relaxed);
        std::future::ready(Err::<(), _>(ToolError::from_http(504, &http::HeaderMap::new(), "")))
    };
    let tools = Toolbox::new([Tool::builder("draw", "Draws.", draw)
        .effect(Effect::Write)
        .build()
        .unwrap()])
    .unwrap();
    for spelling in [
        r#"{"shapes":[{"kind":"rounded_box","side":1}],"tree":{"value":1}}"#,
        r#"{"tree": {"children": [], "value": 1}, "shapes": [{"side": 1.0, "kind": "rounded_box"}]}"#,
        r#"{"shapes": [{"kind": "rounded_box", "side": 1, "corner_radius": null}], "copies": 10, "tree": {"value": 1}}"#,
    ] {
        assert!(!tools.call("draw", spelling).await.is_success());
        assert_eq!(started.load(Ordering::Relaxed), 1, "{spelling}");
    }
    assert!(
        !tools
            .call("draw", r#"{"shapes":[{"kind":"rounded_box","side":2}],"tree":{"value":1}}"#)
            .await
            .is_success()
    );
    assert_eq!(started.load(Ordering::Relaxed), 2);
}
