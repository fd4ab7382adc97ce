//! Each request of a run starts with the one before it.

use resilience::model::Model;
use resilience::providers::OpenAi;
use resilience::{Agent, tool, toolbox};

use crate::fixtures::{Api, KEY, anthropic, asking, gemini, openai};
use crate::server::Server;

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

#[tokio::test]
async fn nine_tenths_of_a_long_run_repeat_the_request_before() {
    for api in Api::ALL {
        let server = Server::start([api.whole()]).await;
        let agent = match api {
            Api::OpenAi => Agent::builder(openai(&server)),
            Api::Responses => Agent::builder(openai(&server).responses()),
            Api::Anthropic => Agent::builder(anthropic(&server)),
            Api::Gemini => Agent::builder(gemini(&server)),
        };
        let agent = agent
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
