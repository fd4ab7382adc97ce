//! The command, a client for it, and the books of the server behind it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{sleep, timeout};

pub(crate) const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/proxy/shop.py");

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A home folder, in which the proxy keeps its journal and the server its books.
pub(crate) struct Home(TempDir);

pub(crate) struct Client {
    pub(crate) process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    sent: u64,
    /// What each request carries on revision 2026-07-28.
    meta: Option<Value>,
    pub(crate) notices: Vec<Value>,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a `proxy.toml` of three lines for the shop, and then `options`.
    pub(crate) fn with(options: &str) -> Self {
        let home = Self::new();
        let shop = format!("[servers.shop]\ncommand = 'python3'\nargs = ['{SHOP}', '.']");
        home.write("proxy.toml", format!("{shop}\n{options}"));
        home
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_resilience"));
        command.args(arguments).current_dir(self.0.path()).kill_on_drop(true);
        command.env("HOME", self.0.path()).env_remove("XDG_STATE_HOME");
        command
    }

    /// What the command prints, or else its errors.
    pub(crate) async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self.command(arguments).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    pub(crate) async fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["--json"], arguments].concat()).await.unwrap()).unwrap()
    }

    /// A proxy of the file if there is one, and else of the shop's command line.
    pub(crate) fn proxy(&self) -> Command {
        match self.path("proxy.toml").exists() {
            true => self.command(&["proxy", "proxy.toml"]),
            false => self.command(&["proxy", "--", "python3", SHOP, "."]),
        }
    }

    pub(crate) async fn connect(&self) -> Client {
        Client::of(self.proxy(), json!({})).await
    }

    /// The calls of `tool` that reached the server.
    pub(crate) fn calls(&self, tool: &str) -> Vec<Value> {
        let calls = fs::read_to_string(self.path("calls")).unwrap_or_default();
        let calls = calls.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        calls.filter(|call| call["name"] == tool).collect()
    }
}

pub(crate) async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !is_so().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, poll).await.unwrap();
}

pub(crate) fn text(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap_or_else(|| panic!("{result}"));
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

impl Client {
    fn start(mut command: Command, meta: Option<Value>) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines, sent: 0, meta, notices: Vec::new() }
    }

    pub(crate) async fn of(command: Command, capabilities: Value) -> Self {
        let mut client = Self::start(command, None);
        let identity = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": identity});
        let agreed = client.request("initialize", hello).await;
        assert_eq!(agreed["protocolVersion"], "2025-11-25", "{agreed}");
        client.send(json!({"method": "notifications/initialized"})).await;
        client
    }

    pub(crate) fn without_session(command: Command, capabilities: Value) -> Self {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        });
        Self::start(command, Some(meta))
    }

    pub(crate) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    pub(crate) async fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        self.sent += 1;
        self.meta.iter().for_each(|meta| params["_meta"] = meta.clone());
        self.send(json!({"id": self.sent, "method": method, "params": params})).await;
        self.sent
    }

    pub(crate) async fn next(&mut self) -> Value {
        let line = timeout(PATIENCE, self.lines.next_line()).await.unwrap().unwrap();
        serde_json::from_str(&line.expect("the proxy has ended")).unwrap()
    }

    /// The result of the last request, or its error.
    pub(crate) async fn answer(&mut self) -> Value {
        loop {
            let message = self.next().await;
            if message.get("method").is_none() && message["id"] == self.sent {
                return message.get("result").unwrap_or(&message["error"]).clone();
            }
            self.notices.push(message);
        }
    }

    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params).await;
        self.answer().await
    }

    /// The text of a success, or else that of the failure.
    pub(crate) async fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result =
            self.request("tools/call", json!({"name": name, "arguments": arguments})).await;
        match result["message"].as_str() {
            Some(error) => Err(error.to_owned()),
            None if result["isError"] == true => Err(text(&result)),
            None => Ok(text(&result)),
        }
    }

    pub(crate) async fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({})).await;
        let tools = listed["tools"].as_array().unwrap();
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    pub(crate) async fn leave(mut self) {
        drop(self.process.stdin.take());
        assert!(timeout(PATIENCE, self.process.wait()).await.unwrap().unwrap().success());
    }
}
