use std::collections::HashMap;

use resilience_core::error::{Signal, ToolError};
use resilience_core::model::{Native, Reply, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use super::item::{self, Item, Kind};
use super::kept::{Kept, Slot};
use crate::providers::decoder::{Decoder, Progress, Stage, stopped};
use crate::providers::openai::usage;

/// A whole response, or one event of a stream.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::providers::openai) struct Event {
    #[serde(rename = "type")]
    kind: Option<String>,
    status: Option<String>,
    incomplete_details: Value,
    output: Option<Vec<Item>>,
    usage: Option<Value>,
    response: Option<Box<Event>>,
    output_index: Option<u64>,
    item: Option<Box<Item>>,
    delta: Value,
    #[serde(deserialize_with = "item::arguments")]
    arguments: String,
}

#[derive(Default)]
pub(in crate::providers::openai) struct Reader {
    origin: String,
    stage: Stage,
    items: Vec<Item>,
    /// Maps a stream index to the position of its latest item.
    positions: HashMap<Option<u64>, usize>,
    usage: Usage,
    cut_off: bool,
}

impl Reader {
    pub(in crate::providers::openai) fn new(origin: String) -> Self {
        Self { origin, ..Self::default() }
    }

    /// The latest item at this index if it `fits`, and otherwise a new one.
    fn item(&mut self, index: Option<u64>, kind: Kind, fits: impl Fn(&Item) -> bool) -> &mut Item {
        let latest = self.positions.get(&index).copied();
        let position =
            latest.filter(|&position| fits(&self.items[position])).unwrap_or_else(|| {
                self.positions.insert(index, self.items.len());
                self.items.push(Item::of_kind(kind));
                self.items.len() - 1
            });
        &mut self.items[position]
    }

    /// The item that a delta belongs to. Some servers never announce it.
    fn open(&mut self, index: Option<u64>, kind: Kind) -> &mut Item {
        self.item(index, kind, |item| item.kind == kind)
    }

    fn text(&self) -> String {
        self.items.iter().map(|item| item.text.as_str()).collect()
    }

    /// Takes in a whole response, or the copy of it that ends a stream.
    fn close(&mut self, response: Event, progress: Progress<'_>) -> Result<(), ToolError> {
        self.usage = response.usage.as_ref().map_or(self.usage, usage::read);
        match (response.status.as_deref(), response.incomplete_details["reason"].as_str()) {
            (_, Some(reason @ "content_filter")) => {
                return Err(stopped(Signal::ContentFilter, reason));
            }
            (Some(status @ ("failed" | "cancelled" | "queued" | "in_progress")), _) => {
                return Err(stopped(Signal::Transient, status));
            }
            (Some("incomplete"), _) | (_, Some(_)) => self.cut_off = true,
            _ => {}
        }
        // Some servers leave the copy empty, and others leave events out.
        let output = response.output.unwrap_or_default();
        let all_are_done = self.items.iter().all(|item| item.is_done);
        if output.len() >= self.items.len() + usize::from(all_are_done) {
            let shown = self.text();
            self.items = output.into_iter().map(Item::done).collect();
            self.positions.clear();
            progress(self.text().strip_prefix(&shown).unwrap_or_default());
        }
        self.stage = Stage::Closed;
        Ok(())
    }
}

/// Beside a final answer, commentary leaves the text and is kept whole for replay, as reasoning is.
fn set_commentary_aside(slots: &mut [Slot], text: &mut String) {
    let is_answer = |slot: &Slot| match slot {
        Slot::Message { phase: Some(phase), bytes: 1.., .. } => phase == "final_answer",
        _ => false,
    };
    if !slots.iter().any(is_answer) {
        return;
    }
    let (mut at, mut has_reasoned) = (0, false);
    for slot in slots {
        match slot {
            Slot::Reasoning(_) => has_reasoned = true,
            // The server refuses an id without the reasoning that came before it.
            Slot::Message { id, .. } | Slot::Call { id } if !has_reasoned => *id = None,
            _ => {}
        }
        let Slot::Message { id, phase, bytes } = slot else { continue };
        if phase.as_deref() != Some("commentary") || *bytes == 0 {
            at += *bytes;
            continue;
        }
        let said: String = text.drain(at..at + *bytes).collect();
        let mut item =
            json!({"type": "message", "role": "assistant", "phase": phase, "content": said});
        if let Some(id) = id {
            (item["id"], item["status"]) = (json!(id), json!("completed"));
            item["content"] = json!([{"type": "output_text", "text": said, "annotations": []}]);
        }
        *slot = Slot::Reasoning(item);
    }
}

