//! Serves a toolbox over stdio or streamable HTTP.

mod catalog;
mod content;
mod progress;
mod session;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{Method, StatusCode};
use axum::middleware::map_response;
use axum::response::Response;
use rmcp::ServiceExt;
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use rmcp::service::{QuitReason, ServerInitializeError};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;

use self::catalog::Catalog;
pub use self::content::Content;
pub use self::progress::progress;
use self::session::Session;
use crate::{Journal, Runner, Toolbox};

/// The same as the longest line on stdio.
const MAX_REQUEST_BYTES: usize = 16 << 20;

/// A session takes its doubts and pending approvals with it, and clients start another unasked.
const SESSION_IDLE_LIMIT: Duration = Duration::from_secs(3600);

/// How long a stdio server waits for the end of its run to be recorded.
const CLOSING_LIMIT: Duration = Duration::from_secs(10);

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Offers a toolbox to MCP clients: `Server::new(tools).stdio().await`.
///
/// Each session is a run, with keys and doubts of its own. Requests without a session share their
/// holds on writes, and never get a stored result.
#[derive(Clone, Debug)]
#[must_use]
pub struct Server {
    runner: Runner,
    info: ServerConfig,
    http: StreamableHttpServerConfig,
}

impl Server {
    /// A server of these tools.
    pub fn new(tools: Toolbox) -> Self {
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        let http = StreamableHttpServerConfig::default()
            .with_allowed_origins(LOOPBACK.map(|host| format!("http://{host}:*")))
            .with_max_request_body_bytes(MAX_REQUEST_BYTES);
        Self { runner: Runner::new(tools), info, http }
            .named("resilience", env!("CARGO_PKG_VERSION"))
    }

    /// Sets the name and the version that clients see.
    pub fn named(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.info.server_info = Implementation::new(name, version);
        self
    }

    /// Tells the client's model how to use the tools together.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.info.instructions = Some(instructions.into());
        self
    }

    /// Keeps the sessions' runs in `journal`, where you can approve calls and settle doubts.
    pub fn journal(mut self, journal: Journal) -> Self {
        self.runner = self.runner.with_journal(journal);
        self
    }

    /// Accepts this `Host` as well as loopback, such as `tools.example.com`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.http.allowed_hosts.push(host.into());
        self
    }

    /// Accepts pages of this `Origin` as well as loopback, such as `https://app.example.com:443`.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.http.allowed_origins.push(origin.into());
        self
    }

    /// Serves one client on standard input and output, until it leaves. Print nothing else there.
    pub async fn stdio(self) -> io::Result<()> {
        let (open, closed) = oneshot::channel();
        let session = Session::of_one_client(Arc::new(Catalog::new(self.runner, self.info)), open);
        let running = match session.serve(rmcp::transport::stdio()).await {
            Ok(running) => running,
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            Err(error) => return Err(io::Error::other(error)),
        };
        let reason = running.waiting().await;
        // The process is about to exit, and a run that never ends can never be pruned.
        _ = timeout(CLOSING_LIMIT, closed).await;
        match reason? {
            QuitReason::JoinError(error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Serves `http://127.0.0.1:{port}/mcp`.
    pub async fn http(self, port: u16) -> io::Result<()> {
        self.listen(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?).await
    }

    /// Serves `/mcp` on a listener of your own. The server authenticates nobody: beyond loopback,
    /// put that in a proxy, or in a layer around the [`router`](Self::router).
    pub async fn listen(mut self, listener: TcpListener) -> io::Result<()> {
        // Clones of this server share a token, and must outlive this one.
        self.http.cancellation_token = self.http.cancellation_token.child_token();
        let _ends_sessions = self.http.cancellation_token.clone().drop_guard();
        axum::serve(listener, self.router()).await
    }

    /// The route `/mcp`, for an axum application of your own.
    pub fn router(self) -> Router {
        let catalog = Arc::new(Catalog::new(self.runner, self.info));
        let open = move || Ok(Session::new(Arc::clone(&catalog)));
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(SESSION_IDLE_LIMIT);
        Router::new()
            .route_service("/mcp", StreamableHttpService::new(open, Arc::new(sessions), self.http))
            .route_layer(map_response(confirm_session_end))
    }
}

/// rmcp answers the end of a session with a 202, which the Python client logs as a failure.
async fn confirm_session_end(method: Method, mut response: Response) -> Response {
    if method == Method::DELETE && response.status() == StatusCode::ACCEPTED {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    response
}
