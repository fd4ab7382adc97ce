//! What every session of a server shares.

use resilience_core::arguments::{Dialect, Limits, Names};
use rmcp::ErrorData;
use rmcp::model::{self, ServerConfig, ToolAnnotations};
use serde_json::{Map, Value};

use crate::{Effect, Runner, Tool, scrub_secrets};

pub(super) struct Catalog {
    pub(super) runner: Runner,
    pub(super) info: ServerConfig,
    pub(super) listed: Vec<model::Tool>,
    names: Names,
}

impl Catalog {
    pub(super) fn new(runner: Runner, info: ServerConfig) -> Self {
        let listed = runner.tools().tools().map(describe).collect();
        let names = Names::new(runner.tools().tools().map(|tool| tool.name().to_owned()).collect());
        Self { runner, info, listed, names }
    }

    /// A name is never repaired here, because hosts and gateways grant permission by the exact one.
    pub(super) fn find(&self, name: &str) -> Result<&model::Tool, ErrorData> {
        let advice = match self.names.resolve(name, &Limits::default()) {
            Ok((index, None)) => return Ok(&self.listed[index]),
            Ok((index, Some(_))) => format!("Call the tool as `{}`.", self.listed[index].name),
            Err(refusal) => scrub_secrets(&refusal.feedback).into_owned(),
        };
        Err(ErrorData::invalid_params(advice, None))
    }
}

fn describe(tool: &Tool) -> model::Tool {
    let definition = tool.definition();
    let mut schema = match definition.parameters(Dialect::Mcp) {
        Value::Object(schema) => schema,
        _ => Map::new(),
    };
    schema.entry("type").or_insert_with(|| "object".into());
    let effect = tool.effect();
    let annotations = ToolAnnotations::new()
        .read_only(effect == Effect::Read)
        .destructive(effect != Effect::Read)
        .idempotent(effect != Effect::Write);
    model::Tool::new(definition.name, definition.description, schema).with_annotations(annotations)
}
