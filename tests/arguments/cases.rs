//! The recorded kinds of fault, against macro tools and against run-time tools with their schemas.

use resilience::{Tool, ToolError, Toolbox, tool, toolbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Celsius,
    Fahrenheit,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Item {
    sku: String,
    #[schemars(range(min = 1))]
    quantity: u32,
    unit_price: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Shipping {
    street: String,
    postal_code: String,
}

/// Forecast for a city.
#[tool]
async fn get_weather(
    #[schemars(length(min = 1))] city: String,
    #[schemars(range(min = 1, max = 14))] days: Option<u8>,
    unit: Option<Unit>,
) -> Value {
    json!(["get_weather", {"city": city, "days": days, "unit": unit}])
}

/// Search the archive.
#[tool]
async fn search(
    #[schemars(length(min = 1))] query: String,
    tags: Option<Vec<String>>,
    #[schemars(range(min = 1, max = 100))] limit: Option<u32>,
    exact: Option<bool>,
    #[schemars(extend("format" = "date"))] start_date: Option<String>,
) -> Value {
    json!(["search", {"query": query, "tags": tags, "limit": limit, "exact": exact, "start_date": start_date}])
}

/// Write a file.
#[tool]
async fn write_file(path: String, content: String, overwrite: Option<bool>) -> Value {
    json!(["write_file", {"path": path, "content": content, "overwrite": overwrite}])
}

/// Place an order.
#[tool]
async fn create_order(
    customer_id: String,
    #[schemars(length(min = 1))] items: Vec<Item>,
    shipping: Option<Shipping>,
    reference: Option<u64>,
) -> Value {
    json!(["create_order", {"customer_id": customer_id, "items": items, "shipping": shipping, "reference": reference}])
}

/// List the tables.
#[tool]
async fn list_tables() -> Value {
    json!(["list_tables", {}])
}

pub(crate) fn tools() -> Toolbox {
    toolbox![get_weather, search, write_file, create_order, list_tables]
}

pub(crate) fn cases() -> impl Iterator<Item = Value> {
    include_str!("../cases/arguments.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

async fn failures(tools: &Toolbox) -> Vec<String> {
    let mut failures = Vec::new();
    for case in cases() {
        let outcome =
            tools.call(case["tool"].as_str().unwrap(), case["arguments"].as_str().unwrap()).await;
        let passed = if case["expect"] == "run" {
            serde_json::from_str::<(Value, serde_json::Map<_, _>)>(outcome.text()).is_ok_and(
                |(name, mut got)| {
                    got.retain(|_, value| !value.is_null());
                    name == case["runs"] && Value::from(got) == case["value"]
                },
            )
        } else {
            let mentions = |word: &Value| outcome.text().contains(word.as_str().unwrap());
            !outcome.is_success()
                && !outcome.ends_run()
                && case["mentions"].as_array().unwrap().iter().all(mentions)
        };
        failures.extend((!passed).then(|| format!("{}: {}", case["id"], outcome.text())));
    }
    failures
}

#[tokio::test]
async fn macro_tools_pass_every_case() {
    assert_eq!(cases().count(), 114);
    assert_eq!(failures(&tools()).await, [""; 0]);
}

#[tokio::test]
async fn run_time_tools_pass_every_case() {
    let typed = tools();
    let twins = typed.definitions().iter().cloned().map(|definition| {
        let name = definition.name.clone();
        let echo =
            move |arguments| std::future::ready(Ok::<_, ToolError>(json!([name, arguments])));
        Tool::from_schema(definition.name, definition.description, definition.schema, echo).unwrap()
    });
    assert_eq!(failures(&Toolbox::new(twins).unwrap()).await, [""; 0]);
}

#[tokio::test]
async fn no_proper_prefix_of_a_valid_call_runs() {
    let tools = tools();
    for case in cases().filter(|case| case["expect"] == "run" && case["value"] != json!({})) {
        for text in [case["value"].to_string(), format!("{:#}", case["value"])] {
            for (end, _) in text.char_indices() {
                let outcome = tools.call(case["runs"].as_str().unwrap(), &text[..end]).await;
                assert!(!outcome.is_success(), "{}", &text[..end]);
                assert!(
                    end == 0 || outcome.text().contains("shorter"),
                    "{}: {}",
                    &text[..end],
                    outcome.text()
                );
            }
        }
    }
}

#[tokio::test]
async fn names_are_repaired_but_never_guessed() {
    let tools = tools();
    for name in [
        "listTables",
        " list_tables\n",
        "functions.list_tables:0",
        "list_tables()",
        "`list_tables`",
        r"list\_tables",
        "[TOOL_CALLS]list_tables[ARGS]",
        "list_tables<|end|><|start|>assistant<|channel|>commentaryjson",
    ] {
        assert!(tools.call(name, "{}").await.is_success(), "{name}");
    }
    for name in [
        "list_table",
        "db.list_tables",
        "list_tables<arg_key>db</arg_key>",
        "",
        "list_tables search",
    ] {
        let outcome = tools.call(name, "{}").await;
        assert!(!outcome.is_success() && outcome.text().contains("write_file"), "{name}");
    }
}

#[tokio::test]
async fn an_envelope_for_another_tool_is_not_unwrapped() {
    let call = r#"{"name": "search", "arguments": {"city": "Lviv"}}"#;
    assert!(!tools().call("get_weather", call).await.is_success());
}
