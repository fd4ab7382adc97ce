//! How a call ended, in words for the model and in types for the caller.

use std::ops::Range;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::delegated::Delegated;
use super::hiding::Unhidden;
use crate::approval::{Approval, Terms};
use crate::arguments::Repair;
use crate::cut;
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::id::Id;
use crate::image::{Image, Images};
use crate::limit::Limit;
use crate::model::EDITED;
use crate::output::{self, Output};
use crate::secrets::hide_secrets;
use crate::time::{Timestamp, spell};
use crate::toolbox::Candidate;

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Outcome {
    status: Status,
    text: String,
    is_json: bool,
    pub(super) attempts: u32,
    /// Absent from a plain success, which keeps that small.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    details: Option<Box<Details>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    /// The whole result, where the text is cut or carries a note.
    result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<Cut>,
    #[serde(skip_serializing_if = "Images::is_empty")]
    images: Images,
    /// The size of a result that was too large for its host to keep whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unhidden: Option<Unhidden>,
    error: Option<ToolError>,
    degraded: Option<Degraded>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_stored: bool,
    /// The fallback that answered in its own right, since the tool states `route`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) peer: Option<String>,
    pub(super) doubt: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) delegated: Option<Delegated>,
    pub(super) repairs: Vec<Repair>,
    /// The tool's name, where the call spelled it otherwise.
    pub(crate) name: Option<String>,
    /// The arguments after repair, or those that await approval.
    pub(crate) arguments: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    terms: Option<Terms>,
}

/// How the text was cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Cut {
    limit: usize,
    /// The text before the cut, unless that is the result itself or the host has dropped it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uncut: Option<String>,
}

/// What an [`Outcome`] means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// There is a result.
    Success,
    /// The call failed, and the model may do something about it.
    Feedback,
    /// The call failed, and the run goes on without it.
    Skipped,
    /// The call did not run, because nobody has approved it.
    NeedsApproval,
    /// The run cannot go on until the cause is mended. It can then be resumed.
    Stopped,
    /// The run ends for good, and is rolled back.
    Aborted,
}

/// How an answer falls short of the one that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Degraded {
    /// The fallback of this name answered.
    Fallback(String),
    /// The last good result was served, and is this old.
    Stale(Duration),
    /// `correct` replaced the arguments with these.
    Corrected(String),
    /// The approver replaced the arguments with these.
    Edited(String),
    /// An earlier call had done it, and this is that call's result.
    Stored,
    /// The step was skipped.
    Skipped,
    /// The token limit cut the model's answer short.
    CutOff,
    /// The agent stopped, and this is its last-resort answer.
    LastResort,
    /// This limit ended the work, and the answer says how far it got. The run can be resumed.
    Limit(Limit),
}

impl Degraded {
    fn note(&self, tool: &str) -> String {
        match self {
            Self::Fallback(name) => {
                format!("[`{tool}` failed. This result is from its fallback `{name}`.]\n")
            }
            Self::Stale(age) => {
                format!("[`{tool}` failed. This is a stale result, {} old.]\n", spell(*age))
            }
            Self::Corrected(arguments) => {
                let shown = &arguments[..arguments.floor_char_boundary(300)];
                let more = if shown.len() < arguments.len() { "…" } else { "" };
                format!(
                    "[Your arguments failed. This result is for corrected ones: {shown}{more}]\n"
                )
            }
            Self::Edited(arguments) => format!(
                "{EDITED}{arguments}]\n"
            ),
            Self::Stored => {
                "[An earlier call had done this, so it was not done again. This is its stored result.]\n"
                    .to_owned()
            }
            Self::Skipped | Self::CutOff | Self::LastResort | Self::Limit(_) => String::new(),
        }
    }
}

impl Outcome {
    /// The model is told of each way in which the result is `degraded`, and the caller of the first.
    pub(super) fn success(
        tool: &str,
        output: Output,
        degraded: &[Option<Degraded>],
        max_output: Option<usize>,
    ) -> Self {
        let Output { text, is_json, images, .. } = output;
        let mut outcome =
            Self { status: Status::Success, text, is_json, attempts: 0, details: None };
        if !images.is_empty() {
            outcome.details_mut().images = images;
        }
        let mut body = 0;
        if degraded.iter().any(Option::is_some) {
            let note: String =
                degraded.iter().flatten().map(|degraded| degraded.note(tool)).collect();
            body = note.len();
            let noted = note + &outcome.text;
            let result = std::mem::replace(&mut outcome.text, noted);
            let details = outcome.details_mut();
            details.result.get_or_insert(result);
            details.is_stored = degraded.contains(&Some(Degraded::Stored));
            details.degraded = degraded.iter().flatten().next().cloned();
        }
        if let Some(limit) = max_output.filter(|limit| outcome.text.len() > *limit) {
            outcome.cut(body..outcome.text.len(), limit);
        }
        outcome
    }

