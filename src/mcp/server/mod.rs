//! Serves a toolbox over stdio or streamable HTTP.

mod asking;
mod catalog;
mod content;
mod progress;
mod reply;
mod runs;
mod seats;
mod session;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use axum::Router;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use rmcp::service::{QuitReason, ServerInitializeError};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, ServiceExt};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

pub(super) use self::catalog::Catalog;
pub use self::content::Content;
pub use self::progress::progress;
#[cfg(feature = "cli")]
pub(super) use self::reply::whole;
use self::seats::Seats;
pub(super) use self::session::Session;
use self::session::{Settings, Shared};
use crate::{Journal, Toolbox};

/// The same as the longest line on stdio.
const MAX_REQUEST_BYTES: usize = 16 << 20;

/// How long a stdio server waits for the end of its run to be recorded.
const CLOSING_LIMIT: Duration = Duration::from_secs(10);

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Offers a toolbox to MCP clients: `Server::new(tools).stdio().await`.
///
/// Keys and doubts belong to the [caller](Self::caller_from) that you name, and otherwise to a
/// session. Requests with neither share their holds on writes, and never get a stored result.
#[derive(Clone)]
#[must_use]
pub struct Server {
    settings: Settings,
    http: StreamableHttpServerConfig,
}

impl Server {
    /// A server of these tools.
    pub fn new(tools: Toolbox) -> Self {
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        let http = StreamableHttpServerConfig::default()
            .with_allowed_origins(LOOPBACK.map(|host| format!("http://{host}:*")))
            .with_max_request_body_bytes(MAX_REQUEST_BYTES);
        let settings = Settings {
            info,
            catalog: watch::Sender::new(Arc::new(Catalog::of(tools))),
            journal: Journal::default(),
            naming: None,
            asks_users: None,
            rolls_back: false,
            doubt_advice: None,
            max_sessions: 1000,
        };
        Self { settings, http }.named("resilience", env!("CARGO_PKG_VERSION"))
    }

    /// Sets the name and the version that clients see.
    pub fn named(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.settings.info.server_info = Implementation::new(name, version);
        self
    }

    /// Tells the client's model how to use the tools together.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.settings.info.instructions = Some(instructions.into());
        self
    }

    /// Keeps the sessions' runs in `journal`, where you can approve calls and settle doubts.
    /// Only you approve them then, unless you also set [`ask_users`](Self::ask_users).
    pub fn journal(mut self, journal: Journal) -> Self {
        self.settings.asks_users.get_or_insert(false);
        self.settings.journal = journal;
        self
    }

    /// Counts every client as the caller `name`, as suits a server on stdio or one with a single user.
    /// See [`caller_from`](Self::caller_from).
    pub fn caller(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.settings.naming = Some(Arc::new(move |_| Some(name.clone())));
        self
    }

    /// Names the caller of each HTTP request, from what your authentication has put in its head.
    ///
    /// The name is the [scope](crate::Start::scope) of the call. So a caller's keys, doubts and
    /// pending approvals outlive its session, and with a [`journal`](Self::journal) on disk the
    /// process too. Whoever gets a name gets that caller's stored results.
    pub fn caller_from(
        mut self,
        name: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.settings.naming = Some(Arc::new(move |request| name(request?)));
        self
    }

    /// Whether a client's user is asked to approve a call. By default that is so only without a
    /// [`journal`](Self::journal), where nobody else could approve it.
    pub fn ask_users(mut self, asks: bool) -> Self {
        self.settings.asks_users = Some(asks);
        self
    }

    /// Limits the HTTP sessions: 1,000 by default. A further one takes the place of the longest
    /// idle that has nothing to lose, or else is refused with a 503.
    pub fn max_sessions(mut self, most: usize) -> Self {
        self.settings.max_sessions = most;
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
        self.stdio_with(|session| session).await
    }

    /// Serves `http://127.0.0.1:{port}/mcp`.
    pub async fn http(self, port: u16) -> io::Result<()> {
        self.listen(TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?).await
    }

    /// Serves `/mcp` on a listener of your own. The server authenticates nobody: beyond loopback,
    /// put that in a proxy, or in a layer around the [`router`](Self::router).
    pub async fn listen(self, listener: TcpListener) -> io::Result<()> {
        self.listen_with(listener, |session| session).await
    }

    /// The route `/mcp`, for an axum application of your own.
    pub fn router(self) -> Router {
        self.router_with(|session| session)
    }
}

/// For a server that does more than a [`Session`], in a handler that `wrap` puts around each.
impl Server {
    /// Replaces the tools while it serves. No session forgets a key or a doubt.
    #[cfg(feature = "cli")]
    pub(super) fn catalog(&self) -> watch::Sender<Arc<Catalog>> {
        self.settings.catalog.clone()
    }

    /// Whether `on_error = fail` rolls back all that its session has written.
    #[cfg(feature = "cli")]
    pub(super) fn rolling_back(mut self, rolls_back: bool) -> Self {
        self.settings.rolls_back = rolls_back;
        self
    }

    /// Adds `advice` to each failure that leaves or meets a doubt.
    #[cfg(feature = "cli")]
    pub(super) fn advising_on_doubts(mut self, advice: &'static str) -> Self {
        self.settings.doubt_advice = Some(advice);
        self
    }

    pub(super) async fn stdio_with<H: ServerHandler>(
        self,
        wrap: impl FnOnce(Session) -> H,
    ) -> io::Result<()> {
        let (closing, mut closed) = mpsc::channel(1);
        let session = wrap(Session::of_one_client(Shared::new(self.settings), closing));
        let running = match session.serve(rmcp::transport::io::stdio_pipes()).await {
            Ok(running) => running,
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            Err(error) => return Err(io::Error::other(error)),
        };
        let reason = running.waiting().await;
        // The process is about to exit, and a run that never ends can never be pruned.
        _ = timeout(CLOSING_LIMIT, closed.recv()).await;
        match reason? {
            QuitReason::JoinError(error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(super) async fn listen_with<H: ServerHandler>(
        mut self,
        listener: TcpListener,
        wrap: impl Fn(Session) -> H + Send + Sync + 'static,
    ) -> io::Result<()> {
        // Clones of this server share a token, and must outlive this one.
        self.http.cancellation_token = self.http.cancellation_token.child_token();
        let _ends_sessions = self.http.cancellation_token.clone().drop_guard();
        axum::serve(listener, self.router_with(wrap)).await
    }

    pub(super) fn router_with<H: ServerHandler>(
        self,
        wrap: impl Fn(Session) -> H + Send + Sync + 'static,
    ) -> Router {
        let seats = Arc::new(Seats::new(self.settings.max_sessions));
        let shared = Shared::new(self.settings);
        let open = move || Ok(wrap(Session::new(Arc::clone(&shared))));
        let service = StreamableHttpService::new(open, Arc::clone(&seats.sessions), self.http);
        Router::new()
            .route_service("/mcp", service)
            .route_layer(from_fn_with_state(seats, seats::keep_count))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("info", &self.settings.info).finish_non_exhaustive()
    }
}
