//! Providers want the root of a schema to be one plain object.

use serde_json::{Value, json};

use super::remark::remark;
use crate::arguments::schema::normal::{Keywords, normalise, split, type_names};

/// The schema with one plain object at its root. A root that combines subschemas is merged, and any
/// other is unchanged.
pub(super) fn single_object(schema: &Value) -> Keywords {
    let is_combined =
        ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some());
    let root = if is_combined { normalise(schema) } else { schema.as_object().cloned() };
    let mut root = root.unwrap_or_default();
    // A reference that is still there leads nowhere, or only to itself.
    root.remove("$ref");
    merged(root)
}

/// Merges the branches of a root in normal form into one object, whose description says how they
/// differ.
pub(super) fn merged(mut root: Keywords) -> Keywords {
    if let Some(branches) = root.remove("anyOf") {
        let mut branches = split(&json!({"anyOf": branches}));
        branches.retain(|branch| {
            branch.get("type").is_none_or(|types| type_names(types).contains(&"object"))
        });
        let branches: Vec<Value> = branches.into_iter().map(Value::Object).collect();
        overlay(&mut root, &branches);
    }
    for keyword in ["enum", "const", "not"] {
        if let Some(rule) = root.remove(keyword) {
            remark(&mut root, &format!("Must satisfy {keyword}: {rule}."));
        }
    }
    root.insert("type".to_owned(), "object".into());
    root.entry("properties").or_insert_with(|| json!({}));
    root
}

fn overlay(root: &mut Keywords, branches: &[Value]) {
    let mut variants: Vec<(&String, Vec<&Value>)> = Vec::new();
    for (name, schema) in branches.iter().flat_map(properties) {
        match variants.iter_mut().find(|(known, _)| *known == name) {
            Some((_, schemas)) if schemas.contains(&schema) => {}
            Some((_, schemas)) => schemas.push(schema),
            None => variants.push((name, vec![schema])),
        }
    }
    let names = variants.iter().map(|(name, _)| name.as_str());
    let required: Vec<_> =
        names.filter(|name| branches.iter().all(|branch| requires(branch, name))).collect();
    root.insert("required".to_owned(), required.into());
    let either = |schemas: &[&Value]| match schemas {
        [only] => (*only).clone(),
        _ => json!({"anyOf": schemas.iter().copied().flat_map(split).collect::<Vec<_>>()}),
    };
    root.insert(
        "properties".to_owned(),
        variants.iter().map(|(name, schemas)| (*name, either(schemas))).collect(),
    );
    if branches.iter().all(|branch| branch["additionalProperties"] == false) {
        root.insert("additionalProperties".to_owned(), false.into());
    }
    let shapes: Vec<_> = branches.iter().map(shape).collect();
    remark(
        root,
        &format!(
            "Give the keys of one of these forms (? marks an optional key): {}.",
            shapes.join("; ")
        ),
    );
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub(super) fn requires(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn shape(branch: &Value) -> String {
    let key = |(name, schema): (&String, &Value)| match schema.get("const") {
        Some(tag) => format!("{name}: {tag}"),
        None => format!("{name}{}", if requires(branch, name) { "" } else { "?" }),
    };
    let purpose =
        branch["description"].as_str().map(|text| format!(" ({text})")).unwrap_or_default();
    format!("{{{}}}{purpose}", properties(branch).map(key).collect::<Vec<_>>().join(", "))
}
