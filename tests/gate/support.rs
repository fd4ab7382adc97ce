//! Short ways to drive runs and agents.

use std::path::PathBuf;

use resilience::model::{Message, Reply, ScriptedModel, ToolResult};
use resilience::{Agent, Conversation, Journal, Outcome, Run, Runner, Toolbox, sqlite};
use tempfile::TempDir;

pub(crate) const NOTHING: [&str; 0] = [];

pub(crate) async fn start(tools: Toolbox) -> Run {
    Runner::new(tools).start().await.unwrap()
}

pub(crate) async fn call(run: &Run, tool: &str, arguments: &str) -> Outcome {
    run.call(tool, arguments).await.unwrap()
}

/// Makes a call that has to succeed, and returns its plain result.
pub(crate) async fn result(run: &Run, tool: &str, arguments: &str) -> String {
    let outcome = call(run, tool, arguments).await;
    outcome.value().unwrap_or_else(|_| panic!("no result: {}", outcome.text()))
}

/// Asks until there is a result, three times at most.
pub(crate) async fn insist(run: &Run, tool: &str, arguments: &str) -> Option<String> {
    for _ in 0..3 {
        if let Ok(result) = call(run, tool, arguments).await.value() {
            return Some(result);
        }
    }
    None
}

/// An agent whose model gives these replies, and then answers.
pub(crate) fn agent(
    tools: Toolbox,
    journal: &Journal,
    replies: impl IntoIterator<Item = Reply>,
) -> Agent {
    let model = ScriptedModel::new(replies.into_iter().chain([Reply::text("Done.")]));
    Agent::builder(model).tools(tools).journal(journal.clone()).build().unwrap()
}

/// What the model was told about each of its calls.
pub(crate) fn told(conversation: &Conversation) -> Vec<&ToolResult> {
    let results = conversation.messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result),
        _ => None,
    });
    results.collect()
}

pub(crate) fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", name].iter().collect()
}

/// The place for a SQLite journal, until this is dropped.
pub(crate) struct Disk(TempDir);

impl Disk {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.0.path().join("journal.db")
    }

    pub(crate) async fn journal(&self) -> Journal {
        sqlite::open(self.path()).await.unwrap()
    }

    pub(crate) async fn runner(&self, tools: Toolbox) -> Runner {
        Runner::new(tools).with_journal(self.journal().await)
    }
}
