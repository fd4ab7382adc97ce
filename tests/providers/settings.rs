//! Settings reach a model only in a form that it takes.

use resilience::model::{Message, Model, Reply};
use resilience::providers::Reasoning::{Budget, High, Max, Minimal, Off, XHigh};
use resilience::providers::{Anthropic, Client, Gemini, OpenAi, Reasoning, ToolChoice, Vendor};
use serde_json::{Value, json};

use crate::fixtures::{Api, KEY, answered, anthropic, asking, gemini, openai, weather};
use crate::server::Server;

/// The body that a client sends when it has a temperature, a forced call and this reasoning.
async fn sent<P>(api: Api, client: Client<P>, reasoning: Option<Reasoning>) -> Value
where
    Client<P>: Model,
{
    let server = Server::start([api.whole()]).await;
    let client = client.base_url(&server.url).unwrap().temperature(0.2);
    let client = reasoning.into_iter().fold(client, Client::reasoning);
    let client = client.tool_choice(ToolChoice::Required);
    client.complete(asking(&[]).with_tools(&[weather()])).await.unwrap();
    server.last().body
}

#[tokio::test]
async fn gpt_gets_the_nearest_effort_and_samples_only_without_one() {
    for (name, reasoning, effort, samples) in [
        ("gpt-4o-mini", Some(High), None, true),
        ("gpt-35-turbo", None, None, true),
        ("openai/gpt-oss-20b", Some(High), Some("high"), true),
        ("o4-mini", Some(Off), Some("low"), false),
        ("gpt-5-2025-08-07", Some(Off), Some("minimal"), false),
        ("gpt-5.4", None, None, true),
        ("gpt-5.4", Some(Max), Some("xhigh"), false),
        ("gpt-5.6-terra", None, None, false),
        ("gpt-6-luna", Some(Off), Some("none"), true),
        ("gpt-6-luna", Some(Minimal), Some("low"), false),
        ("gpt-6.1-sol", Some(Off), Some("low"), false),
        ("gpt-6-astra", Some(Max), Some("max"), false),
    ] {
        let body =
            sent(Api::Responses, OpenAi::new(name, KEY).unwrap().responses(), reasoning).await;
        let found = (body["reasoning"]["effort"].as_str(), body.get("temperature").is_some());
        assert_eq!(found, (effort, samples), "{name}");
    }
}

#[tokio::test]
async fn claude_gets_its_own_kind_of_thinking_and_room_for_it() {
    for (name, reasoning, expected) in [
        ("claude-3-5-haiku-20241022", None, json!([null, null, 0.2, "any", 8192])),
        ("claude-haiku-4-5", Some(High), json!(["enabled", null, null, null, 64_000])),
        ("claude-sonnet-4-6", Some(XHigh), json!(["adaptive", "high", null, "any", 64_000])),
        ("claude-opus-4-7", Some(Off), json!(["disabled", null, null, "any", 64_000])),
        ("claude-sonnet-5-6", None, json!([null, null, null, null, 64_000])),
        ("claude-sonnet-5-6", Some(Off), json!(["adaptive", "low", null, null, 64_000])),
        (
            "claude-sonnet-5-6",
            Some(Budget(5000)),
            json!(["adaptive", "medium", null, null, 64_000]),
        ),
        ("birch", Some(Max), json!(["adaptive", "max", null, "any", 32_000])),
    ] {
        let body = sent(Api::Anthropic, Anthropic::new(name, KEY).unwrap(), reasoning).await;
        let pointers = [
            "/thinking/type",
            "/output_config/effort",
            "/temperature",
            "/tool_choice/type",
            "/max_tokens",
        ];
        assert_eq!(json!(pointers.map(|pointer| body.pointer(pointer))), expected, "{name}");
    }
}

#[tokio::test]
async fn gemini_gets_a_level_or_a_budget_by_its_version() {
    for (name, reasoning, expected) in [
        ("gemini-2.5-flash-lite", Off, json!({"thinkingBudget": 0})),
        ("models/gemini-3-flash-preview", Off, json!({"thinkingLevel": "minimal"})),
        ("gemini-3.1-pro-preview", Budget(0), json!({"thinkingLevel": "low"})),
        ("gemini-3.8-flash", Max, json!({"thinkingLevel": "high"})),
        ("gemini-flash-latest", Off, json!({"thinkingLevel": "low"})),
    ] {
        let body = sent(Api::Gemini, Gemini::new(name, KEY).unwrap(), Some(reasoning)).await;
        assert_eq!(body["generationConfig"]["thinkingConfig"], expected, "{name}");
    }
}

#[tokio::test]
async fn deepseek_has_a_switch_of_its_own() {
    for (reasoning, expected) in [
        (None, json!([null, null, null])),
        (Some(Off), json!([{"type": "disabled"}, null, "required"])),
        (Some(High), json!([{"type": "enabled"}, "high", null])),
    ] {
        let client = OpenAi::new("alder", KEY).unwrap().vendor(Vendor::DeepSeek);
        let body = sent(Api::OpenAi, client, reasoning).await;
        assert_eq!(
            json!([body["thinking"], body["reasoning_effort"], body["tool_choice"]]),
            expected
        );
    }
}

#[tokio::test]
async fn a_call_is_forced_only_once_and_a_ban_lasts() {
    let (server, tools) = (Server::start(Api::ALL.map(Api::whole)).await, [weather()]);
    let later = [answered(Reply::call("weather", "{}")), vec![Message::user("Again")]].concat();
    let named = ToolChoice::Tool("weather".into());
    for (choice, request, is_sent) in [
        (&named, asking(&[]).with_tools(&tools), true),
        (&named, asking(&later).with_tools(&tools), false),
        (&ToolChoice::None, asking(&later).with_tools(&tools), true),
        (&ToolChoice::Required, asking(&[]), false),
    ] {
        openai(&server).tool_choice(choice.clone()).complete(request).await.unwrap();
        openai(&server).responses().tool_choice(choice.clone()).complete(request).await.unwrap();
        anthropic(&server).tool_choice(choice.clone()).complete(request).await.unwrap();
        gemini(&server).tool_choice(choice.clone()).complete(request).await.unwrap();
        for received in server.received().iter().rev().take(4) {
            let sent = received.body.get("tool_choice").or(received.body.get("toolConfig"));
            assert_eq!(sent.is_some(), is_sent, "{}", received.body);
        }
    }
}
