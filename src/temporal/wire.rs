//! What clients, the workflow and its activities send each other.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use resilience_core::Waits;
use resilience_core::agent::Conversation;
use resilience_core::approval::{Approval, Decision};
use resilience_core::event::Event;
use resilience_core::id::Id;
use resilience_core::journal::{Note, Posted, Response, RunStatus};
use resilience_core::model::Usage;
use resilience_core::output::{Output, Verdict};
use resilience_core::run::{CallError, Recorded, Report, Request, Role, Stop};
use resilience_core::secrets::scrub_secrets;
use resilience_core::write::{JournalError, Step, Write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::feed::Feed;

/// The most that one message may hold. Temporal refuses 2 MiB, and a codec may add a third.
pub(super) const PAYLOAD: usize = 1_500_000;

/// The memo that says whether a run waits for the application.
pub(super) const WAITING: &str = "waiting";

/// The memo that holds the fingerprint of what a run was started for.
pub(super) const TASK: &str = "task";

/// The workflow's input: a task, and what earlier executions have done about it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Opening {
    pub(super) name: String,
    #[serde(default)]
    pub(super) input: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) earlier: Option<Earlier>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Earlier {
    pub(super) status: RunStatus,
    pub(super) responses: Vec<Recorded>,
    pub(super) approvals: Vec<(Step, Approval)>,
    #[serde(default)]
    pub(super) notes: Vec<Note>,
    #[serde(default)]
    pub(super) feed: Feed,
    pub(super) writes: Vec<Write>,
    pub(super) ending: Ending,
}

/// How a run's logic last ended.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ending {
    pub(super) result: Result<Value, CallError>,
    /// Those of an agent that stopped.
    pub(super) conversation: Conversation,
    pub(super) usage: Usage,
    #[serde(default)]
    pub(super) new_usage: Usage,
}

impl From<Result<Value, CallError>> for Ending {
    fn from(result: Result<Value, CallError>) -> Self {
        let (conversation, usage, new_usage) = Default::default();
        Self { result, conversation, usage, new_usage }
    }
}

impl From<Stop> for Ending {
    fn from(stop: Stop) -> Self {
        Err(stop.into()).into()
    }
}

/// What a client sees of a run.
#[derive(Serialize, Deserialize)]
pub(super) struct View {
    pub(super) status: RunStatus,
    pub(super) approvals: Vec<Approval>,
    /// The ids of the messages that have joined it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) messages: Vec<String>,
    pub(super) report: Report,
    /// `None` while it is at work.
    pub(super) ending: Option<Ending>,
}

/// What a client asks of a run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Command {
    Resume,
    Cancel,
    Rollback,
    Decide(Approval, Decision),
    /// The same, with who decided.
    DecideAs(String, Approval, Decision),
    /// A message for an agent's run. A run that is over leaves it.
    Post(Posted),
    Settle(Id, Verdict<Output>),
}

/// An activity's input.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    /// The agent or the workflow.
    pub(super) name: String,
    /// `None` where it has to stay out of the history. A model's request may lack just its messages.
    pub(super) request: Option<Request<'static>>,
    /// `None` where it has to stay out of the history.
    #[serde(default = "plain_role", skip_serializing_if = "is_plain")]
    pub(super) role: Option<Role>,
    pub(super) activity: u64,
    pub(super) step: Step,
    pub(super) resumes: Option<Id>,
    pub(super) thread: Id,
    /// What servers had asked for before the run was resumed.
    pub(super) waits: Waits,
    /// The claims of the run's writes, if they are few. It spares most writes a query.
    #[serde(rename = "holds")]
    pub(super) claims: Option<Vec<Id>>,
}

fn plain_role() -> Option<Role> {
    Some(Role::default())
}

fn is_plain(role: &Option<Role>) -> bool {
    role.as_ref().is_some_and(Role::is_plain)
}