impl Decoder for Reader {
    type Payload = Event;

    fn read(&mut self, mut event: Event, progress: Progress<'_>) -> Result<(), ToolError> {
        let Some(kind) = event.kind.take().filter(|kind| kind != "response") else {
            let is_response = event.output.is_some() || event.status.is_some();
            return if is_response { self.close(event, progress) } else { Ok(()) };
        };
        let Some(kind) = kind.strip_prefix("response.") else {
            if self.stage > Stage::Waiting && matches!(&*kind, "keepalive" | "ping") {
                progress("");
            }
            return Ok(());
        };
        self.stage = self.stage.max(Stage::Started);
        let (index, delta) = (event.output_index, event.delta.as_str().unwrap_or_default());
        let mut shown = "";
        match (kind, event.item) {
            // These are no progress: hidden reasoning follows, in silence, and the wait for the
            // first token is the longer one.
            ("created" | "queued" | "in_progress", _) => return Ok(()),
            ("output_item.added", Some(item)) => {
                let kind = item.kind;
                let open = self.item(index, kind, |open| open.is_restated_by(&item));
                item.replace(open);
                if kind == Kind::Reasoning {
                    return Ok(());
                }
            }
            ("output_text.delta", _) => {
                self.open(index, Kind::Message).text += delta;
                shown = delta;
            }
            ("refusal.delta", _) => self.open(index, Kind::Message).refusal += delta,
            ("function_call_arguments.delta", _) => {
                self.open(index, Kind::FunctionCall).arguments += delta;
            }
            ("function_call_arguments.done", _) if !event.arguments.is_empty() => {
                self.open(index, Kind::FunctionCall).arguments = event.arguments;
            }
            ("output_item.done", Some(item)) => {
                let item = item.done();
                let open = self.item(index, item.kind, |open| open.is_ended_by(&item));
                progress(item.text.strip_prefix(&open.text).unwrap_or_default());
                item.replace(open);
                return Ok(());
            }
            ("completed" | "done" | "incomplete" | "failed" | "cancelled", _) => {
                let mut response = *event.response.unwrap_or_default();
                response.status.get_or_insert_with(|| kind.to_owned());
                return self.close(response, progress);
            }
            _ => {}
        }
        progress(shown);
        Ok(())
    }

    fn stage(&self) -> Stage {
        self.stage
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn finish(self) -> Result<Reply, ToolError> {
        // A gateway may close a broken stream with `[DONE]`.
        if self.stage != Stage::Closed && !self.items.last().is_some_and(|item| item.is_done) {
            return Err(ToolError::new(Signal::Transient, "the stream ended before the reply did"));
        }
        let refusal: String = self.items.iter().map(|item| item.refusal.as_str()).collect();
        if !refusal.is_empty() {
            return Err(ToolError::new(
                Signal::ContentFilter,
                format!("the model refused: {refusal}"),
            ));
        }
        let mut reply = Reply { cut_off: self.cut_off, usage: self.usage, ..Reply::default() };
        let mut items =
            Vec::from_iter(self.items.into_iter().filter_map(|item| item.add_to(&mut reply)));
        set_commentary_aside(&mut items, &mut reply.text);
        let is_worth_keeping =
            |slot: &Slot| matches!(slot, Slot::Reasoning(_) | Slot::Message { phase: Some(_), .. });
        if items.iter().any(is_worth_keeping) {
            reply.native =
                Some(Box::new(Native { origin: self.origin, data: json!(Kept { items }) }));
        }
        Ok(reply)
    }
}
