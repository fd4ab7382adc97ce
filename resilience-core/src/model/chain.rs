//! Gets one reply out of a model and its fallbacks.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_rules::Backoff;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::shrink::{next_level, shrink};
use super::stream::Stream;
use super::{Capabilities, Model, Reply, Request, Usage, trace};
use crate::error::{Signal, ToolError};
use crate::event::{EventKind, WaitReason};
use crate::policy::{Attempts, Budget, CallState, Policies, Retry};
use crate::sync::{BoxFuture, lock};
use crate::time::later;

/// The pause before a chain whose models have all failed is tried again.
const SECOND_ROUND: Duration = Duration::from_secs(1);

pub(crate) trait AnyModel: Send + Sync {
    fn name(&self) -> &str;
    fn provider(&self) -> &str;
    fn capabilities(&self) -> Capabilities;
    fn complete<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ToolError>>;
}

impl<M: Model> AnyModel for M {
    fn name(&self) -> &str {
        Model::name(self)
    }

    fn provider(&self) -> &str {
        Model::provider(self)
    }

    fn capabilities(&self) -> Capabilities {
        Model::capabilities(self)
    }

    fn complete<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ToolError>> {
        Box::pin(Model::complete(self, request))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ModelSettings {
    pub(crate) retry: u32,
    pub(crate) backoff: Option<Backoff>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) hedge: Option<Duration>,
    pub(crate) first_token: Duration,
    pub(crate) idle: Duration,
    pub(crate) cooldown: Duration,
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
        }
    }
}

/// What a run remembers about its models from one step to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The model that answered last.
    current: Option<usize>,
    /// How far tool results had to be shortened for it.
    shrunk: usize,
}

/// The end of one model step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    /// The reply, or why no model gave one.
    pub reply: Result<Reply, ToolError>,
    /// The model that answered, or that failed last.
    pub model: String,
    /// The tokens of all attempts, also of those that were thrown away.
    pub usage: Usage,
    pub(crate) is_fallback: bool,
    pub(crate) route: Route,
}

pub(crate) struct Chain {
    links: Vec<Link>,
    settings: ModelSettings,
}

pub(super) struct Link {
    model: Arc<dyn AnyModel>,
    /// The model's name, made unique within the chain.
    label: String,
    policies: Policies,
    /// Set by a failure. Until then, every run prefers the other models.
    down_until: Mutex<Option<Instant>>,
}

impl Chain {
    pub(crate) fn new(models: Vec<Arc<dyn AnyModel>>, settings: ModelSettings) -> Self {
        let mut links: Vec<Link> = Vec::new();
        for (index, model) in models.into_iter().enumerate() {
            let is_taken = links.iter().any(|link| link.label == model.name());
            let label = if is_taken {
                format!("{} #{}", model.name(), index + 1)
            } else {
                model.name().to_owned()
            };
            let policies = Policies {
                retry: Retry { retries: settings.retry, on: None, backoff: settings.backoff },
                budget: Some(Budget::new(settings.retry)),
                timeout: settings.timeout,
                hedge: settings.hedge,
                ..Policies::default()
            };
            links.push(Link { model, label, policies, down_until: Mutex::new(None) });
        }
        Self { links, settings }
    }

    pub(crate) fn models(&self) -> impl Iterator<Item = &dyn AnyModel> {
        self.links.iter().map(|link| &*link.model)
    }

