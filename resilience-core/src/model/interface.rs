//! The trait that a model implements, and the request that it receives.

use std::fmt;

use super::{Message, Reply};
use crate::arguments::Definition;
use crate::error::ToolError;
use crate::sync::BoxFuture;

/// A language model. One call is one attempt: retries, timeouts and fallback are the agent's job.
pub trait Model: Send + Sync + 'static {
    /// The model's name, such as `gpt-5`.
    fn name(&self) -> &str;

    /// The provider's name in the OpenTelemetry GenAI conventions, such as `openai`.
    fn provider(&self) -> &str {
        "custom"
    }

    /// What the model can do. An agent refuses a model that lacks what it needs.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Asks for the next turn of the conversation.
    fn complete(
        &self,
        request: Request<'_>,
    ) -> impl Future<Output = Result<Reply, ToolError>> + Send;
}

/// What a model can do. The default is everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// It can call tools.
    pub tools: bool,
    /// It can read images.
    pub images: bool,
    /// It can answer in JSON that fits a schema.
    pub structured_output: bool,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self { tools: true, images: true, structured_output: true }
    }
}

/// One request to a model.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// The system prompt.
    pub system: Option<&'a str>,
    /// The conversation so far. Each call in it has exactly one result and an id of its own.
    pub messages: &'a [Message],
    /// The tools on offer.
    pub tools: &'a [Definition],
    /// The schema of a typed final answer, whose root is an object. The system prompt states it too.
    pub output: Option<&'a Definition>,
    /// When present, the reply is streamed and each piece of its text is passed here.
    /// Pass `""` for any other progress, such as reasoning or a tool call, but not for a keep-alive.
    pub stream: Option<&'a (dyn Fn(&str) + Send + Sync)>,
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("messages", &self.messages.len())
            .field("tools", &self.tools.len())
            .finish_non_exhaustive()
    }
}

/// [`Model`] as a trait object, so that a chain can mix providers.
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
