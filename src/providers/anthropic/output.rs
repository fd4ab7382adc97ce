//! Fits the schema of a typed answer to Anthropic's structured outputs.
//!
//! Bounds are left out, since the agent checks the answer against the whole schema anyway.

use resilience_core::arguments::{Definition, Dialect};
use serde_json::{Map, Value, json};

use super::keys;

const MAX_OPTIONAL_FIELDS: usize = 24;
const MAX_UNIONS: usize = 16;

/// The `output_config.format` for an answer, unless its shape is beyond the API.
pub(super) fn format(output: &Definition) -> Option<Value> {
    let mut allowance = Allowance { optional_fields: MAX_OPTIONAL_FIELDS, unions: MAX_UNIONS };
    let schema = allowance.fit(&output.parameters(Dialect::Anthropic))?;
    Some(json!({ "type": "json_schema", "schema": schema }))
}

/// How many more optional fields and unions the API allows in this schema.
struct Allowance {
    optional_fields: usize,
    unions: usize,
}

impl Allowance {
    fn fit(&mut self, schema: &Value) -> Option<Value> {
        let mut fitted = Map::new();
        for (keyword, value) in schema.as_object()? {
            let (keyword, value) = match keyword.as_str() {
                "type" | "enum" | "const" | "required" | "description" => {
                    (keyword.as_str(), value.clone())
                }
                "items" => ("items", self.fit(value)?),
                "anyOf" | "oneOf" => (
                    "anyOf",
                    value.as_array()?.iter().map(|case| self.fit(case)).collect::<Option<_>>()?,
                ),
                "properties" if !value.as_object()?.keys().all(|key| keys::is_allowed(key)) => {
                    return None;
                }
                "properties" => {
                    let fields = value
                        .as_object()?
                        .iter()
                        .map(|(name, field)| Some((name, self.fit(field)?)));
                    ("properties", fields.collect::<Option<_>>()?)
                }
                "additionalProperties" if value == false => continue,
                "additionalProperties" | "patternProperties" | "prefixItems" | "allOf" | "$ref" => {
                    return None;
                }
                _ => continue,
            };
            fitted.insert(keyword.to_owned(), value);
        }
        let kind = &schema["type"];
        // The API needs either `type` or `anyOf`, and not both.
        if kind.is_null() != fitted.contains_key("anyOf") {
            return None;
        }
        if !kind.is_string() {
            self.unions = self.unions.checked_sub(1)?;
        }
        if kind == "object" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("object")))
        {
            let required = schema["required"].as_array().map_or(0, Vec::len);
            let optional = schema["properties"].as_object()?.len().saturating_sub(required);
            self.optional_fields = self.optional_fields.checked_sub(optional)?;
            fitted.insert("additionalProperties".to_owned(), false.into());
        }
        Some(fitted.into())
    }
}
