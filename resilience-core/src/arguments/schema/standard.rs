//! Full JSON Schema validation by the `jsonschema` crate, for keywords that the graph does not
//! check.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::Value;

use super::compile::UNCOMMON;
use super::formats::FORMATS;
use crate::arguments::path::Segment;

/// The most validation errors that are collected. Feedback has room for fewer.
const MOST_OBJECTIONS: usize = 100;

#[derive(Debug)]
pub(in crate::arguments) struct Standard(Validator);

impl Standard {
    /// A schema that names no draft is read by the newest one under which it is well formed.
    pub(in crate::arguments) fn new(schema: &Value) -> Result<Self, String> {
        let options = || {
            let offline = jsonschema::options().offline().should_validate_formats(true);
            FORMATS
                .iter()
                .fold(offline, |options, format| options.with_format(format.name, format.check))
        };
        let validator = options().build(schema).or_else(|error| {
            let older =
                [Draft::Draft7, Draft::Draft4].into_iter().filter(|_| has_old_forms(schema));
            older
                .filter_map(|draft| options().with_draft(draft).build(schema).ok())
                .next()
                .ok_or(error)
        });
        validator.map(Self).map_err(|error| match error.instance_path().as_str() {
            "" => format!("the schema is invalid: {error}"),
            place => format!("the schema is invalid at {place}: {error}"),
        })
    }

    pub(in crate::arguments) fn draft(&self) -> Draft {
        self.0.draft()
    }

    pub(in crate::arguments) fn admits(&self, value: &Value) -> bool {
        self.0.is_valid(value)
    }

    /// The validation errors, each with its path. Unless `all` is set, it leaves out those that the
    /// graph finds too.
    pub(in crate::arguments) fn objections(
        &self,
        value: &Value,
        all: bool,
    ) -> Vec<(String, String)> {
        let mut found = Vec::new();
        for error in self.0.iter_errors(value) {
            collect(&error, value, all, &mut found);
        }
        found
    }
}

/// Tuples as `items: [..]` and `exclusiveMinimum: true` are common in schemas that name no draft.
fn has_old_forms(schema: &Value) -> bool {
    fn search(value: &Value) -> bool {
        let is_old = value["items"].is_array()
            || ["exclusiveMinimum", "exclusiveMaximum"].iter().any(|k| value[k].is_boolean());
        is_old || super::nesting::children(value).any(search)
    }
    schema.get("$schema").is_none() && search(schema)
}

fn collect(
    error: &ValidationError<'_>,
    root: &Value,
    all: bool,
    found: &mut Vec<(String, String)>,
) {
    if found.len() == MOST_OBJECTIONS {
        return;
    }
    if let Kind::AnyOf { context } | Kind::OneOfNotValid { context } = error.kind() {
        let is_other_branch = |error: &&ValidationError<'_>| {
            matches!(error.kind(), Kind::Type { .. } | Kind::Constant { .. })
        };
        let nearest = context
            .iter()
            .min_by_key(|errors| (errors.iter().filter(is_other_branch).count(), errors.len()));
        return nearest.into_iter().flatten().for_each(|error| collect(error, root, all, found));
    }
    let is_conditional = || {
        error
            .evaluation_path()
            .as_str()
            .split('/')
            .any(|segment| matches!(segment, "then" | "else") || UNCOMMON.contains(&segment))
    };
    if all || matches!(error.kind(), Kind::OneOfMultipleValid { .. }) || is_conditional() {
        let problem = match error.kind() {
            Kind::OneOfMultipleValid { .. } => {
                "must fit exactly one of the schema's alternatives, but fits several".to_owned()
            }
            Kind::PropertyNames { error } => {
                let key = Segment::Key(error.instance().as_str().unwrap_or_default()).before("");
                error.masked_with(format!("the key {key}")).to_string()
            }
            // Feedback puts the path before this text, so the text needs no subject.
            _ => error.masked_with("it").to_string().trim_start_matches("it ").to_owned(),
        };
        found.push((path(root, error.instance_path().as_str()), problem));
    }
}

fn path(value: &Value, pointer: &str) -> String {
    let Some(pointer) = pointer.strip_prefix('/') else { return String::new() };
    let (token, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
    match token.parse() {
        Ok(index) if value.is_array() => Segment::Index(index).before(&path(&value[index], rest)),
        _ => {
            let key = token.replace("~1", "/").replace("~0", "~");
            Segment::Key(&key).before(&path(&value[&key], rest))
        }
    }
}
