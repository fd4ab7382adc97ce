//! What needs a process of its own. Each test runs itself again as that process.

use std::env;
use std::future::{Ready, ready};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use resilience::journal::RunStatus;
use resilience::mcp::Client;
use resilience::{ToolError, sqlite};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::support::{Counter, bind, call, hello, run_of, serve, server, tool};

fn rerun(test: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--quiet", "--exact", &format!("processes::{test}")]).kill_on_drop(true);
    command
}

#[tokio::test]
async fn a_stdio_server_ends_its_run_before_it_returns() {
    if let Some(path) = env::var_os("CHILD_JOURNAL") {
        let server = server([tool("act", |_| ready(Ok("acted")))]);
        return server.journal(sqlite::open(path).await.unwrap()).stdio().await.unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("runs.db");
    let mut child = rerun("a_stdio_server_ends_its_run_before_it_returns");
    child.env("CHILD_JOURNAL", &path).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = child.spawn().unwrap();
    let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let requests = format!("{}\n{ready}\n{}\n", hello(), call(2, "act"));
    child.stdin.as_mut().unwrap().write_all(requests.as_bytes()).await.unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    while !lines.next_line().await.unwrap().unwrap().contains("acted") {}
    assert!(child.wait().await.unwrap().success());

    let runs = sqlite::open_existing(path).await.unwrap().runs().await.unwrap();
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.status)), [RunStatus::Finished]);
}

#[tokio::test]
async fn a_server_on_loopback_is_not_reached_through_the_proxy() {
    if let Ok(url) = env::var("CHILD_SERVER") {
        return drop(Client::http(url).mount().await.unwrap());
    }
    let ((proxy, proxy_url), visits) = (bind().await, Counter::default());
    let counted = visits.clone();
    tokio::spawn(async move {
        while proxy.accept().await.is_ok() {
            counted.next();
        }
    });
    let mut child = rerun("a_server_on_loopback_is_not_reached_through_the_proxy");
    child.env("CHILD_SERVER", serve(server([])).await);
    child.envs([("HTTP_PROXY", &*proxy_url), ("NO_PROXY", ""), ("no_proxy", "")]);
    assert!(child.output().await.unwrap().status.success());
    assert_eq!(visits.get(), 0);
}

#[tokio::test]
async fn a_named_callers_doubt_survives_the_death_of_a_stdio_server() {
    const NAME: &str = "processes::a_named_callers_doubt_survives_the_death_of_a_stdio_server";
    if let Some(directory) = env::var_os("CHILD_DIRECTORY").map(PathBuf::from) {
        let journal = sqlite::open(directory.join("runs.db")).await.unwrap();
        let pay = tool("pay", move |_| -> Ready<Result<(), ToolError>> {
            tempfile::Builder::new()
                .prefix("paid")
                .tempfile_in(&directory)
                .unwrap()
                .keep()
                .unwrap();
            std::process::exit(1)
        });
        let server = server([pay.timeout(Duration::from_secs(1))]);
        return server.caller("ann").journal(journal).stdio().await.unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    let pay = async || {
        let client = Client::stdio(env::current_exe().unwrap(), ["--exact", NAME]);
        let run = run_of(client.env("CHILD_DIRECTORY", directory.path().to_str().unwrap())).await;
        run.call("pay", "{}").await.unwrap()
    };
    assert!(pay().await.doubt().is_some());
    assert!(pay().await.text().contains("not run"));
    let files = directory.path().read_dir().unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(files.filter(|name| name.to_string_lossy().starts_with("paid")).count(), 1);
}
