use std::collections::BTreeMap;

use fastrand::Rng;
use resilience::Dialect;
use serde_json::{Value, json};

use crate::support::{Echo, oracle};
use crate::types::{Command, Drawing, One, Tree};
use crate::{cases, random};

fn exported(echo: &Echo, dialect: Dialect) -> Value {
    echo.0.definitions()[0].parameters(dialect)
}

fn subschemas(schema: &Value) -> Vec<&Value> {
    let named =
        ["properties", "$defs"].into_iter().filter_map(|keyword| schema[keyword].as_object());
    let listed = schema["anyOf"].as_array().into_iter().flatten();
    let children = named.flat_map(|map| map.values()).chain(listed).chain(schema.get("items"));
    children.flat_map(subschemas).chain([schema]).collect()
}

fn assert_keywords(schema: &Value, allowed: &str) {
    for keyword in schema.as_object().unwrap().keys() {
        assert!(allowed.split(' ').any(|allowed| allowed == keyword), "{keyword} in {schema}");
    }
}

fn samples() -> [Echo; 3] {
    [Echo::of::<Drawing>(), Echo::of::<Command>(), Echo::of::<Tree>()]
}

#[test]
fn strict_mode_gets_closed_objects_with_everything_required() {
    for root in samples().iter().map(|echo| exported(echo, Dialect::OpenAiStrict)) {
        assert!(root["type"] == "object" && root.get("anyOf").is_none());
        for schema in subschemas(&root) {
            let allowed = "type description properties required additionalProperties items enum anyOf $defs \
                minimum maximum minItems maxItems pattern";
            assert_keywords(schema, if schema.get("$ref").is_some() { "$ref" } else { allowed });
            if let Some(properties) = schema["properties"].as_object() {
                assert_eq!(schema["required"], json!(properties.keys().collect::<Vec<_>>()));
                assert_eq!(schema["additionalProperties"], false);
            }
        }
    }
}

#[test]
fn gemini_gets_single_types_and_no_references() {
    for root in samples().iter().map(|echo| exported(echo, Dialect::Gemini)) {
        for schema in subschemas(&root) {
            assert_keywords(
                schema,
                "type description nullable properties required items enum anyOf minimum maximum minItems maxItems",
            );
            assert!(
                schema["type"].is_string() && schema["type"] != "null"
                    || schema["anyOf"].is_array(),
                "{schema}"
            );
            assert_eq!(schema["type"] == "array", schema.get("items").is_some());
        }
    }
}

#[tokio::test]
async fn what_a_model_writes_under_a_dialect_is_accepted() {
    let echo = Echo::of::<Drawing>();
    let rng = &mut Rng::with_seed(1);
    for (dialect, echo) in [
        (Dialect::OpenAi, &echo),
        (Dialect::Anthropic, &echo),
        (Dialect::Mcp, &echo),
        (Dialect::Gemini, &echo),
        (Dialect::OpenAiStrict, &echo),
        (Dialect::OpenAiStrict, &echo.without_repair()),
    ] {
        let schema = exported(echo, dialect);
        let standard = oracle(&schema);
        let calls: Vec<_> =
            (0..200).map(|_| random::value(rng, &schema, &schema, 9, u32::MAX)).collect();
        let calls: Vec<_> = calls
            .iter()
            .filter(|call| dialect == Dialect::Gemini || standard.is_valid(call))
            .collect();
        assert!(calls.len() > 100);
        for call in calls {
            echo.runs(&call.to_string()).await;
        }
    }
}

#[tokio::test]
async fn stand_ins_turn_back_into_maps_tuples_and_trees() {
    let echo = Echo::of::<One<BTreeMap<String, (u8, String)>>>();
    let call = json!({"it": [{"key": "a", "value": {"0": 1, "1": "x"}}]});
    assert!(oracle(&exported(&echo, Dialect::OpenAiStrict)).is_valid(&call));
    assert_eq!(echo.runs(&call.to_string()).await, json!({"it": {"a": [1, "x"]}}));
    echo.refuses(&json!({"it": [call["it"][0], {"key": "a", "value": [2, "y"]}]}).to_string())
        .await;

    let echo = Echo::of::<Tree>();
    let call =
        (0..4).fold(json!(r#"{"value": 9}"#), |child, _| json!({"value": 1, "children": [child]}));
    assert!(oracle(&exported(&echo, Dialect::Gemini)).is_valid(&call));
    assert!(echo.runs(&call.to_string()).await.to_string().contains(r#""value":9"#));
}

#[tokio::test]
async fn a_union_at_the_root_becomes_one_object() {
    let echo = Echo::of::<Command>();
    for dialect in [Dialect::OpenAi, Dialect::OpenAiStrict, Dialect::Anthropic, Dialect::Gemini] {
        let schema = exported(&echo, dialect);
        assert!(schema["type"] == "object" && schema.get("anyOf").is_none());
        assert!(
            schema["description"].as_str().unwrap().contains(r#"{id, kind: "circle", radius}"#),
            "{schema}"
        );
    }
    let call = json!({"id": 1, "kind": "circle", "radius": 2, "side": null, "corner_radius": null, "z_index": null, "is_visible": null});
    assert!(oracle(&exported(&echo, Dialect::OpenAiStrict)).is_valid(&call));
    assert_eq!(echo.runs(&call.to_string()).await, json!({"id": 1, "kind": "circle", "radius": 2}));
}

#[test]
fn a_constraint_that_a_dialect_lacks_moves_into_the_description() {
    let search =
        &cases::tools().definitions().iter().find(|tool| tool.name == "search").unwrap().clone();
    let strict = search.parameters(Dialect::OpenAiStrict);
    assert_eq!(
        strict["properties"]["query"],
        json!({"type": "string", "description": "Must satisfy minLength: 1."})
    );
    let date = json!({"type": "string", "nullable": true, "description": r#"Must satisfy format: "date"."#});
    assert_eq!(search.parameters(Dialect::Gemini)["properties"]["start_date"], date);
}

#[test]
fn each_provider_gets_its_own_entry() {
    let entry = |echo: &Echo, dialect| echo.0.definitions()[0].export(dialect);
    let (plain, any) = (Echo::of::<One<bool>>(), Echo::of::<One<Value>>());
    assert_eq!(entry(&plain, Dialect::OpenAi)["function"]["parameters"], *plain.schema());
    assert_eq!(entry(&plain, Dialect::Anthropic)["input_schema"], *plain.schema());
    assert_eq!(entry(&plain, Dialect::Mcp)["inputSchema"], *plain.schema());
    assert_eq!(entry(&plain, Dialect::OpenAiStrict)["function"]["strict"], true);
    assert_eq!(entry(&any, Dialect::OpenAiStrict)["function"]["strict"], false);
    assert_eq!(entry(&plain, Dialect::Gemini)["parameters"]["required"], json!(["it"]));
    assert!(entry(&any, Dialect::Gemini)["parametersJsonSchema"].is_object());
    let empty = Echo::with_schema(json!({"type": "object", "properties": {}}));
    assert_eq!(entry(&empty, Dialect::Gemini), json!({"name": "echo", "description": "Echoes."}));
}
