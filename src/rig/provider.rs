//! One of rig's models as ours.

use std::fmt;
use std::sync::Arc;

use futures_util::StreamExt;
use rig_core::DynModel;
use rig_core::completion::{CompletionRequest, CompletionResponse};
use rig_core::error::ProviderError;
use rig_core::operation::Completion;
use rig_core::streaming::{Item, StreamEvent};

use super::{failure, transcript};
use crate::ToolError;
use crate::model::{Capabilities, Model, Reply, Request};

/// Any completion model of rig, for our [`Agent`](crate::Agent), with its errors classified.
///
/// rig does not show its keys, so pass them to [`register_secret`](crate::register_secret).
#[derive(Clone)]
#[must_use]
pub struct Provider {
    model: DynModel<Completion>,
    capabilities: Capabilities,
    settings: Arc<dyn Fn(CompletionRequest) -> CompletionRequest + Send + Sync>,
}

impl Provider {
    /// Wraps a model such as `OpenAI::from_env()?.completion(name)`.
    pub fn new(model: impl Into<DynModel<Completion>>) -> Self {
        Self {
            model: model.into(),
            capabilities: Capabilities::default(),
            settings: Arc::new(|request| request),
        }
    }

    /// Sets rig's options on each request: `.with_settings(|request| request.max_tokens(1024))`.
    pub fn with_settings(
        self,
        settings: impl Fn(CompletionRequest) -> CompletionRequest + Send + Sync + 'static,
    ) -> Self {
        Self { settings: Arc::new(settings), ..self }
    }

    /// States what the model can do. The default is everything.
    pub fn with_capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities, ..self }
    }

    async fn stream(
        &self,
        request: CompletionRequest,
        progress: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<CompletionResponse, ProviderError> {
        let mut stream = self.model.stream(request)?;
        while let Some(item) = stream.next().await {
            match item? {
                Item::Event(StreamEvent::Text { text, .. }) => progress(&text),
                Item::Event(_) => progress(""),
                Item::Unknown(_) => {}
            }
        }
        stream.finish().await
    }
}

impl Model for Provider {
    fn name(&self) -> &str {
        self.model.id().unwrap_or(self.model.name())
    }

    fn provider(&self) -> &str {
        self.model.name()
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        let mut translated = transcript::request(request);
        // Some providers stop calling tools under a schema. The system prompt states it anyway.
        if !request.tools.is_empty()
            && !self.model.capabilities().completion.composes_native_output_with_tools
        {
            translated.output_schema = None;
        }
        let translated = (self.settings)(translated);
        let response = match request.stream {
            Some(progress) => self.stream(translated, progress).await,
            None => self.model.call(translated).await,
        };
        let response = response.map_err(|error| failure::of_request(&error))?;
        if let Some(failure) = failure::of_turn(&response) {
            request.count_wasted(transcript::usage(&response.usage));
            return Err(failure);
        }
        Ok(transcript::reply(&response))
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Provider").field(&self.model).finish()
    }
}
