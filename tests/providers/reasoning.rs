//! Reasoning and signatures go back to their maker, and to nobody else.

use resilience::model::{Message, Model, Reply};
use resilience::providers::{Reasoning, Vendor};
use serde_json::{Value, json};

use crate::fixtures::{Api, answered, anthropic, asking, delta, openai, sse, weather};
use crate::server::{Response, Server};

/// A question, the server's turn and its results, after being saved and loaded.
async fn one_step(api: Api, server: &Server) -> Vec<Message> {
    let question = vec![Message::user("Hi")];
    let reply = api.complete(server, asking(&question)).await.unwrap();
    serde_json::from_value(json!([question, answered(reply)].concat())).unwrap()
}

fn foreign_step() -> Vec<Message> {
    [vec![Message::user("Hi")], answered(Reply::call("weather", "{}").and_call("clock", "{}"))]
        .concat()
}

fn kinds(message: &Value) -> Vec<&str> {
    message["content"]
        .as_array()
        .unwrap()
        .iter()
        .map(|block| block["type"].as_str().unwrap())
        .collect()
}

#[tokio::test]
async fn reasoning_returns_only_to_its_origin() {
    for maker in Api::ALL {
        for response in [maker.whole(), Response::sse(maker.events())] {
            let origin = Server::start([response]).await;
            let messages = one_step(maker, &origin).await;
            maker.complete(&origin, asking(&messages)).await.unwrap();
            assert!(origin.last().body.to_string().contains("PRIVATE"), "{maker:?}");
            for reader in Api::ALL {
                let other = Server::start([reader.whole()]).await;
                reader.complete(&other, asking(&messages)).await.unwrap();
                assert!(
                    !other.last().body.to_string().contains("PRIVATE"),
                    "{maker:?} to {reader:?}"
                );
            }
        }
    }
}

#[tokio::test]
async fn anthropic_thinking_keeps_its_place_while_all_before_it_is_unchanged() {
    let (server, tools) = (Server::start([Api::Anthropic.whole()]).await, [weather()]);
    let model = anthropic(&server);
    let mut messages = one_step(Api::Anthropic, &server).await;
    messages.extend(answered(model.complete(asking(&messages)).await.unwrap()));
    let (with, without) = (
        ["thinking", "text", "tool_use", "redacted_thinking", "tool_use"],
        ["text", "tool_use", "tool_use"],
    );
    let mut shrunk = messages.clone();
    let Message::Tool(result) = &mut shrunk[2] else { panic!() };
    result.text = "shortened".into();
    let mut redacted = messages.clone();
    let Message::Assistant(reply) = &mut redacted[1] else { panic!() };
    reply.text = "[redacted]".into();

    for (request, first, second) in [
        (asking(&messages), &with[..], &with[..]),
        (asking(&shrunk), &with, &without),
        (asking(&redacted), &without, &without),
        (asking(&messages).with_system("New rules."), &without, &without),
        (asking(&messages).with_tools(&tools), &without, &without),
    ] {
        model.complete(request).await.unwrap();
        let sent = &server.last().body["messages"];
        assert_eq!([kinds(&sent[1]), kinds(&sent[3])], [first, second]);
    }
}

#[tokio::test]
async fn unsigned_thinking_is_not_kept() {
    let events =
        Api::Anthropic.events().replace("PRIVATE", "").replace("redacted_thinking", "unheard_of");
    assert_eq!(Api::Anthropic.read(Response::sse(events)).await.unwrap().native, None);
}

#[tokio::test]
async fn a_thinking_budget_waits_out_a_tool_loop_that_began_without_it() {
    let server = Server::start([Api::Anthropic.whole()]).await;
    let own = one_step(Api::Anthropic, &server).await;
    let own_then_plain = [own.clone(), answered(Reply::call("clock", "{}"))].concat();
    let next_question =
        [foreign_step(), vec![Message::Assistant(Reply::text("Done.")), Message::user("More")]]
            .concat();
    for (messages, thinks) in
        [(own, true), (own_then_plain, true), (foreign_step(), false), (next_question, true)]
    {
        anthropic(&server)
            .reasoning(Reasoning::Budget(20_000))
            .complete(asking(&messages))
            .await
            .unwrap();
        let body = server.last().body;
        assert_eq!(body.get("thinking").is_some(), thinks);
        assert_eq!(body["max_tokens"], if thinks { 28_192 } else { 8192 });
    }
}

