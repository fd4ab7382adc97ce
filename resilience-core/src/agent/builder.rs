use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::chat::Stories;
use super::limits::{RunLimits, limit_setters};
use super::output::Reader;
use super::task::{LastResort, Settings};
use super::team::{Member, enlist};
use super::{Agent, Guardrail, Stopped};
use crate::journal::Journal;
use crate::model::{AnyModel, Chain, Model, ModelSettings, Price};
use crate::run::{Runner, Worker};
use crate::secrets::scrub_secrets;
use crate::time::ends;
use crate::tool::{Backoff, BuildError, Routing};
use crate::toolbox::Toolbox;

/// Sets up an [`Agent`].
#[must_use]
pub struct AgentBuilder<T = String> {
    parts: Parts,
    reader: Result<Reader<T>, String>,
    last_resort: Option<LastResort<T>>,
}

/// All that does not depend on the output type.
struct Parts {
    name: Option<String>,
    /// The agent's own model, and then its fallbacks.
    models: Vec<Arc<dyn AnyModel>>,
    alternatives: Vec<Arc<dyn AnyModel>>,
    settings: ModelSettings,
    tools: Toolbox,
    sub_agents: Vec<Member>,
    searches_tools: bool,
    always_offered: BTreeSet<String>,
    system: Option<String>,
    journal: Option<Journal>,
    limits: RunLimits,
    needs_images: bool,
    input_guardrails: Vec<Guardrail>,
    output_guardrails: Vec<Guardrail>,
}

impl AgentBuilder {
    pub(super) fn new(model: impl Model) -> Self {
        let parts = Parts {
            name: None,
            models: vec![Arc::new(model)],
            alternatives: Vec::new(),
            settings: ModelSettings::default(),
            tools: Toolbox::default(),
            sub_agents: Vec::new(),
            searches_tools: false,
            always_offered: BTreeSet::new(),
            system: None,
            journal: None,
            limits: RunLimits::default(),
            needs_images: false,
            input_guardrails: Vec::new(),
            output_guardrails: Vec::new(),
        };
        Self { parts, reader: Ok(Reader::Text(|text| text)), last_resort: None }
    }

    /// Asks for a final answer of type `T`. It is validated and repaired like a tool's arguments,
    /// and asked for again, up to three times, if it does not fit.
    pub fn output<T: DeserializeOwned + JsonSchema>(self) -> AgentBuilder<T> {
        let reader = match self.last_resort {
            None => Reader::json(),
            Some(_) => {
                Err("state `output` before `last_resort`, which has to give that type".to_owned())
            }
        };
        AgentBuilder { parts: self.parts, reader, last_resort: None }
    }
}

impl<T> AgentBuilder<T> {
    /// Adds a model that takes over when those before it have failed.
    pub fn fallback(mut self, model: impl Model) -> Self {
        self.parts.models.push(Arc::new(model));
        self
    }

    /// Adds a model that only answers the tasks which [choose](super::Task::model) it by its name.
    pub fn alternative(mut self, model: impl Model) -> Self {
        self.parts.alternatives.push(Arc::new(model));
        self
    }

