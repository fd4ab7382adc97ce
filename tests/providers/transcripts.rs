//! Any transcript renders by each provider's rules, and loses nothing.

use std::collections::HashSet;

use fastrand::Rng;
use resilience::model::{Message, Model, Native, Reply, ToolCall};
use resilience::providers::Vendor;
use serde_json::{Value, json};

use crate::fixtures::{Api, asking, openai, result};
use crate::server::Server;

const TEXTS: &[&str] = &["", " \n", "Fine.", "naïve 🌦 \"quoted\"\0", r##"{"$ref": "#/a"}"##];
const IDS: &[&str] =
    &["", "a", "c00000001", "c00000002", "functions.get:0", "with space", "é", "toolu_01AbC"];
const NAMES: &[&str] =
    &["weather", "", "functions.get", "9lives", "-x", "天気", "get<|channel|>commentary"];
const ARGUMENTS: &[&str] =
    &["{}", r#"{"n": [1, null]}"#, "", "[1]", "null", r#""{}""#, r#"{"n": "#, "{'n': 1}"];

fn pick(rng: &mut Rng, choices: &[&str]) -> String {
    rng.choice(choices).unwrap().repeat(if rng.u8(..10) == 0 { 30 } else { 1 })
}

/// A conversation, and the texts of the results in the order of their calls. A sound one has them all.
fn conversation(rng: &mut Rng, is_sound: bool) -> (Vec<Message>, Vec<Option<String>>) {
    let (mut messages, mut expected) = (Vec::new(), Vec::new());
    for _ in 0..rng.usize(..8) {
        if rng.u8(..3) == 0 {
            messages.push(Message::user(pick(rng, TEXTS)));
            continue;
        }
        let calls = Vec::from_iter((0..rng.usize(..4)).map(|n| ToolCall {
            id: if is_sound { pick(rng, IDS) } else { format!("{}{n}", pick(rng, IDS)) },
            name: pick(rng, NAMES),
            arguments: pick(rng, ARGUMENTS),
        }));
        let native = rng
            .bool()
            .then(|| Box::new(Native { origin: "elsewhere".into(), data: json!("PRIVATE") }));
        messages.push(Message::Assistant(Reply {
            text: pick(rng, TEXTS),
            calls: calls.clone(),
            native,
            ..Reply::default()
        }));
        let mut following = Vec::new();
        for call in &calls {
            let text = (is_sound || rng.bool()).then(|| format!("result {}", expected.len()));
            following.extend(text.iter().map(|text| result(call, text)));
            expected.push(text);
        }
        if !is_sound {
            let orphan =
                ToolCall { id: "orphan".into(), name: "weather".into(), arguments: String::new() };
            following.extend([result(&orphan, "stray"), Message::user("Wait")]);
            rng.shuffle(&mut following);
        }
        messages.extend(following);
    }
    (messages, expected)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    let text = value.as_str().unwrap();
    assert!(!text.trim().is_empty(), "blank text");
    text
}

fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn check_call(name: &Value, arguments: &Value) {
    let name = text(name);
    assert!(
        is_plain(name)
            && name.len() <= 64
            && name.starts_with(|c: char| c.is_alphabetic() || c == '_'),
        "{name}"
    );
    assert!(arguments.is_object());
}

fn check_alternation(turns: &[Value], model_role: &str) {
    assert_eq!(turns.len() % 2, 1, "the user has the first and the last turn");
    assert!(
        turns
            .iter()
            .zip(["user", model_role].iter().cycle())
            .all(|(turn, role)| turn["role"] == *role)
    );
}

fn check_openai(body: &Value, accepts_id: fn(&str) -> bool) -> Vec<&str> {
    let (mut ids, mut pending, mut results) = (HashSet::new(), Vec::new(), Vec::new());
    for pair in list(&body["messages"]).windows(2) {
        assert_ne!([&pair[0]["role"], &pair[1]["role"]], ["tool", "user"]);
    }
    for message in list(&body["messages"]) {
        if message["role"] == "tool" {
            assert_eq!(message["tool_call_id"], pending.remove(0));
            results.push(text(&message["content"]));
            continue;
        }
        assert!(pending.is_empty());
        if list(&message["tool_calls"]).is_empty() {
            assert!(message.get("tool_calls").is_none());
            text(&message["content"]);
        }
        for call in list(&message["tool_calls"]) {
            let (id, function) = (text(&call["id"]), &call["function"]);
            assert!(accepts_id(id) && ids.insert(id), "{id}");
            check_call(
                &function["name"],
                &serde_json::from_str(text(&function["arguments"])).unwrap(),
            );
            pending.push(id);
        }
    }
    assert!(pending.is_empty());
    results
}

fn check_responses(body: &Value) -> Vec<&str> {
    let (mut ids, mut pending, mut results) = (HashSet::new(), Vec::new(), Vec::new());
    for item in list(&body["input"]) {
        assert!(item.get("id").is_none(), "the server has stored no item");
        match text(&item["type"]) {
            "function_call" => {
                let id = text(&item["call_id"]);
                assert!(id.len() <= 64 && ids.insert(id), "{id}");
                check_call(&item["name"], &serde_json::from_str(text(&item["arguments"])).unwrap());
                pending.push(id);
            }
            "function_call_output" => {
                assert_eq!(item["call_id"], pending.remove(0));
                results.push(text(&item["output"]));
            }
            _ => assert!(pending.is_empty()),
        }
    }
    assert!(pending.is_empty());
    results
}

fn check_anthropic(body: &Value) -> Vec<&str> {
    let (mut ids, mut pending, mut results) = (HashSet::new(), Vec::new(), Vec::new());
    check_alternation(list(&body["messages"]), "assistant");
    for message in list(&body["messages"]) {
        let blocks = list(&message["content"]);
        assert!(!blocks.is_empty());
        let (answers, rest) = blocks.split_at(pending.len());
        for (answer, id) in answers.iter().zip(pending.drain(..)) {
            assert_eq!(answer["tool_use_id"], id);
            results.push(text(&answer["content"]));
        }
        for block in rest {
            if block["type"] == "tool_use" {
                let id = text(&block["id"]);
                assert!(is_plain(id) && ids.insert(id), "{id}");
                check_call(&block["name"], &block["input"]);
                pending.push(id);
            } else {
                text(&block["text"]);
            }
        }
    }
    results
}

fn check_gemini(body: &Value) -> Vec<&str> {
    let (mut pending, mut results) = (Vec::new(), Vec::new());
    check_alternation(list(&body["contents"]), "model");
    for content in list(&body["contents"]) {
        let parts = list(&content["parts"]);
        assert!(!parts.is_empty());
        let (answers, rest) = parts.split_at(pending.len());
        assert!(answers.is_empty() || rest.is_empty(), "responses have a turn to themselves");
        for (answer, name) in answers.iter().zip(pending.drain(..)) {
            assert_eq!(answer["functionResponse"]["name"], name);
            let response = &answer["functionResponse"]["response"];
            results.push(text(response.get("output").unwrap_or(&response["error"])));
        }
        for part in rest {
            if let Some(call) = part.get("functionCall") {
                assert_eq!(part.get("thoughtSignature").is_some(), pending.is_empty());
                check_call(&call["name"], &call["args"]);
                pending.push(text(&call["name"]));
            } else {
                text(&part["text"]);
            }
        }
    }
    results
}

#[tokio::test]
async fn any_transcript_renders_by_each_providers_rules() {
    let server = Server::start(
        [Api::OpenAi, Api::OpenAi, Api::Responses, Api::Anthropic, Api::Gemini].map(Api::whole),
    )
    .await;
    for seed in 0..200 {
        let (messages, expected) = conversation(&mut Rng::with_seed(seed), seed % 4 != 0);
        println!("seed {seed}");
        let check = |rules: fn(&Value) -> Vec<&str>| {
            let body = server.last().body;
            let results = rules(&body)
                .into_iter()
                .map(|text| (!text.starts_with("No result")).then(|| text.to_owned()));
            assert_eq!(Vec::from_iter(results), expected);
            assert!(!body.to_string().contains("PRIVATE"));
        };
        openai(&server).vendor(Vendor::Mistral).complete(asking(&messages)).await.unwrap();
        check(|body| {
            check_openai(body, |id| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()))
        });
        Api::OpenAi.complete(&server, asking(&messages)).await.unwrap();
        check(|body| check_openai(body, |id| id.len() <= 40));
        Api::Responses.complete(&server, asking(&messages)).await.unwrap();
        check(check_responses);
        Api::Anthropic.complete(&server, asking(&messages)).await.unwrap();
        check(check_anthropic);
        Api::Gemini.complete(&server, asking(&messages)).await.unwrap();
        check(check_gemini);
    }
}

#[tokio::test]
async fn a_sound_turn_is_replayed_as_it_was() {
    let call = ToolCall {
        id: "functions.get:0".into(),
        name: "get".into(),
        arguments: r#"{"b": 1,  "a": 2}"#.into(),
    };
    let reply = Reply { calls: vec![call.clone()], ..Reply::default() };
    let messages = [Message::user("Hi"), Message::Assistant(reply), result(&call, "")];
    let server = Server::start([Api::OpenAi.whole()]).await;
    Api::OpenAi.complete(&server, asking(&messages)).await.unwrap();
    let sent = json!({"id": call.id, "type": "function", "function": {"name": "get", "arguments": call.arguments}});
    assert_eq!(
        server.last().body["messages"],
        json!([
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": null, "tool_calls": [sent]},
            {"role": "tool", "tool_call_id": call.id, "content": "(empty)"},
        ])
    );
}