#[tokio::test]
async fn gemini_gets_its_own_marks_or_the_stand_in() {
    let server = Server::start([Api::Gemini.whole()]).await;
    Api::Gemini.complete(&server, asking(&one_step(Api::Gemini, &server).await)).await.unwrap();
    let contents = &server.last().body["contents"];
    assert_eq!(contents[1]["parts"][1]["thoughtSignature"], "PRIVATE");
    assert_eq!(
        contents[1]["parts"][2],
        json!({"functionCall": {"id": "id2", "name": "clock", "args": {}}})
    );
    assert_eq!(contents[2]["parts"][1]["functionResponse"]["id"], "id2");

    Api::Gemini.complete(&server, asking(&foreign_step())).await.unwrap();
    assert_eq!(
        server.last().body["contents"][1]["parts"],
        json!([
            {"functionCall": {"name": "weather", "args": {}}, "thoughtSignature": "skip_thought_signature_validator"},
            {"functionCall": {"name": "clock", "args": {}}},
        ])
    );
}

#[tokio::test]
async fn deepseek_always_gets_reasoning_content_and_groq_never() {
    let server = Server::start([Api::OpenAi.whole()]).await;
    let own = one_step(Api::OpenAi, &server).await;
    for (vendor, messages, expected) in [
        (Vendor::DeepSeek, &own, json!("PRIVATE")),
        (Vendor::DeepSeek, &foreign_step(), json!(" ")),
        (Vendor::Groq, &own, Value::Null),
        (Vendor::OpenAi, &foreign_step(), Value::Null),
    ] {
        openai(&server).vendor(vendor).chat_completions().complete(asking(messages)).await.unwrap();
        assert_eq!(server.last().body["messages"][1]["reasoning_content"], expected);
    }
}

#[tokio::test]
async fn a_gateway_gets_its_streamed_reasoning_back_whole() {
    let detail = |text, signature| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let signature = json!({"google": {"thought_signature": "g"}});
    let call = json!({"id": "a", "function": {"name": "clock", "arguments": "{}"}, "extra_content": signature});
    let pieces = [detail("Hm", ""), detail("m.", "s"), detail("", "")];
    let chunks = pieces.map(|piece| delta(json!({"reasoning_details": [piece]})));
    let events = sse(chunks) + &sse([delta(json!({"tool_calls": [call]}))]) + "data: [DONE]\n\n";
    let server = Server::start([Response::sse(events)]).await;
    openai(&server).complete(asking(&one_step(Api::OpenAi, &server).await)).await.unwrap();
    let turn = &server.last().body["messages"][1];
    assert_eq!(turn["reasoning_details"], json!([detail("Hmm.", "s")]));
    assert_eq!(turn["tool_calls"][0]["extra_content"], signature);
}

#[tokio::test]
async fn vllm_and_mistral_get_their_reasoning_back_in_their_own_form() {
    let thinking = |text| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
    for (pieces, expected) in [
        (
            [json!({"reasoning": "Hm"}), json!({"reasoning": "m."})],
            json!({"role": "assistant", "reasoning": "Hmm.", "content": "So"}),
        ),
        (
            [json!({"content": [thinking("Hm")]}), json!({"content": [thinking("m.")]})],
            json!({"role": "assistant", "content": [thinking("Hmm."), {"type": "text", "text": "So"}]}),
        ),
    ] {
        let events = sse(pieces.map(delta)) + &sse([delta(json!({"content": "So"}))]);
        let server = Server::start([Response::sse(events + "data: [DONE]\n\n")]).await;
        openai(&server).complete(asking(&one_step(Api::OpenAi, &server).await)).await.unwrap();
        assert_eq!(server.last().body["messages"][1], expected);
    }
}
