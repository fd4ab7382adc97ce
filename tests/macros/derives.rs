//! Common parameters compile without the derives of serde and schemars, and nothing may show it.
#![allow(clippy::option_option, clippy::empty_docs, reason = "the cases are odd on purpose")]

use std::collections::BTreeMap;

use resilience::{Tool, Toolbox, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// A node.
#[derive(Debug, Deserialize, JsonSchema)]
#[allow(dead_code)]
struct Tree {
    /// Its children.
    children: Vec<Tree>,
}

mod other {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    pub(super) enum Tree {
        Elm,
        Oak,
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
#[allow(dead_code)]
struct Maybe(Option<u8>);

/// Each case twice: as written, and with a skipped parameter, which needs the derives.
macro_rules! cases {
    ($($name:ident($($parameter:tt)*) => $shown:expr, $valid:tt;)*) => {$(
        #[tokio::test]
        async fn $name() {
            #[tool(name = "case", description = "d", effect = read)]
            async fn written($($parameter)*) -> String {
                format!("{:?}", $shown)
            }

            #[tool(name = "case", description = "d", effect = read)]
            async fn derived(#[serde(skip)] _skipped: (), $($parameter)*) -> String {
                format!("{:?}", $shown)
            }

            compare([Tool::of(written), Tool::of(derived)], &json!($valid)).await;
        }
    )*};
}

cases! {
    no_parameters() => (), {};
    one_tuple(pair: (u8, bool)) => pair, {"pair": [1, true]};
    only_optional(a: Option<&str>, b: Box<Option<u8>>, c: Option<Option<bool>>) => (a, b, c), {"a": "x"};
    unusual_types(any: Value, unit: (), maybe: Maybe, map: BTreeMap<u8, char>, wide: u128)
        => (any, unit, maybe, map, wide),
        {"any": [1], "unit": null, "maybe": 1, "map": {"1": "a"}, "wide": 1};
    definitions(
        /// The first.
        a: Tree,
        b: Option<other::Tree>,
        /// The others.
        c: Vec<Tree>,
    ) => (a, b, c), {"a": {"children": [{"children": []}]}, "b": "Elm", "c": []};
    comments(
        ///  Indented,
        ///
        ///   - and a list.
        a: u8,
        ///
        b: u8,
        /** In a
         * block. */
        c: Value,
        #[doc = "Written \"out\". "] d: Option<u8>,
    ) => (a, b, c, d), {"a": 1, "b": 2, "c": 3};
    heading(
        /// # Title
        /// Text.
        a: u8,
    ) => a, {"a": 1};
    lengths(
        #[schemars(length(min = 1, max = 3))] text: &str,
        #[schemars(length(max = 1))] list: Option<Vec<u8>>,
        #[schemars(length(min = 2))] neither: u8,
        #[schemars(length(min = 2))] any: Value,
    ) => (text, list, neither, any), {"text": "ab", "list": [1], "neither": 1, "any": ""};
    ranges(
        #[schemars(range(min = -5, max = 1_000))] whole: i16,
        #[schemars(range(min = -0.5, max = 1e1))] real: Option<f32>,
        #[schemars(range(min = 1, max = 0x3E8))] past_its_type: u8,
        #[schemars(range(max = 1))] neither: String,
    ) => (whole, real, past_its_type, neither),
        {"whole": -5, "real": 10, "past_its_type": 255, "neither": "abc"};
    uncommon_bounds(
        #[schemars(range(max = 2, min = 1))] a: u8,
        #[schemars(range(max = u8::MAX - 1))] b: u8,
        #[schemars(length(equal = 1))] c: String,
    ) => (a, b, c), {"a": 1, "b": 2, "c": "c"};
    patterns_and_names(
        /// A code.
        #[serde(rename = "zipCode")]
        #[schemars(regex(pattern = r"^\d+$"), length(max = 5))]
        zip: String,
        r#type: bool,
    ) => (zip, r#type), {"zipCode": "123", "type": true};
}

async fn compare(tools: [Tool; 2], valid: &Value) {
    // Under an open schema, the reader alone decides.
    let open = |tool: Tool| tool.configure().schema(json!({"type": "object"})).build().unwrap();
    for tools in [tools.clone(), tools.map(open)] {
        let [written, derived] = tools.map(|tool| Toolbox::new([tool]).unwrap());
        let schemas = [&written, &derived].map(crate::schema);
        assert_eq!(schemas[0], schemas[1]);
        let order = |schema: &Value| -> Vec<String> {
            schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect()
        };
        assert_eq!(order(schemas[0]), order(schemas[1]));
        crate::answer(&written, "case", &valid.to_string()).await;
        for call in variations(valid) {
            let outcomes = (written.call("case", &call).await, derived.call("case", &call).await);
            assert_eq!(outcomes.0.text(), outcomes.1.text(), "{call}");
        }
    }
}

/// `valid`, and calls that leave out, repeat, add or replace one of its properties.
fn variations(valid: &Value) -> Vec<String> {
    let properties = valid.as_object().unwrap();
    let mut calls = vec![valid.to_string(), "{}".to_owned(), "[]".to_owned()];
    for key in properties.keys().map(String::as_str).chain(["unknown"]) {
        let mut call = properties.clone();
        call.remove(key);
        calls.push(json!(call).to_string());
        calls.push(valid.to_string().replacen('{', &format!(r#"{{"{key}": 1,"#), 1));
        for value in
            json!([null, true, -6, 2, 0.5, 1001, "", "2", "abcd", [1, 2], {}]).as_array().unwrap()
        {
            call.insert(key.to_owned(), value.clone());
            calls.push(json!(call).to_string());
        }
    }
    calls
}
