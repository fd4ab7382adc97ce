//! Answers what a server sends of its own accord.

use std::sync::Arc;

use resilience_core::BoxFuture;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientResult, GetExtensions, GetMeta, Implementation,
    ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use tokio::sync::Notify;

/// Takes a server's requests and notifications in our place.
pub(in crate::mcp) trait Relay: Send + Sync {
    /// What the server is told that it may ask for. It is read at each connection.
    fn capabilities(&self) -> ClientCapabilities;

    fn request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> BoxFuture<'_, Result<ClientResult, ErrorData>>;

    /// A change of the tools is not among these. `Link::changes` tells of it.
    fn notify(&self, notification: ServerNotification) -> BoxFuture<'_, ()>;
}

#[derive(Clone)]
pub(super) struct Handler {
    pub(super) relay: Option<Arc<dyn Relay>>,
    pub(super) tools_changed: Arc<Notify>,
}

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match &self.relay {
            Some(relay) if !matches!(request, ServerRequest::PingRequest(_)) => {
                relay.request(request, context).await
            }
            _ => ().handle_request(request, context).await,
        }
    }

    async fn handle_notification(
        &self,
        mut notification: ServerNotification,
        context: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        // rmcp has moved the `_meta` to the context, and left an empty one.
        notification.extensions_mut().clear();
        if !context.meta.is_empty() {
            *notification.get_meta_mut() = context.meta;
        }
        match (notification, &self.relay) {
            (ServerNotification::ToolListChangedNotification(_), _) => {
                self.tools_changed.notify_one();
            }
            (notification, Some(relay)) => relay.notify(notification).await,
            (_, None) => {}
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities = self.relay.as_ref().map(|relay| relay.capabilities());
        let identity = Implementation::new("resilience", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(capabilities.unwrap_or_default(), identity)
    }
}