    /// What spans call the agent, and what marks its runs in the journal. Only an agent of this name
    /// resumes or [recovers](Agent::recover) them, however its prompt and its tools have changed.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.parts.name = Some(name.into());
        self
    }

    /// The tools on offer.
    pub fn tools(mut self, tools: Toolbox) -> Self {
        self.parts.tools = tools;
        self
    }

    /// Offers a search in place of the tools and sub-agents, for an agent that has many. The model
    /// reads the definitions of only those that it finds, and the cached prefix of its requests holds.
    pub fn tool_search(mut self) -> Self {
        self.parts.searches_tools = true;
        self
    }

    /// The tools and sub-agents that are on offer beside the [search](Self::tool_search).
    pub fn always_offer(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.parts.always_offered.extend(names.into_iter().map(|name| name.as_ref().to_owned()));
        self
    }

    /// Offers another agent as the tool `name`. It gets a task in words, and its answer is the result.
    ///
    /// It works within this agent's run, so its tokens, calls, approvals, doubts and writes are that
    /// run's. Its own journal is not used. Sub-agents can be nested four deep.
    pub fn sub_agent<U: Serialize + 'static>(
        mut self,
        name: impl Into<String>,
        description: impl Into<String>,
        agent: Agent<U>,
    ) -> Self {
        self.parts.sub_agents.push(Member::new(name.into(), description.into(), agent));
        self
    }

    /// The system prompt.
    pub fn system(mut self, prompt: impl AsRef<str>) -> Self {
        self.parts.system = Some(scrub_secrets(prompt.as_ref()).into_owned());
        self
    }

    /// Where its runs are kept. The default is memory.
    pub fn journal(mut self, journal: Journal) -> Self {
        self.parts.journal = Some(journal);
        self
    }

    /// States that prompts will have images, so that [`build`](Self::build) refuses a model that cannot read them.
    pub fn images(mut self) -> Self {
        self.parts.needs_images = true;
        self
    }

    /// How many more attempts each model gets after the first: 3 by default.
    pub fn retry(mut self, retries: u32) -> Self {
        self.parts.settings.retry = retries;
        self
    }

    /// The pauses between a model's attempts.
    pub fn backoff(mut self, backoff: Backoff) -> Self {
        self.parts.settings.backoff = Some(backoff);
        self
    }

    /// The limit of one model attempt: ten minutes by default, and none with `None`.
    pub fn timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        (self.parts.settings.timeout, self.parts.settings.min_timeout) = (timeout.into(), None);
        self
    }

    /// Lets the limit of one model attempt follow that model's latencies. `..` keeps it between
    /// 30 s and ten minutes. A stream only has to begin within it.
    pub fn auto_timeout(mut self, bounds: impl RangeBounds<Duration>) -> Self {
        self.parts.settings.adapt_timeout(ends(&bounds));
        self
    }

    /// Sends a second request for a reply that has taken this long, and takes the first answer.
    ///
    /// The provider may bill both, and the usage counts only the winner. A stream is never hedged.
    pub fn hedge(mut self, delay: Duration) -> Self {
        (self.parts.settings.hedge, self.parts.settings.auto_hedge) = (Some(delay), false);
        self
    }

    /// Like [`hedge`](Self::hedge), for the replies that are among a model's slowest, and for at
    /// most one in ten.
    pub fn auto_hedge(mut self) -> Self {
        (self.parts.settings.hedge, self.parts.settings.auto_hedge) = (None, true);
        self
    }

    /// Lets each run begin on the agent's model or on one of its fallbacks, whichever does best.
    /// The run then stays there, unless that model fails.
    pub fn route(mut self, routing: Routing) -> Self {
        self.parts.settings.route = Some(routing);
        self
    }

    /// How many requests each model may have under way. The others queue, fairly among scopes.
    pub fn concurrency(mut self, requests: u32) -> Self {
        self.parts.settings.concurrency = Some(requests);
        self
    }

    /// Finds how many requests each model can take at once, up to any [`concurrency`](Self::concurrency).
    pub fn auto_concurrency(mut self) -> Self {
        self.parts.settings.auto_concurrency = true;
        self
    }

    /// How long a stream may take to begin: two minutes by default.
    pub fn first_token_timeout(mut self, timeout: Duration) -> Self {
        self.parts.settings.first_token = timeout;
        self
    }

    /// How long a stream may then be silent: one minute by default.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.parts.settings.idle = timeout;
        self
    }

    /// How long new runs avoid a model that has failed two runs, before one probes it: 30 s by default.
    pub fn cooldown(mut self, cooldown: Duration) -> Self {
        self.parts.settings.cooldown = cooldown;
        self
    }

    /// Has `model` summarise the messages that no longer fit the context. Without it they are only left out.
    pub fn summarise_with(mut self, model: impl Model) -> Self {
        self.parts.settings.summariser = Some(Arc::new(model));
        self
    }

    /// What the model of this name costs, for budgets and for [`Usage::cost`](crate::model::Usage::cost).
    pub fn price(mut self, model: impl Into<String>, price: Price) -> Self {
        self.parts.settings.prices.insert(model.into(), price);
        self
    }

    limit_setters!();

    fn limits(&mut self) -> &mut RunLimits {
        &mut self.parts.limits
    }

    /// Adds a condition on the prompt, checked before any model sees it.
    pub fn input_guardrail(mut self, guardrail: Guardrail) -> Self {
        self.parts.input_guardrails.push(guardrail);
        self
    }

    /// Adds a condition on the final answer and on the text beside a call, checked before the caller sees it.
    pub fn output_guardrail(mut self, guardrail: Guardrail) -> Self {
        self.parts.output_guardrails.push(guardrail);
        self
    }

    /// The answer to give, marked as degraded, when every model is down or a limit is reached.
    /// The run can still be resumed.
    pub fn last_resort(mut self, answer: impl Fn(&Stopped) -> T + Send + Sync + 'static) -> Self {
        self.last_resort = Some(Box::new(answer));
        self
    }

    /// Fails if a model lacks what the agent needs, or a setting makes no sense.
    pub fn build(self) -> Result<Agent<T>, BuildError> {
        let Self { parts, reader, last_resort } = self;
        let reader = reader.map_err(BuildError::new)?;
        let output = reader.definition();
        BuildError::if_any(parts.problems(output.is_some()))?;

        let (models, choices) = parts.chains();
        let mut guards = Vec::new();
        let mut install = |guardrails: Vec<Guardrail>| {
            guardrails.into_iter().map(|guardrail| guardrail.install(&mut guards)).collect()
        };
        let mut settings = Settings {
            limits: parts.limits,
            input_guardrails: install(parts.input_guardrails),
            output_guardrails: install(parts.output_guardrails),
            sub_agents: BTreeMap::new(),
            reader,
            last_resort,
            stories: Stories::default(),
        };
        let mut worker = Worker {
            name: parts.name,
            tools: parts.tools,
            models: Some(models),
            choices,
            output,
            guards,
            ..Worker::default()
        };
        let system = worker.instructions(&parts.system.unwrap_or_default());
        worker.system = Some(system).filter(|system| !system.is_empty());
        settings.sub_agents = enlist(&mut worker, parts.sub_agents)?;
        if parts.searches_tools {
            worker.tools = worker.tools.deferring(parts.always_offered)?;
        }
        BuildError::if_any(settings.limits.problems(&worker))?;
        let runner = Runner::of(worker, parts.journal.unwrap_or_default());
        Ok(Agent { runner, settings: Arc::new(settings) })
    }
}

