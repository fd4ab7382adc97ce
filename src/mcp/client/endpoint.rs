//! Where a server is, and how a connection to it is opened.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{StatusCode, Url, redirect};
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as HttpConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use tokio::process::Command;

use super::failure;
use crate::ToolError;
use crate::remote::{http_client, http_settings, misconfigured, register_if_credential};

pub(super) type Service = RunningService<RoleClient, ClientConfig>;

/// What a program needs in order to run, on Unix and on Windows. Keys are not among them.
const INHERITED: &str = "HOME LANG LOGNAME PATH SHELL TERM TMPDIR USER APPDATA HOMEDRIVE HOMEPATH \
    LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

const MAX_REDIRECTS: usize = 10;

pub(super) struct Endpoint {
    address: Address,
    pub(super) variables: Vec<(String, String)>,
    pub(super) directory: Option<PathBuf>,
    pub(super) headers: Vec<(String, String)>,
}

enum Address {
    Program(OsString, Vec<OsString>),
    Url(String),
}

impl Endpoint {
    pub(super) fn stdio(program: OsString, arguments: Vec<OsString>) -> Self {
        Self::at(Address::Program(program, arguments))
    }

    pub(super) fn http(url: String) -> Self {
        Self::at(Address::Url(url))
    }

    fn at(address: Address) -> Self {
        Self { address, variables: Vec::new(), directory: None, headers: Vec::new() }
    }

    pub(super) fn register_credentials(&self) {
        for (name, value) in self.variables.iter().chain(&self.headers) {
            register_if_credential(name, value);
        }
    }

    /// Connects in the newest revision of the protocol that the server speaks.
    pub(super) async fn open(&self) -> Result<Service, ToolError> {
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let newest = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
        let opened = match self.handshake(newest).await? {
            // Some older servers exit at a method that they do not know.
            Err(ClientInitializeError::ConnectionClosed(_)) => {
                self.handshake(ClientLifecycleMode::Initialize).await?
            }
            opened => opened,
        };
        opened.map_err(failure::of_handshake)
    }

    async fn handshake(
        &self,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Result<Service, ClientInitializeError>, ToolError> {
        let identity = Implementation::new("resilience", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), identity);
        Ok(match &self.address {
            Address::Program(program, arguments) => {
                client.serve_with_lifecycle(self.spawn(program, arguments)?, lifecycle).await
            }
            Address::Url(url) => {
                let transport = StreamableHttpClientTransport::with_client(
                    connector(url)?,
                    self.http_config(url)?,
                );
                client.serve_with_lifecycle(transport, lifecycle).await
            }
        })
    }

    fn spawn(
        &self,
        program: &OsStr,
        arguments: &[OsString],
    ) -> Result<TokioChildProcess, ToolError> {
        if !self.headers.is_empty() {
            return Err(misconfigured("a child process takes no `header`; use `env`"));
        }
        let inherited =
            INHERITED.split_whitespace().filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(inherited).envs(self.variables.iter().cloned());
        command.kill_on_drop(true);
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        TokioChildProcess::new(command)
            .map_err(|error| misconfigured(format!("cannot start {program:?}: {error}")))
    }

    fn http_config(&self, url: &str) -> Result<HttpConfig, ToolError> {
        if !self.variables.is_empty() || self.directory.is_some() {
            return Err(misconfigured("an HTTP server takes no `env` or `current_dir`"));
        }
        let mut headers = HashMap::new();
        for (name, value) in &self.headers {
            let invalid = || misconfigured(format!("the header {name:?} is not valid in HTTP"));
            let mut value = HeaderValue::try_from(value).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        }
        // Queueing is the job of a tool's `concurrency`, which knows that nothing was sent yet.
        let mut config =
            HttpConfig::with_uri(url).custom_headers(headers).max_concurrent_requests(1024);
        // By default a broken stream is resumed for ever, and its call would wait for the timeout.
        let mut resumption = ExponentialBackoff::default();
        (resumption.max_times, resumption.base_duration) = (Some(3), Duration::from_millis(250));
        config.retry_config = Arc::new(resumption);
        Ok(config)
    }
}

/// rmcp's own client sends loopback requests to the system's proxy, and panics if it cannot be built.
fn connector(url: &str) -> Result<reqwest::Client, ToolError> {
    let url = (Url::parse(url).ok())
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| misconfigured("the server's URL is not a valid `http` or `https` URL"))?;
    let origin = url.origin();
    // Any other redirect would lose the request's body, or show its headers to another server.
    let redirects = redirect::Policy::custom(move |to| {
        let keeps_body =
            matches!(to.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        if keeps_body && to.url().origin() == origin && to.previous().len() <= MAX_REDIRECTS {
            to.follow()
        } else {
            to.stop()
        }
    });
    // A write that is sent on an idle connection just as the server closes it would be in doubt.
    http_client(http_settings(&url).redirect(redirects).pool_max_idle_per_host(0))
}
