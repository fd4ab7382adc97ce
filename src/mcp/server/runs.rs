//! Which run a client's call goes into.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use super::catalog::Catalog;
use crate::journal::RunStatus;
use crate::{Id, Journal, Outcome, Run, Runner, Stop};

/// How long the requests of a named caller without a session count as one conversation.
const CONVERSATION_LIFETIME: Duration = Duration::from_secs(3600);

/// How many calls of one named caller may await approval. Beyond that the oldest lapse.
const MAX_AWAITING: usize = 256;

const APPROVAL_RUN: &str = "mcp-";

/// A run that ends when it is dropped, so that the journal may prune it.
pub(super) struct OpenRun {
    run: Option<Run>,
    /// Dropped once the end is recorded.
    closing: Option<mpsc::Sender<()>>,
}

impl OpenRun {
    pub(super) async fn call(&self, name: &str, arguments: &str) -> Result<Outcome, Stop> {
        // A run holds many tasks, and its client was told that their writes are done.
        // So one call's `on_error = fail` must not roll them back.
        self.run.as_ref().ok_or(Stop::Closed)?.call_alone(name, arguments).await
    }
}

impl Drop for OpenRun {
    fn drop(&mut self) {
        if let (Some(run), Ok(runtime)) = (self.run.take(), Handle::try_current()) {
            let closing = self.closing.take();
            runtime.spawn(async move {
                if let Err(stop) = run.finish().await
                    && !matches!(stop, Stop::RolledBack(_))
                {
                    tracing::warn!(target: "resilience", "the end of a session was not recorded: {stop}");
                }
                drop(closing);
            });
        }
    }
}

/// The calls of one session, or of one named caller without a session.
pub(super) struct Conversation {
    id: Id,
    journal: Journal,
    current: Mutex<Option<Current>>,
    /// Its runs so far, oldest first, if it can be rolled back. A finished run cannot.
    undoable: Option<Mutex<Vec<Arc<OpenRun>>>>,
    closing: Option<mpsc::Sender<()>>,
}

/// A run has one toolbox and one scope, so a change of either starts the next.
struct Current {
    catalog: Weak<Catalog>,
    caller: Option<String>,
    run: Arc<OpenRun>,
}

impl Conversation {
    /// The receiver of `closing` hears when all its runs have ended.
    pub(super) fn new(journal: Journal, closing: Option<mpsc::Sender<()>>) -> Self {
        Self { id: Id::random(), journal, current: Mutex::default(), undoable: None, closing }
    }

    pub(super) fn undoable(self, is_undoable: bool) -> Self {
        Self { undoable: is_undoable.then(Mutex::default), ..self }
    }

    /// Undoes its writes, last first, and says how that went. Its next call starts afresh.
    pub(super) async fn roll_back(&self) -> Option<String> {
        let mut current = self.current.lock().await;
        let runs = std::mem::take(&mut *self.undoable.as_ref()?.lock().await);
        *current = None;
        let mut reports = Vec::new();
        for run in runs.iter().rev().filter_map(|open| open.run.as_ref()) {
            reports.push(match run.rollback().await {
                Ok(report) => report.to_string(),
                Err(stop) => format!("some writes were not undone: {stop}"),
            });
        }
        Some(format!("This session was rolled back: {}.", reports.join("; ")))
    }

    async fn keep(&self, run: &Arc<OpenRun>) {
        if let Some(undoable) = &self.undoable {
            undoable.lock().await.push(Arc::clone(run));
        }
    }

