//! What one turn hands to the next.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::asking::Fit;
use super::cuts::Cuts;
use super::memo::Memo;
use super::succession::Interruption;
use crate::id::Id;
use crate::model::Message;
use crate::run::Report;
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
    /// The journal holds the conversation, and these are only the messages of one turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_one_turn: bool,
    #[serde(skip)]
    pub(super) memo: Memo,
}

impl Conversation {
    /// The id of the run that awaits approval in it, if one does.
    pub fn waiting_run(&self) -> Option<&str> {
        self.waiting.as_deref()
    }

    /// The conversation as it comes back from the application, which may have edited it.
    pub(super) fn taken_back(mut self) -> Self {
        if !self.memo.holds_for(&self.messages) {
            self.memo = Memo::default();
        }
        self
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

    /// Keeps the writes that outlast a run, and those that it `inherited` and has not restored.
    pub(super) fn keep_writes(
        &mut self,
        mut lasting: Vec<Write>,
        mut inherited: Vec<Write>,
        is_restored: bool,
    ) {
        // New keys go last, so that the inputs of a chat begin alike and are stored once.
        let order: HashMap<_, _> = inherited.iter().map(|write| write.id).zip(0..).collect();
        lasting.sort_by_cached_key(|write| order.get(&write.id).copied().unwrap_or(usize::MAX));
        inherited.retain(|early| !is_restored && lasting.iter().all(|write| write.id != early.id));
        self.unrestored = inherited.iter().map(|write| write.id).collect();
        lasting.append(&mut inherited);
        self.doubts = lasting.extract_if(.., |write| write.is_in_doubt()).collect();
        self.keys = lasting;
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
