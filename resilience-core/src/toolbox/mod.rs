//! The tools on offer: their names, their defaults, their chains of fallbacks and their search.

mod cache;
mod candidate;
mod defaults;
mod deferral;
mod routes;
mod search;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use resilience_rules::{Effect, Hold};

use self::cache::Cache;
use self::candidate::ChainBuilder;
pub(crate) use self::candidate::{Candidate, Chain};
pub use self::defaults::Defaults;
use self::deferral::Deferral;
pub(crate) use self::routes::Routes;
pub use self::search::Embedder;
use self::search::Finder;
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
    finder: Finder,
    /// Present if an agent offers a search in place of its tools.
    pub(crate) deferral: Option<Deferral>,
    pub(crate) shared: Arc<Shared>,
}

impl Inner {
    fn new(chains: Vec<Chain>, finder: Finder, defaults: Defaults, shared: Arc<Shared>) -> Self {
        let names = Names::new(chains.iter().map(|chain| chain.first.name().to_owned()).collect());
        Self {
            chains,
            names,
            defaults,
            definitions: OnceLock::new(),
            finder,
            deferral: None,
            shared,
        }
    }

    /// Other tools, with these defaults and this shared state.
    fn with(&self, chains: Vec<Chain>, finder: Finder) -> Self {
        Self::new(chains, finder, self.defaults.clone(), Arc::clone(&self.shared))
    }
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
        self.assemble(tools, self.0.defaults.clone()).0
    }

    fn derive(&self, tools: Vec<Tool>, defaults: Defaults) -> Result<Self, BuildError> {
        let (toolbox, problems) = self.assemble(tools, defaults);
        BuildError::if_any(problems).map(|()| toolbox)
    }

    fn assemble(&self, tools: Vec<Tool>, defaults: Defaults) -> (Self, Vec<String>) {
        let (chains, problems) = Self::chains_after(Vec::new(), &tools, &defaults);
        let (finder, shared) = (self.0.finder.of(tools), Arc::clone(&self.0.shared));
        (Self(Arc::new(Inner::new(chains, finder, defaults, shared))), problems)
    }

    /// A toolbox with these tools as well, which shares the state of the others with this one.
    pub(crate) fn extended(&self, tools: &[Tool]) -> Result<Self, BuildError> {
        let finder = self.0.finder.of(self.tools().chain(tools).cloned().collect());
        Ok(Self(Arc::new(self.0.with(self.chains_with(tools)?, finder))))
    }

    /// A toolbox with only the tools whose names are `kept`, which shares their state with this one.
    pub(crate) fn only(&self, kept: &dyn Fn(&str) -> bool) -> Self {
        let Inner { chains, finder, deferral, .. } = &*self.0;
        if let Some(deferral) = deferral {
            return deferral.over(deferral.searched.only(kept));
        }
        let positions = (0..chains.len()).filter(|position| kept(chains[*position].first.name()));
        let chains = positions.clone().map(|position| chains[position].clone()).collect();
        Self(Arc::new(self.0.with(chains, finder.among(positions))))
    }

    fn chains_with(&self, tools: &[Tool]) -> Result<Vec<Chain>, BuildError> {
        let (chains, problems) = Self::chains_after(self.0.chains.clone(), tools, &self.0.defaults);
        BuildError::if_any(problems).map(|()| chains)
    }

    fn chains_after(
        mut chains: Vec<Chain>,
        tools: &[Tool],
        defaults: &Defaults,
    ) -> (Vec<Chain>, Vec<String>) {
        let mut builder = ChainBuilder::new(defaults);
        chains.extend(tools.iter().map(|tool| builder.chain(tool)));
        let (mut problems, mut seen) = (builder.problems, HashSet::new());
        let repeated =
            chains.iter().map(|chain| chain.first.name()).filter(|name| !seen.insert(*name));
        problems.extend(
            repeated.map(|name| {
                format!("two tools are named `{name}`; give one of them another `name`")
            }),
        );
        (chains, problems)
    }

    /// The tools that the application gave, without those of a search.
    pub(crate) fn given(&self) -> &Self {
        self.0.deferral.as_ref().map_or(self, |deferral| &deferral.searched)
    }

    /// A name for a built-in tool that reaches none of these, in any spelling.
    pub(crate) fn free_name(&self, usual: &str) -> String {
        let numbered = (2..self.tools().len() + 2).map(|number| format!("{usual}_{number}"));
        let mut names = [usual.to_owned()].into_iter().chain(numbered);
        names.find(|name| !self.knows(name)).unwrap_or_else(|| format!("resilience_{usual}"))
    }

    /// The tools, in the order in which they were added.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Tool> {
        self.0.chains.iter().map(|chain| &chain.first.tool)
    }

    /// What the model is shown. [`Definition::export`] spells each for a provider.
    pub fn definitions(&self) -> &[Definition] {
        let is_offered =
            |tool: &&Tool| self.0.deferral.as_ref().is_none_or(|it| it.offers(tool.name()));
        self.0
            .definitions
            .get_or_init(|| self.tools().filter(is_offered).map(Tool::definition).collect())
    }

    /// The tool that a call would reach, or the feedback with which it would be turned away.
    #[doc(hidden)]
    pub fn judge(&self, name: &str, arguments: &str) -> Result<&Tool, String> {
        let called = self.find(name).ok_or_else(|| self.refuse_name(name).feedback)?;
        let read = called.read(arguments, self.limits()).map_err(|bug| bug.to_string())?;
        read.map(|_| &called.tool).map_err(|refusal| refusal.feedback)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Candidate> {
        Some(&self.0.chains[self.0.names.find(name)?.0].first)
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
        Self(Arc::new(Inner::new(
            Vec::new(),
            Finder::default(),
            Defaults::default(),
            shared.into(),
        )))
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.tools()).finish()
    }
}
