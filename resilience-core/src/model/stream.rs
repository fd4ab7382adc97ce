//! Runs one streamed attempt: forwards its text without markup, and times out if the stream stalls.

use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::markup::{Sieve, Sifted};
use super::{AnyModel, Reply, Request};
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::sync::{lock, until};
use crate::time::{later, spell};

/// Whether a reply is streamed, and whether its pieces reach the run's observer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Streamed {
    /// It is asked for whole.
    No,
    /// Each piece is an event.
    Shown,
    /// A guardrail has to see the whole text first.
    Withheld,
    /// It is asked for whole, and shown once it has passed the guardrails.
    Whole,
}

/// The text of one attempt. Dropping it retracts what it has shown, unless the reply was kept.
pub(super) struct Stream<'a> {
    announce: &'a (dyn Fn(EventKind) + Sync),
    sieve: Mutex<Sieve<'a>>,
    /// What has been announced and not retracted.
    shown: Mutex<String>,
}

impl<'a> Stream<'a> {
    pub(super) fn new(announce: &'a (dyn Fn(EventKind) + Sync), request: Request<'a>) -> Self {
        Self { announce, sieve: Mutex::new(Sieve::new(request)), shown: Mutex::default() }
    }

    /// Ends with `text` on show: adds what was held back, or starts over if the pieces were not its start.
    pub(super) fn keep(self, text: &str) {
        if !text.starts_with(lock(&self.shown).as_str()) {
            self.retract();
        }
        let shown = std::mem::take(&mut *lock(&self.shown)).len();
        if shown < text.len() {
            (self.announce)(EventKind::Text(text[shown..].to_owned()));
        }
    }

    fn pass_on(&self, piece: &str) {
        let mut sieve = lock(&self.sieve);
        let Sifted { retracts, text } = sieve.sift(piece);
        if retracts {
            self.retract();
        }
        if !text.is_empty() {
            lock(&self.shown).push_str(text);
            (self.announce)(EventKind::Text(text.to_owned()));
        }
    }

    fn retract(&self) {
        if !std::mem::take(&mut *lock(&self.shown)).is_empty() {
            (self.announce)(EventKind::TextDropped);
        }
    }

    pub(super) async fn watch(
        &self,
        model: &dyn AnyModel,
        request: Request<'_>,
        first_token: Duration,
        idle: Duration,
    ) -> Result<Reply, ToolError> {
        let (began, heard) = (Instant::now(), Mutex::new(None));
        let sink = |text: &str| {
            *lock(&heard) = Some(Instant::now());
            if !text.is_empty() {
                self.pass_on(text);
            }
        };
        let mut reply = pin!(model.complete(Request { stream: Some(&sink), ..request }));
        loop {
            let (since, patience) =
                lock(&heard).map_or((began, first_token), |heard| (heard, idle));
            let (now, limit) = (Instant::now(), later(since, patience));
            if now >= limit {
                return Err(ToolError::new(
                    Signal::Timeout,
                    format_args!("the stream was silent for {}", spell(patience)),
                ));
            }
            // Wake at least once per `idle`, since the first token may arrive at any moment and
            // start the idle timeout.
            if let Some(reply) = until(Some(limit.min(later(now, idle))), reply.as_mut()).await {
                return reply;
            }
        }
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        self.retract();
    }
}
