//! A bearer token that the application can replace.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderValue;
use resilience_core::BoxFuture;
use tokio::sync::{Mutex, watch};

use super::failure::detached;
use crate::remote::misconfigured;
use crate::{Signal, ToolError, register_secret};

/// A fetch that never ended would keep all later ones waiting.
const FETCH_LIMIT: Duration = Duration::from_secs(60);

type Fetch = Box<dyn Fn() -> BoxFuture<'static, Result<String, ToolError>> + Send + Sync>;

pub(super) struct Token {
    fetch: Mutex<Fetch>,
    current: watch::Sender<Option<Arc<str>>>,
}

impl Token {
    pub(super) fn new(fetch: Fetch) -> Self {
        Self { fetch: Mutex::new(fetch), current: watch::Sender::new(None) }
    }

    pub(super) fn current(&self) -> Option<Arc<str>> {
        self.current.borrow().clone()
    }

    /// Fetches a token in place of `rejected`, unless another call has done that meanwhile.
    pub(super) async fn replace(
        self: &Arc<Self>,
        rejected: Option<Arc<str>>,
    ) -> Result<(), ToolError> {
        let token = Arc::clone(self);
        // In a task of its own, since a refresh token may be good for one use only.
        detached(async move {
            let fetch = token.fetch.lock().await;
            if token.current().as_ref().map(Arc::as_ptr) != rejected.as_ref().map(Arc::as_ptr) {
                return Ok(());
            }
            let fetched = tokio::time::timeout(FETCH_LIMIT, fetch()).await;
            let fetched =
                fetched.map_err(|_| ToolError::new(Signal::Timeout, "no token came in time"))??;
            register_secret(&fetched);
            HeaderValue::try_from(fetched.trim())
                .map_err(|_| misconfigured("the token is not valid in an HTTP header"))?;
            token.current.send_replace(Some(fetched.trim().into()));
            Ok(())
        })
        .await
    }
}
