//! Language models: the trait, the messages, and the chain of a model and its fallbacks.

mod chain;
mod completion;
mod interface;
mod link;
mod message;
mod scripted;
mod settings;
mod shrink;
mod sight;
mod stream;
mod trace;

pub(crate) use chain::Chain;
pub use completion::{Completion, Route};
pub(crate) use interface::AnyModel;
pub use interface::{Capabilities, Model, Request};
pub use message::{Message, Native, Reply, ToolCall, ToolResult, Usage};
pub use scripted::ScriptedModel;
pub(crate) use settings::ModelSettings;
pub(crate) use sight::showable;
pub use stream::Streamed;

pub use crate::image::Image;
