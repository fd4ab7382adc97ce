//! Language models: the trait, the messages, and the chain of a model and its fallbacks.

mod boxed;
mod chain;
mod completion;
mod consult;
mod dispatched;
mod fit;
mod interface;
mod link;
mod markup;
mod message;
mod price;
mod review;
mod scripted;
mod settings;
mod sight;
mod stream;
mod trace;

pub use boxed::BoxedModel;
pub(crate) use chain::Chain;
pub(crate) use completion::Closing;
pub use completion::{Brief, Completion, Route};
pub(crate) use consult::Question;
pub(crate) use fit::{Bookmark, DOUBT, EDITED, MADE, Summary, UNDONE, Windows};
pub(crate) use interface::AnyModel;
pub use interface::{Capabilities, Model, Request};
pub use message::{Message, Native, Reply, ToolCall, ToolResult};
pub use price::Price;
pub use scripted::ScriptedModel;
pub(crate) use settings::ModelSettings;
pub(crate) use sight::showable;
pub use stream::Streamed;

pub use crate::image::Image;
pub use crate::usage::Usage;
