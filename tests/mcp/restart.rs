//! Our client, against servers that forget their sessions.

use std::future::ready;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use resilience::mcp::Client;
use resilience::{Effect, Run};
use serde_json::{Value, json};

use crate::scripted::{entry, error, result, text};
use crate::support::{bind, run_of};

type Denial = fn(&Value) -> Response;

#[derive(Default)]
struct State {
    /// The only session that it knows.
    session: Option<u32>,
    opened: u32,
    calls: u32,
    /// It restarts once it has carried out the next call, and answers that like a lost session.
    dies_in_call: bool,
    /// It turns this many requests away, and keeps the session.
    hiccups: u32,
    lacks_ping: bool,
}

async fn forgetful(denial: Denial, state: State) -> (Run, Arc<Mutex<State>>) {
    let state = Arc::new(Mutex::new(state));
    let shared = Arc::clone(&state);
    let answer = move |headers: HeaderMap, request: Value| {
        let mut state = shared.lock().unwrap();
        let session = headers.get("mcp-session-id").map(|id| id.to_str().unwrap().parse().unwrap());
        match request["method"].as_str().unwrap() {
            "initialize" => {
                state.opened += 1;
                state.session = Some(state.opened);
                let server = json!({"name": "forgetful", "version": "1"});
                let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server});
                ([("mcp-session-id", state.opened.to_string())], result(&request, hello))
                    .into_response()
            }
            "server/discover" => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            _ if session != state.session => denial(&request),
            _ if state.hiccups > 0 => (state.hiccups -= 1, denial(&request)).1,
            "ping" if state.lacks_ping => error(&request, -32603, "what is that?"),
            "ping" => result(&request, json!({})),
            "tools/list" => result(&request, json!({"tools": [entry("pay"), entry("look")]})),
            "tools/call" => {
                state.calls += 1;
                if std::mem::take(&mut state.dies_in_call) {
                    state.session = None;
                    return denial(&request);
                }
                result(&request, json!({"content": text("done")}))
            }
            _ => StatusCode::ACCEPTED.into_response(),
        }
    };
    let handle =
        move |headers, body: String| ready(answer(headers, serde_json::from_str(&body).unwrap()));
    let (listener, url) = bind().await;
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/mcp", post(handle))).into_future(),
    );
    let client = Client::http(url).configure("look", |tool| tool.effect(Effect::Read));
    (run_of(client.configure("pay", |tool| tool.effect(Effect::Write))).await, state)
}

fn rpc(status: StatusCode, code: i32, message: &str) -> Response {
    (status, error(&Value::Null, code, message)).into_response()
}

/// Each of these proves that the request was not carried out.
const REFUSALS: [Denial; 4] = [
    |_| StatusCode::NOT_FOUND.into_response(),
    |_| rpc(StatusCode::BAD_REQUEST, -32000, "Bad Request: No valid session ID provided"),
    |_| (StatusCode::BAD_REQUEST, "Invalid or missing session ID").into_response(),
    |_| rpc(StatusCode::SERVICE_UNAVAILABLE, -32001, "Unknown Session"),
];

/// None of these does.
const OTHERS: [Denial; 5] = [
    |_| StatusCode::SERVICE_UNAVAILABLE.into_response(),
    |_| (StatusCode::SERVICE_UNAVAILABLE, "Session not found").into_response(),
    |_| rpc(StatusCode::INTERNAL_SERVER_ERROR, -32603, "Session not found"),
    |request| error(request, -32000, "会话已过期"),
    |request| (StatusCode::BAD_REQUEST, error(request, 7, "Who are you?")).into_response(),
];

#[tokio::test]
async fn a_restart_between_calls_fails_none_in_any_words() {
    let wordless: [Denial; 2] =
        [|_| StatusCode::GONE.into_response(), |_| StatusCode::UNAUTHORIZED.into_response()];
    for (case, denial) in REFUSALS.into_iter().chain(OTHERS).chain(wordless).enumerate() {
        let (run, state) = forgetful(denial, State::default()).await;
        for name in ["pay", "look", "pay"] {
            state.lock().unwrap().session = None;
            let outcome = run.call(name, "{}").await.unwrap();
            assert_eq!((outcome.text(), outcome.attempts()), ("done", 1), "{case}, {name}");
        }
        let state = state.lock().unwrap();
        assert_eq!((state.calls, state.opened), (3, 4), "{case}");
    }
}

#[tokio::test]
async fn a_write_that_may_have_been_carried_out_is_not_sent_again() {
    for (case, denial) in OTHERS.into_iter().enumerate() {
        let (run, state) =
            forgetful(denial, State { dies_in_call: true, ..State::default() }).await;
        assert!(run.call("pay", "{}").await.unwrap().doubt().is_some(), "{case}");
        assert_eq!(run.call("pay", "{}").await.unwrap().attempts(), 0, "{case}");
        assert_eq!(state.lock().unwrap().calls, 1, "{case}");
        assert_eq!(run.call("look", "{}").await.unwrap().text(), "done", "{case}");
    }
}

#[tokio::test]
async fn a_server_that_fails_every_ping_keeps_its_session_until_it_denies_that() {
    for denial in REFUSALS {
        let (run, state) = forgetful(denial, State { lacks_ping: true, ..State::default() }).await;
        assert_eq!(run.call("pay", "{}").await.unwrap().text(), "done");
        assert_eq!(state.lock().unwrap().session.take(), Some(1));
        assert_eq!(run.call("pay", "{}").await.unwrap().text(), "done");
    }
}

#[tokio::test]
async fn one_failed_request_does_not_cost_the_session() {
    let (run, state) = forgetful(OTHERS[0], State::default()).await;
    for (name, succeeds) in [("pay", true), ("look", false), ("pay", true)] {
        state.lock().unwrap().hiccups = 1;
        assert_eq!(run.call(name, "{}").await.unwrap().is_success(), succeeds);
    }
    assert_eq!(state.lock().unwrap().opened, 1);
}
