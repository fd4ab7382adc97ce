//! A tool's definition in the form that each provider takes.

mod dialect;
mod remark;
mod restricted;
mod root;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema::normal::{Keywords, parts, type_names};
pub use dialect::Dialect;

/// What a model is shown of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// The name that the model calls.
    pub name: String,
    /// What the tool does.
    pub description: String,
    /// The JSON Schema of the arguments.
    pub schema: Value,
}

impl Definition {
    /// The schema alone. A constraint that the dialect cannot hold moves into a description.
    pub fn parameters(&self, dialect: Dialect) -> Value {
        match dialect {
            Dialect::OpenAiStrict | Dialect::Gemini => {
                restricted::translate(&self.schema, dialect).schema
            }
            Dialect::OpenAi | Dialect::Anthropic => {
                let mut root = root::single_object(&self.schema);
                root.remove("$schema");
                give_lists_items(&mut root);
                root.into()
            }
            Dialect::Mcp => {
                let mut root = self.schema.as_object().cloned().unwrap_or_default();
                root.insert("type".to_owned(), "object".into());
                give_lists_items(&mut root);
                root.into()
            }
        }
    }

    /// The whole entry of the provider's `tools` list. For Gemini, one function declaration.
    ///
    /// Where a restricted dialect would keep the model from writing some valid call, such as one
    /// with a value of any type, the entry uses the provider's unrestricted form instead:
    /// `strict: false`, or `parametersJsonSchema`.
    pub fn export(&self, dialect: Dialect) -> Value {
        let entry = |key: &str, schema: Value| json!({"name": self.name, "description": self.description, key: schema});
        let restricted = || {
            Some(restricted::translate(&self.schema, dialect))
                .filter(|it| it.is_faithful)
                .map(|it| it.schema)
        };
        let plain = || self.parameters(Dialect::OpenAi);
        match dialect {
            Dialect::OpenAi => {
                json!({"type": "function", "function": entry("parameters", plain())})
            }
            Dialect::OpenAiStrict => {
                let schema = restricted();
                let strict = schema.is_some();
                let mut function = entry("parameters", schema.unwrap_or_else(plain));
                function["strict"] = strict.into();
                json!({"type": "function", "function": function})
            }
            Dialect::Anthropic => entry("input_schema", plain()),
            Dialect::Gemini => match restricted() {
                // Gemini refuses an object without properties.
                Some(schema) if schema["properties"] == json!({}) => {
                    json!({"name": self.name, "description": self.description})
                }
                Some(schema) => entry("parameters", schema),
                None => entry("parametersJsonSchema", plain()),
            },
            Dialect::Mcp => entry("inputSchema", self.parameters(dialect)),
        }
    }
}

/// OpenAI and some MCP clients refuse a list without `items`, even a tuple. Some of those clients
/// and some compatible servers refuse `true` as a schema, except under `additionalProperties`.
fn give_lists_items(keywords: &mut Keywords) {
    let is_list = keywords.get("type").is_some_and(|types| type_names(types).contains(&"array"));
    if is_list {
        keywords.entry("items").or_insert(true.into());
    }
    let is_open = keywords.get("additionalProperties") == Some(&Value::Bool(true));
    let visit = |schema: &mut Value| match schema {
        Value::Bool(true) => *schema = json!({}),
        Value::Object(keywords) => give_lists_items(keywords),
        _ => {}
    };
    parts(keywords).into_iter().for_each(visit);
    keywords.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten().for_each(visit);
    if is_open {
        keywords.insert("additionalProperties".to_owned(), true.into());
    }
}
