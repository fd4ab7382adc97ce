//! Every token counts, whatever becomes of its reply.

use std::time::Duration;

use resilience::Agent;
use resilience::model::Usage;
use serde_json::{Value, json};

use crate::fixtures::{Api, anthropic, asking, delta, gemini, openai, sse};
use crate::server::{Ending, Response, Server};

/// A reply that is billed for 30 tokens read (20 from the cache) and 12 written (4 of reasoning).
fn billed(api: Api, mut reply: Value) -> Value {
    let (key, usage) = match api {
        Api::OpenAi => (
            "usage",
            json!({
                "prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 5},
                "completion_tokens": 12, "completion_tokens_details": {"reasoning_tokens": 4},
            }),
        ),
        Api::Responses => (
            "usage",
            json!({
                "input_tokens": 30, "input_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 5},
                "output_tokens": 12, "output_tokens_details": {"reasoning_tokens": 4},
            }),
        ),
        Api::Anthropic => (
            "usage",
            json!({
                "input_tokens": 5, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 5,
                "output_tokens": 12, "output_tokens_details": {"thinking_tokens": 4},
            }),
        ),
        Api::Gemini => (
            "usageMetadata",
            json!({
                "promptTokenCount": 30, "cachedContentTokenCount": 20,
                "candidatesTokenCount": 8, "thoughtsTokenCount": 4,
            }),
        ),
    };
    reply[key] = usage;
    reply
}

fn bill(api: Api) -> Usage {
    let mut usage = Usage::new(30, 12);
    (usage.cached_tokens, usage.reasoning_tokens) = (20, 4);
    usage.cache_write_tokens = if api == Api::Gemini { 0 } else { 5 };
    usage
}

#[tokio::test]
async fn a_reply_that_fails_is_counted_once() {
    let whole = |api, reply| (api, Response::json(billed(api, reply)));
    let filtered = json!({"choices": [{"delta": {}, "finish_reason": "content_filter"}]});
    let chat =
        [delta(json!({"content": "So"})), filtered, billed(Api::OpenAi, json!({"choices": []}))];
    let failed = json!({"type": "response.failed", "response": billed(Api::Responses, json!({"status": "failed"}))});
    let begun = sse([
        json!({"type": "message_start", "message": billed(Api::Anthropic, json!({"content": []}))}),
    ]);
    for (api, response) in [
        whole(
            Api::OpenAi,
            json!({"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}),
        ),
        whole(
            Api::OpenAi,
            json!({"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]}),
        ),
        (Api::OpenAi, Response::sse(sse(chat))),
        whole(
            Api::Responses,
            json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}),
        ),
        (Api::Responses, Response::sse(sse([failed]))),
        whole(Api::Anthropic, json!({"content": [], "stop_reason": "refusal"})),
        (Api::Anthropic, Response::sse(begun.clone()).ending(Ending::Dropped)),
        (Api::Anthropic, Response::sse(begun).ending(Ending::Hanging)),
        whole(Api::Gemini, json!({"promptFeedback": {"blockReason": "SAFETY"}})),
        whole(Api::Gemini, json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})),
    ] {
        let server = Server::start([response]).await;
        let agent = match api {
            Api::OpenAi => Agent::builder(openai(&server)),
            Api::Responses => Agent::builder(openai(&server).responses()),
            Api::Anthropic => Agent::builder(anthropic(&server)),
            Api::Gemini => Agent::builder(gemini(&server)),
        };
        let agent = agent.retry(0).first_token_timeout(Duration::from_secs(2)).build().unwrap();
        let stopped = agent.run("Hi").stream().await.unwrap_err();
        assert_eq!(stopped.usage, bill(api), "{api:?}: {stopped}");
    }
}

#[tokio::test]
async fn a_turn_that_gemini_pauses_is_continued_and_billed_whole() {
    let part = |text, reason| {
        let candidate = json!({"content": {"parts": [{"text": text}]}, "finishReason": reason, "continuationToken": "AAAA"});
        Response::json(billed(Api::Gemini, json!({"candidates": [candidate]})))
    };
    let server = Server::start([part("One, ", "CONTINUATION"), part("two.", "STOP")]).await;
    let reply = Api::Gemini.complete(&server, asking(&[])).await.unwrap();
    assert_eq!((&*reply.text, reply.cut_off, reply.usage.total()), ("One, two.", false, 84));
    let mut again = server.received().remove(0).body;
    again["continuationToken"] = "AAAA".into();
    assert_eq!(server.last().body, again);

    assert!(Api::Gemini.read(part("On ", "CONTINUATION")).await.unwrap().cut_off);
    assert!(Api::Gemini.read(Api::Gemini.stopping("CONTINUATION")).await.unwrap().cut_off);
}

#[test]
fn usage_that_was_stored_without_details_still_opens() {
    let stored = json!({"input_tokens": 3, "output_tokens": 1});
    assert_eq!(serde_json::from_value::<Usage>(stored.clone()).unwrap(), Usage::new(3, 1));
    assert_eq!(json!(Usage::new(3, 1)), stored);
}
