//! `resilience proxy -- COMMAND`, with no file.

use serde_json::{Value, json};

use crate::support::{Client, Home, text, until};

fn order() -> Value {
    json!({"order": "A-1", "cents": 900})
}

#[tokio::test]
async fn honest_repeats_all_run_also_from_two_proxies_at_once() {
    let home = Home::new();
    let work = async || {
        let mut client = home.connect().await;
        for text in ["one", "two", "one", "one"] {
            assert_eq!(client.call("note", json!({"text": text})).await.unwrap(), "Done.");
            let price = client.call("get_price", json!({"item": "tea", "count": 2})).await;
            assert_eq!(price.unwrap(), "get_price: 900");
        }
        client.leave().await;
    };
    tokio::join!(work(), work());
    assert_eq!((home.calls("note").len(), home.calls("get_price").len()), (8, 8));
    assert_eq!(home.json(&["doubts", "proxy"]).await, json!([]));
    let runs = home.json(&["runs", "proxy"]).await;
    assert_eq!(runs.as_array().unwrap().len(), 2);
    assert!(
        home.run(&["show", "proxy", runs[0]["id"].as_str().unwrap()])
            .await
            .unwrap()
            .contains("note")
    );
    let stats = home.json(&["stats", "proxy"]).await;
    assert!(
        stats["tools"].as_array().unwrap().iter().all(|tool| tool["successes"] == 8),
        "{stats}"
    );
}

#[tokio::test]
async fn arguments_are_repaired_or_refused_before_the_server_sees_them() {
    let home = Home::new();
    let mut client = home.connect().await;
    client.call("get_price", json!({"item": "$(touch pwned)", "count": "2"})).await.unwrap();
    let refusal = client.call("get_price", json!({"count": "many"})).await.unwrap_err();
    assert!(refusal.contains("item") && refusal.contains("count"), "{refusal}");
    let [call] = &home.calls("get_price")[..] else { panic!() };
    assert_eq!(call["arguments"], json!({"item": "$(touch pwned)", "count": 2}));
    assert!(!home.path("pwned").exists());
}

#[tokio::test]
async fn a_read_outlives_its_server_and_a_write_is_held_until_it_is_settled() {
    let home = Home::new();
    let mut client = home.connect().await;
    home.write("faults", "get_price crash\ncharge crash");
    client.call("get_price", json!({"item": "tea", "count": 1})).await.unwrap();
    // The shop says that `charge` only reads.
    client.call("charge", order()).await.unwrap_err();
    client.call("charge", order()).await.unwrap_err();
    client.leave().await;

    let mut client = home.connect().await;
    client.call("charge", json!({"order": "a-1", "cents": 900})).await.unwrap_err();
    client.call("note", json!({"text": "Other tools go on."})).await.unwrap();
    let doubts = home.json(&["doubts", "proxy"]).await;
    let write = doubts[0]["id"].as_str().unwrap();
    home.run(&["settle", "proxy", write, "happened", "--result", r#""R-1""#]).await.unwrap();
    assert!(client.call("charge", order()).await.unwrap().ends_with("R-1"));
    assert_eq!(home.calls("charge").len(), 1);
}

#[tokio::test]
async fn a_lost_write_holds_back_its_rewordings_and_no_other_order() {
    let home = Home::new();
    home.write("faults", "charge crash");
    home.connect().await.call("charge", order()).await.unwrap_err();
    let mut client = home.connect().await;
    for (order, cents) in [("A-1", json!("900")), ("a1", json!(900.0)), ("#A-1", json!(9))] {
        client.call("charge", json!({"order": order, "cents": cents})).await.unwrap_err();
    }
    for _ in 0..2 {
        client.call("charge", json!({"order": "A-2", "cents": 900})).await.unwrap();
    }
    client.call("charge", order()).await.unwrap_err();
    assert_eq!(home.calls("charge").len(), 3);
}

#[tokio::test]
async fn a_lost_message_holds_back_those_to_its_recipients_or_else_all() {
    let home = Home::new();
    let mut client = home.connect().await;
    home.write("faults", "send_mail crash\nsend_alert crash");
    let mut send = async |to: Value, words: &str| {
        let mail = json!({"mail": {"to": to, "words": words}, "requestId": words});
        client.call("send_mail", mail).await
    };
    send(json!(["ann@shop.example", "bo@shop.example"]), "Hi").await.unwrap_err();
    send(json!("bo@shop.example, Ann <Ann@shop.example>"), "Hello").await.unwrap_err();
    send(json!(["cy@shop.example"]), "Hi").await.unwrap();
    for words in ["Fire", "Smoke"] {
        client.call("send_alert", json!({"words": words})).await.unwrap_err();
    }
    assert_eq!((home.calls("send_mail").len(), home.calls("send_alert").len()), (2, 1));
}

#[tokio::test]
async fn a_stated_hold_is_not_narrowed() {
    let home = Home::with("[tools.charge]\nhold = 'tool'");
    let mut client = home.connect().await;
    home.write("faults", "charge crash");
    client.call("charge", order()).await.unwrap_err();
    client.call("charge", json!({"order": "A-2", "cents": 900})).await.unwrap_err();
    assert_eq!(home.calls("charge").len(), 1);
}

#[tokio::test]
async fn a_password_stays_hidden_when_another_variable_has_its_value() {
    let home = Home::new();
    let mut proxy = home.proxy();
    proxy.env("DB_USER", "warehouse").env("DB_PASSWORD", "warehouse");
    let mut client = Client::of(proxy, json!({})).await;
    let shown = client.call("get_variable", json!({"name": "DB_PASSWORD"})).await.unwrap();
    assert!(shown.contains("redacted"), "{shown}");
}

#[tokio::test]
async fn a_settled_result_gets_the_structure_that_its_tool_promises() {
    let home = Home::new();
    let mut client = home.connect().await;
    home.write("faults", "refund crash");
    let call = json!({"name": "refund", "arguments": {"receipt": "R-1"}});
    assert_eq!(client.request("tools/call", call.clone()).await["isError"], true);
    let doubts = home.json(&["doubts", "proxy"]).await;
    let write = doubts[0]["id"].as_str().unwrap();
    home.run(&["settle", "proxy", write, "happened", "--result", r#""Refunded.""#]).await.unwrap();
    let result = client.request("tools/call", call).await;
    assert_eq!(result["structuredContent"], json!({"result": "Refunded."}), "{result}");
}

#[tokio::test]
async fn a_write_is_in_doubt_after_its_proxy_was_killed() {
    let home = Home::new();
    let mut client = home.connect().await;
    home.write("faults", "charge hang");
    client.begin("tools/call", json!({"name": "charge", "arguments": order()})).await;
    until(async || home.calls("charge").len() == 1).await;
    client.process.kill().await.unwrap();

    let mut client = home.connect().await;
    let refusal = client.call("charge", order()).await.unwrap_err();
    assert!(refusal.contains("unknown") && refusal.contains("resilience doubts"), "{refusal}");
    let doubts = home.json(&["doubts", "proxy"]).await;
    home.run(&["settle", "proxy", doubts[0]["id"].as_str().unwrap(), "did-not-happen"])
        .await
        .unwrap();
    client.call("charge", order()).await.unwrap();
}

#[tokio::test]
async fn a_client_that_gives_up_and_tries_again_writes_once() {
    let home = Home::new();
    let mut client = home.connect().await;
    home.write("faults", "note hang");
    let note = json!({"text": "Once."});
    let id = client.begin("tools/call", json!({"name": "note", "arguments": note})).await;
    until(async || home.calls("note").len() == 1).await;
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}})).await;
    client.call("note", note).await.unwrap_err();
    client.call("note", json!({"text": "Another."})).await.unwrap();
    assert_eq!(home.calls("note").len(), 2);
}

