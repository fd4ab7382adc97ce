//! A tool inside a toolbox: its chain of candidates, each with the state of its policies.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use resilience_rules::{Backoff, Effect, Hold, Options};

use super::defaults::Defaults;
use super::routes::Routes;
use crate::arguments::{Accepted, Limits, Refusal};
use crate::error::{Ending, ToolError};
use crate::policy::{
    Breaker, Budget, DEFAULT_TIMEOUT, Policies, Retry, Router, Throttle, contain_call,
};
use crate::tool::{Bound, Spec, Tool};

/// How often `verify`, and a compensation that was refused, are tried again.
const UPKEEP_RETRIES: u32 = 3;

/// The lower bound of `timeout = auto` where none is stated, unless a tenth of the upper is less.
const LEAST_TIMEOUT: Duration = Duration::from_secs(1);

/// A tool and all of its fallbacks, flattened into the order in which they are tried.
#[derive(Clone)]
pub(crate) struct Chain {
    pub(crate) first: Candidate,
    pub(crate) fallbacks: Vec<Fallback>,
    pub(crate) routes: Option<Routes>,
}

#[derive(Clone)]
pub(crate) struct Fallback {
    pub(crate) candidate: Candidate,
    /// The position in the chain, from 0, of the candidate that names it.
    pub(crate) parent: usize,
}

/// A tool that may answer a call.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub(crate) tool: Tool,
    /// The stated options with the toolbox's defaults filled in.
    pub(crate) options: Options,
    pub(crate) effect: Effect,
    /// What a lost call holds back in a run.
    pub(crate) hold: Hold,
    /// It is a `read`, or its name says so.
    pub(crate) is_harmless: bool,
    /// [`Options::clearly_acts`] and [`Options::surely_writes`], which are too slow to ask at each call.
    pub(crate) clearly_acts: bool,
    pub(crate) surely_writes: bool,
    pub(crate) policies: Arc<Policies>,
    /// Its place at the router of its chain, if that picks it.
    pub(crate) seat: Option<(Arc<Router>, usize)>,
    upkeep_backoff: Option<Backoff>,
}

/// Builds the chains of one toolbox, so that those tools which should share state do.
pub(super) struct ChainBuilder<'a> {
    defaults: &'a Defaults,
    policies: HashMap<(String, TypeId), (String, Arc<Policies>)>,
    breakers: HashMap<String, Arc<Breaker>>,
    pub(super) problems: Vec<String>,
}

impl<'a> ChainBuilder<'a> {
    pub(super) fn new(defaults: &'a Defaults) -> Self {
        Self { defaults, policies: HashMap::new(), breakers: HashMap::new(), problems: Vec::new() }
    }

    pub(super) fn chain(&mut self, tool: &Tool) -> Chain {
        let mut chain = Chain { first: self.candidate(tool), fallbacks: Vec::new(), routes: None };
        self.flatten(tool, &mut chain.fallbacks);
        chain.seat_candidates();
        chain
    }

    /// Appends the fallbacks of `tool`, which is the last of the chain so far, depth first.
    fn flatten(&mut self, tool: &Tool, fallbacks: &mut Vec<Fallback>) {
        let parent = fallbacks.len();
        for fallback in &tool.0.fallbacks {
            fallbacks.push(Fallback { candidate: self.candidate(fallback), parent });
            self.flatten(fallback, fallbacks);
        }
    }

    fn candidate(&mut self, tool: &Tool) -> Candidate {
        let stated = &tool.0.options;
        let options = self.defaults.fill(stated);
        let name = &options.name;
        self.problems.extend(
            options.check().iter().map(|found| format!("tool `{name}`: {}", found.message)),
        );

        // A tool that is on offer and is a fallback too is one service, with one breaker and one queue.
        let identity = (name.clone(), tool.0.function.code);
        let settings = format!("{options:?}");
        let policies = match self.policies.get(&identity) {
            Some((known, policies)) if *known == settings => Arc::clone(policies),
            _ => Arc::new(self.policies_for(&options)),
        };
        self.policies.insert(identity, (settings, Arc::clone(&policies)));

        let effect = stated.effect();
        Candidate {
            tool: tool.clone(),
            upkeep_backoff: options.backoff.or(self.defaults.backoff),
            options,
            effect,
            hold: stated.hold(),
            is_harmless: stated.only_reads(),
            clearly_acts: stated.clearly_acts(),
            surely_writes: stated.surely_writes(),
            policies,
            seat: None,
        }
    }

