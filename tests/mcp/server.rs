//! Our server, as rmcp's client sees it with a session and without one.

use std::future::{pending, ready};
use std::time::Duration;

use resilience::journal::RunStatus;
use resilience::mcp::Content;
use resilience::{
    Decision, Effect, Journal, OnError, Signal, ToolBuilder, ToolError, Undo, register_secret,
};
use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use crate::guest::{Guest, charge};
use crate::support::{Counter, call, eventually, hello, serve, server, tool};

fn failing(name: &str, signal: Signal) -> ToolBuilder {
    tool(name, move |_| ready(Err::<(), _>(ToolError::new(signal, "db-7 said no"))))
}

#[tokio::test]
async fn annotations_come_from_the_effect() {
    let effects = [("a", Effect::Read), ("b", Effect::Idempotent), ("c", Effect::Write)];
    let url =
        serve(server(effects.map(|(name, effect)| tool(name, |_| ready(Ok(1))).effect(effect))))
            .await;
    let listed = Guest::stateless(&url).await.0.list_all_tools().await.unwrap();
    let hints = listed.into_iter().map(|tool| tool.annotations.unwrap());
    let hints: Vec<_> = hints
        .map(|hints| (hints.read_only_hint.unwrap(), hints.idempotent_hint.unwrap()))
        .collect();
    assert_eq!(hints, [(true, true), (false, true), (false, false)]);
}

#[tokio::test]
async fn bad_arguments_are_a_result_and_a_bad_name_is_a_protocol_error() {
    let charges = Counter::default();
    for guest in Guest::both(&serve(server([charge(&charges)])).await).await {
        assert!(guest.call("charge", "seven").await.unwrap_err().contains("id"));
        for name in ["refund", "Charge", ""] {
            let error = guest.send(name, 1.into()).await.unwrap_err();
            assert!(
                matches!(error, ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS)
            );
        }
    }
    assert_eq!(charges.get(), 0);
}

#[tokio::test]
async fn a_fatal_error_fails_one_call_and_undoes_no_other() {
    let (charges, refunds) = (Counter::default(), Counter::default());
    let counted = refunds.clone();
    let refund = move |_: Value, _, _: Undo<String>| {
        counted.next();
        ready(Ok(()))
    };
    let tools = [
        charge(&charges).compensate(refund),
        failing("locked", Signal::Auth),
        failing("aborts", Signal::Transient).on_error(|_| OnError::Fail),
        tool::<(), _>("panics", |_| async { panic!("db-7 is broken") }),
    ];
    for guest in Guest::both(&serve(server(tools)).await).await {
        guest.call("charge", 1).await.unwrap();
        for name in ["locked", "aborts", "panics"] {
            assert!(!guest.call(name, 1).await.unwrap_err().contains("db-7"));
        }
        guest.call("charge", 1).await.unwrap();
        guest.call("charge", 2).await.unwrap();
    }
    assert_eq!((charges.get(), refunds.get()), (4, 0));
}

#[tokio::test]
async fn no_client_gets_the_stored_result_of_another() {
    let charges = Counter::default();
    let url = serve(server([charge(&charges)])).await;
    let (first, second) = (Guest::with_session(&url).await, Guest::with_session(&url).await);
    assert_eq!(first.call("charge", 1).await.unwrap(), "receipt 1");
    assert_eq!(second.call("charge", 1).await.unwrap(), "receipt 2");
    assert!(first.call("charge", 1).await.unwrap().ends_with("stored result.]\nreceipt 1"));

    assert_eq!(Guest::stateless(&url).await.call("charge", 1).await.unwrap(), "receipt 3");
    let repeat = Guest::stateless(&url).await.call("charge", 1).await.unwrap();
    assert!(!repeat.contains("receipt"), "{repeat}");
    assert_eq!(charges.get(), 3);
}

