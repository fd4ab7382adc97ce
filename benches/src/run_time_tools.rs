//! Tools that are made from a JSON schema at run time, and count the fields that they are given.

use std::time::Duration;

use anyhow::Result;
use resilience::{BreakerOptions, Effect, Tool};
use rig_agent::tool::{DynamicTool, ToolOutput};
use rig_core::message::ToolName;
use serde_json::Value;

use crate::timing::Expect;

/// What they answer to the arguments of `get_weather` and of `create_order`.
pub const ANSWER: Expect<'static> = Expect::Exactly("3");

const DESCRIPTION: &str = "Counts its arguments.";

fn count(arguments: &Value) -> String {
    arguments.as_object().map_or(0, |fields| fields.len()).to_string()
}

/// Ours, with the same policies as the `#[tool]` functions.
pub fn ours(name: &str, schema: &Value) -> Result<Tool> {
    let body = |arguments| async move { Ok(count(&arguments)) };
    let tool = Tool::from_schema(name, DESCRIPTION, schema.clone(), body)?.configure();
    Ok(tool
        .retry(3)
        .timeout(Duration::from_secs(5))
        .breaker(BreakerOptions::default())
        .effect(Effect::Read)
        .build()?)
}

/// rig's.
pub fn rig(name: &str, schema: &Value) -> Result<DynamicTool> {
    Ok(DynamicTool::new(ToolName::new(name)?, DESCRIPTION, schema.clone(), |arguments| {
        Box::pin(async move { Ok(ToolOutput::text(count(&arguments))) })
    }))
}
