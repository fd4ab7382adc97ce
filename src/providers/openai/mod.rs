//! OpenAI and the servers that imitate it. Chat completions are here, and the Responses API is in
//! `responses`.

mod embeddings;
mod kept;
mod reply;
mod request;
mod responses;
mod usage;

use reqwest::Url;
use resilience_core::arguments::Dialect;
use resilience_core::error::ToolError;
use resilience_core::model::{Reply, Request};

use super::Client;
use super::client::Protocol;
use super::exchange::Exchange;

/// A model at OpenAI, on Azure or on any compatible server.
pub type OpenAi = Client<OpenAiApis>;

/// The protocols of [`OpenAi`]: the Responses API and chat completions.
#[derive(Clone, Debug, Default)]
pub struct OpenAiApis {
    api: Option<Api>,
    vendor: Option<Vendor>,
    strict_tools: bool,
}

#[derive(Clone, Copy, Debug)]
enum Api {
    Responses,
    ChatCompletions,
}

/// Whose rules a server follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Vendor {
    /// `api.openai.com`
    OpenAi,
    /// `*.azure.com`
    Azure,
    /// `api.deepseek.com`
    DeepSeek,
    /// `api.groq.com`
    Groq,
    /// `api.mistral.ai`
    Mistral,
    /// Any other, such as OpenRouter, Ollama, vLLM or llama.cpp.
    Compatible,
}

impl Vendor {
    fn at(host: &str) -> Self {
        let domain = host.rmatch_indices('.').nth(1).map_or(host, |(dot, _)| &host[dot + 1..]);
        match domain {
            "openai.com" => Self::OpenAi,
            "azure.com" => Self::Azure,
            "deepseek.com" => Self::DeepSeek,
            "groq.com" => Self::Groq,
            "mistral.ai" => Self::Mistral,
            _ => Self::Compatible,
        }
    }
}

impl OpenAi {
    /// A deployment on Azure. `endpoint` is the resource's URL, such as `https://NAME.openai.azure.com`.
    pub fn azure(
        endpoint: &str,
        deployment: impl Into<String>,
        key: impl AsRef<str>,
    ) -> Result<Self, ToolError> {
        let client = Self::with_key_in(("api-key", ""), deployment.into(), key.as_ref())?;
        Ok(client.base_url(endpoint)?.vendor(Vendor::Azure))
    }

    /// Speaks the Responses API, as is the default for OpenAI and Azure.
    #[must_use]
    pub fn responses(mut self) -> Self {
        self.protocol.api = Some(Api::Responses);
        self
    }

    /// Speaks chat completions, as is the default for all other servers.
    #[must_use]
    pub fn chat_completions(mut self) -> Self {
        self.protocol.api = Some(Api::ChatCompletions);
        self
    }

    /// Says whose rules the server follows, where a gateway hides that. Default: told from the host's name.
    #[must_use]
    pub fn vendor(mut self, vendor: Vendor) -> Self {
        self.protocol.vendor = Some(vendor);
        self
    }

    /// Has the server hold each call to its tool's schema, where strict mode can express the schema.
    #[must_use]
    pub fn strict_tools(mut self) -> Self {
        self.protocol.strict_tools = true;
        self
    }

    fn rules(&self) -> Vendor {
        self.protocol.vendor.unwrap_or_else(|| Vendor::at(self.endpoint.host()))
    }

    fn api(&self) -> Api {
        self.protocol.api.unwrap_or_else(|| match self.rules() {
            Vendor::OpenAi => Api::Responses,
            // The URL of one deployment, or of another maker's models, has no Responses API below it.
            Vendor::Azure => {
                let is_narrow = |segment: &str| matches!(segment, "deployments" | "models");
                match self.endpoint.url([]).path().split('/').any(is_narrow) {
                    true => Api::ChatCompletions,
                    false => Api::Responses,
                }
            }
            _ => Api::ChatCompletions,
        })
    }

    fn url(&self, route: &[&str]) -> Url {
        let is_bare_resource = self.rules() == Vendor::Azure && self.endpoint.url([]).path() == "/";
        let root = if is_bare_resource { &["openai", "v1"][..] } else { &[] };
        self.endpoint.url(root.iter().chain(route).copied())
    }

    fn dialect(&self) -> Dialect {
        if self.protocol.strict_tools { Dialect::OpenAiStrict } else { Dialect::OpenAi }
    }
}

impl Protocol for OpenAiApis {
    const BASE_URL: &str = "https://api.openai.com/v1";
    const URL_VARIABLE: &str = "OPENAI_BASE_URL";
    const KEY_VARIABLES: &[&str] = &["OPENAI_API_KEY"];
    const KEY_HEADER: (&str, &str) = ("authorization", "Bearer ");

    fn provider(client: &OpenAi) -> &'static str {
        match client.rules() {
            Vendor::OpenAi | Vendor::Compatible => "openai",
            Vendor::Azure => "azure.ai.openai",
            Vendor::DeepSeek => "deepseek",
            Vendor::Groq => "groq",
            Vendor::Mistral => "mistral_ai",
        }
    }

    async fn ask(client: &OpenAi, request: Request<'_>) -> Result<Reply, ToolError> {
        match client.api() {
            Api::Responses => {
                Exchange::new(client, request, responses::Reader::new(client.origin()))
                    .once(client.url(&["responses"]), responses::body(client, request))
                    .await
            }
            Api::ChatCompletions => {
                Exchange::new(client, request, reply::Reader::new(client.origin()))
                    .once(client.url(&["chat", "completions"]), request::body(client, request))
                    .await
            }
        }
    }
}
