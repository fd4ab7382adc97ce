//! What a model step is told of its run, its result, and the state that the next step starts from.

use std::ops::Not;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::fit::{Bookmark, Summary, Windows};
use super::{Reply, Usage};
use crate::error::ToolError;
use crate::limit::{Allowance, Limit};

/// What a run remembers about its models from one step to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The model that answered last.
    pub(crate) current: Option<usize>,
    #[serde(default, skip_serializing_if = "Windows::is_empty")]
    pub(crate) windows: Windows,
}

/// What a model step has to know of its run, besides the messages.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    /// The position of the run's prompt among the messages.
    pub(crate) prompt: usize,
    /// The earlier messages came without a `Conversation`, and so without what it remembers.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) is_bare: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) closing: Option<Closing>,
    /// A request for approval or a later message waits behind this reply.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) holds_up_work: bool,
    /// What a step that has to be performed may still cost.
    #[serde(skip)]
    pub(crate) allowance: Allowance,
    #[serde(skip)]
    pub(crate) bookmark: Arc<Mutex<Bookmark>>,
}

impl Brief {
    /// The limit at which a run without this step has stopped, if there is one.
    pub fn limit(&self) -> Option<Limit> {
        let ended_by = self.closing.filter(|closing| closing.is_late).map(|closing| closing.limit);
        ended_by.or(self.allowance.is_used_up.then_some(Limit::Cost))
    }
}

/// A turn without tools, in which the model says what was and was not done.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Closing {
    pub(crate) limit: Limit,
    /// The limit has already ended the work, so calls in this reply never run.
    pub(crate) is_late: bool,
}

impl Closing {
    pub(super) fn instruction(self) -> String {
        format!(
            "This is your last turn, and you have no tools: {}. Give your final answer now. If \
             the task is not finished, say what was done, what was not done and what is unknown. \
             Claim nothing that no result shows.",
            self.limit
        )
    }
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
    /// The step only made this summary, and the conversation's next reply is still to be asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<Summary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) closing: Option<Closing>,
    /// The failure is final: another try would meet it again, and hold up the rest of the run for ever.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_given_up: bool,
}

impl Completion {
    pub(super) fn new(
        reply: Result<Reply, ToolError>,
        model: String,
        usage: Usage,
        route: Route,
    ) -> Self {
        Self {
            reply,
            model,
            usage,
            is_fallback: false,
            route,
            summary: None,
            closing: None,
            is_given_up: false,
        }
    }
}
