//! The tools on offer: their names, their defaults and their chains of fallbacks.

mod cache;
mod candidate;
mod defaults;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use resilience_rules::{Effect, Hold};

use self::cache::Cache;
use self::candidate::ChainBuilder;
pub(crate) use self::candidate::{Candidate, Chain};
pub use self::defaults::Defaults;
use crate::arguments::{Definition, Limits, Names};
use crate::id::Id;
use crate::output::Output;
use crate::policy::Waits;
use crate::tool::{AnyPolicy, BuildError, Caller, Policy, Tool};
use crate::write::{MemoryLedger, Queue, Requester, Write};

/// The tools that a model may call. Clones share their breakers, queues, budgets and caches.
#[derive(Clone)]
pub struct Toolbox(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) chains: Vec<Chain>,
    pub(crate) names: Names,
    pub(crate) defaults: Defaults,
    definitions: OnceLock<Vec<Definition>>,
    pub(crate) shared: Arc<Shared>,
}

/// What a toolbox passes on to one that is derived from it, so that deriving forgets no doubt.
pub(crate) struct Shared {
    pub(crate) queue: Queue,
    pub(crate) stale: Cache<Output>,
    /// Servers' waits for calls that have no run to remember them.
    pub(crate) waits: Cache<Waits>,
    pub(crate) bare: Caller,
    pub(crate) anonymous: Caller,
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
        Self::assemble_after(Vec::new(), &tools, defaults, shared)
    }

    /// A toolbox with these tools as well, which shares the state of the others with this one.
    pub(crate) fn extended(&self, tools: &[Tool]) -> Result<Self, BuildError> {
        let Inner { chains, defaults, shared, .. } = &*self.0;
        let (toolbox, problems) =
            Self::assemble_after(chains.clone(), tools, defaults.clone(), Arc::clone(shared));
        BuildError::if_any(problems).map(|()| toolbox)
    }

    /// A toolbox with only the tools whose names are `kept`, which shares their state with this one.
    pub(crate) fn only(&self, kept: impl Fn(&str) -> bool) -> Self {
        let Inner { chains, defaults, shared, .. } = &*self.0;
        let chains = chains.iter().filter(|chain| kept(chain.first.name())).cloned().collect();
        Self::assemble_after(chains, &[], defaults.clone(), Arc::clone(shared)).0
    }

    fn assemble_after(
        mut chains: Vec<Chain>,
        tools: &[Tool],
        defaults: Defaults,
        shared: Arc<Shared>,
    ) -> (Self, Vec<String>) {
        let mut builder = ChainBuilder::new(&defaults);
        chains.extend(tools.iter().map(|tool| builder.chain(tool)));
        let mut problems = builder.problems;
        let (names, mut seen) = (chains.iter().map(|chain| chain.first.name()), HashSet::new());
        let repeated = names.clone().filter(|name| !seen.insert(*name));
        problems.extend(
            repeated.map(|name| {
                format!("two tools are named `{name}`; give one of them another `name`")
            }),
        );
        let names = Names::new(names.map(str::to_owned).collect());
        (
            Self(Arc::new(Inner { chains, names, defaults, definitions: OnceLock::new(), shared })),
            problems,
        )
    }

    /// The tools, in the order in which they were added.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Tool> {
        self.0.chains.iter().map(|chain| &chain.first.tool)
    }

    /// What the model is shown. [`Definition::export`] spells each for a provider.
    pub fn definitions(&self) -> &[Definition] {
        self.0.definitions.get_or_init(|| self.tools().map(Tool::definition).collect())
    }

    /// The tool that a call would reach, or the feedback with which it would be turned away.
    #[doc(hidden)]
    pub fn judge(&self, name: &str, arguments: &str) -> Result<&Tool, String> {
        let resolved = self.0.names.resolve(name, self.limits());
        let called = &self.0.chains[resolved.map_err(|refusal| refusal.feedback)?.0].first;
        let read = called.read(arguments, self.limits()).map_err(|bug| bug.to_string())?;
        read.map(|_| &called.tool).map_err(|refusal| refusal.feedback)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Candidate> {
        Some(&self.0.chains[self.0.names.resolve(name, self.limits()).ok()?.0].first)
    }

    /// Whether a call by this name reaches a tool.
    pub(crate) fn knows(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// Whether a call by this name changes nothing. A call by an unknown name never runs.
    pub(crate) fn only_reads(&self, name: &str) -> bool {
        self.find(name).is_none_or(|tool| tool.effect == Effect::Read)
    }

    /// Whether a call by this name may be repeated at will.
    pub(crate) fn is_harmless(&self, name: &str) -> bool {
        self.find(name).is_none_or(|tool| tool.is_harmless)
    }

    pub(crate) fn holds_nothing(&self, name: &str) -> bool {
        self.find(name).is_some_and(|tool| tool.options.hold == Some(Hold::None))
    }

    /// What two calls have in common exactly if they ask for the same thing. A refused call has none.
    pub(crate) fn fingerprint(&self, name: &str, arguments: &str) -> Option<Id> {
        let tool = self.find(name)?;
        let accepted = tool.read(arguments, self.limits()).ok()?.ok()?;
        Some(Id::of(&[tool.name(), &tool.canonical(&accepted.text)]))
    }

    /// The tool that made `write`, whose `verify` and compensation therefore apply to it.
    pub(crate) fn maker_of(&self, write: &Write) -> Option<&Candidate> {
        let called = self.0.chains.iter().find(|chain| chain.first.name() == write.called);
        called.into_iter().chain(&self.0.chains).find_map(|chain| chain.find(&write.tool))
    }

    /// Forgets the results that a run put in the cache.
    pub(crate) fn void_results(&self, run: &str) {
        self.0.shared.stale.remove_from(Id::of(&[run]));
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.defaults.limits
    }
}

impl Default for Toolbox {
    fn default() -> Self {
        let bare = Caller {
            // Each toolbox is a caller of its own, whose placeholders no other restores.
            owner: Id::random(),
            requester: Requester::default(),
            data: None,
            ledger: Arc::new(MemoryLedger::default()),
            is_anonymous: false,
        };
        let shared = Shared {
            queue: Queue::default(),
            stale: Cache::new(16 << 20),
            waits: Cache::new(1 << 20),
            anonymous: Caller { is_anonymous: true, ..bare.clone() },
            bare,
        };
        Self::assemble(Vec::new(), Defaults::default(), Arc::new(shared)).0
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.tools()).finish()
    }
}
