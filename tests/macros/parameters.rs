use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use resilience::{Context, tool, toolbox};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{answer, feedback, schema};

/// Forecast for a city.
///
/// It covers:
///   - rain
#[tool]
async fn get_weather(
    /// The city's name.
    #[schemars(length(min = 1))]
    city: String,
    #[schemars(range(min = 1, max = 14))] days: Option<u8>,
) -> String {
    format!("{city} {days:?}")
}

#[tokio::test]
async fn the_schema_comes_from_parameters_and_comments() {
    let tools = toolbox![get_weather];
    assert_eq!(tools.definitions()[0].description, "Forecast for a city.\n\nIt covers:\n  - rain");
    assert_eq!(schema(&tools)["required"], json!(["city"]));
    assert_eq!(schema(&tools)["properties"]["city"]["description"], "The city's name.");
    assert_eq!(schema(&tools)["properties"]["days"]["maximum"], 14);

    assert_eq!(answer(&tools, "get_weather", r#"{"city": "Oslo"}"#).await, "Oslo None");
    assert!(
        feedback(&tools, "get_weather", r#"{"city": "Oslo", "days": 15}"#).await.contains("days")
    );
    feedback(&tools, "get_weather", r#"{"city": "Oslo", "wind": true}"#).await;
}

#[test]
fn a_description_may_be_computed_or_a_block_comment() {
    const SUMMARY: &str = "From a constant.";

    #[tool(description = SUMMARY)]
    async fn constant() {}

    /// From
    #[doc = concat!("a ", "macro.")]
    #[tool]
    async fn computed() {}

    /**
     * First.
     * Second.
     */
    #[tool]
    async fn block() {}

    let tools = toolbox![constant, computed, block];
    let descriptions: Vec<_> = tools.definitions().iter().map(|tool| &tool.description).collect();
    assert_eq!(descriptions, ["From a constant.", "From\na macro.", "First.\nSecond."]);
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Page {
    size: u32,
}

#[tokio::test]
async fn parameters_may_borrow() {
    /// Shows its parameters.
    #[tool]
    async fn show<'a>(
        text: &'a str,
        maybe: Option<&'a str>,
        list: &[u8],
        page: &Page,
        path: &Path,
        cow: Cow<'_, str>,
    ) -> String {
        format!("{text} {maybe:?} {list:?} {} {} {cow}", page.size, path.display())
    }

    let call = r#"{"text": "a\nb", "maybe": "m", "list": [1], "page": {"size": 2}, "path": "p", "cow": "c"}"#;
    assert_eq!(answer(&toolbox![show], "show", call).await, "a\nb Some(\"m\") [1] 2 p c");
}

#[tokio::test]
async fn serde_attributes_apply() {
    const fn ten() -> u32 {
        10
    }

    /// Lists things.
    #[tool]
    async fn list(
        #[serde(rename = "maxItems", default = "ten")] mut limit: u32,
        r#type: String,
        #[serde(flatten)] page: Page,
        #[serde(skip)] hidden: std::cell::Cell<u8>,
    ) -> String {
        limit += 1;
        format!("{limit} {type} {} {}", page.size, hidden.get())
    }

    let tools = toolbox![list];
    assert_eq!(answer(&tools, "list", r#"{"type": "t", "size": 3}"#).await, "11 t 3 0");
    assert_eq!(
        answer(&tools, "list", r#"{"type": "t", "size": 3, "maxItems": 1}"#).await,
        "2 t 3 0"
    );
}

#[tokio::test]
async fn the_context_is_not_in_the_schema() {
    /// Counts attempts.
    #[tool]
    async fn owned(context: Context, _unused: u8) -> u32 {
        context.attempt()
    }

    /// Counts attempts.
    #[tool]
    async fn borrowed(context: &resilience::Context, _: Context) -> u32 {
        context.attempt()
    }

    let tools = toolbox![owned, borrowed];
    assert_eq!(
        schema(&tools)["properties"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["_unused"]
    );
    assert_eq!(answer(&tools, "owned", r#"{"_unused": 0}"#).await, "1");
    assert_eq!(answer(&tools, "borrowed", "{}").await, "1");
}

#[tokio::test]
async fn names_of_the_users_do_not_collide_with_the_expansion() {
    #[derive(Deserialize, JsonSchema)]
    struct Arguments(BTreeMap<String, u8>);

    mod own {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        pub(super) struct Context(pub(super) u8);
    }

    /// Adds.
    #[tool]
    async fn arguments(arguments: Arguments, context: own::Context, this: u8, builder: u8) -> u8 {
        arguments.0["a"] + context.0 + this + builder
    }

    let call = r#"{"arguments": {"a": 1}, "context": 2, "this": 3, "builder": 4}"#;
    assert_eq!(answer(&toolbox![arguments], "arguments", call).await, "10");
}

#[tokio::test]
async fn a_macro_can_declare_tools() {
    macro_rules! echo {
        ($name:ident, $type:ty, $description:expr, $timeout:expr, $effect:path) => {
            #[tool(description = $description, timeout = $timeout, effect = $effect)]
            async fn $name(value: $type) -> String {
                value.to_string()
            }
        };
    }
    echo!(text, &str, "Echoes text.", "1s", read);
    echo!(number, u8, "Echoes a number.", "2s", write);

    let tools = toolbox![text, number];
    assert_eq!(answer(&tools, "text", r#"{"value": "x"}"#).await, "x");
    assert_eq!(answer(&tools, "number", r#"{"value": 7}"#).await, "7");
}
