//! Our client, against a server made with the official Python SDK.

use std::path::PathBuf;
use std::process::Stdio;

use resilience::mcp::Client;
use resilience::{Effect, Hold, Run, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::run_of;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/python/server.py");

/// Where the server notes each charge, so that the notes outlive it.
struct Books(TempDir);

impl Books {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("charges")
    }

    fn charges(&self) -> String {
        std::fs::read_to_string(self.path()).unwrap()
    }

    /// Returns the server and its port, once it listens.
    async fn serve_http(&self, protocol: &str, port: u16) -> (Child, u16) {
        let mut command = Command::new("python3");
        command.arg(SERVER).arg(self.path()).args([protocol, &port.to_string()]);
        let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await;
        (child, line.unwrap().unwrap().parse().unwrap())
    }
}

async fn mount(client: Client) -> Run {
    let client = client.configure("shop.price", |tool| tool.effect(Effect::Read).retry(2));
    run_of(client.configure("charge", |tool| tool.hold(Hold::Call))).await
}

/// Ends with the server dead in the middle of a charge.
async fn call_until_the_crash(run: &Run) {
    let price = run.call("shop_price", r#"{"quantity": 2}"#).await.unwrap();
    assert_eq!(price.value::<Value>().unwrap(), json!({"cents": 900}));
    assert_eq!(run.call("shop_price", r#"{"quantity": "many"}"#).await.unwrap().attempts(), 0);
    let failed = run.call("shop_price", r#"{"quantity": 100}"#).await.unwrap();
    assert!(failed.text().contains("Only 99 are in stock."), "{failed:?}");

    let lost = run.call("charge", r#"{"order": "crash"}"#).await.unwrap();
    assert_eq!(lost.error().unwrap().signal(), Signal::Transient, "{lost:?}");
    assert!(lost.doubt().is_some());
}

async fn call_after_the_restart(run: &Run) {
    assert!(run.call("shop_price", r#"{"quantity": 1}"#).await.unwrap().is_success());
    assert_eq!(run.call("charge", r#"{"order": "crash"}"#).await.unwrap().attempts(), 0);
    let charged = run.call("charge", r#"{"order": "next"}"#).await.unwrap();
    assert_eq!(charged.text(), "Charged next.");
}

#[tokio::test]
#[ignore = "needs the Python SDK: run .ci/mcp"]
async fn over_stdio() {
    let books = Books::new();
    let run = mount(Client::stdio("python3", [SERVER.into(), books.path()])).await;
    call_until_the_crash(&run).await;
    call_after_the_restart(&run).await;
    assert_eq!(books.charges(), "crash\nnext\n");
}

async fn over_http(protocol: &str) {
    let books = Books::new();
    let (mut server, port) = books.serve_http(protocol, 0).await;
    let run = mount(Client::http(format!("http://127.0.0.1:{port}/mcp"))).await;
    call_until_the_crash(&run).await;
    server.wait().await.unwrap();

    let unsent = run.call("charge", r#"{"order": "next"}"#).await.unwrap();
    assert!(!unsent.is_success() && unsent.doubt().is_none(), "{unsent:?}");
    let (mut server, _) = books.serve_http(protocol, port).await;
    call_after_the_restart(&run).await;

    // A restart between two calls fails neither.
    server.kill().await.unwrap();
    let _server = books.serve_http(protocol, port).await;
    let charged = run.call("charge", r#"{"order": "last"}"#).await.unwrap();
    assert!(charged.is_success(), "{charged:?}");
    assert_eq!(books.charges(), "crash\nnext\nlast\n");
}

#[tokio::test]
#[ignore = "needs the Python SDK: run .ci/mcp"]
async fn over_stateless_http() {
    over_http("stateless").await;
}

#[tokio::test]
#[ignore = "needs the Python SDK: run .ci/mcp"]
async fn over_http_with_a_session() {
    over_http("sessions").await;
}
