//! The schema of a list `(A, (B, ()))`, as schemars derives it for a closed struct.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use super::Keys;
use crate::arguments::Parameters;

/// A keyword that a parameter's attributes add to the schema of its type.
pub enum Note {
    Description(&'static str),
    /// One that is added only where the schema allows the JSON type, which comes first.
    Constraint(&'static str, &'static str, Literal),
}

#[derive(Clone, Copy)]
pub enum Literal {
    Integer(i32),
    Float(f64),
    Text(&'static str),
}

/// Gives the schema of a [`Lone`].
type Generate = fn(&mut SchemaGenerator) -> Schema;

/// Only the derive knows whether a type may be left out, so it is asked about each type alone.
#[derive(JsonSchema)]
struct Lone<T> {
    #[allow(dead_code)]
    value: T,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Closed {}

pub trait Types {
    fn list(types: &mut Vec<Generate>);
}

impl Types for () {
    fn list(_: &mut Vec<Generate>) {}
}

impl<T: JsonSchema, Rest: Types> Types for (T, Rest) {
    fn list(types: &mut Vec<Generate>) {
        types.push(Lone::<T>::json_schema);
        Rest::list(types);
    }
}

/// The parameters of the types `L`, each with its key and its notes.
pub fn parameters<L: Types>(keys: Keys, notes: &[&[Note]]) -> Result<Parameters, String> {
    listed(L::list, keys, notes)
}

fn listed(
    list: fn(&mut Vec<Generate>),
    keys: Keys,
    notes: &[&[Note]],
) -> Result<Parameters, String> {
    let mut types = Vec::new();
    list(&mut types);
    Parameters::derived(&|mut generator| {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for ((generate, &key), notes) in types.iter().zip(keys).zip(notes) {
            let mut lone = generate(&mut generator).to_value();
            required.extend(lone.get("required").map(|_| key));
            let mut property = lone["properties"]["value"].take().try_into().unwrap_or_default();
            notes.iter().for_each(|note| note.add_to(&mut property));
            properties.insert(key.to_owned(), property.to_value());
        }
        // The root brings the definitions that the generator has gathered.
        let mut root = generator.into_root_schema_for::<Closed>();
        if !properties.is_empty() {
            root.insert("properties".to_owned(), properties.into());
        }
        if !required.is_empty() {
            root.insert("required".to_owned(), required.into());
        }
        root
    })
}

impl Note {
    fn add_to(&self, schema: &mut Schema) {
        let (keyword, value) = match *self {
            Self::Description(text) => ("description", Literal::Text(text)),
            Self::Constraint(kind, keyword, value) if allows(schema, kind) => (keyword, value),
            Self::Constraint(..) => return,
        };
        let value = match value {
            Literal::Integer(value) => value.into(),
            Literal::Float(value) => value.into(),
            Literal::Text(value) => value.into(),
        };
        schema.insert(keyword.to_owned(), value);
    }
}

fn allows(schema: &Schema, kind: &str) -> bool {
    let is_kind = |name: &Value| name == kind || kind == "number" && name == "integer";
    match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(is_kind),
        name => name.is_some_and(is_kind),
    }
}
