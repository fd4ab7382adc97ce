//! Where requests go, and the credentials that they carry.

use std::fmt;
use std::sync::OnceLock;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{ClientBuilder, Response, Url, redirect};
use resilience_core::error::ToolError;

use crate::remote::{http_client, http_settings, misconfigured, register_if_credential};

#[derive(Clone)]
pub(super) struct Endpoint {
    base: Url,
    headers: HeaderMap,
    /// The HTTP client that the user supplied, which is used for any URL.
    transport: Option<reqwest::Client>,
    /// The default HTTP client, built for the base URL on first use.
    http: OnceLock<reqwest::Client>,
}

impl Endpoint {
    pub(super) fn new(base_url: &str) -> Result<Self, ToolError> {
        let base = parse_base(base_url)?;
        Ok(Self { base, headers: HeaderMap::new(), transport: None, http: OnceLock::new() })
    }

    pub(super) fn set_base(&mut self, base_url: &str) -> Result<(), ToolError> {
        (self.base, self.http) = (parse_base(base_url)?, OnceLock::new());
        Ok(())
    }

    pub(super) fn set_header(&mut self, name: &str, value: &str) -> Result<(), ToolError> {
        let name = HeaderName::try_from(name)
            .map_err(|_| misconfigured("a header's name is not valid"))?;
        let mut header = HeaderValue::try_from(value).map_err(|_| {
            misconfigured(format!("the value of the `{name}` header holds a control character"))
        })?;
        header.set_sensitive(true);
        register_if_credential(name.as_str(), value);
        self.headers
            .try_insert(name, header)
            .map_err(|_| misconfigured("there are too many headers"))?;
        Ok(())
    }

    pub(super) fn set_transport(&mut self, builder: ClientBuilder) -> Result<(), ToolError> {
        self.transport = Some(build(builder)?);
        Ok(())
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    /// The base URL with more path segments. Its query stays.
    pub(super) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// The path segment for an API version, unless the base URL ends in one already.
    pub(super) fn missing_version(&self, version: &'static str) -> Option<&'static str> {
        let last = self.base.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        (!last.starts_with("v1")).then_some(version)
    }

    pub(super) async fn post(&self, url: Url, json: Bytes) -> Result<Response, ToolError> {
        let request = self.http()?.post(url).header(CONTENT_TYPE, "application/json");
        Ok(request.headers(self.headers.clone()).body(json).send().await?)
    }

    fn http(&self) -> Result<&reqwest::Client, ToolError> {
        if let Some(http) = self.transport.as_ref().or(self.http.get()) {
            return Ok(http);
        }
        let http = build(http_settings(&self.base))?;
        Ok(self.http.get_or_init(|| http))
    }
}

/// The base URL without its query, which may hold a credential.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.base.origin().ascii_serialization(),
            self.base.path().trim_end_matches('/')
        )
    }
}

/// Parses a base URL. Errors never quote the text, in case a key was passed in its place.
fn parse_base(text: &str) -> Result<Url, ToolError> {
    let url = Url::parse(text)
        .map_err(|error| misconfigured(format!("the base URL is not valid: {error}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(misconfigured("the base URL must start with http:// or https://"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(misconfigured(
            "the base URL must not hold a user or password: send them in a header",
        ));
    }
    Ok(url)
}

fn build(builder: ClientBuilder) -> Result<reqwest::Client, ToolError> {
    // Redirects are off, because reqwest would forward headers such as `x-api-key` to another host.
    http_client(builder.redirect(redirect::Policy::none()))
}
