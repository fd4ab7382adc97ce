//! Reading good replies.

use resilience::model::{Message, Model, Reply};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::fixtures::{ARGUMENTS, Api, TEXT, asking, delta, openai, sse};
use crate::server::{Ending, Response, Server};

fn calls(reply: &Reply) -> Vec<[&str; 3]> {
    reply.calls.iter().map(|call| [&*call.id, &*call.name, &*call.arguments]).collect()
}

fn assert_is_the_fixture(reply: &Reply) {
    assert_eq!(reply.text, TEXT);
    assert_eq!(calls(reply), [["id1", "weather", ARGUMENTS], ["id2", "clock", "{}"]]);
    assert_eq!((reply.usage.input_tokens, reply.usage.output_tokens), (30, 12));
    assert!(!reply.cut_off);
    assert!(reply.native.as_ref().unwrap().data.to_string().contains("PRIVATE"));
}

#[tokio::test]
async fn a_whole_reply_keeps_its_arguments_as_written() {
    for api in Api::ALL {
        assert_is_the_fixture(&api.read(api.whole().in_chunks_of(3)).await.unwrap());
    }
}

#[tokio::test]
async fn a_stream_reads_the_same_wherever_it_is_split() {
    for api in Api::ALL {
        for newline in ["\n", "\r\n", "\r"] {
            for bytes in [1, 2, 3, 7, 61, usize::MAX] {
                let response =
                    Response::sse(api.events().replace('\n', newline)).in_chunks_of(bytes);
                let (reply, pieces) = api.stream(response).await;
                assert_is_the_fixture(&reply.unwrap());
                assert_eq!(pieces.concat(), TEXT);
                assert_eq!(pieces[0], "", "{api:?}: reasoning is progress");
            }
        }
    }
}

#[tokio::test]
async fn the_last_event_needs_no_blank_line() {
    for api in Api::ALL {
        assert_is_the_fixture(&api.stream(Response::sse(api.events().trim_end())).await.0.unwrap());
    }
}

#[tokio::test]
async fn a_server_may_ignore_the_choice_of_streaming() {
    for api in Api::ALL {
        let (reply, pieces) = api.stream(api.whole()).await;
        assert_is_the_fixture(&reply.unwrap());
        assert_eq!(pieces.concat(), TEXT);
        assert_is_the_fixture(&api.read(Response::sse(api.events())).await.unwrap());
        assert_is_the_fixture(&api.stream(Response::new(200, api.events())).await.0.unwrap());
    }
}

#[tokio::test]
async fn text_is_passed_on_before_the_stream_ends() {
    for api in Api::ALL {
        let events = api.events();
        let server = Server::start([
            Response::sse(&events[..events.find('🌦').unwrap()]).ending(Ending::Hanging)
        ])
        .await;
        let (arrived, messages) = (Notify::new(), [Message::user("Hi")]);
        let notify = |piece: &str| {
            if !piece.is_empty() {
                arrived.notify_one();
            }
        };
        tokio::select! {
            reply = api.complete(&server, asking(&messages).with_stream(&notify)) => panic!("{reply:?}"),
            () = arrived.notified() => {}
        }
    }
}

#[tokio::test]
async fn the_last_event_ends_a_stream_that_stays_open() {
    for api in [Api::OpenAi, Api::Responses, Api::Anthropic] {
        assert_is_the_fixture(
            &api.stream(Response::sse(api.events()).ending(Ending::Hanging)).await.0.unwrap(),
        );
    }
}

#[tokio::test]
async fn keep_alives_are_not_progress() {
    for (api, event) in [
        (Api::OpenAi, delta(json!({"role": "assistant", "content": ""}))),
        (Api::Anthropic, json!({"type": "ping"})),
        (Api::Gemini, json!({"usageMetadata": {}})),
    ] {
        assert_eq!(api.stream(Response::sse(sse([event]))).await.1, [""; 0]);
    }
}

