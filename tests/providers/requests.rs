//! Parameters, images and typed answers on the wire.

use resilience::model::{Image, Message, Model, Request};
use resilience::providers::{Client, Gemini, Reasoning, Vendor};
use resilience::{Definition, Dialect};
use serde_json::{Value, json};

use crate::fixtures::{Api, KEY, anthropic, asking, gemini, openai, weather};
use crate::server::Server;

fn tuned<P>(client: Client<P>) -> Client<P> {
    client.temperature(0.2).top_p(0.9).max_tokens(50).stop("END").seed(7)
}

async fn sent(server: &Server, model: impl Model, request: Request<'_>) -> Value {
    model.complete(request).await.unwrap();
    server.last().body
}

#[tokio::test]
async fn each_provider_gets_its_own_spelling() {
    let (messages, tools) = ([Message::user("Hi")], [weather()]);
    let request =
        asking(&messages).with_system("Be brief.").with_tools(&tools).with_stream(&|_| {});
    let server = Server::start([Api::OpenAi, Api::Anthropic, Api::Gemini].map(Api::whole)).await;
    assert_eq!(
        sent(&server, tuned(openai(&server)), request).await,
        json!({
            "model": "alder", "temperature": 0.2, "top_p": 0.9, "max_tokens": 50, "stop": ["END"], "seed": 7,
            "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
            "tools": [tools[0].export(Dialect::OpenAi)], "stream": true, "stream_options": {"include_usage": true},
        })
    );
    assert_eq!(
        sent(&server, tuned(anthropic(&server)), request).await,
        json!({
            "model": "birch", "temperature": 0.2, "max_tokens": 50, "stop_sequences": ["END"],
            "system": "Be brief.", "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
            "tools": [tools[0].export(Dialect::Anthropic)], "stream": true, "cache_control": {"type": "ephemeral"},
        })
    );
    assert_eq!(server.last().headers["anthropic-version"], "2023-06-01");
    assert_eq!(
        sent(&server, tuned(gemini(&server)), request).await,
        json!({
            "generationConfig":
                {"temperature": 0.2, "topP": 0.9, "maxOutputTokens": 50, "stopSequences": ["END"], "seed": 7},
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
            "tools": [{"functionDeclarations": [tools[0].export(Dialect::Gemini)]}],
        })
    );
}

#[tokio::test]
async fn only_what_was_set_is_sent_and_the_extra_body_has_the_last_word() {
    let server = Server::start([Api::OpenAi.whole(), Api::Gemini.whole()]).await;
    let body = sent(&server, openai(&server), asking(&[Message::user("Hi")])).await;
    assert_eq!(body, json!({"model": "alder", "messages": [{"role": "user", "content": "Hi"}]}));
    let extra = json!({"generationConfig": {"topK": 3, "seed": null}});
    let body =
        sent(&server, gemini(&server).seed(1).top_p(0.5).extra_body(extra).unwrap(), asking(&[]))
            .await;
    assert_eq!(body["generationConfig"], json!({"topK": 3, "topP": 0.5}));
}

#[tokio::test]
async fn openai_itself_gets_the_new_token_limit_and_strict_tools() {
    let (server, tools) = (Server::start([Api::OpenAi.whole()]).await, [weather()]);
    let model =
        openai(&server).vendor(Vendor::OpenAi).chat_completions().max_tokens(9).strict_tools();
    let body = sent(&server, model, asking(&[]).with_tools(&tools)).await;
    assert_eq!((&body["max_completion_tokens"], body.get("max_tokens")), (&json!(9), None));
    assert_eq!(body["tools"][0]["function"]["strict"], true);
}

#[tokio::test]
async fn reasoning_is_spelled_per_provider() {
    let server = Server::start([Api::OpenAi, Api::Anthropic, Api::Gemini].map(Api::whole)).await;
    for (reasoning, effort, thinking, config) in [
        (Reasoning::Off, "none", json!({"type": "disabled"}), json!({"thinkingBudget": 0})),
        (Reasoning::High, "high", json!({"type": "adaptive"}), json!({"thinkingLevel": "high"})),
        (
            Reasoning::Budget(99),
            "low",
            json!({"type": "enabled", "budget_tokens": 1024}),
            json!({"thinkingBudget": 99}),
        ),
    ] {
        assert_eq!(
            sent(&server, openai(&server).reasoning(reasoning), asking(&[])).await["reasoning_effort"],
            effort
        );
        let body =
            sent(&server, anthropic(&server).temperature(0.2).reasoning(reasoning), asking(&[]))
                .await;
        assert_eq!(body["thinking"], thinking);
        assert_eq!(body["output_config"]["effort"] == "high", reasoning == Reasoning::High);
        assert_eq!(body.get("temperature").is_some(), reasoning == Reasoning::Off);
        let body = sent(&server, gemini(&server).reasoning(reasoning), asking(&[])).await;
        assert_eq!(body["generationConfig"]["thinkingConfig"], config);
    }
}

#[tokio::test]
async fn gemini_2_gets_a_budget_for_a_level() {
    let server = Server::start([Api::Gemini.whole()]).await;
    let model = Gemini::new("gemini-2.5-flash", KEY).unwrap().base_url(&server.url).unwrap();
    let body = sent(&server, model.reasoning(Reasoning::Medium), asking(&[])).await;
    assert_eq!(body["generationConfig"]["thinkingConfig"], json!({"thinkingBudget": 8192}));
}