/// An activity's result.
#[derive(Serialize, Deserialize)]
pub(super) struct Finished {
    pub(super) response: Result<Response, JournalError>,
    /// Those that it has not had a receipt for.
    pub(super) puts: Vec<Put>,
    /// For whoever reads the history.
    pub(super) events: Vec<Event>,
}

/// One change to the ledger.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Put {
    pub(super) activity: u64,
    /// Counts the activity's puts from 0, so that one that is sent twice takes effect once.
    pub(super) number: usize,
    pub(super) write: Write,
    pub(super) replaces: u64,
}

/// A query. Neither it nor its answer enters the history.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Question {
    View,
    /// The events after this number, and whether no more are to come.
    Events(u64),
    /// Answered only while that activity counts as under way.
    Of(u64, Need),
}

/// What an activity reads from its workflow.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Need {
    Request,
    Role,
    Transcript,
    /// Whether the put of this number was taken.
    Receipt(usize),
    Find(Option<Id>, Vec<Id>),
    Family(Id, u16),
    Writes,
}

/// A piece of an answer's JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct Page {
    pub(super) text: String,
    pub(super) is_last: bool,
    /// The fingerprint of the whole, which may change between two pages.
    pub(super) whole: Id,
}

/// Keeps the answer that is being read, so that each of its pages does not encode it again.
#[derive(Default)]
pub(super) struct Pager(Mutex<Option<(Question, String, Id)>>);

impl Pager {
    pub(super) fn page<'a>(
        &self,
        question: &Question,
        offset: usize,
        answer: impl FnOnce() -> Result<Cow<'a, str>, JournalError>,
    ) -> Paged {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (json, whole) =
            match kept.take_if(|(asked, ..)| asked == question).filter(|_| offset > 0) {
                Some((_, json, whole)) => (json, whole),
                None => {
                    let json = answer()?.into_owned();
                    let whole = Id::of(&[&json]);
                    (json, whole)
                }
            };
        // Quoting JSON can double it.
        let start = json.floor_char_boundary(offset);
        let end = json.floor_char_boundary(start + PAYLOAD / 2);
        let page = Page { text: json[start..end].to_owned(), is_last: end == json.len(), whole };
        if !page.is_last {
            *kept = Some((question.clone(), json, whole));
        }
        Ok(page)
    }
}

pub(super) type Paged = Result<Page, JournalError>;
pub(super) type Obeyed = Result<(), Stop>;

pub(super) fn encode(value: &impl Serialize) -> Result<String, JournalError> {
    serde_json::to_string(value).map_err(JournalError::new)
}

pub(super) fn decode<T: DeserializeOwned>(json: &str) -> Result<T, JournalError> {
    serde_json::from_str(json).map_err(JournalError::new)
}

/// The bytes that it takes in the history.
pub(super) fn size(value: &impl Serialize) -> usize {
    encode(value).map_or(0, |json| json.len())
}

/// Whether one message can hold it. This gives up at the limit, however large the value is.
pub(super) fn fits(value: &impl Serialize) -> bool {
    serde_json::to_writer(vec![0; PAYLOAD].as_mut_slice(), value).is_ok()
}

pub(super) fn has_secret(json: &str) -> bool {
    scrub_secrets(json) != json
}

/// `value` without any registered secret.
pub(super) fn scrub<T: Serialize + DeserializeOwned>(value: T) -> Result<T, JournalError> {
    match scrub_secrets(&encode(&value)?) {
        Cow::Borrowed(_) => Ok(value),
        Cow::Owned(clean) => decode(&clean),
    }
}

/// Refuses what Temporal would refuse, but before anything has come of it.
pub(super) fn check_size(what: &str, value: &impl Serialize) -> Result<(), JournalError> {
    match size(value) {
        ..=PAYLOAD => Ok(()),
        bytes => Err(JournalError::new(format_args!(
            "{what} takes {bytes} bytes, and Temporal can carry {PAYLOAD}"
        ))),
    }
}
