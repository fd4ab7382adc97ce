//! Anthropic's Messages API.

mod kept;
mod output;
mod reply;
mod request;

use resilience_core::model::Request;

use super::Client;
use super::protocol::{Decoder, Exchange, Protocol};

const VERSION_HEADER: &str = "anthropic-version";

/// A model behind Anthropic's Messages API.
pub type Anthropic = Client<Messages>;

/// The protocol of [`Anthropic`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Messages;

impl Protocol for Messages {
    const BASE_URL: &str = "https://api.anthropic.com";
    const URL_VARIABLE: &str = "ANTHROPIC_BASE_URL";
    const KEY_VARIABLES: &[&str] = &["ANTHROPIC_API_KEY"];
    const KEY_HEADER: (&str, &str) = ("x-api-key", "");
    // The last version that takes `temperature`, and the one that compatible servers speak.
    const HEADERS: &[(&str, &str)] = &[(VERSION_HEADER, "2023-06-01")];

    fn provider(_: &Anthropic) -> &'static str {
        "anthropic"
    }

    fn prepare(client: &Anthropic, request: Request<'_>) -> Exchange<impl Decoder> {
        let (body, prefix) = request::body(client, request);
        let url = client
            .endpoint
            .url(client.endpoint.missing_version("v1").into_iter().chain(["messages"]));
        Exchange { url, body, decoder: reply::Reader::new(client.origin(), prefix) }
    }
}
