//! Rewrites a schema into a normal form, in which it is easy to forbid unknown keys and to
//! translate for providers.
//!
//! In it every subschema is plain or an `anyOf` of plain ones, and references remain only where
//! types are recursive or too large to repeat. They all point into `$defs`.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::nesting::children;

pub(in crate::arguments) type Keywords = Map<String, Value>;

/// Keywords that describe a value and do not restrict it.
pub(in crate::arguments) const ANNOTATIONS: [&str; 6] =
    ["description", "default", "examples", "deprecated", "readOnly", "writeOnly"];
const NOISE: [&str; 6] = ["$schema", "$id", "$comment", "title", "$defs", "definitions"];
const COMBINATORS: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];

/// References are no longer inlined beyond this many subschemas, or this many levels.
const INLINED_SCHEMAS: usize = 2000;
const INLINED_LEVELS: usize = 16;
const MOST_COMBINATIONS: usize = 4096;

/// What a reference within the document points to.
pub(super) fn target<'a>(document: &'a Value, reference: &str) -> Option<&'a Value> {
    document.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
}

pub(in crate::arguments) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The names under `type`, be it one or a list.
pub(in crate::arguments) fn type_names(types: &Value) -> Vec<&str> {
    types.as_str().into_iter().chain(children(types).filter_map(Value::as_str)).collect()
}

pub(in crate::arguments) fn one_or_list(mut names: Vec<&str>) -> Value {
    if names.len() == 1 { names.remove(0).into() } else { names.into() }
}

/// The subschemas that describe a part or a variant of the value.
pub(in crate::arguments) fn parts(keywords: &mut Keywords) -> Vec<&mut Value> {
    let mut parts = Vec::new();
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(map)) => {
                parts.extend(map.values_mut())
            }
            ("prefixItems" | "items" | "anyOf" | "oneOf", Value::Array(list)) => parts.extend(list),
            ("items" | "additionalProperties", schema) => parts.push(schema),
            _ => {}
        }
    }
    parts
}

/// The schema in normal form, or `None` if its unions expand to too many combinations.
pub(in crate::arguments) fn normalise(document: &Value) -> Option<Keywords> {
    let mut normaliser = Normaliser {
        document,
        recursive: HashMap::new(),
        open: Vec::new(),
        kept: Vec::new(),
        written: 0,
    };
    let mut root = normaliser.subschema(document, true)?;
    let mut definitions = Map::new();
    while let Some((reference, name)) = normaliser.kept.get(definitions.len()).cloned() {
        definitions.insert(name, normaliser.subschema(target(document, reference)?, false)?.into());
    }
    if !definitions.is_empty() {
        root.insert("$defs".to_owned(), definitions.into());
    }
    Some(root)
}

struct Normaliser<'a> {
    document: &'a Value,
    recursive: HashMap<&'a str, bool>,
    /// The references that are being inlined.
    open: Vec<&'a str>,
    /// The references that remain, each with its name in `$defs`.
    kept: Vec<(&'a str, String)>,
    written: usize,
}

