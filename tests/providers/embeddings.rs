//! The client of an embeddings endpoint.

use resilience::model::Embedder;
use resilience::{Signal, tool, toolbox};
use serde_json::json;

use crate::fixtures::{KEY, openai};
use crate::server::{Response, Server};

/// The forecast for a city.
#[tool(effect = read)]
async fn weather() {}

/// The time.
#[tool(effect = read)]
async fn clock() {}

#[tokio::test]
async fn tools_are_ranked_by_the_vectors_of_their_own_index() -> anyhow::Result<()> {
    let reversed =
        json!({"data": [{"index": 1, "embedding": [1, 0.5]}, {"index": 0, "embedding": [0, 1]}]});
    let query = json!({"data": [{"embedding": [1, 0]}]});
    let server = Server::start([reversed, query].map(Response::json)).await;
    let client = openai(&server).extra_body(json!({"dimensions": 2}))?;
    let tools = toolbox![clock, weather].with_embedder(client);
    assert_eq!(tools.search_by_meaning("umbrella", 1).await[0].name(), "weather");

    let first = &server.received()[0];
    let input = ["clock: The time.", "weather: The forecast for a city."];
    assert_eq!(first.body, json!({"model": "alder", "input": input, "dimensions": 2}));
    assert_eq!(first.target, "/v1/embeddings");
    assert_eq!(first.headers["authorization"], format!("Bearer {KEY}"));
    Ok(())
}

#[tokio::test]
async fn a_failure_is_classified_and_holds_no_key() {
    let echo = json!({"error": {"message": format!("Incorrect API key: {KEY}"), "code": "invalid_api_key"}});
    for (response, signal) in [
        (Response::new(401, echo.to_string()), Signal::Auth),
        (Response::json(&echo), Signal::Auth),
        (Response::new(429, KEY), Signal::RateLimit),
        (Response::json(json!({"detail": KEY})), Signal::Transient),
        (Response::json(json!({"data": [{"embedding": KEY}]})), Signal::Transient),
        (Response::new(200, format!("<html>{KEY}")), Signal::Transient),
    ] {
        let server = Server::start([response]).await;
        let error = openai(&server).embed(&["a".to_owned()]).await.unwrap_err();
        assert_eq!(error.signal(), signal, "{error}");
        assert!(!format!("{error} {error:?}").contains(KEY));
    }
}