impl Parts {
    /// The agent's own chain, and for each model the chain in which it comes before the fallbacks.
    fn chains(&self) -> (Arc<Chain>, BTreeMap<String, Arc<Chain>>) {
        let chain = |first: &Arc<dyn AnyModel>, route| {
            let fallbacks = self.models.iter().skip(1).filter(|other| !Arc::ptr_eq(other, first));
            let models = [first].into_iter().chain(fallbacks).cloned().collect();
            Arc::new(Chain::new(models, ModelSettings { route, ..self.settings.clone() }))
        };
        let own = chain(&self.models[0], self.settings.route);
        // A task that chooses a model is not routed.
        let chosen = match self.settings.route {
            Some(_) => chain(&self.models[0], None),
            None => Arc::clone(&own),
        };
        let mut choices = BTreeMap::from([(self.models[0].name().to_owned(), chosen)]);
        for model in self.alternatives.iter().chain(&self.models) {
            choices.entry(model.name().to_owned()).or_insert_with(|| chain(model, None));
        }
        (own, choices)
    }

    fn problems(&self, is_typed: bool) -> Vec<String> {
        let mut problems = Vec::new();
        let mut names = HashSet::from([self.models[0].name()]);
        let repeated = self.alternatives.iter().filter(|model| !names.insert(model.name()));
        problems.extend(repeated.map(|model| {
            format!("two models are named `{}`, so a task cannot choose one", model.name())
        }));
        for model in self.models.iter().chain(&self.alternatives) {
            let has = model.capabilities();
            let lacks = [
                (self.tools.tools().len() + self.sub_agents.len() > 0 && !has.tools, "call tools"),
                (self.needs_images && !has.images, "read images"),
                (is_typed && !has.structured_output, "give structured output"),
            ];
            let lacks = lacks.into_iter().filter(|(lacks, _)| *lacks);
            problems.extend(lacks.map(|(_, what)| {
                format!("the model `{}` cannot {what}, which this agent needs", model.name())
            }));
        }
        for (name, price) in &self.settings.prices {
            let mut models =
                self.models.iter().chain(&self.alternatives).chain(&self.settings.summariser);
            if models.all(|model| model.name() != name) {
                problems.push(format!("`price` names `{name}`, which is no model of this agent"));
            } else if !price.is_valid() {
                problems.push(format!("the prices of `{name}` must be finite, and not negative"));
            }
        }
        let ModelSettings { timeout, hedge, first_token, idle, backoff, .. } = self.settings;
        let times = [
            ("timeout", timeout),
            ("first_token_timeout", Some(first_token)),
            ("idle_timeout", Some(idle)),
            ("hedge", hedge),
            ("time_limit", self.limits.time),
        ];
        let zero = times.into_iter().filter(|(_, time)| *time == Some(Duration::ZERO));
        problems.extend(zero.map(|(name, _)| format!("`{name}` must be longer than zero")));
        if timeout.is_some_and(|max| Some(max) < self.settings.min_timeout) {
            problems.push("the upper bound of `auto_timeout` is below its lower".to_owned());
        }
        if self.settings.route.is_some() && self.models.len() < 2 {
            problems.push("`route` does nothing alone; add a `fallback`, or remove it".to_owned());
        }
        if self.settings.concurrency == Some(0) {
            problems.push("a `concurrency` of 0 lets no request run; use 1 or more".to_owned());
        }
        if backoff.is_some_and(|backoff| backoff.cap < backoff.start) {
            problems.push("the `cap` of `backoff` is below its `start`".to_owned());
        }
        problems
    }
}

impl<T> fmt::Debug for AgentBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("tools", &self.parts.tools).finish_non_exhaustive()
    }
}
