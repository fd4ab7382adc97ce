//! Where a server is, and how a connection to it is opened.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as HttpConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use tokio::process::Command;

use super::failure;
use crate::{Signal, ToolError, register_secret};

pub(super) type Service = RunningService<RoleClient, ClientConfig>;

/// What a program needs in order to run, on Unix and on Windows. Keys are not among them.
const INHERITED: &str = "HOME LANG LOGNAME PATH SHELL TERM TMPDIR USER APPDATA HOMEDRIVE HOMEPATH \
    LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

const CREDENTIAL_WORDS: [&str; 6] =
    ["authorization", "cookie", "key", "password", "secret", "token"];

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
            let name = name.to_ascii_lowercase();
            if CREDENTIAL_WORDS.iter().any(|word| name.ends_with(word)) {
                // In this header the credential comes after its scheme, as in `Bearer KEY`.
                let after_scheme =
                    value.split_once(' ').filter(|_| name.ends_with("authorization"));
                register_secret(after_scheme.map_or(&**value, |(_, credential)| credential));
            }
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
                let transport = StreamableHttpClientTransport::from_config(self.http_config(url)?);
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
        if !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(misconfigured("the server's URL is not a valid `http` or `https` URL"));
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

fn misconfigured(message: impl std::fmt::Display) -> ToolError {
    ToolError::new(Signal::Auth, message)
}
