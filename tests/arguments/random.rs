//! Random schemas, and values that mostly follow them.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const KEYS: [&str; 4] = ["a", "b", "user_id", "é\n"];
const TEXTS: [&str; 12] = [
    "",
    "a",
    "A",
    "5",
    "null",
    "true",
    "[1]",
    "2027-02-28",
    "2027-02-30",
    "a, b",
    "熊🐼",
    "\"\\\n",
];

pub(crate) fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

pub(crate) fn root_schema(rng: &mut Rng) -> Value {
    let mut root = object_schema(rng, 3);
    root["$defs"] = json!({"shared": object_schema(rng, 1)});
    root
}

fn object_schema(rng: &mut Rng, levels: usize) -> Value {
    let keys: Vec<_> = KEYS.into_iter().filter(|_| rng.bool()).collect();
    let properties: Map<_, _> =
        keys.iter().map(|key| (key.to_string(), schema(rng, levels))).collect();
    let required: Vec<_> = keys.into_iter().filter(|_| rng.bool()).collect();
    let mut object = json!({"type": "object", "properties": properties, "required": required});
    match rng.u8(..8) {
        0..3 => object["additionalProperties"] = false.into(),
        3 => object["additionalProperties"] = schema(rng, 0),
        4 => object["patternProperties"] = json!({"^u": schema(rng, 0)}),
        _ => {}
    }
    object
}

fn schema(rng: &mut Rng, levels: usize) -> Value {
    let leaves = [
        json!(true),
        json!({"type": "null"}),
        json!({"type": "boolean"}),
        json!({"type": "integer", "minimum": rng.i8(-2..2), "exclusiveMaximum": rng.u8(2..6)}),
        json!({"type": "integer", "exclusiveMinimum": 0.5, "maximum": 9_007_199_254_740_993_u64}),
        json!({"type": "number", "exclusiveMinimum": 0, "maximum": 2.5}),
        json!({"type": ["string", "null"], "minLength": rng.u8(..3), "maxLength": rng.u8(2..5)}),
        json!({"type": "string", "format": "date"}),
        json!({"pattern": pick(rng, &["^\\w+$", "\\d", "^(?!a)"])}),
        json!({"enum": ["a", 1, 2.5, null, true]}),
        json!({"enum": [[1], "a"]}),
        json!({"const": pick(rng, &TEXTS[..3])}),
        json!({"type": "integer", "multipleOf": 2}),
        json!({"$ref": "#/$defs/shared"}),
    ];
    let Some(levels) = levels.checked_sub(1).filter(|_| rng.bool()) else {
        return pick(rng, &leaves).clone();
    };
    match rng.u8(..9) {
        0 => {
            json!({"type": "array", "items": schema(rng, levels), "maxItems": 2, "minItems": rng.u8(..2)})
        }
        1 => json!({"type": "array", "prefixItems": [schema(rng, levels)], "items": rng.bool()}),
        2 | 3 => json!({"anyOf": [schema(rng, levels), schema(rng, levels)]}),
        4 => json!({"oneOf": [schema(rng, levels), schema(rng, levels)]}),
        5 => json!({"oneOf": [object_schema(rng, 0), object_schema(rng, 0)]}),
        6 => json!({"allOf": [schema(rng, levels), schema(rng, levels)]}),
        _ => object_schema(rng, levels),
    }
}

fn scalar(rng: &mut Rng) -> Value {
    match rng.u8(..8) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 | 3 => rng.i8(-2..7).into(),
        4 => pick(
            rng,
            &[
                json!(0.5),
                json!(2.5),
                json!(-1e-7),
                json!(u64::MAX),
                json!(9_007_199_254_740_994_u64),
            ],
        )
        .clone(),
        _ => (*pick(rng, &TEXTS)).into(),
    }
}

/// A value that follows the schema's structure, and strays from it once in `strays` choices.
pub(crate) fn value(
    rng: &mut Rng,
    schema: &Value,
    root: &Value,
    levels: usize,
    strays: u32,
) -> Value {
    if levels == 0 || rng.u32(..strays) == 0 {
        return scalar(rng);
    }
    if let Some(reference) = schema["$ref"].as_str() {
        return value(rng, root.pointer(&reference[1..]).unwrap(), root, levels - 1, strays);
    }
    if let Some(branches) =
        ["anyOf", "oneOf", "allOf"].iter().find_map(|keyword| schema[keyword].as_array())
    {
        let branch = pick(rng, branches);
        return value(rng, branch, root, levels, strays);
    }
    if let Some(choices) = schema["enum"].as_array() {
        return pick(rng, choices).clone();
    }
    let name = schema["type"].as_array().map_or(&schema["type"], |names| pick(rng, names));
    let integer = |keyword: &str, default| schema[keyword].as_i64().unwrap_or(default);
    match name.as_str() {
        _ if schema["nullable"] == true && rng.u8(..4) == 0 => Value::Null,
        _ if schema.get("const").is_some() => schema["const"].clone(),
        Some("object") => {
            let mut object = Map::new();
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                if schema["required"].as_array().is_some_and(|keys| keys.contains(&json!(key)))
                    || rng.bool()
                {
                    object.insert(key.clone(), value(rng, property, root, levels - 1, strays));
                }
            }
            if rng.u32(..strays) < 2 {
                object.insert(pick(rng, &["userId", "a", "other"]).to_string(), scalar(rng));
            }
            object.into()
        }
        Some("array") => {
            let item = |index: usize| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
            let least = integer("minItems", 0);
            let length = if levels < 5 { least } else { rng.i64(least..=integer("maxItems", 2)) };
            (0..length as usize)
                .map(|index| value(rng, item(index), root, levels - 1, strays))
                .collect()
        }
        Some("integer") => (integer("minimum", 0) + rng.i64(0..4)).into(),
        Some("number") => 1.5.into(),
        Some("boolean") => rng.bool().into(),
        Some("null") => Value::Null,
        Some("string") if strays > 1000 => rng.u32(..).to_string().into(),
        Some("string") => (*pick(rng, &TEXTS)).into(),
        _ => scalar(rng),
    }
}
