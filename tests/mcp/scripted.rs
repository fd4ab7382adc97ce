//! HTTP servers that answer as a test says.

use std::future::ready;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use resilience::mcp::Client;
use resilience::{Outcome, Toolbox};
use serde_json::{Value, json};

use crate::support::bind;

/// A server of the older protocol. `answer` gets each `tools/*` request.
pub(crate) async fn scripted(
    answer: impl Fn(&Value, &HeaderMap) -> Response + Send + Sync + 'static,
) -> String {
    let answer = Arc::new(answer);
    let handle = move |headers: HeaderMap, body: String| {
        let request: Value = serde_json::from_str(&body).unwrap();
        ready(match request["method"].as_str().unwrap() {
            "server/discover" => error(&request, -32601, "no such method"),
            "initialize" => {
                let info = json!({"name": "scripted", "version": "1"});
                result(
                    &request,
                    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}),
                )
            }
            method if method.starts_with("tools/") => answer(&request, &headers),
            _ => StatusCode::ACCEPTED.into_response(),
        })
    };
    let (listener, url) = bind().await;
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/mcp", post(handle))).into_future(),
    );
    url
}

fn reply(request: &Value, field: &str, value: Value) -> Response {
    let body = json!({"jsonrpc": "2.0", "id": request["id"], field: value});
    ([("content-type", "application/json")], body.to_string()).into_response()
}

pub(crate) fn result(request: &Value, result: Value) -> Response {
    reply(request, "result", result)
}

pub(crate) fn error(request: &Value, code: i32, message: &str) -> Response {
    reply(request, "error", json!({"code": code, "message": message}))
}

pub(crate) fn text(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

/// A server that lists `tools`, whose calls answer with the name that they were made by.
pub(crate) async fn listing(tools: Value) -> Client {
    Client::http(
        scripted(move |request, _| match request["params"]["name"].as_str() {
            Some(name) => result(request, json!({"content": text(name)})),
            None => result(request, json!({"tools": tools})),
        })
        .await,
    )
}

/// A server of one tool, `act`.
pub(crate) async fn acting(
    answer: impl Fn(&Value, &HeaderMap) -> Response + Send + Sync + 'static,
) -> Client {
    Client::http(
        scripted(move |request, headers| match request["method"] == "tools/list" {
            true => result(request, json!({"tools": [entry("act")]})),
            false => answer(request, headers),
        })
        .await,
    )
}

pub(crate) fn entry(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

pub(crate) async fn call_act(client: Client) -> Outcome {
    Toolbox::new(client.mount().await.unwrap().tools).unwrap().call("act", "{}").await
}
