//! Our client, against the reference servers from npm.

use resilience::mcp::Client;
use resilience::{Effect, Runner, Toolbox};
use serde_json::json;
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::support::{bind, eventually, run_of};

const LOOPBACK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/loopback.cjs");

#[tokio::test]
#[ignore = "needs the reference servers: run .ci/mcp"]
async fn filesystem() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().canonicalize().unwrap();
    std::fs::write(root.join("a.png"), b"\x89PNG").unwrap();
    let mounted = Client::stdio("mcp-server-filesystem", [&root]).mount().await.unwrap();
    assert_eq!(mounted.skipped, []);
    let tools = Toolbox::new(mounted.tools).unwrap();
    let call = async |name, file| {
        let mut arguments = json!({"path": root.join(file)});
        if name == "write_file" {
            arguments["content"] = "Tea at four.".into();
        }
        tools.call(name, &arguments.to_string()).await
    };
    assert!(call("write_file", "a.txt").await.is_success());
    assert_eq!(call("read_text_file", "a.txt").await.text(), "Tea at four.");
    let missing = call("read_text_file", "b.txt").await;
    assert!(missing.text().contains("ENOENT") && missing.doubt().is_none(), "{missing:?}");
    let picture = call("read_media_file", "a.png").await;
    assert!(picture.images().len() == 1 && !picture.text().contains("iVBORw"), "{picture:?}");
}

#[tokio::test]
#[ignore = "needs the reference servers: run .ci/mcp"]
async fn everything_over_stdio() {
    let mounted = Client::stdio("mcp-server-everything", ["stdio"]).mount().await.unwrap();
    assert_eq!(mounted.skipped, []);
    let run = Runner::new(Toolbox::new(mounted.tools).unwrap()).start().await.unwrap();
    let call = async |name, arguments| run.call(name, arguments).await.unwrap();
    assert!(call("get-sum", r#"{"a": "2", "b": 3}"#).await.text().contains('5'));
    assert_eq!(call("get-tiny-image", "{}").await.images().len(), 1);
    let weather = call("get-structured-content", r#"{"location": "Chicago"}"#).await;
    assert!(weather.value::<serde_json::Value>().unwrap()["temperature"].is_number());
    assert!(call("get-resource-links", "{}").await.text().contains("://"));
}

/// It answers a lost session with a 400.
#[tokio::test]
#[ignore = "needs the reference servers: run .ci/mcp"]
async fn everything_over_http_with_a_restart() {
    let (listener, url) = bind().await;
    let address = listener.local_addr().unwrap();
    drop(listener);
    let start = async || {
        let mut command = Command::new("mcp-server-everything");
        command.arg("streamableHttp").env("PORT", address.port().to_string()).kill_on_drop(true);
        command.env("NODE_OPTIONS", format!("--require {LOOPBACK:?}"));
        let server = command.spawn().unwrap();
        eventually(async || TcpStream::connect(address).await.is_ok()).await;
        server
    };
    let mut server = start().await;
    let run = run_of(Client::http(url).configure("echo", |tool| tool.effect(Effect::Write))).await;
    for _ in 0..2 {
        let echoed = run.call("echo", r#"{"message": "hi"}"#).await.unwrap();
        assert_eq!(echoed.text(), "Echo: hi");
        server.kill().await.unwrap();
        server = start().await;
    }
}