    pub(super) async fn call(
        &self,
        catalog: &Arc<Catalog>,
        caller: Option<&str>,
        (name, arguments): (&str, &str),
    ) -> Result<Outcome, Stop> {
        let run = {
            let mut current = self.current.lock().await;
            let fits = |current: &&Current| {
                current.catalog.as_ptr() == Arc::as_ptr(catalog)
                    && current.caller.as_deref() == caller
            };
            match current.as_ref().filter(fits) {
                Some(current) => Arc::clone(&current.run),
                None => {
                    let run = Arc::new(self.open(catalog, caller, None).await?);
                    self.keep(&run).await;
                    let (catalog, caller) = (Arc::downgrade(catalog), caller.map(str::to_owned));
                    Arc::clone(&current.insert(Current { catalog, caller, run }).run)
                }
            }
        };
        let ended = run.call(name, arguments).await;
        // A run that has lost its lease would fail every later call.
        if matches!(ended, Err(Stop::Journal(_) | Stop::Busy | Stop::Closed)) {
            self.current.lock().await.take_if(|current| Arc::ptr_eq(&current.run, &run));
        }
        ended
    }

    /// Makes a call that may need approval in a run of its own. While that waits, nobody holds it,
    /// so the same call of the same `caller` takes it up from any session and any process.
    pub(super) async fn call_apart(
        &self,
        catalog: &Catalog,
        caller: &str,
        (name, arguments): (&str, &str),
    ) -> Result<Outcome, Stop> {
        let mut sorted: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
        sorted.sort_all_objects();
        let call = Id::of(&[name, &sorted.to_string()]).to_string();
        let stem = format!("{APPROVAL_RUN}{call:.12}-");

        let mut awaiting = self.journal.runs().scope(caller).status(RunStatus::Suspended).await?;
        awaiting.retain(|run| run.id.starts_with(APPROVAL_RUN));
        let known = awaiting.iter().find(|run| run.id.starts_with(&stem));
        if known.is_none() && awaiting.len() >= MAX_AWAITING {
            _ = self.journal.close(&awaiting[0].id).await;
        }
        let id = known.map_or_else(|| format!("{stem}{}", Id::random()), |run| run.id.clone());

        let mut open = self.open(catalog, Some(caller), Some(id)).await?;
        let ended = open.call(name, arguments).await;
        if let Some(run) = open.run.take_if(|_| matches!(ended, Err(Stop::Approval(_)))) {
            run.suspend().await?;
        } else if self.undoable.is_some() {
            // Later writes go into a later run, so that they are undone first.
            *self.current.lock().await = None;
            self.keep(&Arc::new(open)).await;
        }
        ended
    }

    async fn open(
        &self,
        catalog: &Catalog,
        caller: Option<&str>,
        id: Option<String>,
    ) -> Result<OpenRun, Stop> {
        let runner = Runner::new(catalog.tools.clone()).with_journal(self.journal.clone());
        let thread = caller.into_iter().fold(self.id, Id::and);
        let run = runner.start_in(thread, id, caller.map(str::to_owned)).await?;
        Ok(OpenRun { run: Some(run), closing: self.closing.clone() })
    }
}

/// The conversations of the named callers that have no session. The journal has their keys and
/// doubts, so ending one loses neither.
#[derive(Default)]
pub(super) struct Sessionless(Arc<Mutex<HashMap<String, Timed>>>);

/// A conversation, and the task that ends it.
type Timed = (Arc<Conversation>, JoinSet<()>);

impl Sessionless {
    /// Beyond `most` callers, a request is a conversation of its own.
    pub(super) async fn of(
        &self,
        caller: &str,
        journal: &Journal,
        most: usize,
    ) -> Arc<Conversation> {
        let mut open = self.0.lock().await;
        if let Some((conversation, _)) = open.get(caller) {
            return Arc::clone(conversation);
        }
        let conversation = Arc::new(Conversation::new(journal.clone(), None));
        if open.len() < most {
            let (all, name, mut timer) =
                (Arc::downgrade(&self.0), caller.to_owned(), JoinSet::new());
            timer.spawn(async move {
                tokio::time::sleep(CONVERSATION_LIFETIME).await;
                if let Some(all) = all.upgrade() {
                    all.lock().await.remove(&name);
                }
            });
            open.insert(caller.to_owned(), (Arc::clone(&conversation), timer));
        }
        conversation
    }
}