    pub(crate) async fn complete(
        &self,
        request: Request<'_>,
        streamed: Streamed,
        route: Route,
        state: &mut CallState<'_>,
    ) -> Completion {
        let mut usage = Usage::default();
        let current = route.current.filter(|current| *current < self.links.len());
        let order = || {
            current
                .into_iter()
                .chain((0..self.links.len()).filter(move |index| Some(*index) != current))
        };
        let mut hopeless = Vec::new();
        let mut last: Option<(&Link, ToolError)> = None;

        'rounds: for round in 0..self.links.len().min(2) {
            let mut pause = round > 0 && last.is_some();
            for index in order() {
                let link = &self.links[index];
                // The first round leaves out models that failed lately. The second is the last hope, and does not.
                let is_resting = round == 0
                    && self.links.len() > 1
                    && Some(index) != current
                    && !link.is_due(self.settings.cooldown);
                if is_resting || hopeless.contains(&index) {
                    continue;
                }
                if std::mem::take(&mut pause) {
                    state.wait(&link.label, SECOND_ROUND, WaitReason::Backoff).await;
                }
                if let Some((from, error)) =
                    last.as_ref().filter(|(from, _)| from.label != link.label)
                {
                    state.emit(
                        &from.label,
                        EventKind::FellBack { to: link.label.clone(), signal: error.signal() },
                    );
                }
                let mut shrunk = if Some(index) == current { route.shrunk } else { 0 };
                let watch = trace::watch(state.origin, &*link.model, request);
                let spent = Mutex::default();
                let reply = watch
                    .around(pin!(self.ask(link, request, streamed, &mut shrunk, &spent, state)))
                    .await;
                trace::report(watch, &reply, *lock(&spent));
                usage += *lock(&spent);
                let error = match reply {
                    Ok(reply) => {
                        *lock(&link.down_until) = None;
                        let route = Route { current: Some(index), shrunk };
                        return Completion {
                            reply: Ok(reply),
                            model: link.label.clone(),
                            usage,
                            is_fallback: index > 0,
                            route,
                        };
                    }
                    Err(error) => error,
                };
                let signal = error.signal();
                let falls_back = signal.falls_back() || signal == Signal::NotFound;
                if falls_back && !matches!(signal, Signal::ContextOverflow | Signal::BadGeneration)
                {
                    *lock(&link.down_until) = Some(later(Instant::now(), self.settings.cooldown));
                }
                if !error.is_retryable() {
                    hopeless.push(index);
                }
                last = Some((link, error));
                if !falls_back {
                    break 'rounds;
                }
            }
        }
        let (model, error) = last.map_or_else(
            || (String::new(), ToolError::new(Signal::Bug, "there is no model")),
            |(link, error)| (link.label.clone(), error),
        );
        Completion { reply: Err(error), model, usage, is_fallback: false, route }
    }

    /// Asks one model, with its retries, and shortens the request for as long as it overflows.
    async fn ask(
        &self,
        link: &Link,
        request: Request<'_>,
        streamed: Streamed,
        shrunk: &mut usize,
        usage: &Mutex<Usage>,
        state: &mut CallState<'_>,
    ) -> Result<Reply, ToolError> {
        let announcer = state.announcer();
        let announce = |kind| {
            if streamed == Streamed::Shown {
                announcer(&link.label, kind);
            }
        };
        loop {
            let messages = shrink(request.messages, *shrunk);
            let (shorter, announce) = (Request { messages: &messages, ..request }, &announce);
            let attempt = |_, _| async move {
                let ModelSettings { first_token, idle, .. } = self.settings;
                let reply = match streamed {
                    Streamed::No => link.complete(shorter).await?,
                    _ => {
                        Box::pin(Stream::new(announce).watch(link, shorter, first_token, idle))
                            .await?
                    }
                };
                *lock(usage) += reply.usage;
                if reply.calls.is_empty() && reply.text.trim().is_empty() {
                    if !reply.text.is_empty() {
                        announce(EventKind::TextDropped);
                    }
                    return Err(ToolError::new(Signal::BadGeneration, "the reply was empty"));
                }
                Ok(reply)
            };
            // Two streams would mix their text.
            let attempts =
                Attempts::new(&link.policies, &link.label).unhedged_if(streamed != Streamed::No);
            let result = attempts.run(state, attempt).await;
            let overflowed =
                result.as_ref().is_err_and(|error| error.signal() == Signal::ContextOverflow);
            match overflowed.then(|| next_level(request.messages, *shrunk)).flatten() {
                Some(level) => *shrunk = level,
                None => return result,
            }
            state.emit(&link.label, EventKind::Shrunk);
        }
    }
}

/// Whether a reply is streamed, and whether its pieces reach the run's observer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Streamed {
    /// It is asked for whole.
    No,
    /// Each piece is an event.
    Shown,
    /// A guardrail has to see the whole text first.
    Withheld,
}

impl Link {
    pub(super) fn complete<'a>(
        &'a self,
        request: Request<'a>,
    ) -> BoxFuture<'a, Result<Reply, ToolError>> {
        self.model.complete(request)
    }

    /// Whether to try it. Once its pause is over, one caller gets to probe it and the others wait on.
    fn is_due(&self, cooldown: Duration) -> bool {
        let mut down_until = lock(&self.down_until);
        let Some(until) = *down_until else { return true };
        let now = Instant::now();
        if now >= until {
            *down_until = Some(later(now, cooldown));
        }
        now >= until
    }
}
