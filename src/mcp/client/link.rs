//! One connection for all the tools of a server, opened again when it is lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::endpoint::{Endpoint, Service};
use super::{failure, listing};
use crate::{Signal, ToolError};

pub(super) struct Link {
    endpoint: Endpoint,
    connect_timeout: Duration,
    current: Arc<Mutex<Option<Arc<Connection>>>>,
}

pub(super) struct Connection {
    service: Service,
    /// The server's tools, as it wrote them.
    pub(super) listing: Vec<Value>,
    is_lost: AtomicBool,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint, connect_timeout: Duration) -> Arc<Self> {
        endpoint.register_credentials();
        Arc::new(Self { endpoint, connect_timeout, current: Arc::default() })
    }

    /// Sends one call, once.
    pub(super) async fn call(
        self: &Arc<Self>,
        name: String,
        arguments: Map<String, Value>,
        deadline: Option<Instant>,
    ) -> Result<CallToolResult, ToolError> {
        // Giving up before the attempt's own timeout does lets us say that nothing was sent.
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let patience = left.map_or(Duration::MAX, |left| left - left / 10);
        let connection = (timeout(patience, self.connection()).await)
            .unwrap_or_else(|_| Err(not_ready()))
            .map_err(ToolError::refused)?;

        let request = CallToolRequestParams::new(name).with_arguments(arguments);
        connection.service.call_tool(request).await.map_err(|error| {
            connection.is_lost.fetch_or(failure::ends_connection(&error), SeqCst);
            failure::of_request(error)
        })
    }

    pub(super) async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, ToolError> {
        let mut current = Arc::clone(&self.current).lock_owned().await;
        if let Some(connection) = current.as_ref().filter(|connection| connection.is_alive()) {
            return Ok(Arc::clone(connection));
        }
        *current = None;
        // In a task of its own, so that a server which starts slower than a call may wait still starts.
        let link = Arc::clone(self);
        let opening = tokio::spawn(async move {
            let opened = timeout(link.connect_timeout, link.open()).await;
            let connection = Arc::new(opened.map_err(|_| not_ready())??);
            Ok(Arc::clone(current.insert(connection)))
        });
        opening.await.map_err(|error| ToolError::new(Signal::Bug, error))?
    }

    /// Every connection lists the tools, since HTTP learns from that which arguments go in headers.
    async fn open(&self) -> Result<Connection, ToolError> {
        let service = self.endpoint.open().await?;
        let listing = listing::fetch(&service).await?;
        Ok(Connection { service, listing, is_lost: AtomicBool::new(false) })
    }
}

impl Connection {
    fn is_alive(&self) -> bool {
        !self.is_lost.load(SeqCst) && !self.service.is_transport_closed()
    }
}

fn not_ready() -> ToolError {
    ToolError::new(Signal::Timeout, "the MCP server was not ready in time")
}
