//! A round trip over MCP's HTTP transport on loopback, with client and server on one thread.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use axum::serve::ListenerExt;
use resilience::Toolbox;
use resilience::mcp::{Client, Server};
use resilience_bench::peers::{RmcpServer, mcp_request};
use resilience_bench::timing::Expect;
use resilience_bench::workloads::Input;
use rmcp::ServiceExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpClientTransport, StreamableHttpService};
use tokio::net::TcpListener;

use crate::Bench;

pub(crate) fn measure(bench: &Bench) -> Result<()> {
    for (size, input) in [("58 B", Input::small()), ("100 KB", Input::long_string())] {
        let row = format!("An MCP round trip, {size}");
        if bench.filter.wants_row(&row) {
            round_trip(bench, &row, &input)?;
        }
    }
    Ok(())
}

fn round_trip(bench: &Bench, row: &str, input: &Input) -> Result<()> {
    let (ours, rmcp) = bench.runtime.block_on(async {
        let (listener, url) = listen().await?;
        tokio::spawn(Server::new(bench.tools.clone()).listen(listener));
        let ours = Toolbox::new(Client::http(url).mount().await?.tools)?;

        let (listener, url) = listen().await?;
        let sessions = Arc::new(LocalSessionManager::default());
        let open = || Ok(RmcpServer::default());
        let service = StreamableHttpService::new(open, sessions, Default::default());
        // Otherwise a reply in several writes waits for the client's delayed acknowledgement.
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        let router = axum::Router::new().nest_service("/mcp", service);
        tokio::spawn(axum::serve(listener, router).into_future());
        anyhow::Ok((ours, ().serve(StreamableHttpClientTransport::from_uri(url)).await?))
    })?;
    let expect = Expect::Exactly(&input.answer);
    let theirs = async || Ok(rmcp.call_tool(mcp_request(input.tool, &input.arguments)?).await?);
    let ours = bench.ours(&ours, (input.tool, &input.arguments), expect);
    bench.row(row, ours, bench.contender("rmcp", expect, theirs))
}

async fn listen() -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    Ok((listener, url))
}
