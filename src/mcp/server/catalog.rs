//! The tools that a server offers at one time.

use std::collections::HashMap;
use std::sync::OnceLock;

use resilience_core::arguments::{Dialect, Limits, Names, Parameters};
use rmcp::ErrorData;
use rmcp::model::{self, ToolAnnotations};
use serde_json::{Value, json};

use crate::{Definition, Effect, Tool, Toolbox, scrub_secrets};

pub(in crate::mcp) struct Catalog {
    pub(super) tools: Toolbox,
    pub(super) entries: Vec<Entry>,
    names: Names,
}

pub(super) struct Entry {
    /// What clients are shown.
    pub(super) listed: model::Tool,
    /// Its name in the toolbox.
    pub(super) name: String,
    pub(super) needs_approval: bool,
    pub(super) only_reads: bool,
    /// Its `outputSchema`, compiled at the first result.
    output: OnceLock<Option<Parameters>>,
}

impl Catalog {
    /// Lists each definition as it is, for the tool of the name beside it.
    pub(in crate::mcp) fn new(tools: Toolbox, listed: Vec<(model::Tool, String)>) -> Self {
        let names = Names::new(listed.iter().map(|(listed, _)| listed.name.to_string()).collect());
        let by_name: HashMap<_, _> = tools.tools().map(|tool| (tool.name(), tool)).collect();
        let entry = |(listed, name): (_, String)| {
            let tool = by_name.get(&*name);
            let needs_approval = tool.is_some_and(|tool| tool.needs_approval());
            let only_reads = tool.is_some_and(|tool| tool.effect() == Effect::Read);
            Entry { listed, name, needs_approval, only_reads, output: OnceLock::new() }
        };
        let entries = listed.into_iter().map(entry).collect();
        Self { tools, entries, names }
    }

    pub(super) fn of(tools: Toolbox) -> Self {
        let listed = tools.tools().map(|tool| (describe(tool), tool.name().to_owned())).collect();
        Self::new(tools, listed)
    }

    /// A name is never repaired here, because hosts and gateways grant permission by the exact one.
    pub(super) fn find(&self, name: &str) -> Result<&Entry, ErrorData> {
        let advice = match self.names.resolve(name, &Limits::default()) {
            Ok((index, None)) => return Ok(&self.entries[index]),
            Ok((index, Some(_))) => {
                format!("Call the tool as `{}`.", self.entries[index].listed.name)
            }
            Err(refusal) => scrub_secrets(&refusal.feedback).into_owned(),
        };
        Err(ErrorData::invalid_params(advice, None))
    }
}

impl Entry {
    /// Whether a client that checks results against the `outputSchema` takes this one.
    pub(super) fn admits(&self, structured: Option<&Value>) -> bool {
        let Some(schema) = &self.listed.output_schema else { return true };
        let compile = || Parameters::from_schema(Value::Object((**schema).clone())).ok();
        structured.is_some_and(|data| {
            self.output.get_or_init(compile).as_ref().is_none_or(|schema| schema.is_valid(data))
        })
    }

    /// A result from `verify` or from a person, in the object of one field in which SDKs wrap theirs.
    pub(super) fn wrapped(&self, text: &str) -> Option<Value> {
        let fields = self.listed.output_schema.as_ref()?.get("properties")?.as_object()?;
        let is_wrapper =
            |name: &&String| fields.len() == 1 && matches!(name.as_str(), "result" | "content");
        let name = fields.keys().next().filter(is_wrapper)?;
        let readings = [Some(text.into()), serde_json::from_str::<Value>(text).ok()];
        let mut wrapped = readings.into_iter().flatten().map(|value| json!({name: value}));
        wrapped.find(|data| self.admits(Some(data)))
    }
}

fn describe(tool: &Tool) -> model::Tool {
    let mut definition = tool.definition();
    let export = |definition: &Definition| match definition.parameters(Dialect::Mcp) {
        Value::Object(schema) => schema,
        _ => Default::default(),
    };
    let input = export(&definition);
    // Up to revision 2025-11-25, structured content is an object.
    let output = tool.output_schema().filter(|schema| schema["type"] == "object").map(|schema| {
        definition.schema = schema;
        export(&definition).into()
    });
    let effect = tool.effect();
    let annotations = ToolAnnotations::new()
        .read_only(effect == Effect::Read)
        .destructive(effect != Effect::Read)
        .idempotent(effect != Effect::Write);
    let mut listed = model::Tool::new(definition.name, definition.description, input);
    listed.output_schema = output;
    listed.with_annotations(annotations)
}
