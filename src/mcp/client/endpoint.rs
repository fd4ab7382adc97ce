//! Where a server is, and how a connection to it is opened.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{StatusCode, Url, redirect};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as HttpConfig;
use tokio::process::Command;

use super::child::Child;
use super::failure;
use super::handler::Handler;
use super::http::Http;
use super::token::Token;
use crate::ToolError;
use crate::remote::{http_client, http_settings, misconfigured, register_if_credential};

pub(super) type Service = RunningService<RoleClient, Handler>;

/// What a program needs in order to run, on Unix and on Windows. Keys are not among them.
const INHERITED: &str = "HOME LANG LOGNAME PATH SHELL TERM TMPDIR USER APPDATA HOMEDRIVE HOMEPATH \
    LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// A variable whose name ends so holds a credential, however plain its value is.
const SURELY_SECRET: &str =
    "pass passphrase passwd password pwd secret token apikey accesskey privatekey secretkey";

const MAX_REDIRECTS: usize = 10;

pub(super) struct Endpoint {
    address: Address,
    pub(super) variables: Vec<(String, String)>,
    pub(super) directory: Option<PathBuf>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) token: Option<Arc<Token>>,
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
        Self { address, variables: Vec::new(), directory: None, headers: Vec::new(), token: None }
    }

    pub(super) fn register_credentials(&self) {
        let variables = self.variables.iter().filter(|(name, value)| !is_setting(name, value));
        for (name, value) in variables.chain(&self.headers) {
            register_if_credential(name, value);
        }
    }

    /// Connects in the newest revision of the protocol that the server speaks. The flag says
    /// whether requests have gone out in an HTTP session.
    pub(super) async fn open(
        &self,
        handler: Handler,
    ) -> Result<(Service, Arc<AtomicBool>), ToolError> {
        let preferred_versions = vec![ProtocolVersion::LATEST];
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: preferred_versions.clone(),
            legacy_version: None,
        };
        let has_session = Arc::default();
        let opened = match self.handshake(handler.clone(), newest, &has_session).await? {
            Err(error) if failure::is_of_slow_newer_server(&error) => {
                let patiently = ClientLifecycleMode::Discover { preferred_versions };
                self.handshake(handler, patiently, &has_session).await?
            }
            Err(error) if failure::may_be_of_older_server(&error) => {
                self.handshake(handler, ClientLifecycleMode::Initialize, &has_session).await?
            }
            opened => opened,
        };
        Ok((opened.map_err(failure::of_handshake)?, has_session))
    }

    async fn handshake(
        &self,
        handler: Handler,
        lifecycle: ClientLifecycleMode,
        has_session: &Arc<AtomicBool>,
    ) -> Result<Result<Service, ClientInitializeError>, ToolError> {
        Ok(match &self.address {
            Address::Program(program, arguments) => {
                handler.serve_with_lifecycle(self.spawn(program, arguments)?, lifecycle).await
            }
            Address::Url(url) => {
                let (token, has_session) = (self.token.clone(), Arc::clone(has_session));
                let http = Http { client: connector(url)?, token, has_session };
                let transport =
                    StreamableHttpClientTransport::with_client(http, self.http_config(url)?);
                handler.serve_with_lifecycle(transport, lifecycle).await
            }
        })
    }

    fn spawn(&self, program: &OsStr, arguments: &[OsString]) -> Result<Child, ToolError> {
        if !self.headers.is_empty() || self.token.is_some() {
            return Err(misconfigured("a child process takes no `header` or `token`; use `env`"));
        }
        let inherited =
            INHERITED.split_whitespace().filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(inherited).envs(self.variables.iter().cloned());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        Child::spawn(command)
            .map_err(|error| misconfigured(format!("cannot start {program:?}: {error}")))
    }

    fn http_config(&self, url: &str) -> Result<HttpConfig, ToolError> {
        if !self.variables.is_empty() || self.directory.is_some() {
            return Err(misconfigured("an HTTP server takes no `env` or `current_dir`"));
        }
        let mut headers = HashMap::new();
        for (name, value) in &self.headers {
            if self.token.is_some() && name.eq_ignore_ascii_case("authorization") {
                return Err(misconfigured("give either a `token` or an `Authorization` header"));
            }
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
        // A restarted server may have other tools, and only a new connection lists them.
        Ok(config.reinit_on_expired_session(false))
    }
}

/// Whether a variable is like `SORT_KEY=name` or `USE_AUTH=true`. Hiding its value would garble every message.
fn is_setting(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "");
    let is_in_word = |byte: u8| byte.is_ascii_lowercase() || byte == b'_';
    let is_word = value.len() <= 12 && value.bytes().all(is_in_word);
    let is_small = value.len() <= 6 && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_flag = value.to_ascii_lowercase().parse::<bool>().is_ok();
    is_flag || (is_word || is_small) && !SURELY_SECRET.split(' ').any(|end| name.ends_with(end))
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
