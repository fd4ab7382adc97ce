use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::cache::Cache;
use super::custom::AnyPolicy;
use super::mount::{Mounted, Mounter};
use super::turns::Turns;
use super::{
    BuildError, Call, Caller, Defaults, Effect, JournalError, MemoryLedger, Outcome, Output,
    Policy, Tool, Verdict,
};
use crate::arguments::{Definition, Names};
use crate::id::Id;
use crate::policy::{CallState, Waits};

/// The tools that a model may call. Clones share their breakers, queues, budgets and caches.
#[derive(Clone)]
pub struct Toolbox(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub(super) tools: Vec<Mounted>,
    pub(super) names: Names,
    pub(super) defaults: Defaults,
    definitions: OnceLock<Vec<Definition>>,
    pub(super) shared: Arc<Shared>,
}

/// What a toolbox passes on to one that is derived from it, so that deriving forgets no doubt.
pub(super) struct Shared {
    pub(super) turns: Turns,
    pub(super) bare_turns: Turns,
    pub(super) bare_ledger: Arc<MemoryLedger>,
    pub(super) stale: Cache<Output>,
    /// Servers' waits for calls that have no run to remember them.
    waits: Cache<Waits>,
    bare: Caller,
    anonymous: Caller,
}

impl Toolbox {
    /// Fails if two tools have one name.
    pub fn new(tools: impl IntoIterator<Item = Tool>) -> Result<Self, BuildError> {
        Self::default().with(tools)
    }

    /// A toolbox with these tools as well. Like the other `with` methods, it starts its breakers afresh.
    pub fn with(self, tools: impl IntoIterator<Item = Tool>) -> Result<Self, BuildError> {
        self.derive(self.tools().cloned().chain(tools).collect(), self.0.defaults.clone())
    }

    /// Fills in the options that the tools do not state.
    pub fn with_defaults(self, defaults: Defaults) -> Result<Self, BuildError> {
        self.derive(self.tools().cloned().collect(), defaults)
    }

    /// Puts your own policy around each attempt of the tools that are now in the toolbox.
    #[must_use]
    pub fn with_policy(self, policy: impl Policy) -> Self {
        let policy: Arc<dyn AnyPolicy> = Arc::new(policy);
        let tools = self.tools().map(|tool| tool.clone().wrapped(&policy)).collect();
        Self::assemble(tools, self.0.defaults.clone(), Arc::clone(&self.0.shared)).0
    }

    fn derive(&self, tools: Vec<Tool>, defaults: Defaults) -> Result<Self, BuildError> {
        let (toolbox, problems) = Self::assemble(tools, defaults, Arc::clone(&self.0.shared));
        BuildError::if_any(problems).map(|()| toolbox)
    }

    fn assemble(tools: Vec<Tool>, defaults: Defaults, shared: Arc<Shared>) -> (Self, Vec<String>) {
        let mut mounter = Mounter::new(&defaults);
        let tools: Vec<_> = tools.into_iter().map(|tool| mounter.mount(tool)).collect();
        let mut problems = mounter.problems;
        let mut seen = HashSet::new();
        let repeated = tools.iter().map(Mounted::name).filter(|name| !seen.insert(*name));
        problems.extend(
            repeated.map(|name| {
                format!("two tools are named `{name}`; give one of them another `name`")
            }),
        );
        let names = Names::new(tools.iter().map(|tool| tool.name().to_owned()).collect());
        (
            Self(Arc::new(Inner { tools, names, defaults, definitions: OnceLock::new(), shared })),
            problems,
        )
    }

    /// The tools, in the order in which they were added.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Tool> {
        self.0.tools.iter().map(|mounted| &mounted.tool)
    }

    /// What the model is shown. [`Definition::export`] spells each for a provider.
    pub fn definitions(&self) -> &[Definition] {
        self.0.definitions.get_or_init(|| self.tools().map(Tool::definition).collect())
    }

    /// Calls a tool outside any run, with the name and the argument text that a model wrote.
    ///
    /// Keys and doubts are then shared by all bare calls of this toolbox, for ten minutes.
    /// Calls on behalf of different users belong in runs.
    pub fn call(&self, name: &str, arguments: &str) -> impl Future<Output = Outcome> + Send {
        self.call_bare(&self.0.shared.bare, name, arguments)
    }

    /// Like [`call`](Self::call), for callers that cannot be told apart: none gets a stored result.
    #[doc(hidden)]
    pub fn call_anonymously(
        &self,
        name: &str,
        arguments: &str,
    ) -> impl Future<Output = Outcome> + Send {
        self.call_bare(&self.0.shared.anonymous, name, arguments)
    }

    async fn call_bare(&self, caller: &Caller, name: &str, arguments: &str) -> Outcome {
        let remembered = &self.0.shared.waits;
        let mut state = CallState::default();
        if !remembered.is_empty()
            && let Some((waits, _)) = remembered.get(Id::of(&[name, arguments]))
        {
            state.waits = waits;
        }
        let outcome = self.perform(&Call::bare(caller, name, arguments), &mut state).await;
        if let Some(wait) = state.waits.longest() {
            remembered.put(Id::of(&[name, arguments]), state.waits, 0, wait, None);
        }
        outcome
    }

    /// Settles the doubt of a bare call, which [`Outcome::doubt`] names.
    pub async fn settle<T: Serialize + 'static>(
        &self,
        doubt: Id,
        verdict: Verdict<T>,
    ) -> Result<(), JournalError> {
        let verdict = verdict.erase().map_err(JournalError::new)?;
        super::settle(&*self.0.shared.bare_ledger, doubt, verdict).await
    }

    /// Whether a call by this name changes nothing. One by an unknown name does not.
    pub(crate) fn only_reads(&self, name: &str) -> bool {
        let found = self.0.names.resolve(name, &self.0.defaults.limits);
        !found.is_ok_and(|(index, _)| self.0.tools[index].effect != Effect::Read)
    }

    /// Whether a doubt of this tool is that of a search or the like, which holds nothing back.
    pub(crate) fn is_presumed_harmless(&self, name: &str) -> bool {
        self.0.tools.iter().any(|tool| tool.name() == name && tool.is_presumed_harmless())
    }

    /// Forgets the results that a run put in the cache.
    pub(crate) fn void_results(&self, run: &str) {
        self.0.shared.stale.remove_from(Id::of(&[run]));
    }

    pub(crate) fn limits(&self) -> &crate::arguments::Limits {
        &self.0.defaults.limits
    }
}

impl Default for Toolbox {
    fn default() -> Self {
        let bare_ledger = Arc::new(MemoryLedger::default());
        let bare = Caller::bare(bare_ledger.clone());
        let anonymous = Caller { is_anonymous: true, ..bare.clone() };
        let shared = Shared {
            turns: Turns::default(),
            bare_turns: Turns::default(),
            bare_ledger,
            stale: Cache::new(16 << 20),
            waits: Cache::new(1 << 20),
            bare,
            anonymous,
        };
        Self::assemble(Vec::new(), Defaults::default(), Arc::new(shared)).0
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.tools()).finish()
    }
}
