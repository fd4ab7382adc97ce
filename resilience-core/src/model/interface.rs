//! The trait that a model implements, and the request that it receives.

use std::any::Any;
use std::fmt;
use std::sync::Mutex;

use super::{Message, Reply, Usage};
use crate::arguments::Definition;
use crate::error::ToolError;
use crate::sync::{BoxFuture, lock};

/// A language model. One call is one attempt: retries, timeouts and fallback are the agent's job.
pub trait Model: Send + Sync + 'static {
    /// The model's name, as its provider spells it.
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
#[non_exhaustive]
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
    /// Pass `""` for any other sign that the model is at work, such as reasoning or a tool call.
    pub stream: Option<&'a (dyn Fn(&str) + Send + Sync)>,
    /// The scope that the application named for the run.
    pub scope: Option<&'a str>,
    /// The tools that a closing turn goes without, for an API that wants them declared all the same.
    #[doc(hidden)]
    pub withheld: &'a [Definition],
    /// The conversation's first messages, if `messages` leaves them out.
    #[doc(hidden)]
    pub left_out: &'a [Message],
    pub(crate) data: Option<&'a (dyn Any + Send + Sync)>,
    /// Where the agent adds up the tokens of its attempts.
    pub(crate) spent: Option<&'a Mutex<Usage>>,
}

impl<'a> Request<'a> {
    /// A request for the next turn of this conversation.
    pub fn new(messages: &'a [Message]) -> Self {
        Self { messages, ..Self::default() }
    }

    /// Sets the system prompt.
    #[must_use]
    pub fn with_system(self, system: &'a str) -> Self {
        Self { system: Some(system), ..self }
    }

    /// Offers tools.
    #[must_use]
    pub fn with_tools(self, tools: &'a [Definition]) -> Self {
        Self { tools, ..self }
    }

    pub(super) fn without_tools(self) -> Self {
        Self { tools: &[], withheld: self.tools, ..self }
    }

    /// Asks for a typed answer.
    #[must_use]
    pub fn with_output(self, output: &'a Definition) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Asks for a stream.
    #[must_use]
    pub fn with_stream(self, stream: &'a (dyn Fn(&str) + Send + Sync)) -> Self {
        Self { stream: Some(stream), ..self }
    }

    /// Names the scope, for calling a model directly.
    #[must_use]
    pub fn with_scope(self, scope: &'a str) -> Self {
        Self { scope: Some(scope), ..self }
    }

    /// Attaches data, for calling a model directly.
    #[must_use]
    pub fn with_data(self, data: &'a (impl Any + Send + Sync)) -> Self {
        Self { data: Some(data), ..self }
    }

    /// The data that the application attached to the run, if it is a `T`.
    pub fn data<T: Any>(&self) -> Option<&'a T> {
        self.data?.downcast_ref()
    }

    /// Adds tokens that no [`Reply`] will carry, such as those of a refusal, to the run's usage.
    pub fn count_wasted(&self, usage: Usage) {
        if let Some(spent) = self.spent {
            *lock(spent) += usage;
        }
    }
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
