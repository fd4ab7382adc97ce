//! The client that all providers share.

use std::env::{self, VarError};
use std::fmt;

use resilience_core::error::ToolError;
use resilience_core::model::{Capabilities, Model, Reply, Request};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::endpoint::Endpoint;
use super::known;
use super::rejection::Rejected;
use super::settings::{Reasoning, Settings, ToolChoice};
use crate::remote::misconfigured;

/// A wire format.
pub(super) trait Protocol: Default + Send + Sync + Sized + 'static {
    /// The provider's own server.
    const BASE_URL: &str;
    /// The environment variable that names another server.
    const URL_VARIABLE: &str;
    /// The environment variables that may hold the key, the preferred one first.
    const KEY_VARIABLES: &[&str];
    /// The header that carries the key, and what goes before the key in it.
    const KEY_HEADER: (&str, &str);
    /// Other headers that every request needs.
    const HEADERS: &[(&str, &str)] = &[];

    /// The provider's name in the OpenTelemetry conventions.
    fn provider(client: &Client<Self>) -> &'static str;

    /// Renders a request, has `client` send it, and reads the reply.
    fn ask(
        client: &Client<Self>,
        request: Request<'_>,
    ) -> impl Future<Output = Result<Reply, ToolError>> + Send;
}

/// The default limit on a reply's size. It is generous because a stream takes a few hundred bytes
/// for each token.
const MAX_REPLY_BYTES: usize = 64 << 20;

/// A model behind an HTTP API. Name it as [`OpenAi`](super::OpenAi),
/// [`Anthropic`](super::Anthropic) or [`Gemini`](super::Gemini).
///
/// Every error from setting one up has the signal `auth`.
#[derive(Clone)]
pub struct Client<P> {
    pub(super) protocol: P,
    pub(super) model: String,
    pub(super) endpoint: Endpoint,
    settings: Settings,
    capabilities: Capabilities,
    pub(super) extra_body: Vec<Value>,
    pub(super) max_reply_bytes: usize,
    pub(super) rejected: Rejected,
}

#[expect(private_bounds, reason = "the set of protocols is closed")]
impl<P: Protocol> Client<P> {
    /// A model on the provider's own server. The key is registered as a secret.
    pub fn new(model: impl Into<String>, key: impl AsRef<str>) -> Result<Self, ToolError> {
        Self::with_key_in(P::KEY_HEADER, model.into(), key.as_ref())
    }

    /// A model whose key and, if set, base URL come from the provider's usual environment variables.
    pub fn from_env(model: impl Into<String>) -> Result<Self, ToolError> {
        let key = P::KEY_VARIABLES.iter().find_map(|name| variable(name).transpose());
        let key = key.ok_or_else(|| {
            misconfigured(format!("{} is not set", P::KEY_VARIABLES.join(" or ")))
        })??;
        let client = Self::new(model, key)?;
        match variable(P::URL_VARIABLE)? {
            Some(url) => client
                .base_url(url)
                .map_err(|error| misconfigured(format!("{}: {error}", P::URL_VARIABLE))),
            None => Ok(client),
        }
    }

    pub(super) fn with_key_in(
        (header, scheme): (&str, &str),
        model: String,
        key: &str,
    ) -> Result<Self, ToolError> {
        // A key that was read from a file often ends in a newline.
        let key = key.trim();
        if key.is_empty() {
            return Err(misconfigured(
                "the API key is empty: pass `none` to a server that needs no key",
            ));
        }
        if model.trim().is_empty() {
            return Err(misconfigured("the model's name is empty"));
        }
        let mut endpoint = Endpoint::new(P::BASE_URL)?;
        endpoint.set_header(header, &format!("{scheme}{key}"))?;
        for (name, value) in P::HEADERS {
            endpoint.set_header(name, value)?;
        }
        Ok(Self {
            protocol: P::default(),
            model,
            endpoint,
            settings: Settings::default(),
            capabilities: Capabilities::default(),
            extra_body: Vec::new(),
            max_reply_bytes: MAX_REPLY_BYTES,
            rejected: Rejected::default(),
        })
    }
}

impl<P> Client<P> {
    /// Sends requests to another server. A query, such as Azure's `api-version`, is kept.
    pub fn base_url(mut self, url: impl AsRef<str>) -> Result<Self, ToolError> {
        self.endpoint.set_base(url.as_ref())?;
        Ok(self)
    }

