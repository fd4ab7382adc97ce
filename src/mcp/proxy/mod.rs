//! `resilience proxy`: the tools of other servers under our policies, and all else of theirs as it is.
//!
//! A client's request comes to a `front`. A tool's call goes through the [`Server`]'s session and
//! the gate to a `remote` tool, and any other request by the `routes` to an `upstream` server.
//! What that server says or asks meanwhile comes to its `inbox`, and goes back by the `exchange`.

// Logging, roots and sampling are deprecated in the newest revision, and servers still use them.
#![allow(deprecated)]

mod assembly;
mod audience;
mod config;
mod door;
mod effect;
mod exchange;
mod front;
mod hooks;
mod hub;
mod inbox;
mod remote;
mod report;
mod result;
mod routes;
mod subject;
mod subscription;
mod upstream;
mod verdict;
mod wire;

use std::error::Error;
use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use futures_util::FutureExt;
use rmcp::model::ClientCapabilities;
use serde_json::json;
use tokio::net::TcpListener;

use self::audience::Reach;
pub use self::config::{Config, Mistakes, TOKEN_VARIABLE};
use self::front::Front;
use self::hub::Hub;
pub use self::report::Checked;
use super::Server;
use crate::{Journal, Toolbox};

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// Starts every server, and gives each tool's policy with the warnings, or else every mistake.
pub async fn check(config: Config) -> Result<(Vec<Checked>, Mistakes), Mistakes> {
    let hub = Hub::new(config, Reach::ThroughRequests, None)?;
    let failures = hub.connect(any_client()).await;
    let mut assembly = hub.assemble();
    failures.into_iter().for_each(|failure| assembly.mistakes.add(failure));
    assembly.mistakes.or((assembly.offers.iter().map(Checked::of).collect(), assembly.warnings))
}

/// Serves one client on standard input and output, until it leaves.
pub async fn stdio(config: Config, journal: Journal) -> Result<()> {
    let (hub, server) = prepare(config, journal, Reach::Unknown)?;
    let front = Arc::clone(&hub);
    let served = server.stdio_with(move |session| Front::new(&front, session, true)).boxed().await;
    hub.failure().map_or(Ok(served?), |mistakes| Err(mistakes.into()))
}

/// Serves `/mcp`, to those who show the `token` if there is one. `ready` is called once the servers are.
pub async fn http(
    config: Config,
    journal: Journal,
    (listener, token): (TcpListener, Option<String>),
    ready: impl FnOnce(),
) -> Result<()> {
    let (hub, server) = prepare(config, journal, Reach::ThroughRequests)?;
    hub.start(any_client).await?;
    let router = server.router_with(move |session| Front::new(&hub, session, false));
    let guard = |router: axum::Router, token: String| {
        crate::register_secret(&token);
        router.layer(from_fn_with_state(token.into(), door::admit))
    };
    ready();
    Ok(axum::serve(listener, token.into_iter().fold(router, guard)).await?)
}

fn prepare(config: Config, journal: Journal, reach: Reach) -> Result<(Arc<Hub>, Server)> {
    let server = Server::new(Toolbox::default()).journal(journal.clone()).caller(&config.scope);
    let server = server.ask_users(config.asks_users).rolling_back(config.rolls_back());
    let server = server.advising_on_doubts(
        "The user can look this up with `resilience doubts`, and then say whether it happened.",
    );
    Ok((Hub::new(config, reach, Some((server.catalog(), journal)))?, server))
}

/// What a server is told where the clients are many or unknown. The roots of one are not another's.
fn any_client() -> ClientCapabilities {
    let can = json!({"sampling": {}, "elicitation": {"form": {}, "url": {}}});
    wire::convert(can).unwrap_or_default()
}
