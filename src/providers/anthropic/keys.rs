//! Respells property keys such as `$top` on the wire. One of them would fail the whole request.

use std::collections::{BTreeSet, HashMap};

use resilience_core::arguments::{Definition, Dialect};
use resilience_core::model::ToolCall;
use serde_json::{Map, Value};

use crate::providers::transcript::{Call, is_portable};

const MAX_KEY_BYTES: usize = 64;
/// Leaves room for the number that tells apart keys that would be spelled alike.
const MAX_STEM_BYTES: usize = MAX_KEY_BYTES - 8;

/// Maps a key to its other spelling.
type Renames = HashMap<String, String>;

/// For each tool that has a forbidden key, the wire's spelling of each such key.
pub(super) struct Spellings<'a>(HashMap<&'a str, Renames>);

impl<'a> Spellings<'a> {
    /// The tools as the API takes them, and how their keys were changed.
    pub(super) fn export(tools: &'a [Definition]) -> (Vec<Value>, Self) {
        let mut spellings = HashMap::new();
        let export = |tool: &'a Definition| {
            let mut entry = tool.export(Dialect::Anthropic);
            let schema = &mut entry["input_schema"];
            let renames = choose_spellings(schema);
            if !renames.is_empty() {
                visit(schema, &mut |keywords| rename_in_schema(keywords, &renames));
                spellings.insert(tool.name.as_str(), renames);
            }
            entry
        };
        (tools.iter().map(export).collect(), Self(spellings))
    }

    /// The arguments of a past call, as the model wrote them.
    pub(super) fn input(&self, call: &Call<'_>) -> Value {
        let respelled = self.0.get(&*call.name).and_then(|renames| {
            serde_json::from_str(&rename_keys(call.arguments_text, renames)).ok()
        });
        respelled.unwrap_or_else(|| call.arguments.clone().into())
    }

    /// Gives a new call the keys that its tool knows.
    pub(super) fn read_back(&self, call: &mut ToolCall) {
        if let Some(renames) = self.0.get(call.name.as_str()) {
            let back = renames.iter().map(|(own, wire)| (wire.clone(), own.clone())).collect();
            call.arguments = rename_keys(&call.arguments, &back);
        }
    }
}

pub(super) fn is_allowed(key: &str) -> bool {
    (1..=MAX_KEY_BYTES).contains(&key.len()) && key.chars().all(is_key_character)
}

fn is_key_character(character: char) -> bool {
    is_portable(character) || character == '.'
}

/// The same schema always gets the same spellings, which keeps a request's prefix stable.
fn choose_spellings(schema: &mut Value) -> Renames {
    let mut taken = BTreeSet::new();
    visit(schema, &mut |keywords| {
        let properties = keywords.get("properties").and_then(Value::as_object);
        taken.extend(properties.into_iter().flat_map(Map::keys).cloned());
    });
    let forbidden = Vec::from_iter(taken.iter().filter(|key| !is_allowed(key)).cloned());
    let respell = |key: String| {
        let plain = key.chars().map(|c| if is_key_character(c) { c } else { '_' });
        let stem: String = plain.take(MAX_STEM_BYTES).collect();
        let (mut spelling, mut number) = (stem.clone(), 1);
        while spelling.is_empty() || !taken.insert(spelling.clone()) {
            number += 1;
            spelling = format!("{stem}_{number}");
        }
        (key, spelling)
    };
    forbidden.into_iter().map(respell).collect()
}

/// Calls `action` on a schema and on each of its subschemas.
fn visit(schema: &mut Value, action: &mut impl FnMut(&mut Map<String, Value>)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| visit(schema, action)),
        Value::Object(keywords) => {
            action(keywords);
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    ("const" | "enum" | "default" | "examples", _) => {}
                    (
                        "properties" | "patternProperties" | "dependentSchemas" | "$defs"
                        | "definitions",
                        Value::Object(named),
                    ) => named.values_mut().for_each(|schema| visit(schema, action)),
                    (_, value) => visit(value, action),
                }
            }
        }
        _ => {}
    }
}

fn rename_in_schema(keywords: &mut Map<String, Value>, renames: &Renames) {
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        let rename = |(key, mut schema): (String, Value)| {
            let Some(spelling) = renames.get(&key) else { return (key, schema) };
            // Feedback and the tool's description use the real key.
            if let Value::Object(keywords) = &mut schema {
                let known = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
                let description = format!("Stands for `{key}`. {known}");
                keywords.insert("description".to_owned(), description.trim_end().into());
            }
            (spelling.clone(), schema)
        };
        *properties = std::mem::take(properties).into_iter().map(rename).collect();
    }
    for key in keywords.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(spelling) = key.as_str().and_then(|key| renames.get(key)) {
            *key = spelling.as_str().into();
        }
    }
    if let Some(Value::String(reference)) = keywords.get_mut("$ref") {
        let mut parent = "";
        let segments = reference.split('/').map(|segment| {
            let is_key = std::mem::replace(&mut parent, segment) == "properties";
            renames.get(segment).filter(|_| is_key).map_or(segment, String::as_str)
        });
        *reference = Vec::from_iter(segments).join("/");
    }
}

/// Renames keys in the text itself, so that all else stays as it was written, even if it is cut off.
fn rename_keys(json: &str, renames: &Renames) -> String {
    let (mut renamed, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(quote) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[quote..]).into_iter::<String>();
        let Some(Ok(string)) = strings.next() else { break };
        let (through_string, after) = rest.split_at(quote + strings.byte_offset());
        match renames.get(&string).filter(|_| after.trim_start().starts_with(':')) {
            Some(key) => renamed.extend([&rest[..quote], &Value::from(key.as_str()).to_string()]),
            None => renamed.push_str(through_string),
        }
        rest = after;
    }
    renamed + rest
}
