use std::time::Duration;

use crate::{Effect, Hold, Routing, Secrets, Signal, name};

/// The options of one tool as its author stated them. A hook is `true` where it is present.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "each field is the `#[tool]` option of that name")]
pub struct Options {
    pub name: String,
    pub description: String,
    pub effect: Option<Effect>,
    pub hold: Option<Hold>,
    pub retry: Option<u32>,
    pub retry_on: Option<Vec<Signal>>,
    pub backoff: Option<Backoff>,
    /// `Some(None)` lifts the limit.
    pub timeout: Option<Option<Duration>>,
    /// `timeout = auto`, of which `timeout` is the upper bound and `min_timeout` the lower.
    pub auto_timeout: bool,
    pub min_timeout: Option<Duration>,
    pub deadline: Option<Duration>,
    pub settle: Option<Duration>,
    pub fallback: bool,
    pub fallback_on: Option<Vec<Signal>>,
    pub route: Option<Routing>,
    pub stale: Option<Duration>,
    pub breaker: Option<BreakerOptions>,
    pub breaker_percent: Option<u8>,
    pub breaker_by: Option<Split>,
    /// With `auto_concurrency`, the bound of the limit that is found.
    pub concurrency: Option<u32>,
    pub auto_concurrency: bool,
    pub rate_limit: Option<Rate>,
    pub hedge: Option<Duration>,
    pub auto_hedge: bool,
    pub slow: Option<Duration>,
    pub before: bool,
    pub check: bool,
    pub correct: bool,
    /// The parameters that make up the key, as the model spells them.
    pub key: Vec<String>,
    pub verify: bool,
    pub compensate: bool,
    pub verify_compensation: bool,
    pub compensate_duplicates: bool,
    pub approval: bool,
    /// A function decides which calls need the `approval`.
    pub approval_if: bool,
    pub approval_expires: Option<Duration>,
    pub max_output: Option<usize>,
    pub repair: Option<bool>,
    pub polled: bool,
    pub secrets: Option<Secrets>,
}

/// The waits between attempts: from `start`, doubling, up to `cap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    /// The first wait.
    pub start: Duration,
    /// The longest wait.
    pub cap: Duration,
    /// Whether up to half of each wait is added at random, so that callers spread out.
    pub jitter: bool,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { start: Duration::from_millis(100), cap: Duration::from_secs(30), jitter: true }
    }
}

/// When a circuit breaker opens, and for how long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BreakerOptions {
    /// It opens after this many faults in a row.
    pub failures: u32,
    /// It lets one probe through after this long.
    pub cooldown: Duration,
    /// Tools of one toolbox that give the same name share one breaker.
    pub shared: Option<String>,
}

impl Default for BreakerOptions {
    fn default() -> Self {
        Self { failures: 5, cooldown: Duration::from_secs(30), shared: None }
    }
}

/// What a breaker is split by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// The parameter, as the model spells it.
    pub parameter: String,
    /// Whether it holds a URL, of which only the host counts.
    pub is_url: bool,
}

/// At most `calls` attempts in any period of length `per`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// How many attempts may start.
    pub calls: u32,
    /// The period.
    pub per: Duration,
}

/// A broken rule, or a reason for a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The option to point at, such as `retry`, or a part of one, such as `backoff.cap`.
    pub option: &'static str,
    /// What is wrong, and how to mend it.
    pub message: String,
}

/// These judge the options as they were stated, before any default fills in an effect.
impl Options {
    /// The stated effect. Without one, a harmless tool is idempotent and any other writes.
    pub fn effect(&self) -> Effect {
        self.effect
            .unwrap_or_else(|| if self.is_harmless() { Effect::Idempotent } else { Effect::Write })
    }

    /// Whether it states no effect, its name clearly reads and no option says that it writes.
    /// A repeat is then harmless, and a failure leaves no doubt.
    pub fn is_harmless(&self) -> bool {
        let suits_a_write =
            !self.key.is_empty() || self.verify || self.compensate || self.hold.is_some();
        self.effect.is_none() && !suits_a_write && name::clearly_reads(&self.name)
    }

    /// Whether it has a `hedge`, fixed or not.
    pub fn hedges(&self) -> bool {
        self.hedge.is_some() || self.auto_hedge
    }

    /// Whether it is a `read`, by its stated effect or by its name.
    pub fn only_reads(&self) -> bool {
        self.effect == Some(Effect::Read) || self.is_harmless()
    }

    /// What a lost call without a key holds back. By default that is the tool where it surely
    /// writes, by its stated effect or else by its name, and otherwise the call.
    pub fn hold(&self) -> Hold {
        self.hold.unwrap_or_else(|| match self.effect {
            Some(Effect::Write) => Hold::Tool,
            None if name::acting_verb(&self.name).is_some() => Hold::Tool,
            _ => Hold::Call,
        })
    }

    /// Whether it writes, and its name clearly sends, pays, creates or deletes.
    pub fn clearly_acts(&self) -> bool {
        self.effect() != Effect::Read && name::acting_verb(&self.name).is_some()
    }

    /// Whether it writes by its stated effect or by its name, and not only for want of either.
    pub fn surely_writes(&self) -> bool {
        self.effect == Some(Effect::Write) || self.clearly_acts()
    }

    pub(crate) fn retries(&self) -> bool {
        self.retry.is_some_and(|retries| retries > 0)
    }
}
