//! A tool inside a toolbox, with the state of its policies.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use resilience_rules::Options;
use serde_json::value::RawValue;

use super::function::Bound;
use super::spec::Spec;
use super::{Backoff, Caller, Defaults, Effect, Hold, Tool};
use crate::arguments::{Accepted, Limits, Refusal};
use crate::error::ToolError;
use crate::id::Id;
use crate::policy::{Breaker, Budget, DEFAULT_TIMEOUT, Policies, Retry, Throttle, contain_call};

/// How often `verify`, and a compensation that was refused, are tried again.
const UPKEEP_RETRIES: u32 = 3;

pub(super) struct Mounted {
    pub(super) tool: Tool,
    /// The stated options with the toolbox's defaults filled in.
    pub(super) options: Options,
    pub(super) effect: Effect,
    pub(super) policies: Arc<Policies>,
    pub(super) fallbacks: Vec<Mounted>,
    /// Whether a call outside a run needs the ledger.
    tracked_when_bare: bool,
    upkeep_backoff: Option<Backoff>,
    /// Whether a call starts at once, and leaves nothing behind but perhaps a doubt.
    pub(super) can_go_solo: bool,
    pub(super) key_is_optional: bool,
}

/// Mounts the tools of one toolbox, so that those which should share state do.
pub(super) struct Mounter<'a> {
    defaults: &'a Defaults,
    policies: HashMap<(String, TypeId), (String, Arc<Policies>)>,
    breakers: HashMap<String, Arc<Breaker>>,
    pub(super) problems: Vec<String>,
}

impl<'a> Mounter<'a> {
    pub(super) fn new(defaults: &'a Defaults) -> Self {
        Self { defaults, policies: HashMap::new(), breakers: HashMap::new(), problems: Vec::new() }
    }

    pub(super) fn mount(&mut self, tool: Tool) -> Mounted {
        let spec = &*tool.0;
        let options = self.defaults.fill(&spec.options);
        let name = &options.name;
        self.problems.extend(
            options.check().iter().map(|found| format!("tool `{name}`: {}", found.message)),
        );

        // A tool that is on offer and is a fallback too is one service, with one breaker and one queue.
        let identity = (name.clone(), spec.function.code);
        let settings = format!("{options:?}");
        let policies = match self.policies.get(&identity) {
            Some((known, policies)) if *known == settings => Arc::clone(policies),
            _ => Arc::new(self.policies_for(&options)),
        };
        self.policies.insert(identity, (settings, Arc::clone(&policies)));

        let fallbacks: Vec<_> =
            spec.fallbacks.iter().map(|fallback| self.mount(fallback.clone())).collect();
        let effect = options.effect();
        let sees_its_key = spec.function.wants_context
            || spec.hooks.any_takes_context()
            || !spec.policies.is_empty();
        let tracked_when_bare = effect == Effect::Write
            || !options.key.is_empty()
            || (effect == Effect::Idempotent && (sees_its_key || !fallbacks.is_empty()));
        let Options { key, verify, before, correct, fallback, approval, .. } = &options;
        let can_go_solo = key.is_empty()
            && !(*verify || *before || *correct || *fallback || *approval)
            && policies.throttle.is_none();
        let required = spec.parameters.schema()["required"].as_array();
        let key_is_optional =
            !key.iter().any(|name| required.is_some_and(|all| all.iter().any(|one| one == name)));
        let upkeep_backoff = options.backoff.or(self.defaults.backoff);
        Mounted {
            tool,
            upkeep_backoff,
            options,
            effect,
            policies,
            fallbacks,
            tracked_when_bare,
            can_go_solo,
            key_is_optional,
        }
    }

    fn policies_for(&mut self, options: &Options) -> Policies {
        let retries = options.retry.unwrap_or(0);
        Policies {
            retry: Retry { retries, on: options.retry_on.clone(), backoff: options.backoff },
            budget: self.defaults.retry_budget.then(|| Budget::new(retries)),
            timeout: options.timeout.unwrap_or(Some(DEFAULT_TIMEOUT)),
            hedge: options.hedge,
            slow: options.slow,
            breaker: self.breaker_for(options),
            throttle: Throttle::new(options.concurrency, options.rate_limit, self.defaults.queue),
        }
    }

