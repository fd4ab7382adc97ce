//! `--listen`, with a second proxy as its client.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{Client, Home};

const TOKEN: &str = "a-token-that-is-long-enough";

#[tokio::test]
async fn it_listens_beyond_loopback_only_with_a_token() {
    let home = Home::with("");
    let error = home.run(&["proxy", "proxy.toml", "--check", "--listen", "0.0.0.0:0"]).await;
    assert!(error.unwrap_err().contains("RESILIENCE_PROXY_TOKEN"));
    let mut guessable = home.command(&["proxy", "proxy.toml", "--check", "--listen", "0"]);
    assert!(!guessable.env("RESILIENCE_PROXY_TOKEN", "").output().await.unwrap().status.success());
}

#[tokio::test]
async fn only_the_token_opens_it() {
    let home = Home::with("");
    let mut proxy = home.command(&["proxy", "proxy.toml", "--listen", "0"]);
    let mut proxy =
        proxy.env("RESILIENCE_PROXY_TOKEN", TOKEN).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(proxy.stderr.take().unwrap()).lines();
    let url = said.next_line().await.unwrap().unwrap().replace("Listening on ", "");
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");

    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    for request in [http.post(&url), http.get(&url).bearer_auth(&TOKEN[1..])] {
        assert_eq!(request.send().await.unwrap().status(), 401);
    }
    let server = json!({"type": "http", "url": url, "headers": {"Authorization": "Bearer ${input:shop-token}"}});
    home.write(".vscode/mcp.json", json!({"servers": {"shop": server}}).to_string());
    let mut outer = home.command(&["proxy", ".vscode/mcp.json"]);
    outer.env("SHOP_TOKEN", TOKEN);
    let mut client = Client::of(outer, json!({})).await;
    let price = client.call("get_price", json!({"item": "tea", "count": 1})).await;
    assert_eq!(price.unwrap(), "get_price: 450");
}
