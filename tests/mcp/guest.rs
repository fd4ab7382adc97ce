//! rmcp's client as a guest of our server, and a tool for it to call.

use std::future::ready;

use resilience::{Effect, ToolBuilder};
use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;

use crate::support::{Counter, tool};

pub(crate) struct Guest(pub(crate) RunningService<RoleClient, ()>);

impl Guest {
    pub(crate) async fn connect(url: &str, lifecycle: ClientLifecycleMode) -> Self {
        let transport = StreamableHttpClientTransport::from_uri(url);
        Self(().serve_with_lifecycle(transport, lifecycle).await.unwrap())
    }

    pub(crate) async fn with_session(url: &str) -> Self {
        Self::connect(url, ClientLifecycleMode::Initialize).await
    }

    pub(crate) async fn stateless(url: &str) -> Self {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        Self::connect(url, ClientLifecycleMode::Discover { preferred_versions }).await
    }

    pub(crate) async fn both(url: &str) -> [Self; 2] {
        [Self::with_session(url).await, Self::stateless(url).await]
    }

    pub(crate) async fn send(&self, name: &str, id: Value) -> Result<CallToolResult, ServiceError> {
        let arguments = [("id".to_owned(), id)].into_iter().collect();
        self.0
            .call_tool(CallToolRequestParams::new(name.to_owned()).with_arguments(arguments))
            .await
    }

    /// The text, as an error if the result is one.
    pub(crate) async fn call(&self, name: &str, id: impl Into<Value>) -> Result<String, String> {
        let result = self.send(name, id.into()).await.unwrap();
        let text = result.content[0].as_text().unwrap().text.clone();
        if result.is_error == Some(true) { Err(text) } else { Ok(text) }
    }
}

pub(crate) fn charge(charges: &Counter) -> ToolBuilder {
    let charges = charges.clone();
    tool("charge", move |_| ready(Ok(format!("receipt {}", charges.next()))))
        .effect(Effect::Write)
        .key(["id"])
}
