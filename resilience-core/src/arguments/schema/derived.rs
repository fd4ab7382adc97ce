//! Derives the schema of a Rust type, and tightens it to what the type accepts.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use super::formats::integer_range;
use super::normal::{Keywords, is_tighter, normalise, one_or_list, parts, type_names};

pub(in crate::arguments) fn derive(
    generate: &dyn Fn(SchemaGenerator) -> Schema,
) -> Result<Value, String> {
    let generated = generate(SchemaSettings::draft2020_12().into_generator()).to_value();
    let mut root =
        normalise(&generated).ok_or("the type flattens too many combinations of enums")?;
    // At the root, a bare `object` is a tool without parameters. Nested, it may be free-form data.
    if root.get("type").is_some_and(|name| name == "object")
        && !root.contains_key("additionalProperties")
    {
        root.entry("properties").or_insert_with(|| Keywords::new().into());
    }
    tighten(&mut root);
    Ok(root.into())
}

fn tighten(keywords: &mut Keywords) {
    // Forbid unknown keys, which serde would silently ignore.
    if keywords.contains_key("properties") {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    state_bounds(keywords);
    match keywords.get("default") {
        Some(Value::Null) => drop(keywords.remove("default")),
        // The field has a default. Forbidding null makes repair drop it, so that the default
        // applies.
        Some(_) => forbid_null(keywords),
        None => {}
    }
    parts(keywords).into_iter().filter_map(Value::as_object_mut).for_each(tighten);
}

/// Writes out the bounds of integer types up to 32 bits. Wider bounds would be noise to a model, so
/// they stay implied by `format`.
fn state_bounds(keywords: &mut Keywords) {
    let Some(format) = keywords.get("format").and_then(Value::as_str) else { return };
    let narrow = |range: std::ops::RangeInclusive<i128>| {
        Some([
            ("minimum", i32::try_from(*range.start()).ok()?.into()),
            ("maximum", u32::try_from(*range.end()).ok()?.into()),
        ])
    };
    let bounds: Option<[(&str, Value); 2]> = integer_range(format).and_then(narrow);
    if bounds.is_some() || format == "double" {
        keywords.remove("format");
    }
    for (keyword, bound) in bounds.into_iter().flatten() {
        if keywords.get(keyword).is_none_or(|stated| is_tighter(keyword, &bound, stated)) {
            keywords.insert(keyword.to_owned(), bound);
        }
    }
}

fn forbid_null(keywords: &mut Keywords) {
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("type", names @ Value::Array(_)) => {
                *names = one_or_list(
                    type_names(names).into_iter().filter(|name| *name != "null").collect(),
                );
            }
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("anyOf", Value::Array(branches)) => branches.retain(|branch| branch["type"] != "null"),
            _ => {}
        }
    }
}
