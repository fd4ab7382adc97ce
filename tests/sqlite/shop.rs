//! A journal in a directory of its own, and tools that note each time they run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use resilience::{
    Context, Effect, Journal, Run, Runner, Signal, Tool, ToolBuilder, ToolError, Toolbox, Undo,
    sqlite,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Order {
    pub(crate) order: String,
}

pub(crate) fn order(order: impl ToString) -> String {
    serde_json::to_string(&Order { order: order.to_string() }).unwrap()
}

#[derive(Clone)]
pub(crate) struct Shop {
    pub(crate) directory: PathBuf,
    _owned: Option<Arc<TempDir>>,
}

impl Shop {
    pub(crate) fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { directory: directory.path().to_owned(), _owned: Some(Arc::new(directory)) }
    }

    /// The shop that another process made.
    #[cfg(unix)]
    pub(crate) fn at(directory: PathBuf) -> Self {
        Self { directory, _owned: None }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.directory.join("journal.db")
    }

    pub(crate) async fn journal(&self) -> Journal {
        sqlite::open(self.path()).await.unwrap()
    }

    /// A runner with the usual tools, on a connection of its own.
    pub(crate) async fn runner(&self) -> Runner {
        self.runner_with(self.tools()).await
    }

    pub(crate) async fn runner_with(&self, tools: impl IntoIterator<Item = ToolBuilder>) -> Runner {
        Runner::new(toolbox(tools)).with_journal(self.journal().await)
    }

    /// Starts or resumes a run, as a new process would.
    pub(crate) async fn start(&self, id: &str) -> Run {
        self.runner().await.start().id(id).await.unwrap()
    }

    pub(crate) fn tools(&self) -> [ToolBuilder; 5] {
        [
            self.tool("look").effect(Effect::Read),
            self.undoable(self.tool("charge").effect(Effect::Write).key(["order"])),
            self.tool("mail").effect(Effect::Write),
            self.tool("refund").effect(Effect::Write).approval(),
            self.tool("wire").effect(Effect::Write).key(["order"]).timeout(Duration::from_secs(1)),
        ]
    }

    /// An order that begins with `lost` gets no answer, `slow` a late one and `stuck` none ever.
    pub(crate) fn tool(&self, name: &'static str) -> ToolBuilder {
        let shop = self.clone();
        Tool::builder(name, "Notes the call.", move |Order { order }, _| {
            let call = format!("{name} {order}");
            shop.note(&call);
            async move {
                match order.split(' ').next() {
                    Some("lost") => return Err(ToolError::new(Signal::Timeout, "no answer")),
                    Some("slow") => tokio::time::sleep(Duration::from_millis(300)).await,
                    Some("stuck") => std::future::pending().await,
                    _ => {}
                }
                Ok(format!("did {call}"))
            }
        })
    }

    pub(crate) fn undoable(&self, tool: ToolBuilder) -> ToolBuilder {
        let shop = self.clone();
        tool.compensate(move |Order { order }, _: Context, _: Undo<String>| {
            shop.note(&format!("undo {order}"));
            async { Ok(()) }
        })
    }

    pub(crate) fn note(&self, call: &str) {
        let file = File::options().create(true).append(true).open(self.directory.join("calls"));
        file.unwrap().write_all(format!("{call}\n").as_bytes()).unwrap();
    }

    /// The calls that ran, in any process.
    pub(crate) fn calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.directory.join("calls")).unwrap_or_default();
        calls.lines().map(str::to_owned).collect()
    }

    pub(crate) async fn until_called(&self, call: &str) {
        while !self.calls().iter().any(|made| made == call) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// Changes the file behind the library's back. The connection stays open until it is dropped.
    pub(crate) fn sql(&self, sql: &str) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.path()).unwrap();
        connection.execute_batch(sql).unwrap();
        connection
    }

    /// The journal and its side files, by what follows the journal's name.
    pub(crate) fn files(&self) -> BTreeMap<String, PathBuf> {
        let named = |entry: fs::DirEntry| {
            Some((entry.file_name().to_str()?.strip_prefix("journal.db")?.to_owned(), entry.path()))
        };
        fs::read_dir(&self.directory).unwrap().flatten().filter_map(named).collect()
    }
}

pub(crate) fn toolbox(tools: impl IntoIterator<Item = ToolBuilder>) -> Toolbox {
    Toolbox::new(tools.into_iter().map(|tool| tool.build().unwrap())).unwrap()
}

/// Makes a call that has to succeed, and returns its result.
pub(crate) async fn call(run: &Run, tool: &str, name: impl ToString) -> String {
    let outcome = run.call(tool, &order(name)).await.unwrap();
    assert!(outcome.is_success(), "{outcome:?}");
    outcome.into_text()
}