#[tokio::test]
async fn the_token_limit_marks_a_reply_as_cut_off() {
    for (api, reason) in [
        (Api::OpenAi, "length"),
        (Api::Responses, "max_output_tokens"),
        (Api::Anthropic, "max_tokens"),
        (Api::Gemini, "MAX_TOKENS"),
    ] {
        assert!(api.read(api.stopping(reason)).await.unwrap().cut_off);
    }
    let events = Api::Anthropic
        .events()
        .replace(r#""stop_reason":"tool_use""#, r#""stop_reason":"max_tokens""#);
    assert!(Api::Anthropic.stream(Response::sse(events)).await.0.unwrap().cut_off);
}

#[tokio::test]
async fn a_cut_call_is_seen_whatever_the_finish_reason() {
    for (arguments, tokens, cut_off) in [
        (r#"{"city": "Os"#, 5, true),
        ("", 20, true),
        ("", 5, false),
        ("{'city': 1}", 5, false),
        ("{}", 20, false),
    ] {
        let message = json!({"tool_calls": [{"id": "a", "function": {"name": "weather", "arguments": arguments}}]});
        let choices = json!([{"message": message, "finish_reason": "tool_calls"}]);
        let server = Server::start([Response::json(
            json!({"choices": choices, "usage": {"completion_tokens": tokens}}),
        )]);
        let server = server.await;
        let reply = openai(&server).max_tokens(20).complete(asking(&[])).await.unwrap();
        assert_eq!((&*reply.calls[0].arguments, reply.cut_off), (arguments, cut_off));
    }
}

#[tokio::test]
async fn compatible_servers_number_their_calls_in_many_ways() {
    let piece = |index: Value, id: &str, name: &str, arguments: Value| {
        delta(
            json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
        )
    };
    let text = |index: Value, id, name, arguments: &str| piece(index, id, name, arguments.into());
    let (zero, none) = (|| json!(0), || Value::Null);
    for (chunks, [first, second]) in [
        (vec![text(zero(), "a", "f", r#"{"x":1}"#), text(zero(), "b", "f", "{}")], ["a", "b"]),
        (vec![text(zero(), "", "f", r#"{"x":1}"#), text(zero(), "", "f", "{}")], ["", ""]),
        (
            vec![
                text(none(), "", "f", r#"{"x":"#),
                text(none(), "", "", "1}"),
                text(none(), "", "f", "{}"),
            ],
            ["", ""],
        ),
        (
            vec![
                text(zero(), "a", "f", r#"{"x":"#),
                text(zero(), "a", "f", "1}"),
                text(json!(1), "a", "f", "{}"),
            ],
            ["a", "a"],
        ),
        (
            vec![
                piece(json!(u32::MAX), "a", "f", json!({"x": 1})),
                piece(json!(-1), "b", "f", json!({})),
            ],
            ["a", "b"],
        ),
    ] {
        let reply =
            Api::OpenAi.stream(Response::sse(sse(chunks) + "data: [DONE]\n\n")).await.0.unwrap();
        assert_eq!(calls(&reply), [[first, "f", r#"{"x":1}"#], [second, "f", "{}"]]);
    }
}

#[tokio::test]
async fn streamed_calls_are_neither_merged_nor_split() {
    let code = r#"{"code":"a}{b"}"#;
    let (start, end) = code.split_at(11);
    for (index, pieces) in [
        (None, vec![["a", "f", start], ["b", "g", "{"], ["a", "", end], ["b", "", "}"]]),
        (Some(0), vec![["", "f", code], ["", "g", ""], ["", "", "{}"]]),
        (Some(0), vec![["0", "f", code], ["0", "g", "{}"]]),
        (Some(0), vec![["", "f", start], ["", "f", end], ["", "g", "{}"]]),
    ] {
        let chunks = pieces.iter().map(|[id, name, arguments]| {
            let function = json!({"name": name, "arguments": arguments});
            delta(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
        });
        let events = sse(chunks) + "data: [DONE]\n\n";
        let reply = Api::OpenAi.stream(Response::sse(events)).await.0.unwrap();
        let read = Vec::from_iter(calls(&reply).into_iter().map(|[_, name, text]| [name, text]));
        assert_eq!(read, [["f", code], ["g", "{}"]], "{pieces:?}");
    }
}

#[tokio::test]
async fn a_gateway_may_give_all_blocks_one_index() {
    let renumber = |events: String, n| events.replace(&format!(r#""index":{n}"#), r#""index":0"#);
    let events = (1..5).fold(Api::Anthropic.events(), renumber);
    assert_is_the_fixture(&Api::Anthropic.stream(Response::sse(events)).await.0.unwrap());
}

#[tokio::test]
async fn content_may_be_a_list_of_parts() {
    let content = json!([{"type": "thinking", "thinking": []}, {"type": "text", "text": "Yes"}]);
    let reply = Api::OpenAi
        .read(Response::json(json!({"choices": [{"message": {"content": content}}]})))
        .await;
    assert_eq!(reply.unwrap(), Reply::text("Yes"));
}

#[tokio::test]
async fn an_empty_turn_is_left_to_the_agent() {
    for (api, body) in [
        (
            Api::OpenAi,
            json!({"choices": [{"message": {"content": null}, "finish_reason": "stop"}], "error": null}),
        ),
        (Api::Anthropic, json!({"type": "message", "content": [], "stop_reason": "end_turn"})),
        (
            Api::Gemini,
            json!({"candidates": [{"content": {"role": "model"}, "finishReason": "STOP"}]}),
        ),
    ] {
        assert_eq!(api.read(Response::json(body)).await.unwrap(), Reply::default());
    }
}
