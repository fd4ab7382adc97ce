use resilience::{Defaults, Limits};
use serde_json::json;

use crate::support::Echo;
use crate::types::One;

fn nested(levels: usize, leaf: &str) -> String {
    format!("{}{leaf}{}", r#"{"a":"#.repeat(levels), "}".repeat(levels))
}

#[tokio::test]
async fn arguments_may_nest_64_levels() {
    let echo = Echo::with_schema(json!({}));
    echo.runs(&nested(64, "1")).await;
    echo.runs(&nested(64, "True")).await;
    for text in [nested(65, "1"), "[".repeat(1 << 20), "{".repeat(1 << 20)] {
        assert!(echo.refuses(&text).await.contains("64 levels"));
    }
}

#[tokio::test]
async fn repair_cannot_nest_past_the_limit() {
    let echo = Echo::with_schema(
        json!({"type": "object", "properties": {"a": {"type": "array", "items": {"$ref": "#"}}}}),
    );
    echo.runs(&nested(31, "{\"b\":1}")).await;
    assert!(echo.refuses(&nested(40, "{\"b\":1}")).await.contains("64 levels"));
}

#[tokio::test]
async fn arguments_may_be_8_mib() {
    let echo = Echo::of::<One<String>>();
    let call =
        |length: usize| format!(r#"{{"it":"{}"}}"#, "x".repeat(length - r#"{"it":""}"#.len()));
    assert!(echo.call(&call(8 << 20)).await.is_success());
    assert!(echo.call(&call((8 << 20) + 1)).await.text().contains("8388608 bytes"));
}

/// Trying each branch afresh would take 3^60 steps.
#[tokio::test]
async fn nested_unions_are_not_exponential() {
    let branch = |last: &str| json!({"type": "object", "properties": {"a": {"$ref": "#"}, "z": {"const": last}}});
    let leaf = json!({"type": ["integer", "string"], "minLength": 2});
    for keyword in ["anyOf", "oneOf"] {
        let echo =
            Echo::with_schema(json!({keyword: [branch("x"), branch("y"), branch("z"), leaf]}));
        let call = |leaf| nested(60, leaf).replace('}', r#","z":"z"}"#);
        assert_eq!(echo.runs(&call("\"1\"")).await, echo.runs(&call("1")).await);
        echo.refuses(&call("[]")).await;
        echo.refuses(&format!(r#"{}"{}"#, r#"{"a":"#.repeat(60), "x".repeat(1 << 20))).await;
    }
}

#[tokio::test]
async fn limits_are_adjustable() {
    let limits = Limits { argument_bytes: 40, depth: 2, feedback_bytes: 100 };
    let tools = Echo::with_schema(json!({"properties": {"b": {"const": "x".repeat(200)}}})).0;
    let echo = Echo(tools.with_defaults(Defaults { limits, ..Defaults::default() }).unwrap());
    echo.runs(&nested(2, "1")).await;
    assert!(echo.refuses(&nested(3, "1")).await.contains("2 levels"));
    assert!(echo.refuses(&nested(1, &"1".repeat(40))).await.contains("40 bytes"));
    assert!(echo.refuses(r#"{"b": 1}"#).await.len() <= 100);
}

/// Explaining each branch would copy the string 2^12 times.
#[tokio::test]
async fn nested_unions_do_not_multiply_a_long_value() {
    let branch = |key: &str| json!({"type": "object", "properties": {"a": {"$ref": "#"}, key: {}}});
    let echo = Echo::with_schema(json!({"oneOf": [branch("x"), branch("y"), {"type": "integer"}]}));
    echo.refuses(&nested(12, &format!(r#""{}""#, "x".repeat(4 << 20)))).await;
}

/// Comparing their values would read the long number once for each repeat.
#[tokio::test]
async fn a_very_long_number_repeats_only_as_written() {
    let call = format!(r#"{{"it":1.{}{}}}"#, "0".repeat(100), r#","it":1"#.repeat(10));
    assert!(Echo::of::<One<u8>>().refuses(&call).await.contains("given twice"));
}
