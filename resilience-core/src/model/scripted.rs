use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::{Capabilities, Message, Model, Reply, Request};
use crate::error::{Signal, ToolError};
use crate::sync::lock;

type Script = dyn Fn(Request<'_>) -> Result<Reply, ToolError> + Send + Sync;

/// A model for tests, which gives scripted replies. Clones share the script and the recorded
/// requests.
#[derive(Clone)]
pub struct ScriptedModel {
    name: String,
    capabilities: Capabilities,
    script: Arc<Script>,
    record: Arc<Mutex<Vec<Vec<Message>>>>,
}

impl ScriptedModel {
    /// Gives these replies in order. One more request is a `bug`.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with_failures(replies.into_iter().map(Ok))
    }

    /// Gives these replies and errors in order.
    pub fn with_failures(turns: impl IntoIterator<Item = Result<Reply, ToolError>>) -> Self {
        let turns = Mutex::new(turns.into_iter().collect::<VecDeque<_>>());
        let record: Arc<Mutex<Vec<_>>> = Arc::default();
        let requests = Arc::clone(&record);
        let model = Self::from_fn(move |request| {
            lock(&requests).push(request.messages.to_vec());
            lock(&turns)
                .pop_front()
                .unwrap_or_else(|| Err(ToolError::new(Signal::Bug, "the script has run out")))
        });
        Self { record, ..model }
    }

    /// Computes each reply from the request. Requests are not recorded.
    pub fn from_fn(
        script: impl Fn(Request<'_>) -> Result<Reply, ToolError> + Send + Sync + 'static,
    ) -> Self {
        let (name, capabilities) = ("scripted".to_owned(), Capabilities::default());
        Self { name, capabilities, script: Arc::new(script), record: Arc::default() }
    }

    /// Gives it another name than `scripted`.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// States what it can do.
    #[must_use]
    pub fn with_capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities, ..self }
    }

    /// The conversation that it was shown in each request so far.
    pub fn requests(&self) -> Vec<Vec<Message>> {
        lock(&self.record).clone()
    }
}

impl Model for ScriptedModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        let reply = (self.script)(request)?;
        if let Some(stream) = request.stream {
            reply.text.split_inclusive(' ').for_each(stream);
        }
        Ok(reply)
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel").field("name", &self.name).finish_non_exhaustive()
    }
}
