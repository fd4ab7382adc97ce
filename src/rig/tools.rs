//! Our tools as rig's.

use std::sync::Arc;

use resilience_core::arguments::{Definition, Dialect};
use rig_agent::agent::{AgentBuilder, NoToolConfig, WithBuilderTools};
use rig_core::message::ToolName;
use rig_core::tool::{DynamicTool, ToolErrorKind, ToolExecutionError, ToolOutput};

use super::hook::{ENDS_PROMPT, Hook};
use super::run::Shared;
use super::transcript::result_content;
use crate::{Outcome, Signal, Stop, ToolError, Toolbox};

/// Adds [`toolbox`](Self::toolbox) to rig's `AgentBuilder`.
pub trait AgentBuilderExt {
    /// Gives the agent these tools, with their validation, repair, policies and feedback.
    ///
    /// Give each task a [`SharedRun`](super::SharedRun). Prompts without one share their holds on
    /// writes for ten minutes, and never get a stored result.
    fn toolbox(self, tools: &Toolbox) -> AgentBuilder<WithBuilderTools>;
}

impl AgentBuilderExt for AgentBuilder<NoToolConfig> {
    fn toolbox(self, tools: &Toolbox) -> AgentBuilder<WithBuilderTools> {
        self.dynamic_tools(Vec::new()).toolbox(tools)
    }
}

impl AgentBuilderExt for AgentBuilder<WithBuilderTools> {
    fn toolbox(self, tools: &Toolbox) -> Self {
        let adapted = tools.definitions().iter().filter_map(|tool| adapt(tool, tools)).collect();
        self.dynamic_tools(adapted).add_hook(Hook(tools.clone()))
    }
}

fn adapt(definition: &Definition, tools: &Toolbox) -> Option<DynamicTool> {
    let (name, tools) = (ToolName::new(&definition.name).ok()?, tools.clone());
    // rig's providers translate from this dialect to their own.
    let schema = definition.parameters(Dialect::OpenAi);
    let description = &definition.description;
    Some(DynamicTool::new_with_context(
        name.clone(),
        description,
        schema,
        move |context, arguments| {
            let (tools, name, run) = (tools.clone(), name.clone(), context.scope::<Shared>());
            Box::pin(async move { call(&tools, run, &name, &arguments.to_string()).await })
        },
    ))
}

async fn call(
    tools: &Toolbox,
    run: Option<Arc<Shared>>,
    name: &str,
    arguments: &str,
) -> Result<ToolOutput, ToolExecutionError> {
    let outcome = match run {
        Some(run) => run.call(name, arguments).await.map_err(|stop| stopped(name, &stop))?,
        None => tools.call_anonymously(name, arguments).await,
    };
    match outcome.error() {
        None if outcome.images().is_empty() => Ok(ToolOutput::text(outcome.into_text())),
        None => ToolOutput::content(result_content(outcome.text(), outcome.images())),
        Some(error) if outcome.ends_run() => {
            Err(stopped(name, &Stop::Tool { tool: name.to_owned(), error: error.clone() }))
        }
        Some(error) => Err(failed(error, &outcome)),
    }
}

/// The cause is for rig's hooks and logs, and the feedback alone for the model.
fn failed(error: &ToolError, outcome: &Outcome) -> ToolExecutionError {
    let kind = match error.signal() {
        Signal::InvalidInput => ToolErrorKind::InvalidArgs,
        Signal::NotFound => ToolErrorKind::NotFound,
        Signal::Rejected => ToolErrorKind::PermissionDenied,
        Signal::RateLimit | Signal::Quota => ToolErrorKind::RateLimited,
        Signal::Timeout => ToolErrorKind::Timeout,
        Signal::Transient => ToolErrorKind::Network,
        _ => ToolErrorKind::Other,
    };
    ToolExecutionError::new(kind, error.to_string())
        .with_model_feedback(outcome.text())
        .with_code(error.signal().as_str())
        .with_retryable(error.is_retryable() && outcome.doubt().is_none())
        .with_source(error.clone())
}

fn stopped(name: &str, stop: &Stop) -> ToolExecutionError {
    ToolExecutionError::new(ToolErrorKind::Cancelled, stop.to_string())
        .with_model_feedback(format!("`{name}` stopped the task."))
        .with_code(ENDS_PROMPT)
}
