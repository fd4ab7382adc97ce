//! What a caller of our server keeps beyond its session, and the cap on sessions.

use std::future::ready;

use resilience::mcp::{Client, Server};
use resilience::{Effect, Signal, ToolError, Toolbox, Verdict, sqlite};
use serde_json::{Value, json};

use crate::guest::{Guest, charge};
use crate::support::{Counter, by_header, call, hello, serve, server, tool};

/// `charge` has a key, and the reply to `pay` is always lost.
fn shop(writes: &Counter) -> Server {
    let paid = writes.clone();
    let pay = tool("pay", move |_| {
        paid.next();
        ready(Err::<(), _>(ToolError::new(Signal::Timeout, "no reply")))
    });
    let look = tool("look", |_| ready(Ok("seen"))).effect(Effect::Read);
    server([charge(writes), pay.effect(Effect::Write), look])
}

#[tokio::test]
async fn keys_and_doubts_outlive_a_session_and_a_server() {
    let (writes, directory) = (Counter::default(), tempfile::tempdir().unwrap());
    let open = async || sqlite::open(directory.path().join("runs.db")).await.unwrap();
    let url = serve(shop(&writes).caller("ann").journal(open().await)).await;
    let first = Guest::with_session(&url).await;
    assert_eq!(first.call("charge", 1).await.unwrap(), "receipt 1");
    first.call("pay", 1).await.unwrap_err();
    first.0.cancel().await.unwrap();

    let restarted = serve(shop(&writes).caller("ann").journal(open().await)).await;
    for url in [&url, &restarted] {
        for guest in Guest::both(url).await {
            assert!(guest.call("charge", 1).await.unwrap().ends_with("]\nreceipt 1"));
            assert!(guest.call("pay", 1).await.unwrap_err().contains("not run"));
            assert!(guest.call("pay", 2).await.unwrap_err().contains("not run"));
        }
    }
    assert_eq!(writes.get(), 2);

    let journal = open().await;
    let doubt = journal.doubts().await.unwrap().remove(0);
    assert_eq!(doubt.scope.as_deref(), Some("ann"));
    journal.settle(doubt.id, Verdict::Happened("paid")).await.unwrap();
    assert!(Guest::stateless(&restarted).await.call("pay", 1).await.unwrap().ends_with("paid"));
}

#[tokio::test]
async fn callers_share_nothing() {
    for most in [1000, 1] {
        let url = serve(shop(&Counter::default()).caller_from(by_header).max_sessions(most)).await;
        let charge_as = async |name: &str| {
            let client = Client::http(&url).header("authorization", format!("Bearer {name}"));
            let tools = Toolbox::new(client.mount().await.unwrap().tools).unwrap();
            tools.call("charge", r#"{"id": 1}"#).await.into_text()
        };
        assert_eq!(charge_as("ann").await, "receipt 1");
        assert_eq!(charge_as("bob").await, "receipt 2");
        assert!(charge_as("ann").await.ends_with("]\nreceipt 1"));
        assert!(charge_as("bob").await.ends_with("]\nreceipt 2"));
        assert_eq!(Guest::stateless(&url).await.call("charge", 1).await.unwrap(), "receipt 3");
    }
}

#[tokio::test]
async fn a_new_session_replaces_only_one_that_has_nothing_to_lose() {
    let url = serve(shop(&Counter::default()).max_sessions(2)).await;
    let post = |message: Value| {
        let request = reqwest::Client::new().post(&url).json(&message);
        request.header("accept", "application/json, text/event-stream")
    };
    let send = async |session: &str, message| {
        let response = post(message).header("mcp-session-id", session).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };
    let open = async || {
        let response = post(hello()).send().await.unwrap();
        let session = response.headers().get("mcp-session-id").ok_or(response.status().as_u16())?;
        let session = session.to_str().unwrap().to_owned();
        send(&session, json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        Ok::<_, u16>(session)
    };
    let (payer, reader) = (open().await.unwrap(), open().await.unwrap());
    send(&payer, call(2, "pay")).await;
    assert!(send(&reader, call(2, "look")).await.1.contains("seen"));

    let third = open().await.unwrap();
    assert_eq!(send(&reader, call(3, "look")).await.0, 404);
    send(&third, call(2, "pay")).await;
    assert_eq!(open().await, Err(503));
    assert!(send(&payer, call(3, "pay")).await.1.contains("not run"));
    assert_eq!(Guest::stateless(&url).await.call("look", 1).await.unwrap(), "seen");

    let ended = reqwest::Client::new().delete(&url).header("mcp-session-id", third).send().await;
    assert_eq!(ended.unwrap().status(), 204);
    open().await.unwrap();
}
