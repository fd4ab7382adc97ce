//! What happens during a call, for progress displays, journals and traces.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::approval::{Approval, Decision};
use crate::arguments::Repair;
use crate::choice::{Choice, Reason};
use crate::error::{Signal, ToolError};
use crate::time::{Timestamp, spell};
use crate::usage::Usage;

/// Something that happened in a run. `Display` gives one line for people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// Its place among the run's [`Events`](crate::journal::Events), from 1. Anywhere else it is 0.
    #[serde(default, skip_serializing_if = "is_unnumbered")]
    pub number: u64,
    /// When it happened.
    pub at: Timestamp,
    /// The step of the run that it belongs to. It tells parallel calls apart.
    pub step: u64,
    /// The tool or model that it concerns.
    pub name: String,
    /// The sub-agent that took the step, such as `billing`, or `billing/refunds` for one below that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_agent: Option<String>,
    /// The id of the model's call that it belongs to, as the conversation has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// What happened.
    pub kind: EventKind,
}

impl Event {
    #[doc(hidden)]
    pub fn new(at: Timestamp, step: u64, name: &str, kind: EventKind) -> Self {
        Self { number: 0, at, step, name: name.to_owned(), sub_agent: None, call_id: None, kind }
    }

    /// An event that belongs to no step.
    #[doc(hidden)]
    pub fn of_run(at: Timestamp, kind: EventKind) -> Self {
        let is_text = matches!(kind, EventKind::Text(_) | EventKind::TextDropped);
        Self::new(at, 0, if is_text { "answer" } else { "run" }, kind)
    }

    /// The event as one message of a `text/event-stream`: its number as the `id`, and its JSON as the `data`.
    pub fn to_sse(&self) -> String {
        let data = serde_json::to_string(self).unwrap_or_default();
        match self.number {
            0 => format!("data: {data}\n\n"),
            number => format!("id: {number}\ndata: {data}\n\n"),
        }
    }
}

fn is_unnumbered(number: &u64) -> bool {
    *number == 0
}

/// What an [`Event`] reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// The run was started or resumed. Like the next two, this is only among its
    /// [`Events`](crate::journal::Events).
    Started,
    /// The agent has answered.
    Answered {
        /// The whole answer, as the model wrote it.
        text: String,
    },
    /// The run has stopped without an answer, as it does for an approval.
    Stopped {
        /// Why, in words.
        reason: String,
    },
    /// A tool was called.
    Called {
        /// The arguments as they were written.
        arguments: String,
    },
    /// The tool's name or its arguments were repaired.
    Repaired(Repair),
    /// An attempt ended.
    Attempted {
        /// Counted from 1.
        number: u32,
        /// How long it ran.
        elapsed: Duration,
        /// Why it failed, if it did.
        error: Option<ToolError>,
    },
    /// The call is waiting.
    Waiting {
        /// For how long.
        wait: Duration,
        /// Why.
        reason: WaitReason,
    },
    /// A second request was started beside a slow one.
    Hedged,
    /// An option that adapts has made a choice.
    Chose {
        /// What it chose.
        choice: Choice,
        /// Why.
        reason: Reason,
    },
    /// Another tool or model takes over.
    FellBack {
        /// Its name.
        to: String,
        /// The signal of the failure before it.
        signal: Signal,
    },
    /// A result failed `check`.
    Unfit {
        /// What `check` said.
        error: ToolError,
    },
    /// `correct` amended the arguments.
    Corrected,
    /// `verify` looked for a write.
    Verified {
        /// What it found, or `None` if it could not tell.
        happened: Option<bool>,
    },
    /// The call has to be approved before it runs.
    NeedsApproval,
    /// A request for approval was made, which can now be decided on.
    Asked(Box<Approval>),
    /// A request for approval was answered.
    Decided {
        /// The answer.
        decision: Decision,
        /// Who gave it, if the application said so.
        by: Option<String>,
    },
    /// A tool call ended.
    Finished {
        /// What the model reads.
        text: String,
        /// The signal, if the call failed.
        signal: Option<Signal>,
    },
    /// A compensation ended.
    Compensated {
        /// Why it failed, if it did.
        error: Option<ToolError>,
    },
    /// The next piece of a streamed reply.
    Text(String),
    /// The text of the latest reply does not stand: its stream broke, or it was no answer. Drop it.
    TextDropped,
    /// Old messages were shortened, left out or summarised to fit the model's context.
    Shrunk,
    /// A model has used these tokens, in all its attempts at one request.
    Used(Usage),
}

