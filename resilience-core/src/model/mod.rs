//! Language models: the trait, the messages, and the chain of a model and its fallbacks.

mod boxed;
mod chain;
mod completion;
mod interface;
mod link;
mod markup;
mod message;
mod review;
mod scripted;
mod settings;
mod shrink;
mod sight;
mod stream;
mod trace;

pub use boxed::BoxedModel;
pub(crate) use chain::Chain;
pub use completion::{Completion, Route};
pub(crate) use interface::AnyModel;
pub use interface::{Capabilities, Model, Request};
pub use message::{Message, Native, Reply, ToolCall, ToolResult};
pub use scripted::ScriptedModel;
pub(crate) use settings::ModelSettings;
pub(crate) use sight::showable;
pub use stream::Streamed;

pub use crate::image::Image;
pub use crate::usage::Usage;
