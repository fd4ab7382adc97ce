//! One model of a chain, with its retries, timeouts and context shrinking.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::shrink::{next_level, shrink};
use super::sight::without_images;
use super::stream::Stream;
use super::{AnyModel, ModelSettings, Reply, Request, Streamed, Usage};
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::policy::{Attempts, Breaker, Budget, CallState, Policies, Retry};
use crate::sync::lock;

pub(super) struct Link {
    pub(super) model: Arc<dyn AnyModel>,
    /// The model's name, made unique within the chain.
    pub(super) label: String,
    /// Counts whole calls. It is not among `policies`, where it would cut the retries short.
    pub(super) breaker: Option<Breaker>,
    policies: Policies,
    first_token: Duration,
    idle: Duration,
}

impl Link {
    pub(super) fn new(
        model: Arc<dyn AnyModel>,
        label: String,
        breaker: Option<Breaker>,
        settings: &ModelSettings,
    ) -> Self {
        let ModelSettings { retry, backoff, timeout, hedge, first_token, idle, .. } = *settings;
        let policies = Policies {
            retry: Retry { retries: retry, on: None, backoff },
            budget: Some(Budget::new(retry)),
            timeout,
            hedge,
            ..Policies::default()
        };
        Self { model, label, breaker, policies, first_token, idle }
    }

    /// Asks the model, with its retries, and shortens the request for as long as it overflows.
    pub(super) async fn ask(
        &self,
        request: Request<'_>,
        streamed: Streamed,
        shrunk: &mut usize,
        usage: &Mutex<Usage>,
        state: &mut CallState<'_>,
    ) -> Result<Reply, ToolError> {
        let announcer = state.announcer();
        let announce = |kind| {
            if streamed == Streamed::Shown {
                announcer(&self.label, kind);
            }
        };
        loop {
            let mut messages = shrink(request.messages, *shrunk);
            if !self.model.capabilities().images {
                messages = without_images(messages);
            }
            let (shorter, announce) = (Request { messages: &messages, ..request }, &announce);
            let attempt = |_, _| async move {
                let Self { first_token, idle, .. } = *self;
                let reply = match streamed {
                    Streamed::No => self.model.complete(shorter).await?,
                    _ => {
                        Box::pin(Stream::new(announce).watch(
                            &*self.model,
                            shorter,
                            first_token,
                            idle,
                        ))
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
                Attempts::new(&self.policies, &self.label).unhedged_if(streamed != Streamed::No);
            let result = attempts.run(state, attempt).await;
            let overflowed =
                result.as_ref().is_err_and(|error| error.signal() == Signal::ContextOverflow);
            match overflowed.then(|| next_level(request.messages, *shrunk)).flatten() {
                Some(level) => *shrunk = level,
                None => return result,
            }
            state.emit(&self.label, EventKind::Shrunk);
        }
    }
}
