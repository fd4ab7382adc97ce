//! Mounts the tools of any MCP server, lists them, and makes the calls that you type.
//!
//! `cargo run --example mcp_client --features mcp -- http://127.0.0.1:8000/mcp`
//! `cargo run --example mcp_client --features mcp -- python3 server.py`

use anyhow::Context;
use resilience::mcp::Client;
use resilience::{Defaults, Runner, Toolbox};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let server = arguments.next().context("name a server: a URL, or a command")?;
    let client = if server.contains("://") {
        Client::http(server)
    } else {
        Client::stdio(server, arguments)
    };

    // Trust only a server that you know: the retries below repeat what it calls harmless.
    let mounted = client.trust_annotations().mount().await?;
    for tool in &mounted.tools {
        println!("{} ({:?})", tool.name(), tool.effect());
    }
    for skipped in &mounted.skipped {
        println!("{:?} is not mounted: {:?}", skipped.name, skipped.reason);
    }
    let defaults = Defaults { retry: Some(3), ..Defaults::default() };
    let run = Runner::new(Toolbox::new(mounted.tools)?.with_defaults(defaults)?).start().await?;

    println!(r#"Type a call, such as: get_price {{"product": "tea", "quantity": 2}}"#);
    let mut lines = BufReader::new(stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let (name, arguments) = line.split_once(' ').unwrap_or((&line, "{}"));
        println!("{:?}", run.call(name, arguments).await?.text());
    }
    println!("Writes in doubt: {}", run.finish().await?.doubts.len());
    Ok(())
}