    /// Adds or replaces a header. One that is named like a credential is registered as a secret.
    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Result<Self, ToolError> {
        self.endpoint.set_header(name, value.as_ref())?;
        Ok(self)
    }

    /// Connects with your own proxy, certificates or pool settings. Redirects stay off.
    pub fn transport(mut self, builder: reqwest::ClientBuilder) -> Result<Self, ToolError> {
        self.endpoint.set_transport(builder)?;
        Ok(self)
    }

    /// Sets the sampling temperature.
    #[must_use]
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.settings.temperature = Some(temperature);
        self
    }

    /// Samples only from the likeliest tokens that add up to this probability.
    #[must_use]
    pub fn top_p(mut self, top_p: f64) -> Self {
        self.settings.top_p = Some(top_p);
        self
    }

    /// Limits the tokens of one reply, reasoning included.
    #[must_use]
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.settings.max_tokens = Some(tokens);
        self
    }

    /// Adds a text at which a reply ends. The Responses API has no such parameter.
    #[must_use]
    pub fn stop(mut self, sequence: impl Into<String>) -> Self {
        self.settings.stop.get_or_insert_default().push(sequence.into());
        self
    }

    /// Asks for repeatable sampling. Anthropic and the Responses API have no such parameter.
    #[must_use]
    pub fn seed(mut self, seed: i64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// Sets how hard the model thinks.
    #[must_use]
    pub fn reasoning(mut self, reasoning: Reasoning) -> Self {
        self.settings.reasoning = Some(reasoning);
        self
    }

    /// Makes the model call a tool, or keeps it from calling any.
    #[must_use]
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.settings.tool_choice = Some(choice);
        self
    }

    /// Merges a JSON object into every request's body, at any depth. A `null` removes its field.
    pub fn extra_body(mut self, fields: Value) -> Result<Self, ToolError> {
        if !fields.is_object() {
            return Err(misconfigured("the extra body must be a JSON object"));
        }
        self.extra_body.push(fields);
        Ok(self)
    }

    /// States what the model can do, so that an agent that needs more refuses it. Default: everything.
    #[must_use]
    pub fn capable_of(mut self, capabilities: Capabilities) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// Gives up on a reply that is larger than this on the wire. Default: 64 MiB.
    #[must_use]
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.max_reply_bytes = bytes;
        self
    }

    /// The settings that apply to this request, in a form that the model is not known to reject.
    pub(super) fn settings_for(&self, request: Request<'_>) -> Settings {
        let mut settings = self.settings.clone();
        settings.tool_choice.take_if(|choice| !choice.applies_to(request));
        known::fit(&self.model, &mut settings);
        settings
    }

    /// Identifies the model and its server. Reasoning and signatures are replayed only to the same
    /// origin.
    pub(super) fn origin(&self) -> String {
        format!("{} at {}", self.model, self.endpoint)
    }

    /// Some servers report a call that the token limit cut as an ordinary one.
    fn ends_inside_a_call(&self, reply: &Reply) -> bool {
        match reply.calls.last().map(|call| call.arguments.trim()) {
            // A call to a tool without parameters can look the same.
            Some("") => self
                .settings
                .max_tokens
                .is_some_and(|limit| reply.usage.output_tokens >= limit.into()),
            Some(arguments) => {
                serde_json::from_str::<IgnoredAny>(arguments).is_err_and(|error| error.is_eof())
            }
            None => false,
        }
    }
}

impl<P: Protocol> Model for Client<P> {
    fn name(&self) -> &str {
        &self.model
    }

    fn provider(&self) -> &str {
        P::provider(self)
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        let mut reply = P::ask(self, request).await?;
        reply.cut_off |= self.ends_inside_a_call(&reply);
        Ok(reply)
    }
}

impl<P: fmt::Debug> fmt::Debug for Client<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("protocol", &self.protocol)
            .field("model", &self.model)
            .field("base_url", &format_args!("{}", self.endpoint))
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}

/// A blank variable counts as unset.
fn variable(name: &str) -> Result<Option<String>, ToolError> {
    match env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.trim().is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(misconfigured(format!("{name} is not valid Unicode"))),
    }
}
