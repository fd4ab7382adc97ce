//! An agent's settings for its model calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use resilience_rules::Backoff;

use super::{AnyModel, Price};

#[derive(Clone)]
pub(crate) struct ModelSettings {
    pub(crate) retry: u32,
    pub(crate) backoff: Option<Backoff>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) hedge: Option<Duration>,
    pub(crate) first_token: Duration,
    pub(crate) idle: Duration,
    pub(crate) cooldown: Duration,
    /// By the model's name.
    pub(crate) prices: BTreeMap<String, Price>,
    pub(crate) summariser: Option<Arc<dyn AnyModel>>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            retry: 3,
            backoff: None,
            timeout: Some(Duration::from_secs(600)),
            hedge: None,
            first_token: Duration::from_secs(120),
            idle: Duration::from_secs(60),
            cooldown: Duration::from_secs(30),
            prices: BTreeMap::new(),
            summariser: None,
        }
    }
}
