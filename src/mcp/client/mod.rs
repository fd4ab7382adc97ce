//! Mounts the tools of another server.

mod endpoint;
mod failure;
mod link;
mod listing;
mod result;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use self::endpoint::Endpoint;
use self::link::Link;
use self::listing::Listed;
use crate::{BuildError, Context, Tool, ToolBuilder, ToolError};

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

/// The tools of a server. They share one connection, which closes when the last of them is dropped.
#[derive(Debug)]
#[non_exhaustive]
pub struct Mounted {
    /// The tools, in the server's order.
    pub tools: Vec<Tool>,
    /// Those that could not be mounted. Each is also logged as a warning.
    pub skipped: Vec<Skipped>,
}

/// A tool that the server lists, and that cannot be mounted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// The server's name for it.
    pub name: String,
    /// What is wrong with it.
    pub reason: String,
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

    /// Gives a child process a variable. One named like a credential is registered as a secret.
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
    pub async fn mount(self) -> Result<Mounted, MountError> {
        let link = Link::new(self.endpoint, self.connect_timeout);
        let connection = link.connection().await.map_err(MountError::Connect)?;
        let (listed, mut skipped) = listing::read(&connection.listing, &self.prefix);

        let (mut tools, mut positions) = (Vec::new(), HashMap::new());
        for listed in listed {
            let name = listed.remote_name.clone();
            match remote_tool(listed, &link, self.trusts_annotations) {
                Ok(tool) => {
                    positions.insert(name, tools.len());
                    tools.push(tool);
                }
                Err(error) => skipped.push(Skipped { name, reason: error.to_string() }),
            }
        }
        for Skipped { name, reason } in &skipped {
            tracing::warn!(target: "resilience", "the MCP tool {name:?} is not mounted: {reason:?}");
        }
        for (name, configure) in self.configured {
            let tool = &mut tools[*positions.get(&name).ok_or(MountError::NoSuchTool(name))?];
            *tool = configure(tool.clone().configure()).build().map_err(MountError::Options)?;
        }
        Ok(Mounted { tools, skipped })
    }
}

fn remote_tool(listed: Listed, link: &Arc<Link>, is_trusted: bool) -> Result<Tool, BuildError> {
    let Listed { remote_name, name, description, schema, claimed_effect } = listed;
    let link = Arc::clone(link);
    let call = move |arguments: Map<String, Value>, context: Context| {
        let (link, name) = (Arc::clone(&link), remote_name.clone());
        async move { result::read(link.call(name, arguments, context.deadline()).await?) }
    };
    let tool = Tool::builder(name, description, call).schema(schema);
    match claimed_effect.filter(|_| is_trusted) {
        Some(effect) => tool.effect(effect).build(),
        None => tool.build(),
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
