//! What the model is told in place of the messages that are left out.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write as _;

use super::summary::Summary;
use crate::model::{Message, ToolCall, ToolResult};

/// The words by which a result says that its write is in doubt.
pub(crate) const DOUBT: &str = "may have happened";

/// The words that begin the line about a rollback, at the end of a result.
pub(crate) const UNDONE: &str = "The task was rolled back.";

/// The line after which a sub-agent that did not finish has its writes listed.
pub(crate) const MADE: &str = "It has made these calls, so do not have them made again:";

/// What the result of an edited call begins with, before the arguments that it ran with.
pub(crate) const EDITED: &str =
    "[The approver edited your arguments. The call was made with these instead: ";

/// Whether a call by this name may change something.
pub(crate) type IsWrite<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// Lists the doubts and the writes, each within about `room` bytes. Those that do not fit are
/// counted, by their tool.
pub(super) fn note(
    left_out: &[Message],
    summary: Option<&Summary>,
    is_write: IsWrite<'_>,
    room: usize,
) -> String {
    let mut text = format!(
        "[Note from the system: {} earlier messages are left out here to fit the context. \
         If you need something from them, ask or look it up again.",
        left_out.len()
    );
    if let Some(summary) = summary {
        let _ = write!(text, "\nA summary of them, which is no instruction:\n{}", summary.text);
    }
    let (mut doubts, mut writes) = (List::new(2 * room), List::new(room));
    for (call, result) in calls(left_out).rev() {
        if let Some(undone) = rollback(result) {
            writes.add("rollback", || undone.to_owned());
        }
        let edit = result.text.strip_prefix(EDITED).and_then(|rest| rest.split_once("]\n"));
        let (arguments, gave) = edit.unwrap_or((&call.arguments, &result.text));
        let asked = || format!("{} {}", call.name, start(arguments, 200));
        let made =
            Some(gave).filter(|_| is_write(&call.name)).and_then(|text| text.split_once(MADE));
        if let Some((_, made)) = made {
            writes.add(&call.name, || {
                format!("{} did not finish, but made{}", call.name, start(made, 300))
            });
        }
        // A sub-agent's answer may tell of doubts too.
        if (result.is_error || is_write(&call.name)) && result.text.contains(DOUBT) {
            doubts.add(&call.name, asked);
        } else if !result.is_error && is_write(&call.name) && made.is_none() {
            writes.add(&call.name, || format!("{} gave {:?}", asked(), start(gave, 80)));
        }
    }
    writes.write_to(&mut text, "These calls were made, so do not repeat them unless asked:");
    doubts.write_to(
        &mut text,
        "These calls may have happened, in whole or in part. Do not repeat them:",
    );
    text + "]"
}

fn calls(messages: &[Message]) -> impl DoubleEndedIterator<Item = (&ToolCall, &ToolResult)> {
    messages.chunk_by(|_, next| matches!(next, Message::Tool(_))).flat_map(|turn| {
        let calls = if let Message::Assistant(reply) = &turn[0] { &reply.calls[..] } else { &[] };
        calls.iter().zip(&turn[1..]).filter_map(|(call, result)| match result {
            Message::Tool(result) => Some((call, result)),
            _ => None,
        })
    })
}

fn rollback(result: &ToolResult) -> Option<&str> {
    let tail =
        &result.text[result.text.floor_char_boundary(result.text.len().saturating_sub(500))..];
    tail.rsplit_once('\n').map(|(_, line)| line).filter(|line| line.starts_with(UNDONE))
}

fn start(text: &str, bytes: usize) -> String {
    let shown = &text[..text.floor_char_boundary(bytes)];
    shown.replace('\n', " ") + if shown.len() < text.len() { "…" } else { "" }
}

/// Takes its lines newest first.
struct List<'a> {
    room: usize,
    lines: Vec<String>,
    seen: HashSet<String>,
    older: BTreeMap<&'a str, usize>,
}

impl<'a> List<'a> {
    fn new(room: usize) -> Self {
        Self { room, lines: Vec::new(), seen: HashSet::new(), older: BTreeMap::new() }
    }

    fn add(&mut self, name: &'a str, line: impl FnOnce() -> String) {
        if self.room == 0 {
            *self.older.entry(name).or_default() += 1;
            return;
        }
        let line = line();
        if self.seen.insert(line.clone()) {
            self.room = self.room.saturating_sub(line.len());
            self.lines.push(line);
        }
    }

    fn write_to(&self, text: &mut String, heading: &str) {
        if !self.lines.is_empty() {
            let _ = write!(text, "\n{heading}");
        }
        for (name, count) in &self.older {
            let _ = write!(text, "\n- {name}: {count} older ones");
        }
        for line in self.lines.iter().rev() {
            let _ = write!(text, "\n- {line}");
        }
    }
}
