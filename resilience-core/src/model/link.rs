//! One model of a chain, with its retries, timeouts and context shrinking.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::review::{Review, Verdict};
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
        let review = Review::new(self.policies.retry.retries);
        loop {
            let mut messages = shrink(request.messages, *shrunk);
            if !self.model.capabilities().images {
                messages = without_images(messages);
            }
            let (messages, announce, review) = (&*messages, &announce, &review);
            let attempt = |_, _| async move {
                let corrected = review.corrected(messages);
                let asked = Request { messages: &corrected, spent: Some(usage), ..request };
                if streamed == Streamed::No {
                    let reply = self.model.complete(asked).await?;
                    *lock(usage) += reply.usage;
                    return review.judge(reply, request);
                }
                let stream = Box::new(Stream::new(announce, request));
                let watched = stream.watch(&*self.model, asked, self.first_token, self.idle);
                let reply = Box::pin(watched).await?;
                *lock(usage) += reply.usage;
                let verdict = review.judge(reply, request)?;
                if let Verdict::Take(reply) = &verdict {
                    stream.keep(&reply.text);
                }
                Ok(verdict)
            };
            // Two streams would mix their text.
            let attempts =
                Attempts::new(&self.policies, &self.label).unhedged_if(streamed != Streamed::No);
            let error = match attempts.run(state, attempt).await {
                Ok(Verdict::Take(reply) | Verdict::Recall(reply)) => return Ok(reply),
                Ok(Verdict::LookAgain) => continue,
                Err(error) => error,
            };
            let overflowed = error.signal() == Signal::ContextOverflow;
            match overflowed.then(|| next_level(request.messages, *shrunk)).flatten() {
                Some(level) => *shrunk = level,
                None => return Err(error),
            }
            state.emit(&self.label, EventKind::Shrunk);
        }
    }
}