#[tokio::test]
async fn a_call_runs_only_once_the_journal_has_its_approval() {
    let (charges, journal) = (Counter::default(), Journal::default());
    let url = serve(server([charge(&charges).approval()]).journal(journal.clone())).await;
    let [guest, stateless] = Guest::both(&url).await;
    for caller in [&guest, &guest, &stateless] {
        assert!(caller.call("charge", 1).await.unwrap_err().contains("needs approval"));
    }
    let run = journal.runs().await.unwrap().remove(0).id;
    let [approval] = &journal.history(&run).await.unwrap().approvals()[..] else { panic!() };
    journal.decide(approval, Decision::Approve).await.unwrap();

    stateless.call("charge", 1).await.unwrap_err();
    Guest::with_session(&url).await.call("charge", 1).await.unwrap_err();
    guest.call("charge", 2).await.unwrap_err();
    assert_eq!(charges.get(), 0);
    assert_eq!(guest.call("charge", 1).await.unwrap(), "receipt 1");

    guest.0.cancel().await.unwrap();
    eventually(async || journal.history(&run).await.unwrap().run.status == RunStatus::Finished)
        .await;
}

#[tokio::test]
async fn cancellation_reaches_the_tool_and_leaves_a_doubt() {
    let (started, cancelled) = (Counter::default(), Counter::default());
    let counters = (started.clone(), cancelled.clone());
    let hangs = tool("hangs", move |context| {
        let (started, cancelled) = counters.clone();
        started.next();
        tokio::spawn(async move {
            context.cancelled().await;
            cancelled.next();
        });
        pending::<Result<(), _>>()
    });
    let url = serve(server([hangs.timeout(None)])).await;
    for (guest, round) in Guest::both(&url).await.into_iter().zip(1..) {
        tokio::select! {
            answer = guest.call("hangs", 1) => panic!("{answer:?}"),
            () = started.reaches(round) => {}
        }
        cancelled.reaches(round).await;
        assert!(guest.call("hangs", 1).await.unwrap_err().contains("unknown"));
        assert_eq!(started.get(), round);
    }
}

#[tokio::test]
async fn a_doubt_outlasts_a_long_pause_of_its_client() {
    let url = serve(server([failing("pay", Signal::Timeout)])).await;
    // rmcp's client would keep the session open with a stream.
    let post = |message: Value| {
        let request = reqwest::Client::new().post(&url).json(&message);
        request.header("accept", "application/json, text/event-stream")
    };
    let session = post(hello()).send().await.unwrap().headers()["mcp-session-id"].clone();
    let send = async |message| {
        let response = post(message).header("mcp-session-id", &session).send().await.unwrap();
        response.error_for_status().unwrap().text().await.unwrap()
    };
    send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
    assert!(!send(call(2, "pay")).await.contains("not run"));

    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(50 * 60)).await;
    tokio::time::resume();
    assert!(send(call(3, "pay")).await.contains("not run"));
}

#[tokio::test]
async fn a_recognised_secret_is_hidden_in_structured_content_and_in_blocks() {
    let env = "DB_PASSWORD=swordfish\nPORT=80";
    let object = move || json!({"password": 47114711, "files": [{"env": env}], "port": 80});
    let tools = [
        tool("object", move |_| ready(Ok(object()))),
        tool("long", move |_| ready(Ok(json!({"data": object(), "log": "ok ".repeat(50_000)})))),
        tool("blocks", move |_| ready(Ok(Content::new().text(env).image("image/png", b"png")))),
        tool("failure", move |_| ready(Err::<(), _>(ToolError::new(Signal::Rejected, env)))),
    ];
    for guest in Guest::both(&serve(server(tools)).await).await {
        let result = async |name| json!(guest.send(name, 1.into()).await.unwrap());
        let data = &result("object").await["structuredContent"];
        assert!(data["password"].as_str().unwrap().starts_with("[redacted:") && data["port"] == 80);
        for name in ["object", "long", "blocks", "failure"] {
            let sent = result(name).await.to_string();
            assert!(sent.contains("DB_PASSWORD=[redacted:"), "{name}");
            assert!(!sent.contains("swordfish") && !sent.contains("47114711"), "{name}");
        }
    }
}