    /// Leaves `limit` bytes of the `body` of the text. Secrets have to be hidden by now, since half
    /// of one would go unrecognised.
    pub(super) fn cut(&mut self, body: Range<usize>, limit: usize) {
        let Some(shown) = cut::middle(&self.text, body, limit) else { return };
        let mut uncut = Some(std::mem::replace(&mut self.text, shown));
        let is_success = self.is_success();
        let details = self.details_mut();
        if is_success && details.result.is_none() {
            details.result = uncut.take();
        }
        details.cut = Some(Cut { limit, uncut });
    }

    /// Keeps no more than `limit` bytes for the model, for a host that cannot carry the rest.
    #[doc(hidden)]
    pub fn drop_result(&mut self, limit: usize) {
        self.details_mut().unhidden = None;
        let earlier = self.cut_to();
        let uncut = self.uncut_text().unwrap_or(&self.text);
        let (shown, whole) = (cut::middle(uncut, 0..uncut.len(), limit), uncut.len());
        let shorter = shown.filter(|_| self.text.len() > limit);
        let limit = if shorter.is_some() { Some(limit) } else { earlier };
        if let Some(shorter) = shorter {
            self.text = shorter;
        }
        let images = std::mem::take(&mut self.details_mut().images);
        if !images.is_empty() {
            self.text.push_str("\n[The images are not shown: the result is too large to keep.]");
        }
        let (is_success, whole) = (self.is_success(), whole + images.size());
        let details = self.details_mut();
        details.cut = limit.map(|limit| Cut { limit, uncut: None });
        details.dropped =
            is_success.then_some(details.result.take().map_or(whole, |result| result.len()));
    }

    /// The success of a built-in tool, whose text is hidden and bounded already.
    pub(crate) fn of_text(text: String) -> Self {
        Self { status: Status::Success, text, is_json: false, attempts: 0, details: None }
    }

    pub(crate) fn failure(status: Status, text: String, error: ToolError) -> Self {
        let degraded = (status == Status::Skipped).then_some(Degraded::Skipped);
        let details = Details { error: Some(error), degraded, ..Details::default() };
        Self { status, text, is_json: false, attempts: 0, details: Some(Box::new(details)) }
    }

    /// A call that was turned away, with our own words for the model.
    pub(crate) fn refusal(signal: Signal, text: String) -> Self {
        let error = ToolError::new(signal, &text);
        Self::failure(Status::Feedback, hide_secrets(&text).into_owned(), error)
    }

    pub(super) fn needs_approval(tool: &Candidate, arguments: String) -> Self {
        let schema = Some(tool.tool.definition().schema.into());
        let (terms, tool) =
            (Terms { lifetime: tool.options.approval_expires, schema }, tool.name());
        let mut outcome = Self::refusal(
            Signal::Rejected,
            format!("`{tool}` needs approval, and has not been run."),
        );
        outcome.status = Status::NeedsApproval;
        let details = outcome.details_mut();
        (details.name, details.arguments) = (Some(tool.to_owned()), Some(arguments));
        details.terms = Some(terms);
        outcome
    }

    /// The tool and the canonical arguments, if the call has to be approved first.
    pub(crate) fn awaiting_approval(&self) -> Option<(&str, &str, Terms)> {
        let details = self.details().filter(|_| self.status == Status::NeedsApproval)?;
        let terms = details.terms.clone().unwrap_or_default();
        Some((details.name.as_deref()?, details.arguments.as_deref()?, terms))
    }

    /// The request of a bare call that has to be approved first. It names no run.
    #[doc(hidden)]
    pub fn approval(&self) -> Option<Approval> {
        let (tool, arguments, terms) = self.awaiting_approval()?;
        Some(Approval::new("", 0, tool, arguments).on_terms(&terms, Timestamp::now()))
    }

    /// Whether the text of a success ends with a value as JSON, on one line, rather than a string.
    #[doc(hidden)]
    pub fn is_json(&self) -> bool {
        self.is_json
    }

