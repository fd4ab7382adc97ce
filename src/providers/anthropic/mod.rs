//! Anthropic's Messages API.

mod kept;
mod keys;
mod output;
mod reply;
mod request;

use resilience_core::error::ToolError;
use resilience_core::model::{Reply, Request};

use self::keys::Spellings;
use super::Client;
use super::client::Protocol;
use super::exchange::Exchange;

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

    async fn ask(client: &Anthropic, request: Request<'_>) -> Result<Reply, ToolError> {
        // Some servers refuse earlier calls unless their tools are declared.
        let request = if request.withheld.is_empty() {
            request
        } else {
            request.with_tools(request.withheld)
        };
        let (tools, spellings) = Spellings::export(request.tools);
        let (body, prefix) = request::body(client, request, tools, &spellings);
        let url = client
            .endpoint
            .url(client.endpoint.missing_version("v1").into_iter().chain(["messages"]));
        let reader = reply::Reader::new(client.origin(), prefix);
        let mut reply = Exchange::new(client, request, reader).once(url, body).await?;
        reply.calls.iter_mut().for_each(|call| spellings.read_back(call));
        Ok(reply)
    }
}
