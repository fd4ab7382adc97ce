//! `invoke` writes Rust values as the arguments that the tool's schema asks for.

use std::time::Duration;

use resilience::{Context, Runner, tool, toolbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Page {
    size: u32,
}

mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(wait: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u64(wait.as_secs())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        u64::deserialize(from).map(Duration::from_secs)
    }
}

/// Shows its parameters.
#[tool(effect = read)]
async fn show(
    #[serde(rename = "q\"")] query: &str,
    _: Context,
    #[serde(flatten)] page: Page,
    #[serde(with = "seconds")]
    #[schemars(with = "u64")]
    wait: Duration,
) -> std::io::Result<String> {
    Ok(format!("{query} {} {wait:?}", page.size))
}

/// Takes nothing.
#[tool(effect = read)]
async fn pair() -> (u8, bool) {
    (1, true)
}

/// Takes one tuple.
#[tool(effect = read)]
async fn sum(terms: (u8, u8)) -> u8 {
    terms.0 + terms.1
}

#[tokio::test]
async fn a_workflow_calls_tools_with_values_even_when_spawned() {
    let runner = Runner::new(toolbox![show, pair, sum]);
    let workflow = tokio::spawn(async move {
        let run = runner.start().await.unwrap();
        let query = String::from("rust");
        let shown =
            run.invoke(show, (query.as_str(), Page { size: 2 }, Duration::from_secs(3))).await;
        assert_eq!(shown.unwrap(), "rust 2 3s");
        assert_eq!(run.invoke(pair, ()).await.unwrap(), (1, true));
        assert_eq!(run.invoke(sum, (1, 2)).await.unwrap(), 3);
    });
    workflow.await.unwrap();
}
