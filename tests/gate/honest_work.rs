//! A tool that answers with a plain message has lost nothing, so nothing is held back after it.

use std::io;
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result, bail, ensure};
use resilience::model::Reply;
use resilience::{Journal, tool, toolbox, tools};
use serde_json::{Value, json};

use crate::support::{agent, call, result, start, told};
use crate::world::World;

const WRONG_EDIT: &str = r#"{"old": "a * b", "new": "a + b"}"#;
const RIGHT_EDIT: &str = r#"{"old": "a - b", "new": "a + b"}"#;

/// A project of one file, which has a bug.
struct Project(Mutex<String>);

#[tools]
impl Project {
    /// Replace some text in the file.
    #[tool(effect = write)]
    async fn edit_file(&self, old: &str, new: &str) -> Result<String> {
        let mut source = self.0.lock().unwrap();
        if !source.contains(old) {
            bail!("old text not found");
        }
        *source = source.replace(old, new);
        Ok("edited".to_owned())
    }

    /// Run the tests.
    #[tool]
    async fn run_tests(&self) -> Result<String> {
        ensure!(self.source() == "a + b", "1 test failed: adds_two_numbers");
        Ok("1 test passed".to_owned())
    }
}

impl Project {
    fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new("a - b".to_owned())))
    }

    fn source(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

struct Catalogue(World);

#[tools]
impl Catalogue {
    /// Order one of an article.
    #[tool(effect = write)]
    async fn place_order(&self, sku: &str) -> Result<String> {
        if sku != "MUG-4" {
            return Err(io::Error::new(io::ErrorKind::NotFound, "no such row").into());
        }
        Ok(self.0.request(format!("order {sku}")).await?)
    }
}

struct Editor;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    count: u32,
}

#[tools]
impl Editor {
    /// Find none of the texts.
    #[tool(effect = write)]
    async fn quote(&self, edits: Vec<String>) -> Result<()> {
        bail!("old text not found: {}", edits[0])
    }

    /// Find none of the texts.
    #[tool(effect = write)]
    async fn quote_escaped(&self, edits: Vec<String>) -> Result<()> {
        bail!("{:?} not found", edits[0])
    }

    /// Fail with a cause, which is spelled out so that it is no argument's text.
    #[tool(effect = write)]
    async fn fail(&self, note: String, cause: Vec<char>) -> Result<()> {
        bail!("cannot save {note}:\n{}", String::from_iter(cause))
    }

    /// Send a configuration to a service that answers with an error page.
    #[tool(effect = write)]
    async fn write_config(&self, text: String) -> Result<Value> {
        serde_json::from_str::<Value>(&text).context("cannot read the configuration")?;
        Ok(serde_json::from_str("<html>")?)
    }

    /// Send an order. The service's reply is spelled out so that it is no argument's text.
    #[tool(effect = write)]
    async fn send_order(&self, order: String, reply: Vec<char>) -> Result<String> {
        serde_json::from_str::<Line>(&order)?;
        Ok(serde_json::from_str::<Line>(&String::from_iter(reply))?.count.to_string())
    }
}

