//! Replies that are failures, whatever their status says.

use std::collections::HashMap;

use resilience::Signal;
use resilience::model::Model;
use serde::Deserialize;
use serde_json::json;

use crate::fixtures::{Api, asking, delta, openai, sse};
use crate::server::{Ending, Response, Server};

#[derive(Deserialize)]
struct Case {
    id: String,
    provider: String,
    status: u16,
    headers: HashMap<String, String>,
    body: String,
    signal: Signal,
    retryable: bool,
    wait_ms: Option<u128>,
}

#[tokio::test]
async fn every_recorded_failure_gets_its_signal() {
    let mut inside_a_200 = 0;
    for line in include_str!("../cases/errors.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let api = match &*case.provider {
            "anthropic" => Api::Anthropic,
            "gemini" => Api::Gemini,
            _ => Api::OpenAi,
        };
        inside_a_200 += usize::from(case.status == 200);
        let response = Response::new(case.status, case.body).in_chunks_of(50);
        let response = case
            .headers
            .iter()
            .fold(response, |response, (name, value)| response.header(name, value));
        for outcome in [api.read(response.clone()).await, api.stream(response).await.0] {
            let error = outcome.expect_err(&case.id);
            let found = (
                error.signal(),
                error.is_retryable(),
                error.retry_after().map(|wait| wait.as_millis()),
            );
            assert_eq!(found, (case.signal, case.retryable, case.wait_ms), "{}: {error}", case.id);
        }
    }
    assert!(inside_a_200 >= 13);
}

#[tokio::test]
async fn a_stream_that_ends_early_is_transient() {
    for (api, terminal) in [
        (Api::OpenAi, r#":"tool_calls""#),
        (Api::Responses, "response.completed"),
        (Api::Anthropic, r#""stop_reason":"tool_use""#),
        (Api::Gemini, "STOP"),
    ] {
        let events = api.events();
        let end = events.rfind(terminal).unwrap();
        for length in (0..end).step_by(37).chain([end]) {
            for ending in [Ending::Clean, Ending::Dropped] {
                let (reply, _) =
                    api.stream(Response::sse(&events.as_bytes()[..length]).ending(ending)).await;
                assert_eq!(
                    reply.unwrap_err().signal(),
                    Signal::Transient,
                    "{api:?} after {length} bytes"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_body_that_is_no_reply_is_transient() {
    for api in Api::ALL {
        for response in [
            api.whole().ending(Ending::Dropped),
            Response::new(200, "<html>Please wait</html>").header("content-type", "text/html"),
            Response::new(200, ""),
            Response::json("{}"),
            Response::json("null"),
            Response::json(r#"{"choices": 1, "content": 1, "candidates": 1}"#),
            Response::json("[".repeat(100_000)),
            Response::sse("data: [DONE]\n\n"),
            Response::sse(&b"data: \xff\n\n"[..]),
            Response::sse(format!("data: {{broken\n\n{}", api.events())),
        ] {
            assert_eq!(
                api.read(response.clone()).await.unwrap_err().signal(),
                Signal::Transient,
                "{api:?}"
            );
            assert_eq!(
                api.stream(response).await.0.unwrap_err().signal(),
                Signal::Transient,
                "{api:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_stop_reason_can_be_a_failure() {
    for (api, reason, signal) in [
        (Api::OpenAi, "content_filter", Signal::ContentFilter),
        (Api::OpenAi, "error", Signal::Transient),
        (Api::OpenAi, "insufficient_system_resource", Signal::Transient),
        (Api::Responses, "content_filter", Signal::ContentFilter),
        (Api::Anthropic, "refusal", Signal::ContentFilter),
        (Api::Anthropic, "model_context_window_exceeded", Signal::ContextOverflow),
        (Api::Gemini, "SAFETY", Signal::ContentFilter),
        (Api::Gemini, "RECITATION", Signal::ContentFilter),
        (Api::Gemini, "MODEL_ARMOR", Signal::ContentFilter),
        (Api::Gemini, "ESCALATION", Signal::ContentFilter),
        (Api::Gemini, "PUP_LIMITED_DISABLED", Signal::Auth),
        (Api::Gemini, "UNEXPECTED_TOOL_CALL", Signal::BadGeneration),
        (Api::Gemini, "MISSING_THOUGHT_SIGNATURE", Signal::BadGeneration),
    ] {
        assert_eq!(api.read(api.stopping(reason)).await.unwrap_err().signal(), signal, "{reason}");
    }
    let events = Api::Anthropic
        .events()
        .replace(r#""stop_reason":"tool_use""#, r#""stop_reason":"refusal""#);
    assert_eq!(
        Api::Anthropic.stream(Response::sse(events)).await.0.unwrap_err().signal(),
        Signal::ContentFilter
    );
}

#[tokio::test]
async fn a_refusal_is_not_an_answer() {
    let events = sse([delta(json!({"refusal": "I cannot "})), delta(json!({"refusal": "help."}))])
        + "data: [DONE]\n\n";
    let (reply, pieces) = Api::OpenAi.stream(Response::sse(events)).await;
    let error = reply.unwrap_err();
    assert_eq!((error.signal(), &*pieces.concat()), (Signal::ContentFilter, ""));
    assert!(error.to_string().contains("I cannot help."));
}

#[tokio::test]
async fn an_error_event_needs_no_envelope() {
    for data in ["The worker died", r#"{"message": "The worker died"}"#] {
        let events = format!("event: error\ndata: {data}\n\n{}", Api::OpenAi.events());
        let error = Api::OpenAi.stream(Response::sse(events)).await.0.unwrap_err();
        assert!(error.to_string().contains("The worker died"), "{error}");
    }
}

#[tokio::test]
async fn a_reply_past_the_limit_is_given_up_without_waiting_for_its_end() {
    let endless = format!("data: {}", "x".repeat(5000));
    for response in [Response::json(&endless), Response::sse(endless.clone())] {
        let server = Server::start([response.in_chunks_of(100).ending(Ending::Hanging)]).await;
        let error = openai(&server).max_reply_bytes(4096).complete(asking(&[])).await.unwrap_err();
        assert_eq!(
            (error.signal(), &*error.to_string()),
            (Signal::Unknown, "the reply is larger than 4096 bytes")
        );
    }
}

#[tokio::test]
async fn one_call_is_one_attempt() {
    for api in Api::ALL {
        let server = Server::start([Response::new(503, "Busy"), api.whole()]).await;
        assert_eq!(
            api.complete(&server, asking(&[])).await.unwrap_err().signal(),
            Signal::Transient
        );
        assert_eq!(server.requests(), 1);
    }
}