    /// Tells the model and the caller that the call was made with the approver's `arguments`.
    pub(crate) fn note_edit(&mut self, arguments: &str) {
        let edited = Degraded::Edited(hide_secrets(arguments).into_owned());
        let noted = edited.note("") + &self.text;
        let (text, is_success) = (std::mem::replace(&mut self.text, noted), self.is_success());
        let details = self.details_mut();
        // The transcript keeps the call as the model made it.
        details.arguments = None;
        if is_success {
            if details.dropped.is_none() {
                details.result.get_or_insert(text);
            }
            details.degraded.get_or_insert(edited);
        }
    }

    pub(crate) fn event(&self) -> EventKind {
        match self.status {
            Status::NeedsApproval => EventKind::NeedsApproval,
            _ => EventKind::Finished {
                text: self.text.clone(),
                signal: self.error().map(ToolError::signal),
            },
        }
    }

    /// Roughly the bytes that it holds.
    pub(crate) fn size(&self) -> usize {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let details = |details: &Details| {
            let uncut = details.cut.as_ref().map_or(0, |cut| length(&cut.uncut));
            512 + length(&details.result)
                + length(&details.arguments)
                + uncut
                + details.unhidden.as_ref().map_or(0, |unhidden| unhidden.0.len())
                + details.images.size()
        };
        self.text.len() + self.details().map_or(0, details)
    }

    pub(crate) fn details(&self) -> Option<&Details> {
        self.details.as_deref()
    }

    pub(super) fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    /// What the outcome means for the run.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Whether there is a result.
    pub fn is_success(&self) -> bool {
        self.status == Status::Success
    }

    /// Whether the failure ends the run, rather than being feedback for the model.
    pub fn ends_run(&self) -> bool {
        matches!(self.status, Status::Stopped | Status::Aborted)
    }

    /// What the model reads: a `String` result as it is, any other as JSON, or the feedback.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Takes the [`text`](Self::text).
    pub fn into_text(self) -> String {
        self.text
    }

    /// The [`text`](Self::text) of a result or a failure before `max_output` cut it. It is `None` if
    /// the run's host could not keep that much.
    pub fn uncut_text(&self) -> Option<&str> {
        match self.details() {
            Some(Details { cut: Some(cut), result, .. }) => {
                cut.uncut.as_deref().or(result.as_deref())
            }
            _ => Some(&self.text),
        }
    }

    /// The limit that the text was cut to, if it was.
    #[doc(hidden)]
    pub fn cut_to(&self) -> Option<usize> {
        Some(self.details()?.cut.as_ref()?.limit)
    }

    /// The whole result as a typed value, without the cut, the notes or the placeholders that the model sees.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T, ToolError> {
        if let Some(error) = self.error() {
            return Err(error.clone());
        }
        if let Some(bytes) = self.details().and_then(|details| details.dropped) {
            let why = format!(
                "the call succeeded, but its result of {bytes} bytes is too large for this host"
            );
            return Err(ToolError::new(Signal::Bug, why));
        }
        let Some(details) = self.details() else { return output::parse(&self.text, self.is_json) };
        let unhidden = details.unhidden.as_ref().map(|unhidden| &unhidden.0);
        let result = unhidden.or(details.result.as_ref()).unwrap_or(&self.text);
        details.images.put_into(|| output::parse(result, self.is_json))
    }

    /// The pictures in the result, which the model is to see beside the text.
    pub fn images(&self) -> &[Image] {
        self.details().map_or(&[], |details| details.images.as_slice())
    }

    /// Why the call failed. Unlike the text, it holds the cause.
    pub fn error(&self) -> Option<&ToolError> {
        self.details()?.error.as_ref()
    }

    /// How the answer falls short, if it does.
    pub fn degraded(&self) -> Option<&Degraded> {
        self.details()?.degraded.as_ref()
    }

    /// The tool whose result this is, if that is not the one that was called.
    pub fn answered_by(&self) -> Option<&str> {
        match self.degraded() {
            Some(Degraded::Fallback(name)) => Some(name),
            _ => self.details()?.peer.as_deref(),
        }
    }

    /// Whether this call did nothing, because an earlier one had done it and gave this result.
    pub fn is_stored(&self) -> bool {
        self.details().is_some_and(|details| details.is_stored)
    }

    /// The write that may have happened, if the call left or met one.
    pub fn doubt(&self) -> Option<Id> {
        self.details()?.doubt
    }

    /// What was repaired in the name and the arguments.
    pub fn repairs(&self) -> &[Repair] {
        self.details().map_or(&[], |details| &details.repairs)
    }

    /// How many attempts were made, by the tool and its fallbacks.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }
}
