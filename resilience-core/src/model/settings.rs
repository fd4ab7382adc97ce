//! An agent's settings for its model calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use resilience_rules::{Backoff, Routing};

use super::{AnyModel, Price};

#[derive(Clone)]
pub(crate) struct ModelSettings {
    pub(crate) retry: u32,
    pub(crate) backoff: Option<Backoff>,
    pub(crate) timeout: Option<Duration>,
    /// The lower bound of a timeout that adapts, of which `timeout` is the upper.
    pub(crate) min_timeout: Option<Duration>,
    pub(crate) hedge: Option<Duration>,
    pub(crate) auto_hedge: bool,
    pub(crate) route: Option<Routing>,
    pub(crate) concurrency: Option<u32>,
    pub(crate) auto_concurrency: bool,
    pub(crate) first_token: Duration,
    pub(crate) idle: Duration,
    pub(crate) cooldown: Duration,
    /// By the model's name.
    pub(crate) prices: BTreeMap<String, Price>,
    pub(crate) summariser: Option<Arc<dyn AnyModel>>,
}

impl ModelSettings {
    const TIMEOUT: Duration = Duration::from_secs(600);

    /// A reply's length varies far more than a tool's work, so this is higher than for tools.
    const LEAST_TIMEOUT: Duration = Duration::from_secs(30);

    /// A bound that is not stated gives way to the one that is.
    pub(crate) fn adapt_timeout(&mut self, [min, max]: [Option<Duration>; 2]) {
        let max = max.unwrap_or(Self::TIMEOUT.max(min.unwrap_or_default()));
        // A stated `max` below the usual `min` would leave nothing to adapt.
        let min = min.unwrap_or(Self::LEAST_TIMEOUT.min(max / 10));
        (self.min_timeout, self.timeout) = (Some(min), Some(max));
    }
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            retry: 3,
            backoff: None,
            timeout: Some(Self::TIMEOUT),
            min_timeout: None,
            hedge: None,
            auto_hedge: false,
            route: None,
            concurrency: None,
            auto_concurrency: false,
            first_token: Duration::from_secs(120),
            idle: Duration::from_secs(60),
            cooldown: Duration::from_secs(30),
            prices: BTreeMap::new(),
            summariser: None,
        }
    }
}