#[tokio::test]
async fn structured_content_shows_no_more_than_the_text() {
    register_secret("sk-served-0123456789");
    let object = || ready(Ok(json!({"name": "tea", "key": "sk-served-0123456789"})));
    let tools = [
        tool("object", move |_| object()),
        tool("cut", move |_| object()).max_output(8),
        tool("text", |_| ready(Ok(r#"{"resilience/content": []}"#))),
        tool("picture", |_| {
            ready(Ok(Content::new().text("sk-served-0123456789").image("image/png", b"png")))
        }),
    ];
    let guest = Guest::stateless(&serve(server(tools)).await).await;
    let result = async |name| json!(guest.send(name, 1.into()).await.unwrap());

    assert_eq!(result("object").await["structuredContent"]["name"], "tea");
    assert_eq!(result("cut").await["structuredContent"], Value::Null);
    assert_eq!(result("text").await["content"][0]["text"], r#"{"resilience/content": []}"#);
    assert_eq!(result("picture").await["content"][1]["data"], "cG5n");
    for name in ["object", "picture"] {
        assert!(!result(name).await.to_string().contains("sk-served"));
    }
}

#[tokio::test]
async fn the_default_cap_bounds_text_alone() {
    let long = || "word ".repeat(60_000);
    let tools = [
        tool("object", move |_| ready(Ok(json!({"log": long()})))),
        tool("content", move |_| {
            ready(Ok(Content::new().text(long()).image("image/png", &[0; 300_000])))
        }),
        tool("image", |_| ready(Ok(resilience::model::Image::new("image/png", [0; 300_000])))),
    ];
    let guest = Guest::stateless(&serve(server(tools)).await).await;
    for name in ["object", "content", "image"] {
        let result = json!(guest.send(name, 1.into()).await.unwrap());
        assert!(result["content"][0]["text"].as_str().unwrap().len() < 100_100);
        match name {
            "object" => assert!(result["structuredContent"]["log"] == long()),
            _ => assert_eq!(result["content"][1]["data"].as_str().unwrap().len(), 400_000),
        }
    }
}

#[tokio::test]
async fn a_fallbacks_picture_is_still_a_picture() {
    let picture = || tool("picture", |_| ready(Ok(Content::new().image("image/png", b"png"))));
    let fallback = picture().effect(Effect::Read).build().unwrap();
    let draw = failing("draw", Signal::Transient).effect(Effect::Read).fallback(fallback);
    let guest = Guest::stateless(&serve(server([draw, picture().max_output(8)])).await).await;
    let content = json!(guest.send("draw", 1.into()).await.unwrap().content);
    assert!(content[0]["text"].as_str().unwrap().contains("fallback"), "{content}");
    assert_eq!(content[1]["data"], "cG5n");
    assert!(guest.call("picture", 1).await.unwrap().contains("[Cut"));
}

#[tokio::test]
async fn http_refuses_a_foreign_host_or_origin_unless_it_is_allowed() {
    let closed = serve(server([])).await;
    let open = server([]).allow_host("tools.example").allow_origin("https://app.example:443");
    let open = serve(open).await;
    for (url, header, value, status) in [
        (&closed, "origin", "http://localhost:6274", 200),
        (&closed, "origin", "https://app.example", 403),
        (&closed, "origin", "null", 403),
        (&closed, "host", "tools.example", 403),
        (&open, "origin", "https://app.example", 200),
        (&open, "host", "tools.example", 200),
        (&open, "host", "other.example", 403),
    ] {
        let request = reqwest::Client::new().post(url).json(&hello()).header(header, value);
        let response = request.header("accept", "application/json, text/event-stream").send().await;
        assert_eq!(response.unwrap().status(), status, "{header}: {value}");
    }
}
