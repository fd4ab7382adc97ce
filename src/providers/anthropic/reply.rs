use std::collections::HashMap;

use resilience_core::error::{Signal, ToolError};
use resilience_core::model::{Native, Reply, ToolCall, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::kept::{Kept, Slot, signed_calls};
use crate::providers::decoder::{Decoder, Progress, Stage, stopped};
use crate::providers::fragments::Restart;

/// A whole message, or one event of a stream.
#[derive(Deserialize)]
pub(super) struct Event {
    #[serde(rename = "type")]
    kind: Option<String>,
    content: Option<Vec<Block>>,
    stop_reason: Option<String>,
    stop_details: Option<Value>,
    usage: Option<Tokens>,
    message: Option<Box<Event>>,
    index: Option<usize>,
    content_block: Option<Block>,
    delta: Option<Block>,
}

/// A block of any kind, or a delta.
#[derive(Default, Deserialize)]
struct Block {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Option<Box<RawValue>>,
    partial_json: Option<String>,
    #[serde(skip)]
    restart: Restart,
    thinking: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    stop_reason: Option<String>,
    stop_details: Option<Value>,
}

impl Block {
    fn extend(&mut self, delta: Self) {
        if let Some(piece) = delta.partial_json {
            self.restart.append(self.partial_json.get_or_insert_default(), &piece);
        }
        for (whole, piece) in [
            (&mut self.text, delta.text),
            (&mut self.thinking, delta.thinking),
            (&mut self.signature, delta.signature),
        ] {
            if let Some(piece) = piece {
                whole.get_or_insert_default().push_str(&piece);
            }
        }
    }

    fn into_call(mut self) -> ToolCall {
        self.partial_json.iter_mut().for_each(|joined| self.restart.settle(joined));
        // A stream opens the block with an empty input, and sends the real one as text.
        let streamed = self.partial_json.filter(|text| !text.is_empty());
        let arguments = streamed.or(self.input.map(|raw| raw.get().to_owned())).unwrap_or_default();
        ToolCall { id: self.id.unwrap_or_default(), name: self.name.unwrap_or_default(), arguments }
    }
}

/// Running totals. An event may leave out those that have not changed.
#[derive(Default, Deserialize)]
struct Tokens {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    output_tokens_details: Option<Value>,
}

impl Tokens {
    fn update(&mut self, later: Self) {
        let known = |count: Option<u64>| count.filter(|&count| count > 0);
        self.input_tokens = known(later.input_tokens).or(self.input_tokens);
        self.cache_creation_input_tokens =
            known(later.cache_creation_input_tokens).or(self.cache_creation_input_tokens);
        self.cache_read_input_tokens =
            known(later.cache_read_input_tokens).or(self.cache_read_input_tokens);
        self.output_tokens = known(later.output_tokens).or(self.output_tokens);
        self.output_tokens_details =
            later.output_tokens_details.or(self.output_tokens_details.take());
    }

    fn usage(&self) -> Usage {
        let read =
            [self.input_tokens, self.cache_creation_input_tokens, self.cache_read_input_tokens];
        let input_tokens = read.into_iter().flatten().fold(0, u64::saturating_add);
        let details = self.output_tokens_details.as_ref();
        let mut usage = Usage::new(input_tokens, self.output_tokens.unwrap_or(0));
        usage.cached_tokens = self.cache_read_input_tokens.unwrap_or(0);
        usage.cache_write_tokens = self.cache_creation_input_tokens.unwrap_or(0);
        usage.reasoning_tokens = details.and_then(|it| it["thinking_tokens"].as_u64()).unwrap_or(0);
        usage
    }
}

#[derive(Default)]
pub(super) struct Reader {
    origin: String,
    prefix: String,
    stage: Stage,
    blocks: Vec<Block>,
    /// Maps a stream index to the position of its latest block. Some gateways reuse one index for
    /// all blocks.
    open_blocks: HashMap<usize, usize>,
    tokens: Tokens,
    cut_off: bool,
    promises_call: bool,
}

impl Reader {
    pub(super) fn new(origin: String, prefix: String) -> Self {
        Self { origin, prefix, ..Self::default() }
    }

    fn open(&mut self, index: usize, block: Block, progress: Progress<'_>) {
        progress(block.text.as_deref().unwrap_or_default());
        // A stop reason vouches only for the blocks before it.
        self.stage = self.stage.min(Stage::Started);
        let is_restated = |open: &&mut Block| open.id.is_some() && open.id == block.id;
        match self.block(index).filter(is_restated) {
            Some(open) => *open = block,
            None => {
                self.open_blocks.insert(index, self.blocks.len());
                self.blocks.push(block);
            }
        }
    }

    fn block(&mut self, index: usize) -> Option<&mut Block> {
        self.blocks.get_mut(*self.open_blocks.get(&index)?)
    }

    fn stop(&mut self, reason: Option<String>, details: Option<Value>) -> Result<(), ToolError> {
        match reason.as_deref() {
            Some("refusal") => return Err(refusal(&details.unwrap_or_default())),
            Some(reason @ "schema_enforcement_failed") => {
                return Err(stopped(Signal::BadGeneration, reason));
            }
            Some(reason @ "model_context_window_exceeded") => {
                return Err(stopped(Signal::ContextOverflow, reason));
            }
            Some("max_tokens" | "pause_turn") => self.cut_off = true,
            Some("tool_use") => self.promises_call = true,
            None | Some("") => return Ok(()),
            Some(_) => {}
        }
        // Some gateways close the stream here, without `message_stop`.
        self.stage = Stage::Finished;
        Ok(())
    }
}

impl Decoder for Reader {
    type Payload = Event;

    fn read(&mut self, event: Event, progress: Progress<'_>) -> Result<(), ToolError> {
        self.tokens.update(event.usage.unwrap_or_default());
        let index = event.index.unwrap_or(0);
        match event.kind.as_deref().unwrap_or("message") {
            "message" => {
                self.stop(event.stop_reason, event.stop_details)?;
                if let Some(content) = event.content {
                    self.stage = Stage::Started;
                    content
                        .into_iter()
                        .enumerate()
                        .for_each(|(index, block)| self.open(index, block, progress));
                }
            }
            "message_start" => {
                if let Some(message) = event.message {
                    self.read(*message, progress)?;
                }
            }
            "content_block_start" => {
                self.open(index, event.content_block.unwrap_or_default(), progress)
            }
            "content_block_delta" => {
                let delta = event.delta.unwrap_or_default();
                progress(delta.text.as_deref().unwrap_or_default());
                let unopened =
                    || ToolError::new(Signal::Transient, "the stream skipped the start of a block");
                self.block(index).ok_or_else(unopened)?.extend(delta);
            }
            "message_delta" => {
                let delta = event.delta.unwrap_or_default();
                self.stop(delta.stop_reason, delta.stop_details)?;
            }
            // While its thinking is hidden, Claude sends nothing else.
            "ping" if self.stage > Stage::Waiting => progress(""),
            "message_stop" => self.stage = Stage::Closed,
            _ => {}
        }
        Ok(())
    }

    fn stage(&self) -> Stage {
        self.stage
    }

    fn usage(&self) -> Usage {
        self.tokens.usage()
    }

    fn finish(self) -> Result<Reply, ToolError> {
        let mut reply =
            Reply { cut_off: self.cut_off, usage: self.tokens.usage(), ..Reply::default() };
        let mut layout = Vec::new();
        for block in self.blocks {
            match block.kind.as_deref().unwrap_or_default() {
                "text" => {
                    let text = block.text.unwrap_or_default();
                    layout.push(Slot::Text { bytes: text.len() });
                    reply.text += &text;
                }
                "tool_use" => {
                    layout.push(Slot::Call);
                    reply.calls.push(block.into_call());
                }
                // Keep only signed thinking, since the API refuses to take back any other.
                "thinking"
                    if block.signature.as_ref().is_some_and(|signature| !signature.is_empty()) =>
                {
                    let thinking = block.thinking.unwrap_or_default();
                    let signed = json!({ "type": "thinking", "thinking": thinking, "signature": block.signature });
                    layout.push(Slot::Thinking(signed));
                }
                "redacted_thinking" => {
                    layout.push(Slot::Thinking(
                        json!({ "type": "redacted_thinking", "data": block.data }),
                    ));
                }
                _ => {}
            }
        }
        reply.lacks_call = self.promises_call && reply.calls.is_empty();
        if layout.iter().any(|slot| matches!(slot, Slot::Thinking(_))) {
            reply.signed_calls = signed_calls(&layout);
            let data = json!(Kept::new(self.prefix, layout, &reply.calls));
            reply.native = Some(Box::new(Native { origin: self.origin, data }));
        }
        Ok(reply)
    }
}

fn refusal(details: &Value) -> ToolError {
    let stated = ["category", "explanation"].into_iter().filter_map(|key| details[key].as_str());
    stopped(
        Signal::ContentFilter,
        &Vec::from_iter(["refusal"].into_iter().chain(stated)).join(": "),
    )
}
