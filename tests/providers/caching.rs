//! Each request of a run starts with the one before it.

use resilience::model::Model;
use resilience::providers::OpenAi;
use resilience::{Agent, AgentBuilder, Defaults, tool, toolbox};
use serde_json::{Value, json};

use crate::fixtures::{Api, KEY, anthropic, asking, gemini, openai};
use crate::server::{Response, Server};

/// The weather in a city.
#[tool(effect = read)]
async fn weather(city: String, at: Option<f64>) -> String {
    format!("Dry in {city} at {at:?}")
}

/// The time.
#[tool(effect = read)]
async fn clock() -> String {
    "Noon".to_owned()
}

fn agent_on(api: Api, server: &Server) -> AgentBuilder {
    match api {
        Api::OpenAi => Agent::builder(openai(server)),
        Api::Responses => Agent::builder(openai(server).responses()),
        Api::Anthropic => Agent::builder(anthropic(server)),
        Api::Gemini => Agent::builder(gemini(server)),
    }
}

#[tokio::test]
async fn nine_tenths_of_a_long_run_repeat_the_request_before() {
    for api in Api::ALL {
        let server = Server::start([api.whole()]).await;
        let agent = agent_on(api, &server)
            .tools(toolbox![weather, clock])
            .max_steps(30)
            .max_repeats(30)
            .closing_turn(false)
            .build()
            .unwrap();
        agent.run("Watch the weather.").await.unwrap_err();

        let requests = Vec::from_iter(server.received().into_iter().map(|request| request.bytes));
        assert_eq!(requests.len(), 30);
        let mut repeated = 0;
        for pair in requests.windows(2) {
            let open = pair[0].strip_suffix(b"]}").unwrap();
            assert!(pair[1].starts_with(open), "{api:?}");
            repeated += open.len();
        }
        let share = repeated as f64 / requests.iter().map(Vec::len).sum::<usize>() as f64;
        println!("{api:?}: {share:.3}");
        assert!(share >= 0.9);
    }
}

#[tokio::test]
async fn claude_is_asked_to_cache_also_behind_a_gateway() {
    let server = Server::start([Api::OpenAi.whole()]).await;
    for (name, asks) in [("anthropic/claude-sonnet-4.6", true), ("alder", false)] {
        let model = OpenAi::new(name, KEY).unwrap().base_url(&server.url).unwrap();
        model.complete(asking(&[])).await.unwrap();
        assert_eq!(server.last().body.get("cache_control").is_some(), asks);
    }
}

/// A reply that makes one call. Claude's has thinking after it, whose signature covers the call.
fn calling(api: Api, id: &str, name: &str, arguments: &Value) -> Response {
    let text = arguments.to_string();
    Response::json(match api {
        Api::OpenAi => {
            json!({"choices": [{"finish_reason": "tool_calls", "message": {"tool_calls": [
                {"id": id, "type": "function", "function": {"name": name, "arguments": text}},
            ]}}]})
        }
        Api::Responses => json!({"object": "response", "status": "completed", "output": [
            {"type": "function_call", "call_id": id, "name": name, "arguments": text},
        ]}),
        Api::Anthropic => json!({"type": "message", "stop_reason": "tool_use", "content": [
            {"type": "thinking", "thinking": "Hmm.", "signature": "before"},
            {"type": "tool_use", "id": id, "name": name, "input": arguments},
            {"type": "thinking", "thinking": "So.", "signature": format!("signed-{id}")},
        ]}),
        Api::Gemini => json!({"candidates": [{"finishReason": "STOP", "content": {"parts": [
            {"functionCall": {"id": id, "name": name, "args": arguments}, "thoughtSignature": format!("signed-{id}")},
        ]}}]}),
    })
}

#[tokio::test]
async fn finding_tools_changes_no_byte_that_was_sent_before() {
    let calls = [
        ("search_tools", json!({"query": "weather"})),
        ("call_tool", json!({"name": "weather", "arguments": {"city": "x".repeat(3000)}})),
        ("search_tools", json!({"query": "time"})),
        ("call_tool", json!({"name": "clock", "arguments": {}})),
        ("read_more", json!({"result": 1})),
        ("call_tool", json!({"name": "weather", "arguments": {"city": "Oslo"}})),
    ];
    for api in Api::ALL {
        let script = calls.iter().enumerate();
        let script =
            script.map(|(at, (name, input))| calling(api, &format!("id{at}"), name, input));
        let server = Server::start(Vec::from_iter(script)).await;
        let short = Defaults { max_output: Some(1000), ..Defaults::default() };
        let tools = toolbox![weather, clock].with_defaults(short).unwrap();
        let agent =
            agent_on(api, &server).tools(tools).tool_search().max_steps(3).closing_turn(false);
        let agent = agent.build().unwrap();
        let first = agent.run("Is it dry?").await.unwrap_err();
        agent.run("And now?").continuing(first.conversation.clone()).await.unwrap_err();

        let requests = server.received().into_iter().map(|it| String::from_utf8(it.bytes).unwrap());
        let requests = Vec::from_iter(requests);
        assert_eq!(requests.len(), 6);
        for pair in requests.windows(2) {
            assert!(pair[1].starts_with(pair[0].strip_suffix("]}").unwrap()), "{api:?}");
        }
        let first_with = |text: &str| requests.iter().position(|request| request.contains(text));
        let seen =
            ["The weather in a city.", "Dry in xxx", "The time.", "Noon", "Go on from offset"];
        assert_eq!(seen.map(first_with), [1, 2, 3, 4, 5].map(Some), "{api:?}");
        if matches!(api, Api::Anthropic | Api::Gemini) {
            assert!((0..5).all(|at| requests[5].contains(&format!("signed-id{at}"))), "{api:?}");
        }
    }
}