impl<'a> Normaliser<'a> {
    fn subschema(&mut self, schema: &'a Value, must_inline: bool) -> Option<Keywords> {
        let mut joined = join(self.alternatives(schema, must_inline, false)?);
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            if ANNOTATIONS.contains(&keyword.as_str()) {
                joined.insert(keyword.clone(), value.clone());
            }
        }
        Some(joined)
    }

    fn child(&mut self, schema: &'a Value) -> Option<Value> {
        if schema.is_object() {
            self.subschema(schema, false).map(Value::Object)
        } else {
            Some(schema.clone())
        }
    }

    fn alternatives(
        &mut self,
        schema: &'a Value,
        must_inline: bool,
        annotated: bool,
    ) -> Option<Vec<Keywords>> {
        let Some(keywords) = schema.as_object() else {
            return Some(if *schema == false { Vec::new() } else { vec![Keywords::new()] });
        };
        self.written += 1;
        let own = self.own_keywords(keywords)?;
        let all_of = || children(&schema["allOf"]);
        let unions =
            || ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array());
        let factors = usize::from(!own.is_empty()) + usize::from(keywords.contains_key("$ref"));
        // Keywords cannot be merged into a reference.
        let must_inline = must_inline || factors + all_of().count() + unions().count() > 1;

        let mut product = vec![own];
        if let Some(reference) = schema["$ref"].as_str() {
            product = multiply(&product, &self.referenced(reference, must_inline)?)?;
        }
        for part in all_of() {
            product = multiply(&product, &self.alternatives(part, must_inline, true)?)?;
        }
        for branches in unions() {
            let each: Option<Vec<_>> = branches
                .iter()
                .map(|branch| self.alternatives(branch, must_inline, true))
                .collect();
            product = multiply(&product, &each?.concat())?;
        }
        for alternative in &mut product {
            if let Some(rest) = alternative.remove("unevaluatedProperties") {
                alternative.entry("additionalProperties").or_insert(rest);
            }
        }
        if let ([only], true) = (&mut product[..], annotated) {
            let annotations =
                keywords.iter().filter(|(keyword, _)| ANNOTATIONS.contains(&keyword.as_str()));
            only.extend(annotations.map(|(keyword, value)| (keyword.clone(), value.clone())));
        }
        Some(product)
    }

    fn own_keywords(&mut self, keywords: &'a Keywords) -> Option<Keywords> {
        let mut own = Keywords::new();
        for (keyword, value) in keywords {
            let (keyword, value) = match (keyword.as_str(), value) {
                (skipped, _)
                    if [&NOISE[..], &COMBINATORS, &ANNOTATIONS]
                        .iter()
                        .any(|list| list.contains(&skipped)) =>
                {
                    continue;
                }
                ("properties" | "patternProperties" | "dependentSchemas", Value::Object(map)) => {
                    let each =
                        map.iter().map(|(name, schema)| Some((name.clone(), self.child(schema)?)));
                    (keyword.as_str(), each.collect::<Option<Keywords>>()?.into())
                }
                ("prefixItems" | "items", Value::Array(list)) => (
                    "prefixItems",
                    list.iter().map(|schema| self.child(schema)).collect::<Option<Value>>()?,
                ),
                ("additionalItems", _) if keywords.get("items").is_some_and(Value::is_array) => {
                    ("items", self.child(value)?)
                }
                (
                    "items"
                    | "additionalProperties"
                    | "unevaluatedProperties"
                    | "unevaluatedItems"
                    | "propertyNames"
                    | "contains"
                    | "not"
                    | "if"
                    | "then"
                    | "else",
                    _,
                ) => (keyword.as_str(), self.child(value)?),
                (keyword, _) => (keyword, value.clone()),
            };
            own.insert(keyword.to_owned(), value);
        }
        Some(own)
    }

    fn referenced(&mut self, reference: &'a str, must_inline: bool) -> Option<Vec<Keywords>> {
        let Some(schema) = target(self.document, reference) else {
            return Some(vec![Keywords::new()]);
        };
        let can_inline = !self.open.contains(&reference) && self.open.len() < INLINED_LEVELS;
        let budget = if must_inline { 20 * INLINED_SCHEMAS } else { INLINED_SCHEMAS };
        if can_inline && self.written < budget && (must_inline || !self.is_recursive(reference)) {
            self.open.push(reference);
            let alternatives = self.alternatives(schema, must_inline, true);
            self.open.pop();
            return alternatives;
        }
        let name = self.keep(reference);
        Some(vec![Keywords::from_iter([("$ref".to_owned(), format!("#/$defs/{name}").into())])])
    }

    fn keep(&mut self, reference: &'a str) -> String {
        if let Some((_, name)) = self.kept.iter().find(|(kept, _)| *kept == reference) {
            return name.clone();
        }
        let last = reference.rsplit_once('/').map_or("Arguments", |(_, last)| last);
        let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while self.kept.iter().any(|(_, taken)| *taken == name) {
            name.push('_');
        }
        self.kept.push((reference, name.clone()));
        name
    }

    fn is_recursive(&mut self, reference: &'a str) -> bool {
        *self.recursive.entry(reference).or_insert_with(|| {
            let mut seen = HashSet::new();
            let mut pending = Vec::from_iter(target(self.document, reference));
            while let Some(value) = pending.pop() {
                pending.extend(children(value));
                let next = value["$ref"].as_str().filter(|next| seen.insert(*next));
                pending.extend(next.and_then(|next| target(self.document, next)));
            }
            seen.contains(reference)
        })
    }
}