    fn policies_for(&mut self, options: &Options) -> Policies {
        let retries = options.retry.unwrap_or(0);
        let least = options.min_timeout;
        let timeout = options.timeout.unwrap_or(Some(DEFAULT_TIMEOUT).max(least));
        let bounds = (timeout.filter(|_| options.auto_timeout))
            .map(|max| (least.unwrap_or(LEAST_TIMEOUT.min(max / 10)), max));
        Policies {
            learner: Policies::learner(bounds, options.auto_hedge),
            retry: Retry { retries, on: options.retry_on.clone(), backoff: options.backoff },
            budget: self.defaults.retry_budget.then(|| Budget::new(retries)),
            timeout,
            hedge: options.hedge,
            slow: options.slow,
            breaker: self.breaker_for(options),
            throttle: Throttle::new(
                options.concurrency,
                options.auto_concurrency,
                options.rate_limit,
                self.defaults.queue,
            ),
        }
    }

    fn breaker_for(&mut self, options: &Options) -> Option<Arc<Breaker>> {
        let settings = options.breaker.as_ref()?;
        let new = |name| Arc::new(Breaker::new(name, settings.clone(), options.breaker_percent));
        let Some(name) = &settings.shared else { return Some(new(&options.name)) };
        let breaker = self.breakers.entry(name.clone()).or_insert_with(|| new(name));
        if breaker.options != *settings || breaker.percent != options.breaker_percent {
            self.problems.push(format!(
                "tool `{}`: another tool gives the breaker `{name}` other settings",
                options.name
            ));
        }
        Some(Arc::clone(breaker))
    }
}

impl Chain {
    pub(crate) fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        [&self.first].into_iter().chain(self.fallbacks.iter().map(|fallback| &fallback.candidate))
    }

    /// The candidate at `position`, counted from 0.
    pub(crate) fn at(&self, position: usize) -> &Candidate {
        self.fallback_at(position).map_or(&self.first, |fallback| &fallback.candidate)
    }

    /// The position of the candidate that names the one at `position`. The first is its own parent.
    pub(crate) fn parent_of(&self, position: usize) -> usize {
        self.fallback_at(position).map_or(0, |fallback| fallback.parent)
    }

    fn fallback_at(&self, position: usize) -> Option<&Fallback> {
        self.fallbacks.get(position.checked_sub(1)?)
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Candidate> {
        self.candidates().find(|candidate| candidate.name() == name)
    }
}

impl Candidate {
    pub(crate) fn name(&self) -> &str {
        &self.options.name
    }

    pub(crate) fn spec(&self) -> &Spec {
        &self.tool.0
    }

    /// By default an answer of a write goes to the model, since another tool would repeat the work.
    pub(crate) fn falls_back_on(&self, error: &ToolError) -> bool {
        match &self.options.fallback_on {
            Some(signals) => signals.contains(&error.signal()),
            None => {
                error.signal().falls_back()
                    && (self.is_harmless || error.ending() != Ending::Answered)
            }
        }
    }

    /// Whether `retry` stands with neither an effect nor `verify`, so that the author's own word
    /// that an error is retryable is all there is to go by.
    pub(crate) fn retries_on_trust(&self) -> bool {
        let Options { effect, retry, verify, .. } = &self.spec().options;
        effect.is_none() && !verify && retry.is_some_and(|retries| retries > 0)
    }

    /// Validates and parses arguments. The outer error is a panic in a user's `Deserialize`.
    pub(crate) fn read<'a>(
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

    pub(crate) fn canonical(&self, arguments: &str) -> String {
        self.spec().parameters.canonical(arguments)
    }

    /// How long a write whose reply was lost may still land.
    pub(crate) fn settling_time(&self) -> Duration {
        self.options.settle.or(self.policies.timeout).unwrap_or(DEFAULT_TIMEOUT)
    }

    /// The policies of `verify` and compensations, which no budget, breaker or queue may starve.
    pub(crate) fn upkeep(&self) -> Policies {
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
