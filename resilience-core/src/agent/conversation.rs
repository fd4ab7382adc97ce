//! The transcript, kept valid for whichever provider comes next.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::asking::Fit;
use super::cuts::Cuts;
use super::succession::Interruption;
use crate::id::Id;
use crate::model::{DOUBT, Image, Message, Reply, ToolCall, ToolResult, UNDONE};
use crate::run::Report;
use crate::secrets::scrub_secrets;
use crate::write::Write;

/// What has been said, which keys have been used, and which writes are still in doubt. Save it with serde,
/// and continue it with [`Task::continuing`](super::Task::continuing): those then go on holding back repeats.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The turns, oldest first.
    pub messages: Vec<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) thread: Option<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) doubts: Vec<Write>,
    /// The writes that have happened, and answer a repeat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) keys: Vec<Write>,
    /// The writes that the last run stopped too early to take over, and so cannot report on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) unrestored: Vec<Id>,
    #[serde(default, skip_serializing_if = "Cuts::is_empty")]
    pub(super) cuts: Cuts,
    /// The run that awaits approval, which the next message joins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) waiting: Option<String>,
    /// The run that was interrupted, which the next turn takes over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) interrupted: Option<Interruption>,
    #[serde(default, skip_serializing_if = "Fit::is_empty")]
    pub(super) fit: Fit,
}

impl Conversation {
    /// The id of the run that awaits approval in it, if one does.
    pub fn waiting_run(&self) -> Option<&str> {
        self.waiting.as_deref()
    }

    /// All but its messages, and what its own journal knows anyway.
    pub(super) fn state(&self) -> Self {
        Self {
            thread: self.thread,
            doubts: self.doubts.clone(),
            unrestored: self.unrestored.clone(),
            cuts: self.cuts.clone(),
            waiting: self.waiting.clone(),
            fit: self.fit.clone(),
            ..Self::default()
        }
    }

    /// Takes in what a later `report` of its last run, such as that of a rollback, shows to have
    /// been settled or undone. Without this it learns of that only from a journal that still has the run.
    pub fn update(&mut self, report: &Report) {
        let is_open = |doubt: &Write| report.doubts.iter().any(|open| open.id == doubt.id);
        let was_in_doubt = |write: &&Write| self.doubts.iter().any(|doubt| doubt.id == write.id);
        self.keys.retain(|key| report.undone.iter().all(|undone| undone.id != key.id));
        self.keys.extend(report.standing.iter().filter(was_in_doubt).cloned());
        self.doubts.retain(|doubt| is_open(doubt) || self.unrestored.contains(&doubt.id));
    }
}

impl From<Vec<Message>> for Conversation {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages, ..Self::default() }
    }
}

/// Messages in which each call has an id of its own, an object for arguments, and exactly one result.
#[derive(Default)]
pub(super) struct Transcript {
    messages: Vec<Message>,
    ids: HashSet<Id>,
}

impl Transcript {
    /// Takes in messages that an application may have edited.
    pub(super) fn mend(messages: Vec<Message>) -> Self {
        let mut transcript =
            Self { messages: Vec::with_capacity(messages.len() + 2), ..Self::default() };
        let mut messages = messages.into_iter().peekable();
        while let Some(message) = messages.next() {
            match message {
                Message::User { text, images } => {
                    transcript.messages.push(Message::User { text: scrubbed(text), images });
                }
                Message::Assistant(mut reply) => {
                    let mut results = Vec::new();
                    while let Some(Message::Tool(result)) =
                        messages.next_if(|next| matches!(next, Message::Tool(_)))
                    {
                        results.push(result);
                    }
                    let mut result_of = |call: &ToolCall| match results
                        .iter()
                        .position(|result| result.id == call.id)
                    {
                        Some(index) => {
                            let result = results.remove(index);
                            ToolResult { text: scrubbed(result.text), ..result }
                        }
                        None => {
                            failure(&format!("No result was recorded for this call. It {DOUBT}."))
                        }
                    };
                    let results = reply.calls.iter().map(&mut result_of).collect();
                    transcript.name_calls(&mut reply.calls);
                    transcript.push_turn(reply, results);
                }
                Message::Tool(_) => {}
            }
        }
        transcript
    }

    pub(super) fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub(super) fn into_messages(self) -> Vec<Message> {
        self.messages
    }

    pub(super) fn push_user(&mut self, text: String, images: Vec<Image>) {
        self.messages.push(Message::User { text, images });
    }

    /// Keeps a model that reads on from believing in the results of writes that were rolled back.
    pub(super) fn note_undone(&mut self, undone: &[Write]) {
        let tools: BTreeSet<_> = undone.iter().map(|write| write.called.as_str()).collect();
        if let Some(Message::Tool(last)) = self.messages.last_mut().filter(|_| !tools.is_empty()) {
            let tools = Vec::from_iter(tools).join("`, `");
            last.text.push_str(&format!("\n{UNDONE} Its calls of `{tools}` have been undone."));
        }
    }

    /// Gives each call an id that no other has.
    pub(super) fn name_calls(&mut self, calls: &mut [ToolCall]) {
        for call in calls {
            let mut spare = self.ids.len();
            while call.id.is_empty() || !self.ids.insert(Id::of(&[&call.id])) {
                spare += 1;
                call.id = format!("call_{spare:04}");
            }
        }
    }

    /// Adds a reply whose calls have been named, with the result of each, which gets the call's id and name.
    pub(super) fn push_turn(&mut self, mut reply: Reply, results: Vec<ToolResult>) {
        for call in &mut reply.calls {
            if !is_object(&call.arguments) {
                "{}".clone_into(&mut call.arguments);
            }
        }
        let turn = self.messages.len();
        self.messages.extend(reply.calls.iter().zip(results).map(|(call, result)| {
            Message::Tool(ToolResult { id: call.id.clone(), name: call.name.clone(), ..result })
        }));
        self.messages.insert(turn, Message::Assistant(reply));
    }
}

/// What the model is told of a call that has no outcome.
pub(super) fn failure(text: &str) -> ToolResult {
    ToolResult { text: text.to_owned(), is_error: true, ..ToolResult::default() }
}

fn scrubbed(text: String) -> String {
    match scrub_secrets(&text) {
        Cow::Owned(clean) => clean,
        Cow::Borrowed(_) => text,
    }
}

fn is_object(text: &str) -> bool {
    // Skipping over the values would let through a lone surrogate or a number that no provider can read.
    serde_json::from_str::<Map<String, Value>>(text).is_ok()
}
