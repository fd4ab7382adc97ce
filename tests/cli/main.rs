//! The `resilience` command, as a real process over journals that real runs wrote.

mod decisions;
mod nesting;
mod process;
mod secrets;
mod show;
mod stats;

use std::path::PathBuf;
use std::process::Command;

use resilience::{Context, Effect, Journal, Runner, Signal, Tool, ToolBuilder, ToolError, Toolbox};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A journal in a file, which stays open while the command works on it.
struct Fixture {
    journal: Journal,
    path: PathBuf,
    _folder: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("our runs é.db");
        Self { journal: resilience::sqlite::open(&path).await.unwrap(), path, _folder: folder }
    }

    fn runner(&self, tools: impl IntoIterator<Item = ToolBuilder>) -> Runner {
        let tools = Toolbox::new(tools.into_iter().map(|tool| tool.build().unwrap())).unwrap();
        Runner::new(tools).with_journal(self.journal.clone())
    }

    /// The journal goes after the first of `words`.
    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_resilience"));
        command.arg(words[0]).arg(&self.path).args(&words[1..]);
        command
    }

    #[track_caller]
    fn text(&self, words: &[&str]) -> String {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, words: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[words, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    fn fails(&self, words: &[&str], code: i32, cause: &str) {
        let output = self.command(words).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(code) && said.contains(cause), "{output:?}");
        assert!(output.stdout.is_empty());
    }
}

/// A tool that takes any object.
fn tool<Fut>(
    name: &str,
    effect: Effect,
    function: impl Fn(Value, Context) -> Fut + Send + Sync + 'static,
) -> ToolBuilder
where
    Fut: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    Tool::builder(name, "A tool.", function).schema(json!({"type": "object"})).effect(effect)
}

fn working(name: &str, effect: Effect) -> ToolBuilder {
    tool(name, effect, async |_, _| Ok("done".to_owned()))
}

fn broken(name: &str, effect: Effect) -> ToolBuilder {
    tool(name, effect, async |_, _| Err(ToolError::new(Signal::Transient, "connection reset")))
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}