/// Divide one number by another.
#[tool]
async fn divide(a: f64, b: f64) -> Result<f64> {
    ensure!(b != 0.0, "division by zero");
    Ok(a / b)
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_found_nothing_does_not_lock_the_tool() {
    let project = Project::new();
    let run = start(toolbox![&project]).await;
    assert!(!call(&run, "edit_file", WRONG_EDIT).await.is_success());

    assert_eq!(result(&run, "edit_file", RIGHT_EDIT).await, "edited");
    assert_eq!(project.source(), "a + b");
    assert_eq!(run.finish().await.unwrap().doubts, []);
}

#[tokio::test(start_paused = true)]
async fn the_model_reads_why_an_edit_failed() {
    let run = start(toolbox![Project::new()]).await;
    let outcome = call(&run, "edit_file", WRONG_EDIT).await;
    assert!(outcome.text().contains("old text not found"), "{}", outcome.text());
}

#[tokio::test(start_paused = true)]
async fn a_failing_test_is_run_again_after_the_fix() {
    let run = start(toolbox![Project::new()]).await;
    assert!(!call(&run, "run_tests", "{}").await.is_success());
    result(&run, "edit_file", RIGHT_EDIT).await;
    assert_eq!(result(&run, "run_tests", "{}").await, "1 test passed");
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_sku_does_not_block_the_customers_next_chat() {
    let (world, journal) = (World::default(), Journal::default());
    let chat = async |arguments: &str| {
        let order = Reply::call("place_order", arguments);
        let agent = agent(toolbox![Catalogue(world.clone())], &journal, [order]);
        agent.run("A mug, please.").scope("customer-4").await.unwrap()
    };
    assert!(told(&chat(r#"{"sku": "MUG-44"}"#).await.conversation)[0].is_error);

    let second = chat(r#"{"sku": "MUG-4"}"#).await;
    assert_eq!(told(&second.conversation)[0].text, "receipt 1");
    assert_eq!(world.effects(), ["order MUG-4"]);
    assert_eq!(journal.doubts().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn an_argument_that_the_error_quotes_is_no_sign_of_a_lost_reply() {
    for old in ["except TimeoutError:", "Err(\"request timed out\")\n", "=> 502 Bad Gateway,"] {
        for tool in ["quote", "quote_escaped"] {
            let run = start(toolbox![Editor]).await;
            let outcome = call(&run, tool, &json!({"edits": [old]}).to_string()).await;
            assert!(outcome.text().contains("not found"), "{tool}: {}", outcome.text());
            assert_eq!(outcome.doubt(), None, "{tool}: {old}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_sign_beside_the_quoted_argument_still_counts() {
    for (note, cause) in [("timed out", "timed out"), ("login timed out", "connection reset")] {
        let run = start(toolbox![Editor]).await;
        let arguments = json!({"note": note, "cause": Vec::from_iter(cause.chars())}).to_string();
        assert!(call(&run, "fail", &arguments).await.doubt().is_some(), "{note}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_test_report_that_quotes_a_lost_reply_holds_nothing_back() {
    let reports = [
        "called `unwrap()` on EOF while parsing a value\n\ntest result: FAILED. 0 passed; 1 failed",
        "E  httpx.ReadTimeout\n=== short test summary info ===\nFAILED test_api.py::test_get",
        "Error: read ECONNRESET\n\nTest Suites: 1 failed, 1 total",
        "TimeoutError: timed out\n\nRan 3 tests in 0.1s\n\nFAILED (errors=1)",
        "3 | Err(\"request timed out\")\n\nerror: could not compile `shop` (lib)",
    ];
    for report in reports {
        let run = start(toolbox![Editor]).await;
        let arguments = json!({"note": "", "cause": Vec::from_iter(report.chars())}).to_string();
        assert_eq!(call(&run, "fail", &arguments).await.doubt(), None, "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn broken_json_is_a_lost_reply_unless_it_came_from_an_argument() {
    let run = start(toolbox![Editor]).await;
    for text in [r#"{"a": 1,}"#, "[1, 2,]", r#"{"a": "#, "{'a': 1}", r#"{"a" 1}"#] {
        let broken = call(&run, "write_config", &json!({"text": text}).to_string()).await;
        assert!(broken.text().contains("not valid JSON"), "{}", broken.text());
        assert_eq!(broken.doubt(), None);
    }
    assert!(call(&run, "write_config", r#"{"text": "{}"}"#).await.doubt().is_some());
}

#[tokio::test(start_paused = true)]
async fn json_of_the_wrong_shape_locks_the_tool_only_if_it_may_be_a_reply() {
    let order = |order: &str, reply: &str| {
        json!({"order": order, "reply": Vec::from_iter(reply.chars())}).to_string()
    };
    let (one, two) = (r#"{"count": 1}"#, r#"{"count": 2}"#);
    for wrong in [
        "{ }",
        r#"{"count": "two"}"#,
        "{\n  \"count\": -2\n}",
        r#"{"count": null}"#,
        r#"{"count": [2]}"#,
        r#"{"amount": 2}"#,
    ] {
        let run = start(toolbox![Editor]).await;
        let failed = call(&run, "send_order", &order(wrong, one)).await;
        assert!(failed.text().contains("wrong shape"), "{wrong}: {}", failed.text());
        assert_eq!(result(&run, "send_order", &order(one, one)).await, "1");

        assert!(call(&run, "send_order", &order(two, wrong)).await.doubt().is_some());
        assert!(!call(&run, "send_order", &order(r#"{"count": 3}"#, one)).await.is_success());
    }
}

#[tokio::test(start_paused = true)]
async fn a_quoted_argument_may_hold_another() {
    let edits =
        ["if timed out, or connection reset by peer", "if timed out", "out, or connection reset"];
    let run = start(toolbox![Editor]).await;
    assert_eq!(call(&run, "quote", &json!({"edits": edits}).to_string()).await.doubt(), None);
}

#[tokio::test(start_paused = true)]
async fn a_division_by_zero_is_not_said_to_have_perhaps_happened() {
    let run = start(toolbox![divide]).await;
    let outcome = call(&run, "divide", r#"{"a": 1, "b": 0}"#).await;
    assert!(!outcome.text().contains("may have happened"), "{}", outcome.text());
    assert!(outcome.text().contains("division by zero"), "{}", outcome.text());
    assert_eq!(outcome.doubt(), None);
}

struct Folder;

#[tools]
impl Folder {
    /// Set a field in a JSON file.
    #[tool(effect = write)]
    async fn set_field(&self, file: String) -> Result<()> {
        let text = if file == "package.json" { r#"{"name": "shop",}"# } else { "{}" };
        serde_json::from_str::<Value>(text)?;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_trailing_comma_in_one_file_leaves_the_others_open_to_edits() {
    let run = start(toolbox![Folder]).await;
    assert!(!call(&run, "set_field", r#"{"file": "package.json"}"#).await.is_success());
    assert!(call(&run, "set_field", r#"{"file": "tsconfig.json"}"#).await.is_success());
}
