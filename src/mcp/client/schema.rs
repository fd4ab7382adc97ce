//! Mends the mistakes in a server's schema that have only one reading.

use std::collections::HashSet;

use resilience_core::arguments::Parameters;
use serde_json::{Map, Value, json};

const MAPS_OF_SCHEMAS: &str = "properties patternProperties dependentSchemas $defs definitions";
const LISTS_OF_SCHEMAS: &str = "allOf anyOf oneOf prefixItems";
const SCHEMAS: &str = "items additionalItems unevaluatedItems contains additionalProperties \
    unevaluatedProperties propertyNames not if then else";
const NUMBERS_AND_FLAGS: &str = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf \
    minLength maxLength minItems maxItems minProperties maxProperties uniqueItems deprecated \
    readOnly writeOnly";

/// Each type of JSON Schema, with its names in programming languages.
const TYPES: [(&str, &str); 7] = [
    ("string", "str text"),
    ("integer", "int long int32 int64"),
    ("number", "float double decimal"),
    ("boolean", "bool"),
    ("array", "list tuple"),
    ("object", "dict map"),
    ("null", "none nil"),
];

const DRAFTS: [(&str, &str); 5] = [
    ("draft-04", "http://json-schema.org/draft-04/schema#"),
    ("draft-06", "http://json-schema.org/draft-06/schema#"),
    ("draft-07", "http://json-schema.org/draft-07/schema#"),
    ("2019-09", "https://json-schema.org/draft/2019-09/schema"),
    ("2020-12", "https://json-schema.org/draft/2020-12/schema"),
];

/// A schema that is valid stays as it is.
pub(super) fn mended(written: &Value) -> Value {
    let mut schema = match written {
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| written.clone()),
        _ => written.clone(),
    };
    mend(&mut schema);
    if schema != *written && Parameters::from_schema(written.clone()).is_ok() {
        return written.clone();
    }
    if let Value::Object(root) = &mut schema
        && !written.is_object()
    {
        root.entry("type").or_insert("object".into());
    }
    schema
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// PHP and Lua cannot tell an empty map from an empty list.
fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == json!([]) || *value == json!({})
}

fn mend(schema: &mut Value) {
    match schema {
        _ if is_empty(schema) => *schema = json!({}),
        Value::String(text) => {
            if let Ok(flag) = text.parse::<bool>() {
                *schema = flag.into();
            } else if let Some(name) = type_named(text) {
                *schema = json!({"type": name});
            }
        }
        Value::Object(keywords) => {
            gather_required(keywords);
            keywords.retain(|keyword, value| mend_keyword(keyword, value));
            state_exclusive_bounds(keywords);
        }
        _ => {}
    }
}

/// Returns whether the keyword says anything.
fn mend_keyword(keyword: &str, value: &mut Value) -> bool {
    match (keyword, &mut *value) {
        ("default" | "const", _) => {}
        (_, Value::Null) => return false,
        ("type", _) => return mend_type(value),
        ("$schema", _) => {
            let named = value.as_str().unwrap_or_default();
            let Some((_, url)) = DRAFTS.iter().find(|(draft, _)| named.contains(draft)) else {
                return false;
            };
            *value = (*url).into();
        }
        ("title" | "description" | "format" | "$comment", _) => return value.is_string(),
        ("examples", Value::Array(_)) => {}
        ("examples", _) => *value = json!([value.take()]),
        ("enum", Value::Array(choices)) => deduplicate(choices),
        (_, Value::String(text)) if is_among(keyword, NUMBERS_AND_FLAGS) => {
            if let Ok(read @ (Value::Number(_) | Value::Bool(_))) = serde_json::from_str(text) {
                *value = read;
            }
        }
        (_, Value::Object(schemas)) if is_among(keyword, MAPS_OF_SCHEMAS) => {
            schemas.values_mut().for_each(mend);
        }
        (_, Value::Array(none)) if none.is_empty() && is_among(keyword, MAPS_OF_SCHEMAS) => {
            *value = json!({});
        }
        (_, Value::Array(schemas)) if keyword == "items" || is_among(keyword, LISTS_OF_SCHEMAS) => {
            schemas.iter_mut().for_each(mend);
            return !schemas.is_empty();
        }
        _ if is_among(keyword, SCHEMAS) => mend(value),
        _ => {}
    }
    true
}

fn type_named(name: &str) -> Option<&'static str> {
    let name = name.trim().to_ascii_lowercase();
    let found = TYPES.iter().find(|(own, others)| *own == name || is_among(&name, others));
    found.map(|(own, _)| *own)
}

/// Returns whether it restricts the type.
fn mend_type(types: &mut Value) -> bool {
    match types {
        Value::Null => *types = "null".into(),
        Value::String(name) if name.is_empty() || name.eq_ignore_ascii_case("any") => return false,
        Value::String(name) => type_named(name).into_iter().for_each(|own| *name = own.to_owned()),
        Value::Array(names) => {
            let restricts = !names.is_empty() && names.iter_mut().all(mend_type);
            deduplicate(names);
            return restricts;
        }
        _ => {}
    }
    true
}

/// Makes `required` a list of names, with those of the properties that say `required: true`.
fn gather_required(keywords: &mut Map<String, Value>) {
    let is_true = |flag: &Value| *flag == true || *flag == "true";
    let mut names = match keywords.get("required") {
        Some(Value::Array(names)) => names.clone(),
        Some(Value::String(name)) if name.parse::<bool>().is_err() => vec![name.as_str().into()],
        Some(Value::Object(flags)) if flags.values().all(Value::is_boolean) => {
            flags.iter().filter(|(_, flag)| is_true(flag)).map(|(name, _)| json!(name)).collect()
        }
        // PHP writes a list with a gap as a map from positions.
        Some(Value::Object(list)) if list.keys().all(|key| key.parse::<usize>().is_ok()) => {
            list.values().cloned().collect()
        }
        Some(Value::Object(_) | Value::Number(_)) => return,
        _ => Vec::new(),
    };
    let properties = keywords.get("properties").and_then(Value::as_object).into_iter().flatten();
    let flagged = properties.filter(|(_, property)| is_true(&property["required"]));
    names.extend(flagged.map(|(name, _)| json!(name)));
    deduplicate(&mut names);
    let required = if names.is_empty() { Value::Null } else { names.into() };
    keywords.insert("required".to_owned(), required);
}

/// Only draft 4 has `exclusiveMinimum: true`, and servers write it under any draft.
fn state_exclusive_bounds(keywords: &mut Map<String, Value>) {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if keywords.get(exclusive).is_some_and(Value::is_boolean)
            && keywords.remove(exclusive) == Some(true.into())
            && let Some(number) = keywords.remove(bound)
        {
            keywords.insert(exclusive.to_owned(), number);
        }
    }
}

fn deduplicate(values: &mut Vec<Value>) {
    let mut seen = HashSet::new();
    values.retain(|value| seen.insert(value.to_string()));
}
