//! The alternatives, each with the tools of [`workloads`](crate::workloads).

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Result, bail};
use backon::{ExponentialBuilder, Retryable};
use jsonschema::Validator;
use rig_agent::tool::{Tool, ToolContext, ToolExecutionError, ToolResult, ToolSet};
use rmcp::handler::server::tool::{ToolCallContext, ToolRoute, ToolRouter, schema_for_type};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, RequestId};
use rmcp::service::{RequestContext, RunningService, serve_directly};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use crate::timing::Answer;
use crate::workloads::{File, Order, Weather, Workload};

/// The floor: a `match` on the name and a typed parse, with no validation or policy.
pub fn by_hand(name: &str, arguments: &str) -> Result<String> {
    Ok(match name {
        Weather::NAME => serde_json::from_str::<Weather>(arguments)?.run()?,
        Order::NAME => serde_json::from_str::<Order>(arguments)?.run()?,
        File::NAME => serde_json::from_str::<File>(arguments)?.run()?,
        _ => bail!("no tool is named {name}"),
    })
}

/// A workload as a typed rig tool.
#[derive(Debug)]
pub struct RigTool<W>(PhantomData<W>);

impl<W> Default for RigTool<W> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<W: Workload> Tool for RigTool<W> {
    const NAME: &'static str = W::NAME;
    type Args = W;
    type Output = String;
    type Error = std::io::Error;

    fn description(&self) -> String {
        W::NAME.to_owned()
    }

    fn parameters(&self) -> Value {
        schemars::schema_for!(W).into()
    }

    fn map_error(&self, error: Self::Error) -> ToolExecutionError {
        ToolExecutionError::not_found(error.to_string())
    }

    async fn call(&self, _: &mut ToolContext, arguments: W) -> Result<String, Self::Error> {
        arguments.run()
    }
}

/// Bare rig, with no validation or policy.
pub struct Rig(pub ToolSet);

impl Rig {
    /// Calls a tool.
    pub async fn call(&self, name: &str, arguments: &str) -> ToolResult {
        self.0.execute(name, arguments, &mut ToolContext::new()).await
    }
}

impl Default for Rig {
    fn default() -> Self {
        let mut tools = ToolSet::default();
        tools.add_tool(RigTool::<Weather>::default());
        tools.add_tool(RigTool::<Order>::default());
        tools.add_tool(RigTool::<File>::default());
        Self(tools)
    }
}

impl fmt::Debug for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.names()).finish()
    }
}

impl Answer for ToolResult {
    fn text(&self) -> &str {
        self.output().as_text().unwrap_or_default()
    }
}

/// What a careful user assembles: rig, with jsonschema, backon and tokio's timeout around it.
#[derive(Debug)]
pub struct Assembled {
    rig: Rig,
    validators: HashMap<String, Validator>,
}

impl Assembled {
    /// Compiles the schema of each tool.
    pub fn new(rig: Rig) -> Result<Self> {
        let mut validators = HashMap::new();
        for tool in rig.0.tool_definitions() {
            validators.insert(tool.name.to_string(), jsonschema::validator_for(&tool.parameters)?);
        }
        Ok(Self { rig, validators })
    }

    /// Validates the arguments, and calls the tool with three retries and a timeout.
    pub async fn call(&self, name: &str, arguments: &str) -> ToolResult {
        if let Err(problems) = self.validate(name, arguments) {
            return ToolResult::failed(ToolExecutionError::invalid_args(problems));
        }
        let attempt = || async {
            let result =
                tokio::time::timeout(Duration::from_secs(5), self.rig.call(name, arguments))
                    .await
                    .map_err(|late| {
                        ToolResult::failed(ToolExecutionError::timeout(late.to_string()))
                    })?;
            if result.is_success() { Ok(result) } else { Err(result) }
        };
        let is_retryable = |failed: &ToolResult| {
            failed.error().is_some_and(|error| error.kind().default_retryable() == Some(true))
        };
        let (Ok(result) | Err(result)) =
            attempt.retry(ExponentialBuilder::default()).when(is_retryable).await;
        result
    }

    fn validate(&self, name: &str, arguments: &str) -> Result<(), String> {
        let Some(validator) = self.validators.get(name) else { return Ok(()) };
        let arguments: Value =
            serde_json::from_str(arguments).map_err(|error| error.to_string())?;
        if validator.is_valid(&arguments) {
            return Ok(());
        }
        let problems = validator.iter_errors(&arguments);
        Err(problems.map(|error| format!("{}: {error}\n", error.instance_path())).collect())
    }
}

/// An MCP server on bare rmcp, with no validation or policy.
#[derive(Debug)]
pub struct RmcpServer(ToolRouter<Self>);

impl RmcpServer {
    fn route<W: Workload>() -> ToolRoute<Self> {
        let tool = rmcp::model::Tool::new(W::NAME, W::NAME, schema_for_type::<W>());
        ToolRoute::new(tool, |Parameters(arguments): Parameters<W>| async {
            arguments.run().map_err(|error| error.to_string())
        })
    }
}

impl Default for RmcpServer {
    fn default() -> Self {
        let routes = [Self::route::<Weather>(), Self::route::<Order>(), Self::route::<File>()];
        Self(routes.into_iter().fold(ToolRouter::new(), ToolRouter::with_route))
    }
}

impl ServerHandler for RmcpServer {
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.0.call(ToolCallContext::new(self, request, context)).await
    }
}

/// The router of an [`RmcpServer`], called directly.
#[derive(Debug)]
pub struct Rmcp {
    server: RunningService<RoleServer, RmcpServer>,
    context: RequestContext<RoleServer>,
    _client_end: tokio::io::DuplexStream,
}

impl Rmcp {
    /// The router wants a peer, so this serves an idle pipe.
    pub async fn start() -> Self {
        let (server_end, _client_end) = tokio::io::duplex(64);
        let server = serve_directly(RmcpServer::default(), server_end, None);
        let context = RequestContext::new(RequestId::Number(1), server.peer().clone());
        Self { server, context, _client_end }
    }

    /// Calls a tool.
    pub async fn call(&self, name: &'static str, arguments: &str) -> Result<CallToolResult> {
        let request = mcp_request(name, arguments)?;
        match self.server.service().call_tool(request, self.context.clone()).await? {
            CallToolResponse::Complete(result) => Ok(result),
            other => bail!("the call did not complete: {other:?}"),
        }
    }
}

/// A call as rmcp takes it.
pub fn mcp_request(name: &'static str, arguments: &str) -> Result<CallToolRequestParams> {
    Ok(CallToolRequestParams::new(name).with_arguments(serde_json::from_str(arguments)?))
}

impl Answer for CallToolResult {
    fn text(&self) -> &str {
        self.content.first().and_then(|block| block.as_text()).map_or("", |block| &block.text)
    }
}
