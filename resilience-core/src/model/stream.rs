//! Runs one streamed attempt: forwards its text, and times out if the stream stalls.

use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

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
}

pub(super) struct Stream<'a> {
    announce: &'a (dyn Fn(EventKind) + Sync),
    /// Whether text has been sent for a reply that has not finished. If so, dropping the stream
    /// retracts it.
    partial: AtomicBool,
}

impl<'a> Stream<'a> {
    pub(super) fn new(announce: &'a (dyn Fn(EventKind) + Sync)) -> Self {
        Self { announce, partial: AtomicBool::new(false) }
    }

    pub(super) async fn watch(
        self,
        model: &dyn AnyModel,
        request: Request<'_>,
        first_token: Duration,
        idle: Duration,
    ) -> Result<Reply, ToolError> {
        let (began, heard) = (Instant::now(), Mutex::new(None));
        let sink = |text: &str| {
            *lock(&heard) = Some(Instant::now());
            if !text.is_empty() {
                self.partial.store(true, Relaxed);
                (self.announce)(EventKind::Text(text.to_owned()));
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
                self.partial.fetch_and(reply.is_err(), Relaxed);
                return reply;
            }
        }
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        if self.partial.load(Relaxed) {
            (self.announce)(EventKind::TextDropped);
        }
    }
}