/// Why a call waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitReason {
    /// The pause between two attempts.
    Backoff,
    /// The server asked for it.
    Server,
    /// A write that timed out may still land.
    Settling,
}

impl EventKind {
    pub(crate) fn is_ending(&self) -> bool {
        matches!(self, Self::Answered { .. } | Self::Stopped { .. })
    }

    /// Whether the journal stores this event. The others repeat what the step's record holds.
    pub(crate) fn is_kept(&self) -> bool {
        !matches!(
            self,
            Self::Called { .. } | Self::NeedsApproval | Self::Finished { .. } | Self::Text(_)
        )
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(sub_agent) = &self.sub_agent {
            write!(f, "{sub_agent}/")?;
        }
        write!(f, "{}: {}", Line(&self.name), self.kind)
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started => f.write_str("started"),
            Self::Answered { text } => write!(f, "answered {}", Line(text)),
            Self::Stopped { reason } => write!(f, "stopped: {}", Line(reason)),
            Self::Called { arguments } => write!(f, "called with {}", Line(arguments)),
            Self::Repaired(repair) => write!(f, "repaired {}", Line(&repair.to_string())),
            Self::Attempted { number, error: None, .. } => write!(f, "attempt {number} succeeded"),
            Self::Attempted { number, error: Some(error), .. } => {
                write!(
                    f,
                    "attempt {number} failed ({}): {}",
                    error.signal(),
                    Line(&error.to_string())
                )
            }
            Self::Waiting { wait, reason } => {
                let reason = match reason {
                    WaitReason::Backoff => "before the next attempt",
                    WaitReason::Server => "as the server asked",
                    WaitReason::Settling => "for the write to settle",
                };
                write!(f, "waiting {} {reason}", spell(*wait))
            }
            Self::Hedged => f.write_str("started a second request"),
            Self::Chose { choice, reason } => {
                write!(f, "chose {} ({reason})", Line(&choice.to_string()))
            }
            Self::FellBack { to, signal } => write!(f, "falling back to {} ({signal})", Line(to)),
            Self::Unfit { error } => {
                write!(f, "the result failed its check: {}", Line(&error.to_string()))
            }
            Self::Corrected => f.write_str("trying again with corrected arguments"),
            Self::Verified { happened: Some(true) } => f.write_str("verified: it happened"),
            Self::Verified { happened: Some(false) } => f.write_str("verified: no sign of it"),
            Self::Verified { happened: None } => f.write_str("verify could not tell"),
            Self::NeedsApproval => f.write_str("needs approval"),
            Self::Asked(approval) => write!(f, "awaits a decision at step {}", approval.step),
            Self::Decided { decision, by } => {
                f.write_str(match decision {
                    Decision::Approve => "approved",
                    Decision::Edit(_) => "edited and approved",
                    Decision::Deny(_) => "denied",
                    Decision::Expired => "the request expired",
                })?;
                by.iter().try_for_each(|by| write!(f, " by {}", Line(by)))
            }
            Self::Finished { text, signal: None } => write!(f, "returned {}", Line(text)),
            Self::Finished { text, signal: Some(signal) } => {
                write!(f, "failed ({signal}): {}", Line(text))
            }
            Self::Compensated { error: None } => f.write_str("undone"),
            Self::Compensated { error: Some(error) } => {
                write!(f, "not undone: {}", Line(&error.to_string()))
            }
            Self::Text(text) => write!(f, "said {}", Line(text)),
            Self::TextDropped => {
                f.write_str("the text so far is dropped, and the reply starts again")
            }
            Self::Shrunk => f.write_str("cut old messages to fit the context"),
            Self::Used(usage) => {
                write!(f, "read {} tokens and wrote {}", usage.input_tokens, usage.output_tokens)
            }
        }
    }
}

/// Displays text from a model or a tool as one short line, without control or bidirectional
/// characters that could manipulate a terminal.
struct Line<'a>(&'a str);

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = self.0.chars();
        for character in characters.by_ref().take(300) {
            let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            fmt::Write::write_char(
                f,
                if character.is_control() || reorders { ' ' } else { character },
            )?;
        }
        if characters.next().is_some() { f.write_str("…") } else { Ok(()) }
    }
}
