//! Notices a model whose calls bring nothing new: one call, several in turn, or whole batches.
//!
//! A call is *news* the first time that it gives its result. Each call is counted from the last
//! news on, so work that gets somewhere may repeat a call at will. Only the very same email or
//! payment has a bound that no news lifts.

use foldhash::{HashMap, HashSet, HashSetExt};
use serde_json::Value;

use super::meter::Meter;
use crate::call::Outcome;
use crate::id::Id;
use crate::model::{Image, ToolCall, ToolResult};
use crate::toolbox::Toolbox;

/// One ended call of a turn.
pub(super) struct Sighting {
    /// Its position in the turn.
    index: usize,
    call: Id,
    /// What a repeat has in common with it.
    key: Id,
    kind: Kind,
    has_written: bool,
    /// It is an act whose arguments say what it does, so that each repeat does that once more.
    piles_up: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Failure,
    /// It sends, pays, creates or deletes.
    Act,
    /// Its tool is meant to be asked again and again.
    Poll,
    Other,
}

impl Sighting {
    pub(super) fn new(index: usize, call: &ToolCall, outcome: &Outcome, tools: &Toolbox) -> Self {
        let arguments = serde_json::from_str(&call.arguments).map(|mut value: Value| {
            value.sort_all_objects();
            value.to_string()
        });
        let arguments = arguments.as_ref().unwrap_or(&call.arguments);
        let tool = tools.find(&call.name);
        let kind = match tool {
            Some(tool) if tool.options.polled && outcome.attempts() > 0 => Kind::Poll,
            _ if !outcome.is_success() => Kind::Failure,
            Some(tool) if tool.clearly_acts => Kind::Act,
            _ => Kind::Other,
        };
        let gives_receipts = tool.is_some_and(|tool| tool.surely_writes) && arguments != "{}";
        let id = Id::of(&[&call.name, arguments]);
        let text = outcome.uncut_text().unwrap_or(outcome.text());
        let key = match kind {
            Kind::Failure | Kind::Poll => id,
            _ if gives_receipts => without_ids(text).fold(id.and("receipt"), Id::and),
            _ => outcome.images().iter().map(content).fold(id.and(text), Id::and),
        };
        let has_written = outcome.is_success() && !tools.is_harmless(&call.name);
        let piles_up = kind == Kind::Act && gives_receipts && !tools.holds_nothing(&call.name);
        Self { index, call: id, key, kind, has_written, piles_up }
    }
}

/// The words of a write's result that hold no digit. A second email is no news for its new id.
fn without_ids(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\",".contains(letter));
    words.filter(|word| !word.bytes().any(|byte| byte.is_ascii_digit()))
}

fn content(image: &Image) -> &str {
    match image {
        Image::Url(text) | Image::Base64 { data: text, .. } => text,
    }
}

#[derive(Default)]
pub(super) struct Repeats {
    known: HashSet<Id>,
    /// Failures and acts, which only a new write gives reason to repeat.
    since_write: HashMap<Id, u32>,
    since_news: HashMap<Id, u32>,
    /// How many turns have ended since the last news, its own included.
    idle_turns: u32,
}

impl Repeats {
    /// Counts a turn, and adds a warning to the `results` of its repeats. Returns whether to stop.
    pub(super) fn count(
        &mut self,
        meter: &Meter,
        turn: &[Sighting],
        results: &mut [ToolResult],
    ) -> bool {
        let limit = meter.max_repeats();
        // A write is no reason for the acts of its own reply, which were made without its result.
        let beside: HashSet<_> =
            turn.iter().filter(|seen| seen.piles_up).map(|seen| seen.key).collect();
        for seen in turn {
            if seen.kind == Kind::Poll || self.known.insert(seen.key) {
                self.since_news.clear();
                self.idle_turns = 0;
                if seen.has_written && seen.kind != Kind::Poll {
                    self.since_write.retain(|key, _| beside.contains(key));
                }
            }
            if seen.kind != Kind::Failure {
                self.since_write.remove(&seen.call);
            }
        }
        self.idle_turns += 1;
        let (mut counted, mut is_stuck) = (HashSet::new(), false);
        for seen in turn.iter().filter(|seen| counted.insert(seen.key)) {
            let counts = match seen.kind {
                Kind::Poll => continue,
                Kind::Failure | Kind::Act => &mut self.since_write,
                Kind::Other => &mut self.since_news,
            };
            let times = counts.entry(seen.key).or_default();
            *times += 1;
            let mut times = *times;
            let (mut warns, mut stops) = if seen.has_written || seen.kind == Kind::Failure {
                (times >= limit.div_ceil(2).max(2), times >= limit)
            } else {
                // A read does no harm, so it gets twice the turns, however many reads take turns.
                let idle = self.idle_turns;
                (times > 2 && idle >= limit, times > 3 && idle / 2 >= limit)
            };
            if seen.piles_up {
                let most = limit.saturating_mul(2);
                times = meter.add_act(seen.key, most);
                (warns, stops) = (warns || times >= limit, stops || times >= most);
            }
            is_stuck |= stops;
            if warns {
                let what = match seen.kind {
                    Kind::Failure => format!("failed {times} times"),
                    _ if seen.has_written => format!("been carried out {times} times"),
                    _ => format!("given the same result {times} times"),
                };
                results[seen.index].text.push_str(&format!(
                    "\nThis same call has now {what}. Do not repeat it: change it, try another way, or answer."
                ));
            }
        }
        is_stuck
    }
}
