//! Servers that bend their protocol, or word a failure in their own way.

use resilience::Signal::{self, Auth, ContextOverflow, InvalidInput, Quota, RateLimit, Transient};
use resilience::ToolError;
use serde_json::{Value, json};

use crate::fixtures::{Api, delta, sse};
use crate::server::Response;

/// Model-written reconstructions, after public bug reports.
const WORDINGS: &[(u16, &str, Signal)] = &[
    (400, "Range of input length should be [1, 129024]", ContextOverflow),
    (400, "Prompt exceeds max length", ContextOverflow),
    (400, "prompt token count of 139000 exceeds the limit of 128000", ContextOverflow),
    (400, "invalid params, context window exceeds limit (2013)", ContextOverflow),
    (
        400,
        "Prompt has 256468 tokens, but the configured context size is 256000 tokens",
        ContextOverflow,
    ),
    (
        400,
        "Input length 131393 exceeds the maximum allowed input length of 131040 tokens.",
        ContextOverflow,
    ),
    (400, "Total tokens of image and text exceed max message tokens.", ContextOverflow),
    (400, "Prompt 超长", ContextOverflow),
    (413, "", ContextOverflow),
    (500, "Context size has been exceeded.", ContextOverflow),
    (502, "Your input exceeds the context window of this model.", ContextOverflow),
    (200, "Input is too long.", ContextOverflow),
    (401, "Insufficient balance. Manage your billing here.", Quota),
    (400, "Access denied, please make sure your account is in good standing.", Quota),
    (400, "Budget has been exceeded! Current cost: 10.2, Max budget: 10.0", Quota),
    (403, "Sorry, your account balance is insufficient", Quota),
    (403, "Your newly created team doesn't have any credits yet.", Quota),
    (429, "余额不足或无可用资源包,请充值。", Quota),
    (500, "insufficient balance (1008)", Quota),
    (200, "Insufficient credits", Quota),
    (429, "Too many tokens, please wait before trying again.", RateLimit),
    (429, "Rate limit reached. Try again in 2s, or purchase more credits.", RateLimit),
    (500, "context deadline exceeded", Transient),
    (500, "Retries exceeded: context canceled", Transient),
    (400, "Invalid 'messages[1].tool_calls[0].id': string too long.", InvalidInput),
    (
        400,
        "max_tokens is too large: 9000. This model supports at most 4096 completion tokens.",
        InvalidInput,
    ),
    (
        400,
        "max_tokens: 9000 > 8192, which is the maximum allowed number of output tokens",
        InvalidInput,
    ),
    (401, "The token has expired.", Auth),
];

#[tokio::test]
async fn an_overflow_or_an_empty_balance_is_known_by_its_words() {
    for &(status, message, signal) in WORDINGS {
        for body in [json!({"error": {"message": message}}), json!({"code": 1113, "msg": message})]
        {
            let response = Response::new(status, body.to_string());
            let error = Api::OpenAi.read(response).await.unwrap_err();
            assert_eq!(error.signal(), signal, "{status} {body}");
        }
    }
}

#[test]
fn the_same_words_from_a_tools_service_are_about_the_call() {
    for (status, message) in
        [(400, "Insufficient balance"), (413, "Payload too large"), (422, "Input too long")]
    {
        let error = ToolError::from_http(status, &http::HeaderMap::new(), message);
        assert_eq!(error.signal(), InvalidInput, "{message}");
    }
}

async fn arguments_of(deltas: impl Iterator<Item = Value>) -> Vec<String> {
    let end = json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]});
    let (reply, _) = Api::OpenAi.stream(Response::sse(sse(deltas.map(delta).chain([end])))).await;
    reply.unwrap().calls.into_iter().map(|call| call.arguments).collect()
}

#[tokio::test]
async fn arguments_are_the_same_in_pieces_and_in_snapshots() {
    let mut rng = fastrand::Rng::with_seed(14);
    for whole in
        [r#"{"a":{"a":{"a":1}}}"#, r#"{"body": "{} {\"body\": {"}"#, r#"{"a":[{},{"a":[]}]}"#]
    {
        for _ in 0..8 {
            let cuts = (1..whole.len()).filter(|_| rng.u8(..3) == 0).chain([whole.len()]);
            let ends = Vec::from_iter(cuts);
            let starts = [0].into_iter().chain(ends.clone());
            let pieces = Vec::from_iter(starts.zip(&ends).map(|(start, &end)| &whole[start..end]));
            let snapshots = Vec::from_iter(ends.iter().map(|&end| &whole[..end]));
            for parts in [pieces, snapshots] {
                let functions = [json!({"name": "f"})]
                    .into_iter()
                    .chain(parts.iter().map(|part| json!({"arguments": part})));
                let current = functions
                    .clone()
                    .map(|function| json!({"tool_calls": [{"index": 0, "function": function}]}));
                assert_eq!(arguments_of(current).await, [whole], "{parts:?}");
                let legacy = functions.map(|function| json!({"function_call": function}));
                assert_eq!(arguments_of(legacy).await, [whole], "{parts:?}");
            }
        }
    }
}

#[tokio::test]
async fn two_different_objects_are_not_taken_for_snapshots() {
    let parts = [r#"{"to":"kim"}"#, r#"{"to":"lee"}"#];
    let call = |part| json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": part}}]});
    assert_eq!(arguments_of(parts.into_iter().map(call)).await, [parts.concat()]);
}
