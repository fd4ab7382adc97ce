//! Google's Gemini API.

mod kept;
mod reply;
mod request;

use resilience_core::error::ToolError;
use resilience_core::model::{Reply, Request};

use super::Client;
use super::client::Protocol;
use super::exchange::Exchange;

/// What Gemini accepts in place of a signature on a call that another model made.
pub(super) const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

/// How often a turn that the server pauses is taken up again. After that it counts as cut off.
const MAX_CONTINUATIONS: usize = 16;

/// A model behind Google's Gemini API.
pub type Gemini = Client<GenerateContent>;

/// The protocol of [`Gemini`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GenerateContent;

impl Protocol for GenerateContent {
    const BASE_URL: &str = "https://generativelanguage.googleapis.com";
    const URL_VARIABLE: &str = "GEMINI_BASE_URL";
    const KEY_VARIABLES: &[&str] = &["GEMINI_API_KEY", "GOOGLE_API_KEY"];
    const KEY_HEADER: (&str, &str) = ("x-goog-api-key", "");

    fn provider(_: &Gemini) -> &'static str {
        "gcp.gemini"
    }

    async fn ask(client: &Gemini, request: Request<'_>) -> Result<Reply, ToolError> {
        let model = client.model.strip_prefix("models/").unwrap_or(&client.model);
        let method =
            if request.stream.is_some() { "streamGenerateContent" } else { "generateContent" };
        let version = client.endpoint.missing_version("v1beta");
        let mut url = client
            .endpoint
            .url(version.into_iter().chain(["models", &format!("{model}:{method}")]));
        if request.stream.is_some() {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        let mut allowed = 0..MAX_CONTINUATIONS;
        let continued = |reader: &mut reply::Reader| {
            allowed.next()?;
            Some(request::body(client, request, Some(reader.resume()?)))
        };
        Exchange::new(client, request, reply::Reader::new(client.origin()))
            .until_done(url, request::body(client, request, None), continued)
            .await
    }
}
