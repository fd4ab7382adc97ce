//! One model of a chain, with its retries, timeouts and price.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::review::{Review, Verdict};
use super::sight::without_images;
use super::stream::Stream;
use super::{AnyModel, ModelSettings, Price, Reply, Request, Streamed, Usage, trace};
use crate::error::ToolError;
use crate::event::EventKind;
use crate::policy::{
    Attempts, Breaker, Budget, CallState, DEFAULT_QUEUE, Policies, Retry, Throttle,
};
use crate::sync::lock;

pub(super) struct Link {
    pub(super) model: Arc<dyn AnyModel>,
    /// The model's name, made unique within the chain.
    pub(super) label: String,
    /// Counts whole calls. It is not among `policies`, where it would cut the retries short.
    pub(super) breaker: Option<Breaker>,
    pub(super) price: Option<Price>,
    /// The size that overflowed last, in any conversation.
    pub(super) overflowed: Mutex<Option<usize>>,
    pub(super) policies: Policies,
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
            learner: Policies::learner(settings.min_timeout.zip(timeout), settings.auto_hedge),
            throttle: Throttle::new(
                settings.concurrency,
                settings.auto_concurrency,
                None,
                DEFAULT_QUEUE,
            ),
            ..Policies::default()
        };
        let (price, overflowed) = (settings.prices.get(model.name()).copied(), Mutex::default());
        Self { model, label, breaker, price, overflowed, policies, first_token, idle }
    }

    /// Sends `shown`, with retries, and adds what that cost to `usage`. The reply is read against
    /// `whole`, which has the messages and tools that `shown` may lack.
    pub(super) async fn ask(
        &self,
        shown: Request<'_>,
        whole: Request<'_>,
        streamed: Streamed,
        usage: &mut Usage,
        state: &mut CallState<'_>,
    ) -> Result<Reply, ToolError> {
        let (watch, spent) = (trace::watch(state.origin, &*self.model, shown), Mutex::default());
        let reply = watch.around(pin!(self.sample(shown, whole, streamed, &spent, state))).await;
        let (reply, spent) = (reply.map(Reply::scrubbed), *lock(&spent));
        trace::report(watch, &reply, spent);
        if spent != Usage::default() {
            let spent = self.price.map_or(spent, |price| price.charge(spent));
            state.emit(&self.label, EventKind::Used(spent));
            *usage += spent;
        }
        reply
    }

    async fn sample(
        &self,
        shown: Request<'_>,
        whole: Request<'_>,
        streamed: Streamed,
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
        let mut messages = shown.messages.into();
        if !self.model.capabilities().images {
            messages = without_images(messages);
        }
        let (messages, announce, review) = (&*messages, &announce, &review);
        loop {
            let attempt = |_, limit: Option<Instant>| async move {
                let corrected = review.corrected(messages);
                let asked = Request { messages: &corrected, spent: Some(usage), ..shown };
                if streamed == Streamed::No {
                    let reply = self.model.complete(asked).await?;
                    *lock(usage) += reply.usage;
                    return review.judge(reply, whole);
                }
                let stream = Box::new(Stream::new(announce, whole));
                let left = limit.map(|limit| limit.saturating_duration_since(Instant::now()));
                let first_token = left.map_or(self.first_token, |left| left.min(self.first_token));
                let watched = stream.watch(&*self.model, asked, first_token, self.idle);
                let reply = Box::pin(watched).await?;
                *lock(usage) += reply.usage;
                let verdict = review.judge(reply, whole)?;
                if let Verdict::Take(reply) = &verdict {
                    stream.keep(&reply.text);
                }
                Ok(verdict)
            };
            let attempts = Attempts::new(&self.policies, &self.label);
            let attempts = if streamed == Streamed::No { attempts } else { attempts.streamed() };
            match attempts.run(state, attempt).await? {
                Verdict::Take(reply) | Verdict::Recall(reply) => return Ok(reply),
                Verdict::LookAgain => {}
            }
        }
    }
}
