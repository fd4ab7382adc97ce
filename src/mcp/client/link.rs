//! One connection for all the tools of a server, opened again when it is lost.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientRequest, GetExtensions, ProgressToken, ServerResult};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout};

use super::connection::{Connection, Listing};
use super::endpoint::Endpoint;
use super::failure::{Failure, detached};
use super::handler::Relay;
use crate::{Signal, ToolError};

/// Among the extensions of a `tools/call`, it says that the call is harmless to repeat.
#[derive(Clone, Copy)]
pub(in crate::mcp) struct Harmless;

pub(in crate::mcp) struct Link {
    endpoint: Endpoint,
    relay: Option<Arc<dyn Relay>>,
    connect_timeout: Duration,
    current: Arc<Mutex<Option<Arc<Connection>>>>,
    listing: watch::Sender<Listing>,
}

impl Link {
    pub(super) fn new(
        endpoint: Endpoint,
        relay: Option<Arc<dyn Relay>>,
        connect_timeout: Duration,
    ) -> Arc<Self> {
        endpoint.register_credentials();
        let (current, listing) = Default::default();
        Arc::new(Self { endpoint, relay, connect_timeout, current, listing })
    }

    /// Tells of each list of tools that differs from the one before, also after a reconnection.
    pub(in crate::mcp) fn changes(&self) -> watch::Receiver<Listing> {
        self.listing.subscribe()
    }

    /// Sends `request`, and again only where that cannot repeat a write: once with a new token, and
    /// once on a new connection. Dropping the future cancels the request on the server.
    pub(in crate::mcp) async fn send(
        self: &Arc<Self>,
        request: ClientRequest,
        deadline: Option<Instant>,
        mut on_sent: impl FnMut(&ProgressToken),
    ) -> Result<ServerResult, Failure> {
        let is_write = matches!(request, ClientRequest::CallToolRequest(_))
            && request.extensions().get::<Harmless>().is_none();
        // Giving up before the attempt's own timeout does lets us say that nothing was sent.
        let patience = || {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            left.map_or(Duration::MAX, |left| left - left / 10)
        };
        let (mut token, mut may_reconnect) = (self.endpoint.token.as_ref(), true);
        loop {
            let connection =
                within(patience(), self.connection()).await.map_err(Failure::unsent)?;
            let used = token.and_then(|token| token.current());
            let sent = connection.exchange(request.clone(), is_write, patience(), &mut on_sent);
            let failure = match sent.await {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            if let Some(token) = token.take_if(|_| rejects_token(&failure.error)) {
                within(patience(), token.replace(used)).await.map_err(Failure::unsent)?;
                continue;
            }
            if failure.ends_connection {
                connection.give_up();
            }
            if !failure.may_resend || !std::mem::take(&mut may_reconnect) {
                return Err(failure);
            }
        }
    }

    pub(in crate::mcp) async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, ToolError> {
        let mut current = Arc::clone(&self.current).lock_owned().await;
        if let Some(connection) = current.as_ref().filter(|connection| connection.is_alive()) {
            return Ok(Arc::clone(connection));
        }
        *current = None;
        // In a task of its own, so that a server which starts slower than a call may wait still starts.
        let link = Arc::clone(self);
        detached(async move {
            let connection = Arc::new(within(link.connect_timeout, link.open()).await?);
            Ok(Arc::clone(current.insert(connection)))
        })
        .await
    }

    async fn open(&self) -> Result<Connection, ToolError> {
        let open = || Connection::open(&self.endpoint, self.relay.clone(), self.listing.clone());
        let Some(token) = &self.endpoint.token else { return open().await };
        token.replace(None).await?;
        let used = token.current();
        match open().await {
            Err(error) if rejects_token(&error) => token.replace(used).await?,
            opened => return opened,
        }
        open().await
    }
}

fn rejects_token(error: &ToolError) -> bool {
    error.signal() == Signal::Auth && error.proves_refusal()
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    let not_ready = |_| ToolError::new(Signal::Timeout, "the MCP server was not ready in time");
    timeout(limit, work).await.map_err(not_ready)?
}
