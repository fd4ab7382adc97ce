//! Runs and writes as the command shows them, without the journal's own bookkeeping.

use std::borrow::Cow;

use resilience::journal::{RunRecord, RunStatus, Write, WriteState};
use resilience::{Approval, Effect, Id, Timestamp, hide_secrets};
use serde::{Deserialize, Serialize};

use crate::text::as_rfc3339;

#[derive(Serialize)]
pub(crate) struct RunSummary<'a> {
    pub(crate) id: &'a str,
    pub(crate) status: RunStatus,
    pub(crate) scope: Option<&'a str>,
    #[serde(serialize_with = "as_rfc3339")]
    pub(crate) started: Timestamp,
    #[serde(serialize_with = "as_rfc3339")]
    pub(crate) updated: Timestamp,
    /// What an agent was asked, of which a list has only the beginning. A workflow has none.
    pub(crate) prompt: Option<String>,
}

impl<'a> RunSummary<'a> {
    pub(crate) fn of(run: &'a RunRecord) -> Self {
        #[derive(Deserialize)]
        struct Input {
            prompt: String,
        }
        let input = run.input.as_deref().and_then(|json| serde_json::from_str::<Input>(json).ok());
        let prompt = input.as_ref().map(|input| &input.prompt).or(run.prompt.as_ref());
        Self {
            id: &run.id,
            status: run.status,
            scope: run.scope.as_deref(),
            started: run.started,
            updated: run.updated,
            prompt: prompt.map(|prompt| hide_secrets(prompt).into_owned()),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct ApprovalSummary {
    pub(crate) run: String,
    pub(crate) step: u64,
    pub(crate) tool: String,
    pub(crate) arguments: String,
    pub(crate) expires: Option<String>,
}

impl ApprovalSummary {
    pub(crate) fn of(Approval { run, step, tool, arguments, expires, .. }: Approval) -> Self {
        Self { run, step, tool, arguments, expires: expires.map(|expires| expires.to_string()) }
    }
}

#[derive(Serialize)]
pub(crate) struct WriteSummary<'a> {
    pub(crate) id: Id,
    pub(crate) state: WriteState,
    pub(crate) in_doubt: bool,
    pub(crate) tool: &'a str,
    effect: Effect,
    pub(crate) arguments: &'a str,
    pub(crate) run: Option<&'a str>,
    scope: Option<&'a str>,
    #[serde(serialize_with = "as_rfc3339")]
    pub(crate) started: Timestamp,
    result: Option<Cow<'a, str>>,
    pub(crate) error: Option<String>,
}

impl<'a> WriteSummary<'a> {
    pub(crate) fn of(write: &'a Write) -> Self {
        Self {
            id: write.id,
            state: write.state,
            in_doubt: write.is_in_doubt(),
            tool: &write.tool,
            effect: write.effect,
            arguments: &write.arguments,
            run: write.run.as_deref(),
            scope: write.scope.as_deref(),
            started: write.started,
            result: write.result.as_ref().map(|result| hide_secrets(result.text())),
            error: write.error.as_ref().map(ToString::to_string),
        }
    }
}
