//! Mounts the tools of another server.

pub(super) mod call;
mod child;
mod connection;
mod endpoint;
mod failure;
mod handler;
mod http;
mod link;
pub(super) mod listing;
mod mounted;
mod noise;
pub(super) mod result;
mod schema;
mod token;

use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::endpoint::Endpoint;
pub(super) use self::handler::Relay;
pub(super) use self::link::Link;
pub use self::listing::Skipped;
pub use self::mounted::Mounted;
use self::token::Token;
#[cfg(feature = "cli")]
pub(super) use self::{connection::Connection, failure::Failure, listing::Listed};
use crate::{BuildError, ToolBuilder, ToolError};

type Configure = Box<dyn FnOnce(ToolBuilder) -> ToolBuilder + Send>;

/// Turns the tools of an MCP server into ours, with validation, repair and policies.
///
/// They have no retry, and their names decide their effects, until [`configure`](Self::configure) or
/// [`trust_annotations`](Self::trust_annotations) says otherwise.
#[must_use]
pub struct Client {
    endpoint: Endpoint,
    prefix: String,
    trusts_annotations: bool,
    connect_timeout: Duration,
    configured: Vec<(String, Configure)>,
}

/// Why no tool was mounted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MountError {
    /// The server could not be started, reached or asked for its tools.
    Connect(ToolError),
    /// [`Client::configure`] names this tool, and the server offers none that can be mounted.
    NoSuchTool(String),
    /// [`Client::configure`] gave a tool options that do not fit together.
    Options(BuildError),
}

impl Client {
    /// A server that is started as a child process, and again if it dies.
    ///
    /// Of this process's environment it gets only the basics, such as `PATH` and `HOME`.
    pub fn stdio(
        program: impl AsRef<OsStr>,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(|argument| argument.as_ref().into()).collect();
        Self::of(Endpoint::stdio(program.as_ref().into(), arguments))
    }

    /// A server that speaks streamable HTTP at `url`.
    pub fn http(url: impl Into<String>) -> Self {
        Self::of(Endpoint::http(url.into()))
    }

    fn of(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            prefix: String::new(),
            trusts_annotations: false,
            connect_timeout: Duration::from_secs(60),
            configured: Vec::new(),
        }
    }

    /// Gives a child process a variable. One named like a credential is registered as a secret,
    /// unless it is plainly a setting, as `SORT_KEY=name` is.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.endpoint.variables.push((name.into(), value.into()));
        self
    }

    /// Starts a child process in this directory.
    pub fn current_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.endpoint.directory = Some(directory.into());
        self
    }

    /// Sends a header with each HTTP request. One named like a credential is registered as a secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.endpoint.headers.push((name.into(), value.into()));
        self
    }

    /// Sends a bearer token with each HTTP request, and registers it as a secret.
    ///
    /// `fetch` is called for the first, and for a new one whenever the server rejects the last. The
    /// rejected request is then sent again. Calls that are rejected together share one fetch.
    pub fn token<E, Fut>(mut self, fetch: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
        Fut: Future<Output = Result<String, E>> + Send + 'static,
    {
        self.endpoint.token = Some(Arc::new(Token::new(Box::new(move || {
            let fetched = fetch();
            Box::pin(async { fetched.await.map_err(|error| ToolError::from(error.into())) })
        }))));
        self
    }

    /// Puts `prefix` before each tool's name, to tell it from those of other servers.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Believes the server's `readOnlyHint` and `idempotentHint`, so that such tools may be repeated.
    pub fn trust_annotations(mut self) -> Self {
        self.trusts_annotations = true;
        self
    }

    /// Limits the time to start or reach the server and list its tools: 60 s by default.
    pub fn connect_timeout(mut self, limit: Duration) -> Self {
        self.connect_timeout = limit;
        self
    }

    /// Sets the effect and the policies of the tool that the server calls `name`.
    pub fn configure(
        mut self,
        name: impl Into<String>,
        configure: impl FnOnce(ToolBuilder) -> ToolBuilder + Send + 'static,
    ) -> Self {
        self.configured.push((name.into(), Box::new(configure)));
        self
    }

    /// Connects, and reads every page of the server's list of tools.
    pub async fn mount(mut self) -> Result<Mounted, MountError> {
        let (prefix, trusts_annotations) = (self.prefix.clone(), self.trusts_annotations);
        let configured = std::mem::take(&mut self.configured);
        let link = self.link(None);
        link.connection().await.map_err(MountError::Connect)?;
        let mut mounted = Mounted::new(link, prefix, trusts_annotations);
        let listed = mounted.read();
        for (name, configure) in configured {
            let found = listed.iter().find(|listed| listed.remote_name == name);
            let found = found.and_then(|listed| Some((listed, mounted.tool(listed).ok()?)));
            let (listed, tool) = found.ok_or(MountError::NoSuchTool(name))?;
            let tool = configure(tool.configure()).build().map_err(MountError::Options)?;
            mounted.keep_configured(listed.clone(), tool);
        }
        mounted.mount(listed);
        Ok(mounted)
    }

    /// The way to its server, which is not connected yet.
    pub(super) fn link(self, relay: Option<Arc<dyn Relay>>) -> Arc<Link> {
        Link::new(self.endpoint, relay, self.connect_timeout)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

impl fmt::Display for MountError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connect(error) => write!(f, "cannot connect to the MCP server: {error}"),
            Self::NoSuchTool(name) => write!(f, "the MCP server has no usable tool named `{name}`"),
            Self::Options(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for MountError {}
