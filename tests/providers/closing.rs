//! What the clients send in a closing turn, and once a chat's calls have been left out.

use resilience::model::Message;
use resilience::providers::ToolChoice;
use resilience::{Agent, Degraded, Limit, tool, toolbox};
use serde_json::json;

use crate::fixtures::{Api, anthropic, gemini, openai};
use crate::server::{Response, Server};

/// The time.
#[tool(effect = read)]
async fn clock() -> String {
    "Noon".to_owned()
}

fn says(text: &str) -> Response {
    Response::json(json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}))
}

#[tokio::test]
async fn no_api_is_left_a_tool_to_call() {
    for api in Api::ALL {
        let server = Server::start([api.whole()]).await;
        let agent = match api {
            Api::OpenAi => Agent::builder(openai(&server)),
            Api::Responses => Agent::builder(openai(&server).responses()),
            Api::Anthropic => Agent::builder(anthropic(&server)),
            Api::Gemini => Agent::builder(gemini(&server)),
        };
        agent.tools(toolbox![clock]).max_steps(2).build().unwrap().run("Go.").await.unwrap_err();
        let body = server.last().body;
        assert!(body.to_string().contains("This is your last turn"), "{api:?}");
        match api {
            Api::Anthropic => assert_eq!(
                (&body["tool_choice"]["type"], &body["tools"][0]["name"]),
                (&json!("none"), &json!("clock"))
            ),
            _ => assert!(body.get("tools").is_none(), "{api:?}"),
        }
    }
}

#[tokio::test]
async fn a_call_written_as_text_is_no_closing_answer() {
    let call = r#"<tool_call>{"name": "clock", "arguments": {}}</tool_call>"#;
    for (last, degraded) in [(call, None), ("It is noon.", Some(Degraded::Limit(Limit::Steps)))] {
        let server = Server::start([says(call), says(last)]).await;
        let agent =
            Agent::builder(openai(&server)).tools(toolbox![clock]).max_steps(2).build().unwrap();
        assert_eq!(agent.run("Go.").await.ok().map(|answer| answer.degraded), degraded.map(Some));
    }
}

#[tokio::test]
async fn a_forced_call_is_not_forced_again_once_it_has_been_left_out() {
    let overflow = Response::new(413, "");
    let server =
        Server::start([Api::OpenAi.whole(), says("Noon."), overflow, says("Hello.")]).await;
    let model = openai(&server).tool_choice(ToolChoice::Required);
    let agent = Agent::builder(model).tools(toolbox![clock]).build().unwrap();
    let mut chat = agent.run("Go.").await.unwrap().conversation;
    chat.messages.extend(vec![Message::user("x".repeat(500)); 60]);
    agent.run("Hi.").continuing(chat).await.unwrap();
    let body = server.last().body;
    assert!(body.get("tool_choice").is_none() && !body.to_string().contains("tool_calls"));
}
