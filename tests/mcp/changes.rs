//! Our client, against a server whose tools change.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use resilience::mcp::{Client, Mounted};
use resilience::{Effect, Tool};
use rmcp::model::{
    ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
    SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::transport::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::bind;

#[derive(Clone)]
struct Changing {
    tools: watch::Receiver<Value>,
    revision: ProtocolVersion,
}

impl ServerHandler for Changing {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build(),
        )
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        vec![self.revision.clone()].into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = serde_json::from_value(self.tools.borrow().clone()).unwrap();
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        // The client's stream may not be open yet, so it is told again and again.
        tokio::spawn(async move {
            while context.peer.notify_tool_list_changed().await.is_ok() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        });
    }

    fn accepted_subscription_filter(&self, all: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(all.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut tools = self.tools.clone();
        while tools.changed().await.is_ok() {
            _ = context.sink().notify_tool_list_changed().await;
        }
        Ok(())
    }
}

fn entry(name: &str, parameter: &str, only_reads: bool) -> Value {
    let schema = json!({"type": "object", "properties": {parameter: {"type": "string"}}});
    json!({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": only_reads}})
}

async fn names_after_change(mounted: &mut Mounted) -> Vec<&str> {
    tokio::time::timeout(Duration::from_secs(60), mounted.changed()).await.unwrap();
    mounted.tools.iter().map(Tool::name).collect()
}

#[tokio::test]
async fn the_tools_follow_the_server_and_keep_their_options() {
    for revision in [ProtocolVersion::V_2025_11_25, ProtocolVersion::V_2026_07_28] {
        let (list, tools) = watch::channel(json!([entry("pay", "order", true)]));
        let server = Changing { tools, revision };
        let sessions = Arc::new(LocalSessionManager::default());
        let service =
            StreamableHttpService::new(move || Ok(server.clone()), sessions, Default::default());
        let (listener, url) = bind().await;
        tokio::spawn(
            axum::serve(listener, axum::Router::new().route_service("/mcp", service)).into_future(),
        );
        let client = Client::http(url).trust_annotations();
        let client =
            client.configure("pay", |tool| tool.key(["order"]).approval().description("Ours."));
        let mut mounted = client.mount().await.unwrap();

        list.send_replace(json!([entry("look", "at", true)]));
        assert_eq!(names_after_change(&mut mounted).await, ["look"]);

        let mut pay = entry("pay", "order", false);
        pay["inputSchema"]["required"] = json!(["order"]);
        list.send_replace(json!([pay]));
        assert_eq!(names_after_change(&mut mounted).await, ["pay"]);
        let (tool, shown) = (&mounted.tools[0], mounted.tools[0].definition());
        assert!(tool.needs_approval() && tool.effect() == Effect::Write);
        assert_eq!((&*shown.description, &shown.schema), ("Ours.", &pay["inputSchema"]));

        list.send_replace(json!([entry("pay", "invoice", false)]));
        assert!(names_after_change(&mut mounted).await.is_empty());
        assert!(mounted.skipped[0].reason.contains("`key` names `order`"));
    }
}