    fn breaker_for(&mut self, options: &Options) -> Option<Arc<Breaker>> {
        let settings = options.breaker.as_ref()?;
        let new = |name| Arc::new(Breaker::new(name, settings.clone()));
        let Some(name) = &settings.shared else { return Some(new(&options.name)) };
        let breaker = self.breakers.entry(name.clone()).or_insert_with(|| new(name));
        if breaker.options != *settings {
            self.problems.push(format!(
                "tool `{}`: another tool gives the breaker `{name}` other settings",
                options.name
            ));
        }
        Some(Arc::clone(breaker))
    }
}

impl Mounted {
    pub(super) fn name(&self) -> &str {
        &self.options.name
    }

    pub(super) fn spec(&self) -> &Spec {
        &self.tool.0
    }

    /// This tool or one of its fallbacks.
    pub(super) fn member(&self, name: &str) -> Option<&Self> {
        if self.name() == name {
            Some(self)
        } else {
            self.fallbacks.iter().find_map(|tool| tool.member(name))
        }
    }

    pub(super) fn is_tracked(&self, caller: &Caller) -> bool {
        self.tracked_when_bare || (caller.run.is_some() && self.effect != Effect::Read)
    }

    pub(super) fn has_alternatives(&self) -> bool {
        self.options.correct || !self.fallbacks.is_empty()
    }

    /// Whether it is idempotent only because it asks for `retry`, with nothing to suggest that it writes:
    /// it cannot even send an idempotency key.
    pub(super) fn is_presumed_harmless(&self) -> bool {
        let Options { effect, key, verify, compensate, .. } = &self.spec().options;
        self.effect == Effect::Idempotent
            && effect.is_none()
            && key.is_empty()
            && !(*verify || *compensate || self.spec().function.wants_context)
            && self.spec().policies.is_empty()
    }

    pub(super) fn falls_back_on(&self, error: &ToolError) -> bool {
        let signal = error.signal();
        self.options
            .fallback_on
            .as_ref()
            .map_or(signal.falls_back(), |signals| signals.contains(&signal))
    }

    /// Validates and parses arguments. The outer error is a panic in a user's `Deserialize`.
    pub(super) fn read<'a>(
        &'a self,
        arguments: &'a str,
        limits: &Limits,
    ) -> Result<Result<Accepted<'a, Bound<'a>>, Refusal>, ToolError> {
        let Spec { parameters, function, .. } = self.spec();
        let repair = self.options.repair.unwrap_or(true);
        let name = Some(self.options.name.as_str());
        contain_call(|| {
            parameters.read_call(name, arguments, limits, repair, |input| function.bind(input))
        })
    }

    pub(super) fn canonical(&self, arguments: &str) -> String {
        self.spec().parameters.canonical(arguments)
    }

    /// What a call with these canonical arguments has to own before it may run.
    pub(super) fn hold(&self, caller: &Caller, canonical: &str) -> Hold {
        let tool = caller.owner.and(self.name());
        let fields: HashMap<String, &RawValue> = if self.options.key.is_empty() {
            HashMap::new()
        } else {
            serde_json::from_str(canonical).unwrap_or_default()
        };
        // An optional key that was left out identifies nothing. One with a default still does.
        let schema = self.spec().parameters.schema();
        let is_given = |name: &String| {
            fields.contains_key(name) || !schema["properties"][name]["default"].is_null()
        };
        if self.options.key.iter().any(is_given) {
            let values = self
                .options
                .key
                .iter()
                .map(|name| fields.get(name).map_or("", |value| value.get()));
            return Hold { id: values.fold(tool.and("key"), Id::and), is_key: true };
        }
        self.hold_on_tool(caller).unwrap_or_else(|| Hold::on_call(tool, canonical))
    }

    /// Models reword their calls, so in a run a stated write is held back whatever its arguments.
    pub(super) fn hold_on_tool(&self, caller: &Caller) -> Option<Hold> {
        let applies = caller.run.is_some() && self.spec().options.effect == Some(Effect::Write);
        applies.then(|| Hold { id: caller.owner.and(self.name()), is_key: false })
    }

    /// How long a write that was cut off may still land.
    pub(super) fn settling_time(&self) -> Duration {
        self.options.settle.or(self.policies.timeout).unwrap_or(DEFAULT_TIMEOUT)
    }

    /// The policies of `verify` and compensations, which no budget, breaker or queue may starve.
    pub(super) fn upkeep(&self) -> Policies {
        Policies {
            retry: Retry {
                retries: self.policies.retry.retries.max(UPKEEP_RETRIES),
                on: None,
                backoff: self.upkeep_backoff,
            },
            timeout: self.policies.timeout.or(Some(DEFAULT_TIMEOUT)),
            ..Policies::default()
        }
    }
}
