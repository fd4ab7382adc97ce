//! The result of a model step, and the state that the next step starts from.

use serde::{Deserialize, Serialize};

use super::{Reply, Usage};
use crate::error::ToolError;

/// What a run remembers about its models from one step to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The model that answered last.
    pub(super) current: Option<usize>,
    /// The level to which tool results were shortened for that model.
    pub(super) shrunk: usize,
}

/// The result of one model step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    /// The reply, or why no model gave one.
    pub reply: Result<Reply, ToolError>,
    /// The model that answered, or that failed last.
    pub model: String,
    /// The tokens of all attempts, also of those that were thrown away.
    pub usage: Usage,
    pub(crate) is_fallback: bool,
    pub(crate) route: Route,
}