fn join(mut alternatives: Vec<Keywords>) -> Keywords {
    match alternatives.len() {
        0 => Keywords::from_iter([("not".to_owned(), Keywords::new().into())]),
        1 => alternatives.remove(0),
        _ => Keywords::from_iter([("anyOf".to_owned(), alternatives.into())]),
    }
}

/// The alternatives of a subschema that is in normal form.
pub(in crate::arguments) fn split(schema: &Value) -> Vec<Keywords> {
    match schema {
        Value::Object(keywords) if keywords.contains_key("anyOf") => {
            children(&schema["anyOf"]).flat_map(split).collect()
        }
        Value::Object(keywords) => vec![keywords.clone()],
        Value::Bool(false) => Vec::new(),
        _ => vec![Keywords::new()],
    }
}

fn multiply(left: &[Keywords], right: &[Keywords]) -> Option<Vec<Keywords>> {
    let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
    (left.len() * right.len() <= MOST_COMBINATIONS)
        .then(|| pairs.filter_map(|(a, b)| merge(a.clone(), b)).collect())
}

/// The intersection of two subschemas, or `None` if they contradict each other.
fn merge(mut merged: Keywords, other: &Keywords) -> Option<Keywords> {
    let both = |a: &Value, b: &Value| {
        multiply(&split(a), &split(b)).map_or_else(|| a.clone(), |all| join(all).into())
    };
    for (keyword, theirs) in other {
        let ours = merged.entry(keyword).or_insert_with(|| theirs.clone());
        match (keyword.as_str(), ours) {
            (_, ours) if ours == theirs => {}
            ("type", ours) => *ours = shared_types(ours, theirs)?,
            ("const", _) => return None,
            ("enum", Value::Array(ours)) => {
                ours.retain(|choice| children(theirs).any(|their| their == choice))
            }
            ("required", Value::Array(ours)) => {
                let added: Vec<_> =
                    children(theirs).filter(|name| !ours.contains(name)).cloned().collect();
                ours.extend(added);
            }
            ("properties" | "patternProperties", Value::Object(ours)) => {
                for (name, schema) in theirs.as_object().into_iter().flatten() {
                    ours.entry(name)
                        .and_modify(|ours| *ours = both(ours, schema))
                        .or_insert_with(|| schema.clone());
                }
            }
            ("items" | "additionalProperties", ours) => *ours = both(ours, theirs),
            (bound, ours) if is_tighter(bound, theirs, ours) => *ours = theirs.clone(),
            _ => {}
        }
    }
    Some(merged)
}

pub(super) fn is_tighter(keyword: &str, new: &Value, old: &Value) -> bool {
    let is_floor = keyword.starts_with("min") || keyword == "exclusiveMinimum";
    let is_ceiling = keyword.starts_with("max") || keyword == "exclusiveMaximum";
    is_floor && new.as_f64() > old.as_f64() || is_ceiling && new.as_f64() < old.as_f64()
}

fn shared_types(ours: &Value, theirs: &Value) -> Option<Value> {
    let (ours, theirs) = (type_names(ours), type_names(theirs));
    let covers = |names: &[&str], name: &str| {
        names.contains(&name) || name == "integer" && names.contains(&"number")
    };
    let mut shared: Vec<_> = ours
        .iter()
        .chain(&theirs)
        .copied()
        .filter(|name| covers(&ours, name) && covers(&theirs, name))
        .collect();
    shared.sort_unstable();
    shared.dedup();
    (!shared.is_empty()).then(|| one_or_list(shared))
}
