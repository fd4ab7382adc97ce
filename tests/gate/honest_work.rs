//! A tool that answers with a plain message has lost nothing, so nothing is held back after it.

use std::io;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use resilience::model::Reply;
use resilience::{Journal, tool, toolbox, tools};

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
async fn a_division_by_zero_is_not_said_to_have_perhaps_happened() {
    let run = start(toolbox![divide]).await;
    let outcome = call(&run, "divide", r#"{"a": 1, "b": 0}"#).await;
    assert!(!outcome.text().contains("may have happened"), "{}", outcome.text());
    assert!(outcome.text().contains("division by zero"), "{}", outcome.text());
    assert_eq!(outcome.doubt(), None);
}
