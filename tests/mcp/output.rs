//! The schemas that our server lists, and the results that have to fit them.

use resilience::mcp::Server;
use resilience::{tool, toolbox};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::guest::Guest;
use crate::support::serve;

#[derive(Serialize, JsonSchema)]
struct Receipt {
    number: u32,
    lines: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    password: Option<u64>,
    log: String,
}

#[derive(Serialize)]
struct Schemaless {
    number: u32,
}

/// Charge an order.
#[tool(effect = write, key = id, max_output = 2000)]
async fn charge(id: u32, lines: Option<Vec<Vec<Value>>>) -> anyhow::Result<Receipt> {
    let (password, log) =
        ((id == 2).then_some(47114711), "ok ".repeat(id.min(3) as usize / 3 * 5000));
    Ok(Receipt { number: id, lines: lines.unwrap_or_default().concat(), password, log })
}

/// Count.
#[tool]
fn count(id: u32) -> Schemaless {
    Schemaless { number: id }
}

/// List.
#[tool]
async fn list(id: u32) -> Vec<u32> {
    vec![id]
}

#[tokio::test]
async fn a_result_that_is_an_object_has_a_schema_and_no_schema_says_true() {
    let url = serve(Server::new(toolbox![charge, count, list])).await;
    for guest in Guest::both(&url).await {
        let listed = json!(guest.0.list_all_tools().await.unwrap());
        let (input, output) = (&listed[0]["inputSchema"], &listed[0]["outputSchema"]);
        assert_eq!(output["required"], json!(["number", "lines", "log"]));
        assert_eq!(output["properties"]["lines"]["items"], json!({}));
        assert_eq!(input["properties"]["lines"]["items"]["items"], json!({}));
        assert!(listed[1]["outputSchema"].is_null() && listed[2]["outputSchema"].is_null());
    }
}

#[tokio::test]
async fn every_success_fits_the_schema_that_was_listed() {
    let url = serve(Server::new(toolbox![charge])).await;
    for (guest, has_session) in Guest::both(&url).await.into_iter().zip([true, false]) {
        let schema = json!(guest.0.list_all_tools().await.unwrap()[0].output_schema);
        // A repeat, a secret where a number belongs, and a result over `max_output`.
        for (id, fits) in [(1, true), (1, has_session), (2, false), (3, true)] {
            let result = json!(guest.send("charge", id.into()).await.unwrap());
            assert_eq!(
                jsonschema::is_valid(&schema, &result["structuredContent"]),
                fits,
                "{result}"
            );
            assert_eq!(result["isError"], !fits);
            let sent = result.to_string();
            assert!(fits || sent.contains("The call succeeded, so do not repeat it."));
            assert!(sent.len() < 5000 && !sent.contains("47114711"));
        }
    }
}
