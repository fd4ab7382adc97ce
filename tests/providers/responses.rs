//! The Responses API on the wire.

use resilience::Signal;
use resilience::model::{Image, Message, Model, Reply};
use resilience::providers::{Reasoning, ToolChoice, Vendor};
use serde_json::{Value, json};

use crate::fixtures::{ARGUMENTS, Api, TEXT, answered, asking, items, openai, sse, weather};
use crate::server::{Response, Server};

fn whole(output: Value) -> Response {
    Response::json(json!({"status": "completed", "output": output}))
}

/// The items in which the reply goes back, after `edit`.
async fn replayed(response: Response, edit: fn(&mut Reply)) -> Vec<Value> {
    let server = Server::start([response]).await;
    let mut reply = Api::Responses.complete(&server, asking(&[])).await.unwrap();
    edit(&mut reply);
    let saved: Vec<Message> = serde_json::from_value(json!(answered(reply))).unwrap();
    Api::Responses.complete(&server, asking(&saved)).await.unwrap();
    let input = server.last().body["input"].as_array().unwrap().clone();
    let is_the_models = |item: &Value| item["role"] != "user" && item.get("output").is_none();
    input.into_iter().filter(is_the_models).collect()
}

#[tokio::test]
async fn a_request_holds_everything_and_stores_nothing() {
    let images = vec![Image::Base64 { media_type: "image/png".into(), data: "AAAA".into() }];
    let (messages, tools) = ([Message::User { text: "Look".into(), images }], [weather()]);
    let server = Server::start([Api::Responses.whole()]).await;
    let model = openai(&server).vendor(Vendor::OpenAi).temperature(0.2).max_tokens(5).stop("END");
    let model = model.reasoning(Reasoning::XHigh).tool_choice(ToolChoice::Tool("weather".into()));
    let request = asking(&messages).with_system("Be brief.").with_tools(&tools);
    model.complete(request.with_output(&tools[0]).with_stream(&|_| {})).await.unwrap();
    let mut closed = tools[0].schema.clone();
    closed["additionalProperties"] = false.into();
    assert_eq!(server.last().target, "/v1/responses");
    assert_eq!(
        server.last().body,
        json!({
            "model": "alder", "instructions": "Be brief.", "stream": true,
            "store": false, "include": ["reasoning.encrypted_content"],
            "temperature": 0.2, "max_output_tokens": 16, "reasoning": {"effort": "xhigh"},
            "input": [{"type": "message", "role": "user", "content": [
                {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"},
                {"type": "input_text", "text": "Look"},
            ]}],
            "tools": [{
                "type": "function", "name": "weather", "description": "The weather in a city.",
                "parameters": tools[0].schema, "strict": false,
            }],
            "tool_choice": {"type": "function", "name": "weather"},
            "text": {"format": {"type": "json_schema", "name": "answer", "schema": closed, "strict": true}},
        })
    );
}

#[tokio::test]
async fn a_turn_goes_back_as_it_came() {
    for response in [Api::Responses.whole(), Response::sse(Api::Responses.events())] {
        assert_eq!(replayed(response, |_| {}).await, items());
    }
}

#[tokio::test]
async fn commentary_beside_a_final_answer_is_only_replayed() {
    let message = |phase, text| {
        let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
        json!({"type": "message", "id": phase, "role": "assistant", "status": "completed", "phase": phase, "content": content})
    };
    let [reasoning, ..] = items();
    let output = [reasoning, message("commentary", "Thinking."), message("final_answer", "Four.")];
    assert_eq!(Api::Responses.read(whole(json!(output))).await.unwrap().text, "Four.");
    assert_eq!(replayed(whole(json!(output)), |_| {}).await, output);
    let unreasoned = replayed(whole(json!(output[1..])), |_| {}).await;
    assert_eq!([&unreasoned[0]["content"], &unreasoned[1]["content"]], ["Thinking.", "Four."]);
}

#[tokio::test]
async fn no_item_goes_back_that_the_server_would_have_to_look_up() {
    let [reasoning, _, _, clock] = items();
    let bare_call =
        json!({"type": "function_call", "call_id": "id2", "name": "clock", "arguments": "{}"});
    let only_an_id =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": null});
    for output in [json!([only_an_id, clock]), json!([clock, reasoning])] {
        assert_eq!(replayed(whole(output), |_| {}).await, std::slice::from_ref(&bare_call));
    }
    let edited = replayed(Api::Responses.whole(), |reply| reply.text = "[redacted]".into()).await;
    assert_eq!(edited[0], json!({"type": "message", "role": "assistant", "content": "[redacted]"}));
    assert!(edited.iter().all(|item| item.get("id").is_none()));
}

#[tokio::test]
async fn a_gateway_may_leave_events_out_or_reuse_an_index() {
    let event = |kind, item| json!({"type": format!("response.output_item.{kind}"), "output_index": 0, "item": item});
    let end = |output| json!({"type": "response.completed", "response": {"output": output}});
    let opened = |mut item: Value| {
        (item["id"], item["content"], item["arguments"]) = (json!("other"), json!([]), json!(""));
        event("added", item)
    };
    let start = json!({"type": "response.output_text.delta", "delta": &TEXT[..4]});
    for events in [
        sse([end(json!(items()))]),
        sse([start, end(json!(items()))]),
        sse(items().map(|item| event("done", item))) + &sse([end(json!(items()))]),
        sse(items().map(|item| event("done", item))) + "data: [DONE]\n\n",
        sse(items().into_iter().flat_map(|item| [opened(item.clone()), event("done", item)]))
            + &sse([end(json!([]))]),
    ] {
        let (reply, pieces) = Api::Responses.stream(Response::sse(events)).await;
        let reply = reply.unwrap();
        assert_eq!([reply.text, pieces.concat()], [TEXT, TEXT]);
        assert_eq!(
            Vec::from_iter(reply.calls.iter().map(|call| &call.arguments)),
            [ARGUMENTS, "{}"]
        );
    }
}

#[tokio::test]
async fn a_response_can_be_a_failure() {
    let refusal = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]);
    let text = json!({"type": "response.output_text.delta", "delta": "So"});
    let after_text = |event| Response::sse(sse([text.clone(), event]));
    let overflow = json!({"code": "context_length_exceeded", "message": "Too long."});
    for (response, signal) in [
        (whole(refusal), Signal::ContentFilter),
        (Response::json(json!({"status": "cancelled", "output": []})), Signal::Transient),
        (
            after_text(json!({"type": "response.failed", "response": {"error": overflow}})),
            Signal::ContextOverflow,
        ),
        (
            after_text(json!({"type": "error", "code": "rate_limit_exceeded", "message": "Slow."})),
            Signal::RateLimit,
        ),
        (Response::sse(sse([text.clone()]) + "data: [DONE]\n\n"), Signal::Transient),
    ] {
        assert_eq!(Api::Responses.stream(response).await.0.unwrap_err().signal(), signal);
    }
}

#[tokio::test]
async fn both_protocols_of_one_model_share_a_conversation_but_no_reasoning() {
    for apis in [[Api::OpenAi, Api::Responses], [Api::Responses, Api::OpenAi]] {
        let server = Server::start(apis.map(Api::whole)).await;
        let messages = answered(apis[0].complete(&server, asking(&[])).await.unwrap());
        apis[1].complete(&server, asking(&messages)).await.unwrap();
        let sent = server.last().body.to_string();
        assert!(sent.contains(TEXT) && sent.contains("id2") && !sent.contains("PRIVATE"), "{sent}");
    }
}
