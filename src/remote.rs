//! What the clients of model providers and of MCP servers share.

use std::fmt::Display;
use std::net::IpAddr;

use reqwest::{Client, ClientBuilder, Url};

use crate::{Signal, ToolError, register_secret};

/// A header or a variable whose name ends in one of these holds a credential.
const CREDENTIAL_WORDS: &str =
    "auth authorization cookie key _pass passphrase passwd password _pat _pwd secret token";

/// Registers the value of a header or a variable that is named like a credential.
pub(crate) fn register_if_credential(name: &str, value: &str) {
    let name = name.to_ascii_lowercase();
    let Some(word) = CREDENTIAL_WORDS.split(' ').find(|word| name.ends_with(word)) else { return };
    // A server echoes the credential without its scheme, as in `Bearer KEY`.
    let after_scheme = (value.trim().split_once(' '))
        .filter(|(scheme, _)| word.starts_with("auth") || scheme.eq_ignore_ascii_case("bearer"));
    register_secret(after_scheme.map_or(value, |(_, credential)| credential));
}

/// The settings of an HTTP client that talks only to the server at `url`.
pub(crate) fn http_settings(url: &Url) -> ClientBuilder {
    let builder =
        Client::builder().user_agent(concat!("resilience-rs/", env!("CARGO_PKG_VERSION")));
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host != "localhost" && !host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        return builder;
    }
    // A proxy would be shown the key, and could not reach the server anyway.
    let builder = builder.no_proxy();
    // Loading the system's certificates is slow, and fails where there are none.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

pub(crate) fn http_client(settings: ClientBuilder) -> Result<Client, ToolError> {
    settings.build().map_err(|error| {
        misconfigured(format!("the HTTP client cannot be built: {}", ToolError::from(error)))
    })
}

/// An error that only a change of configuration mends.
pub(crate) fn misconfigured(message: impl Display) -> ToolError {
    ToolError::new(Signal::Auth, message)
}
