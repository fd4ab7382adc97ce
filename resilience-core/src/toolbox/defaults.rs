use std::time::Duration;

use resilience_rules::{Backoff, BreakerOptions, Effect, Options};

use crate::arguments::Limits;
use crate::cut;
use crate::policy::DEFAULT_QUEUE;
use crate::tool::OnError;

/// Settings for a whole toolbox. A tool's own option wins, and no default changes an effect.
#[derive(Clone, Debug)]
pub struct Defaults {
    /// Applies to every tool but a write without `verify`.
    pub retry: Option<u32>,
    /// Applies to every tool that retries, and to `verify` and compensations.
    pub backoff: Option<Backoff>,
    /// The limit of one attempt.
    pub timeout: Option<Duration>,
    /// Gives `timeout = auto` to each tool that only reads, with `timeout` as its upper bound.
    pub auto_timeout: bool,
    /// Gives `hedge = auto` to each tool that states `effect = read`.
    pub auto_hedge: bool,
    /// The limit of a whole call. It does not apply to a tool whose own timeout is longer.
    pub deadline: Option<Duration>,
    /// Gives each tool a breaker.
    pub breaker: Option<BreakerOptions>,
    /// How many attempts of each tool may run at once.
    pub concurrency: Option<u32>,
    /// Gives `concurrency = auto` to each tool that states no `concurrency`.
    pub auto_concurrency: bool,
    /// How many bytes of a result or an error the model reads: 100,000 by default. `None` cuts nothing.
    pub max_output: Option<usize>,
    /// What becomes of a failure that the policies could not mend.
    pub on_error: OnError,
    /// Whether each tool's retries are limited by a budget. On by default.
    pub retry_budget: bool,
    /// How many calls may wait for one tool's `concurrency` or `rate_limit`: 10,000 by default.
    pub queue: usize,
    /// How long a search waits for the embedder before it goes by words alone: 3 s by default.
    pub embedder_timeout: Duration,
    /// The limits on arguments and feedback.
    pub limits: Limits,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            retry: None,
            backoff: None,
            timeout: None,
            auto_timeout: false,
            auto_hedge: false,
            deadline: None,
            breaker: None,
            concurrency: None,
            auto_concurrency: false,
            max_output: Some(cut::DEFAULT_LIMIT),
            on_error: OnError::Recover,
            retry_budget: true,
            queue: DEFAULT_QUEUE,
            embedder_timeout: Duration::from_secs(3),
            limits: Limits::default(),
        }
    }
}

impl Defaults {
    /// The options that a tool runs with.
    pub(super) fn fill(&self, stated: &Options) -> Options {
        let effect = stated.effect();
        let retry =
            stated.retry.or(self.retry.filter(|_| effect != Effect::Write || stated.verify));
        let own = stated.timeout.or(stated.min_timeout.map(Some));
        let outlasts = |deadline| own.is_some_and(|own| own.is_none_or(|own| own > deadline));
        let deadline = stated.deadline.or(self.deadline.filter(|deadline| !outlasts(*deadline)));
        let timeout =
            self.timeout.map(|timeout| stated.deadline.map_or(timeout, |own| timeout.min(own)));
        let timeout = timeout.map(|timeout| timeout.max(stated.min_timeout.unwrap_or_default()));
        let gains_retry = stated.retry.is_none() && retry.is_some() && !stated.is_harmless();
        Options {
            // A stated effect lets a default `retry` past the rule that a name must not sound like a write.
            effect: stated.effect.or(gains_retry.then_some(effect)),
            retry,
            backoff: stated
                .backoff
                .or(self.backoff.filter(|_| retry.is_some_and(|retry| retry > 0))),
            timeout: stated.timeout.or(timeout.map(Some)),
            auto_timeout: stated.auto_timeout
                || self.auto_timeout && stated.timeout.is_none() && stated.only_reads(),
            auto_hedge: stated.auto_hedge
                || self.auto_hedge && stated.hedge.is_none() && effect == Effect::Read,
            deadline,
            breaker: stated.breaker.clone().or_else(|| self.breaker.clone()),
            concurrency: stated.concurrency.or(self.concurrency),
            auto_concurrency: stated.auto_concurrency
                || self.auto_concurrency && stated.concurrency.is_none(),
            max_output: stated.max_output.or(self.max_output),
            ..stated.clone()
        }
    }
}
