//! The transcript, kept valid for whichever provider comes next.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashSet;
use serde_json::{Map, Value};

use super::memo::Memo;
use crate::id::Id;
use crate::model::{DOUBT, Image, Message, Reply, ToolCall, ToolResult, UNDONE};
use crate::secrets::scrub_secrets;
use crate::write::Write;

/// Messages in which each call has an id of its own, an object for arguments, and exactly one result.
#[derive(Default)]
pub(super) struct Transcript {
    pub(super) messages: Vec<Message>,
    /// Covers the messages of earlier turns.
    pub(super) memo: Memo,
    /// The ids of the calls in the others.
    new_ids: HashSet<Id>,
}

impl Transcript {
    /// Takes in messages that an application may have edited, of which `memo` vouches for the first.
    pub(super) fn mend(mut messages: Vec<Message>, memo: Memo) -> Self {
        let unknown = messages.split_off(memo.count());
        let mut transcript = Self { messages, memo, ..Self::default() };
        let mut messages = unknown.into_iter().peekable();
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
        transcript.memo.cover(&transcript.messages, transcript.new_ids.drain());
        transcript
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
        let (earlier, new) = (&self.memo.call_ids, &mut self.new_ids);
        for call in calls {
            let mut spare = earlier.len() + new.len();
            while let id = Id::digest(&call.id)
                && (call.id.is_empty() || earlier.contains(&id) || !new.insert(id))
            {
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