#[tokio::test]
async fn the_server_gets_the_environment_and_the_client_none_of_its_keys() {
    let home = Home::new();
    let mut proxy = home.proxy();
    proxy
        .env("SORT_KEY", "name")
        .env("USE_AUTH", "true")
        .env("REGION", "north")
        .env("SHOP_KEY", "plain words");
    proxy.env("RESILIENCE_PROXY_TOKEN", "the proxy's own token");
    let mut client = Client::of(proxy, json!({})).await;
    let mut get = async |name| client.call("get_variable", json!({"name": name})).await.unwrap();
    assert_eq!(get("REGION").await + &get("SORT_KEY").await, "northname");
    assert_eq!(get("RESILIENCE_PROXY_TOKEN").await, "unset");
    assert!(get("SHOP_KEY").await.contains("redacted"));
    let read = client.request("resources/read", json!({"uri": "shop://"})).await;
    assert_eq!(read["contents"][0]["text"], " [redacted]");
}

#[tokio::test]
async fn a_long_result_is_bounded_in_its_text_and_its_structure() {
    let home = Home::new();
    let rows: Vec<_> = (0..40_000).map(|id| json!({"id": id})).collect();
    let content = json!([{"type": "text", "text": "A line.\n".repeat(40_000)}]);
    let long = json!({"content": content, "structuredContent": {"rows": rows}});
    home.write("faults", format!("get_variable {long}"));
    let call = json!({"name": "get_variable", "arguments": {"name": "A"}});
    let result = home.connect().await.request("tools/call", call).await;
    let kept = result["structuredContent"]["rows"].as_array().unwrap();
    assert!(result.to_string().len() < 400_000 && rows.starts_with(kept));
    assert!(text(&result).contains(&format!("the last {} items", rows.len() - kept.len())));
}

#[tokio::test]
async fn a_command_that_cannot_start_is_named() {
    let home = Home::new();
    let error = home.run(&["proxy", "--check", "--", "no-such-program"]).await.unwrap_err();
    assert!(error.contains("no-such-program") && error.contains("cannot start"), "{error}");
    let mut client =
        Client::without_session(home.command(&["proxy", "--", "no-such-program"]), json!({}));
    assert!(client.call("any", json!({})).await.unwrap_err().contains("no-such-program"));
}
