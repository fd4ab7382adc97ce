//! OpenAI's chat completions, and the servers that imitate them.

mod kept;
mod reply;
mod request;

use resilience_core::error::ToolError;
use resilience_core::model::Request;

use super::Client;
use super::protocol::{Decoder, Exchange, Protocol};

/// A model behind OpenAI's chat completions, on Azure or on any compatible server.
pub type OpenAi = Client<ChatCompletions>;

/// The protocol of [`OpenAi`].
#[derive(Clone, Debug, Default)]
pub struct ChatCompletions {
    vendor: Option<Vendor>,
    strict_tools: bool,
}

/// Whose rules a chat completions server follows.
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
}

impl Protocol for ChatCompletions {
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

    fn prepare(client: &OpenAi, request: Request<'_>) -> Exchange<impl Decoder> {
        let is_bare_resource =
            client.rules() == Vendor::Azure && client.endpoint.url([]).path() == "/";
        let api = if is_bare_resource { &["openai", "v1"][..] } else { &[] };
        Exchange {
            url: client.endpoint.url(api.iter().copied().chain(["chat", "completions"])),
            body: request::body(client, request),
            decoder: reply::Reader::new(client.origin()),
        }
    }
}