#[tokio::test]
async fn an_anthropic_budget_stays_below_the_token_limit() {
    let server = Server::start([Api::Anthropic.whole()]).await;
    for (limit, budget) in
        [(4001, Some(4000)), (4000, Some(2000)), (1025, Some(1024)), (1024, None)]
    {
        let model = anthropic(&server).max_tokens(limit).reasoning(Reasoning::Budget(4000));
        let body = sent(&server, model, asking(&[])).await;
        assert_eq!(body["thinking"]["budget_tokens"].as_u64(), budget);
        assert_eq!(body["max_tokens"], limit);
    }
}

#[tokio::test]
async fn anthropic_gets_top_p_when_it_stands_alone() {
    let server = Server::start([Api::Anthropic.whole()]).await;
    assert_eq!(sent(&server, anthropic(&server).top_p(0.9), asking(&[])).await["top_p"], 0.9);
}

#[tokio::test]
async fn a_newer_anthropic_version_gets_no_sampling_parameters() {
    let server = Server::start([Api::Anthropic.whole()]).await;
    let model = tuned(anthropic(&server)).header("Anthropic-Version", "2026-10-21").unwrap();
    let body = sent(&server, model, asking(&[])).await;
    assert_eq!((body.get("temperature"), body.get("top_p")), (None, None));
}

#[tokio::test]
async fn images_go_inline_or_by_url() {
    let (url, data_url) = ("https://example.test/a.PNG?v=1.2", "data:image/webp;base64,AAAA");
    let inline = Image::Base64 { media_type: "image/webp".into(), data: "AAAA".into() };
    let images = vec![Image::Url(url.into()), inline, Image::Url(data_url.into())];
    let messages = [Message::User { text: "Look".into(), images }];
    let server = Server::start([Api::OpenAi, Api::Anthropic, Api::Gemini].map(Api::whole)).await;
    let text = json!({"type": "text", "text": "Look"});

    let image = |url| json!({"type": "image_url", "image_url": {"url": url}});
    let body = sent(&server, openai(&server), asking(&messages)).await;
    assert_eq!(
        body["messages"][0]["content"],
        json!([image(url), image(data_url), image(data_url), text])
    );

    let remote = json!({"type": "image", "source": {"type": "url", "url": url}});
    let inline = json!({"type": "image", "source": {"type": "base64", "media_type": "image/webp", "data": "AAAA"}});
    let body = sent(&server, anthropic(&server), asking(&messages)).await;
    assert_eq!(body["messages"][0]["content"], json!([remote, inline, inline, text]));

    let remote = json!({"fileData": {"mimeType": "image/png", "fileUri": url}});
    let inline = json!({"inlineData": {"mimeType": "image/webp", "data": "AAAA"}});
    let body = sent(&server, gemini(&server), asking(&messages)).await;
    assert_eq!(body["contents"][0]["parts"], json!([remote, inline, inline, {"text": "Look"}]));
}

#[tokio::test]
async fn a_typed_answer_is_enforced_only_where_tools_still_work() {
    let (output, tools) = (weather(), [weather()]);
    let alone = asking(&[]).with_output(&output);
    let with_tools = alone.with_tools(&tools);
    for (api, pointer) in [
        (Api::OpenAi, "/response_format/json_schema/schema/properties/city"),
        (Api::Anthropic, "/output_config/format/schema/properties/city"),
        (Api::Gemini, "/generationConfig/responseSchema/properties/city"),
    ] {
        let server = Server::start([api.whole()]).await;
        for (request, is_enforced) in [(alone, true), (with_tools, false)] {
            api.complete(&server, request).await.unwrap();
            assert_eq!(server.last().body.pointer(pointer).is_some(), is_enforced, "{api:?}");
        }
    }
    let server = Server::start([Api::OpenAi.whole()]).await;
    let body =
        sent(&server, openai(&server).vendor(Vendor::OpenAi).chat_completions(), with_tools).await;
    assert_eq!(body["response_format"]["json_schema"]["strict"], true);
    let body = sent(&server, openai(&server).vendor(Vendor::DeepSeek), alone).await;
    assert_eq!(body["response_format"], json!({"type": "json_object"}));
}

#[tokio::test]
async fn anthropic_gets_only_an_answer_schema_that_it_can_compile() {
    let server = Server::start([Api::Anthropic.whole()]).await;
    let fitted = async |fields: Value| {
        let output =
            Definition { schema: json!({"type": "object", "properties": fields}), ..weather() };
        let body = sent(&server, anthropic(&server), asking(&[]).with_output(&output)).await;
        body.pointer("/output_config/format/schema").cloned()
    };
    assert_eq!(
        fitted(json!({"minimum": {"type": "integer", "minimum": 0, "format": "uint8"}}))
            .await
            .unwrap(),
        json!({"type": "object", "properties": {"minimum": {"type": "integer"}}, "additionalProperties": false})
    );
    for fields in [
        json!({"map": {"type": "object", "additionalProperties": {"type": "string"}}}),
        json!({"anything": {}}),
        json!({"next": {"$ref": "#"}}),
        (0..25).map(|n| (format!("optional{n}"), json!({"type": "string"}))).collect(),
        (0..17).map(|n| (format!("union{n}"), json!({"type": ["string", "null"]}))).collect(),
    ] {
        assert_eq!(fitted(fields).await, None);
    }
}
