//! Hidden and signed thinking, forbidden keys and refusals at Anthropic.

use std::time::Duration;

use resilience::model::{Message, Model};
use resilience::{Agent, Definition, Signal, tool, toolbox};
use serde_json::{Value, json};

use crate::fixtures::{Api, answered, anthropic, asking, sse, weather};
use crate::server::{Response, Server};

/// Forecast.
#[tool(effect = read)]
async fn forecast(days: u8) -> String {
    format!("Dry for {days} days")
}

fn message(content: Value, stop_reason: &str) -> Response {
    Response::json(json!({"type": "message", "content": content, "stop_reason": stop_reason}))
}

fn thinking() -> Value {
    json!({"type": "thinking", "thinking": "", "signature": "signed"})
}

fn call(id: &str, name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": name, "input": input})
}

#[tokio::test]
async fn pings_keep_a_stream_alive_while_its_thinking_is_hidden() {
    for ping in ["event: ping\ndata: {\"type\":\"ping\"}\n\n", "data: {\"type\":\"ping\"}\n\n"] {
        let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
        let events = sse([
            json!({"type": "message_start", "message": {"content": []}}),
            start(0, thinking()),
        ]) + &ping.repeat(25_000 / ping.len())
            + &sse([
                start(1, json!({"type": "text", "text": "Done."})),
                json!({"type": "message_stop"}),
            ]);
        let response = Response::sse(events).in_chunks_of(500).pausing(Duration::from_millis(40));
        let server = Server::start([response]).await;
        let agent = Agent::builder(anthropic(&server))
            .idle_timeout(Duration::from_secs(1))
            .retry(0)
            .build()
            .unwrap();
        assert_eq!(agent.run("Think.").stream().await.unwrap().output, "Done.");
    }
}

#[tokio::test]
async fn thinking_that_fills_the_limit_is_paid_for_once() {
    let server = Server::start([message(json!([thinking()]), "max_tokens")]).await;
    let stopped = Agent::builder(anthropic(&server)).build().unwrap().run("Hi").await.unwrap_err();
    assert!(stopped.to_string().contains("raise the client's `max_tokens`"), "{stopped}");
    assert_eq!(server.requests(), 1);
}

#[tokio::test]
async fn a_call_before_signed_thinking_goes_back_as_written_or_without_it() {
    let forecast_call = |id, days| call(id, "forecast", json!({"days": days}));
    let turn = |last| {
        json!([thinking(), forecast_call("a", json!("3")), thinking(), forecast_call("b", last)])
    };
    let done = message(json!([{"type": "text", "text": "Dry."}]), "end_turn");
    let server = Server::start([message(turn(json!("4")), "tool_use"), done]).await;
    let (model, tools) = (anthropic(&server), toolbox![forecast]);
    let agent = Agent::builder(model.clone()).tools(tools.clone()).build().unwrap();
    let mut messages = agent.run("Hi").await.unwrap().conversation.messages;
    let sent = &server.last().body["messages"];
    assert_eq!(sent[1]["content"], turn(json!(4)));
    assert!(sent[2]["content"][0]["content"].as_str().unwrap().contains("Dry for 3 days"));

    let Message::Assistant(reply) = &mut messages[1] else { panic!() };
    reply.calls[0].arguments = r#"{"days": 0}"#.into();
    model.complete(asking(&messages).with_tools(tools.definitions())).await.unwrap();
    assert_eq!(
        server.last().body["messages"][1]["content"],
        json!([forecast_call("a", json!(0)), forecast_call("b", json!(4))])
    );
}

#[tokio::test]
async fn a_forbidden_key_is_respelled_and_read_back() {
    let (text, long) = (json!({"type": "string"}), "k".repeat(70));
    let nested = json!({"type": "object", "properties": {"ids[]": text, "properties": text}});
    let properties = json!({"$top": text, "_top": text, "": text, &long: text, "filter": nested});
    let schema = json!({"type": "object", "properties": properties, "required": ["$top"]});
    let tools = [Definition { schema, ..weather() }];
    let written = json!({"_top_2": "_top_2", "_top": "\"_top_2\":", "filter": {"ids__": "é"}});
    let turn = json!([call("a", "weather", written), thinking()]);
    let server = Server::start([message(turn.clone(), "tool_use")]).await;
    let reply = anthropic(&server).complete(asking(&[]).with_tools(&tools)).await.unwrap();

    let sent = &server.last().body["tools"][0]["input_schema"];
    let keys = Vec::from_iter(sent["properties"].as_object().unwrap().keys());
    assert!(
        ["_2", "_top", "_top_2", "filter", &long[..56]]
            .iter()
            .all(|key| keys.contains(&&key.to_string())),
        "{keys:?}"
    );
    assert_eq!(sent["required"], json!(["_top_2"]));
    assert_eq!(
        serde_json::from_str::<Value>(&reply.calls[0].arguments).unwrap(),
        json!({"$top": "_top_2", "_top": "\"_top_2\":", "filter": {"ids[]": "é"}})
    );
    anthropic(&server).complete(asking(&answered(reply)).with_tools(&tools)).await.unwrap();
    assert_eq!(server.last().body["messages"][1]["content"], turn);
}

#[tokio::test]
async fn a_refusal_keeps_its_details() {
    let details = json!({"type": "refusal", "category": "bio", "explanation": "Too risky."});
    let stop = json!({"stop_reason": "refusal", "stop_details": details});
    let streamed = sse([json!({"type": "message_delta", "delta": stop})]);
    for response in [Response::json(&stop), Response::sse(streamed)] {
        let error = Api::Anthropic.read(response).await.unwrap_err();
        assert_eq!(error.signal(), Signal::ContentFilter);
        assert!(error.to_string().ends_with("refusal: bio: Too risky."), "{error}");
    }
}
