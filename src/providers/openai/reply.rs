use std::collections::HashMap;

use resilience_core::error::{Signal, ToolError};
use resilience_core::model::{Native, Reply, ToolCall, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::kept::Kept;
use super::usage;
use crate::providers::decoder::{Decoder, Progress, Stage, stopped};
use crate::providers::fragments::Restart;

/// A whole completion, or one chunk of it.
#[derive(Deserialize)]
pub(super) struct Completion {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    index: Option<u64>,
    message: Option<Delta>,
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
    /// What came before `tool_calls`. Some servers send only this, and some send both.
    function_call: Option<Function>,
    reasoning: Option<Value>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Value>>,
}

#[derive(Default, Deserialize)]
struct CallDelta {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    /// Some proxies leave out the `function` around these two.
    name: Option<String>,
    #[serde(alias = "args", alias = "input", alias = "parameters")]
    arguments: Option<Box<RawValue>>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<Box<RawValue>>,
}

#[derive(Default)]
pub(super) struct Reader {
    origin: String,
    stage: Stage,
    reply: Reply,
    refusal: String,
    is_filtered: bool,
    kept: Kept,
    /// Maps a stream index to the position of its latest call in the reply.
    open_calls: HashMap<Option<i64>, usize>,
    /// Maps a call's id to its position in the reply.
    calls_by_id: HashMap<String, usize>,
    /// One for each call of the reply.
    restarts: Vec<Restart>,
    /// The pieces of a `function_call`, which counts only if no other call comes.
    legacy_call: Vec<Function>,
    promises_call: bool,
}

impl Reader {
    pub(super) fn new(origin: String) -> Self {
        Self { origin, ..Self::default() }
    }

    fn add(&mut self, delta: Delta, is_whole: bool, progress: Progress<'_>) {
        let text = delta.content.as_ref().map(text_of).unwrap_or_default();
        self.kept.add_reasoning(delta.reasoning.as_ref(), delta.content.as_ref());
        let refusal = delta.refusal.unwrap_or_default();
        let reasoning = delta.reasoning_content.unwrap_or_default();
        let details = delta.reasoning_details.unwrap_or_default();
        let calls = delta.tool_calls.unwrap_or_default();
        let thinks = [delta.reasoning, delta.content].iter().flatten().any(|value| value != "");
        // An empty delta is a keep-alive.
        if thinks
            || delta.function_call.is_some()
            || !(refusal.is_empty()
                && reasoning.is_empty()
                && details.is_empty()
                && calls.is_empty())
        {
            progress(&text);
        }
        self.reply.text += &text;
        self.refusal += &refusal;
        self.kept.reasoning_content += &reasoning;
        for detail in details {
            self.add_detail(detail, is_whole);
        }
        self.legacy_call.extend(delta.function_call);
        for call in calls {
            if is_whole {
                self.open_calls.clear();
                self.calls_by_id.clear();
            }
            self.add_call(call);
        }
    }

    fn add_call(&mut self, delta: CallDelta) {
        let function = delta.function.unwrap_or_default();
        let (id, name) =
            (delta.id.unwrap_or_default(), function.name.or(delta.name).unwrap_or_default());
        // Some servers send the object itself instead of its text.
        let unquote = |raw: Box<RawValue>| {
            serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned())
        };
        let arguments = function.arguments.or(delta.arguments).map(unquote).unwrap_or_default();
        // Some servers give every call index 0, or no index. A new call then shows only by its id
        // or name.
        let continues = |call: &ToolCall| match (id.as_str(), name.as_str()) {
            (_, "") => true,
            ("", _) if delta.index.is_none() => false,
            (id, _) if !id.is_empty() && !call.id.is_empty() && id != call.id => false,
            (_, name) if name != call.name => !is_closed(&call.arguments),
            ("", _) => !(arguments.starts_with('{') && is_closed(&call.arguments)),
            _ => true,
        };
        let calls = &mut self.reply.calls;
        let by_index = self.open_calls.get(&delta.index).copied();
        // If such a server also interleaves calls, a delta without a name belongs to the call with
        // its id.
        let by_id = self.calls_by_id.get(&id).copied().filter(|_| {
            name.is_empty() && by_index.is_none_or(|position| calls[position].id != id)
        });
        let open = by_id.or(by_index).filter(|&position| continues(&calls[position]));
        let position = open.unwrap_or_else(|| {
            calls.push(ToolCall {
                id: String::new(),
                name: String::new(),
                arguments: String::new(),
            });
            calls.len() - 1
        });
        self.open_calls.extend([(delta.index, position), (None, position)]);
        let call = &mut calls[position];
        if call.id.is_empty() && !id.is_empty() {
            self.calls_by_id.insert(id.clone(), position);
            call.id = id;
        }
        // Some servers repeat the name in every chunk.
        if call.name != name {
            call.name += &name;
        }
        self.restarts.resize(self.restarts.len().max(position + 1), Restart::default());
        self.restarts[position].append(&mut call.arguments, &arguments);
        self.kept.extra_content.extend(delta.extra_content.map(|content| (position, content)));
    }

    fn close_calls(&mut self) {
        // Some servers fill the field with blanks on every answer.
        let is_named = |piece: &Function| piece.name.as_ref().is_some_and(|name| !name.is_empty());
        if self.reply.calls.is_empty() && self.legacy_call.iter().any(is_named) {
            for piece in std::mem::take(&mut self.legacy_call) {
                self.add_call(CallDelta {
                    index: Some(0),
                    function: Some(piece),
                    ..CallDelta::default()
                });
            }
        }
        for (call, restart) in self.reply.calls.iter_mut().zip(&self.restarts) {
            restart.settle(&mut call.arguments);
        }
        self.reply.lacks_call = self.promises_call && self.reply.calls.is_empty();
    }

    /// OpenRouter streams a block of reasoning in pieces, and wants it back whole.
    fn add_detail(&mut self, detail: Value, is_whole: bool) {
        let continues = |open: &&mut Value| {
            let same_block = open["type"] == detail["type"] && open["index"] == detail["index"];
            !is_whole && same_block && detail["type"] != "reasoning.encrypted"
        };
        match (self.kept.reasoning_details.last_mut().filter(continues), detail) {
            (Some(Value::Object(open)), Value::Object(piece)) => {
                for (key, value) in piece {
                    match (key.as_str(), open.get_mut(&key), value) {
                        ("text" | "summary", Some(Value::String(text)), Value::String(more)) => {
                            *text += &more
                        }
                        (_, Some(_), value) if value.is_null() || value == "" => {}
                        (_, _, value) => drop(open.insert(key, value)),
                    }
                }
            }
            (_, detail) => self.kept.reasoning_details.push(detail),
        }
    }
}

impl Decoder for Reader {
    type Payload = Completion;

    fn read(&mut self, completion: Completion, progress: Progress<'_>) -> Result<(), ToolError> {
        if let Some(tokens) = completion.usage {
            self.reply.usage = usage::read(&tokens);
        }
        let Some(choice) =
            completion.choices.into_iter().flatten().find(|choice| choice.index.unwrap_or(0) == 0)
        else {
            return Ok(());
        };
        let has_begun = self.stage > Stage::Waiting;
        self.stage = self.stage.max(Stage::Started);
        match (choice.message, choice.delta) {
            // In a stream, a message only repeats the deltas so far.
            (Some(message), _) if !has_begun => self.add(message, true, progress),
            (_, Some(delta)) => self.add(delta, false, progress),
            _ => {}
        }
        match choice.finish_reason.as_deref() {
            None | Some("") => return Ok(()),
            // It fails only at the end, because its usage is still to come.
            Some("content_filter") => self.is_filtered = true,
            Some(
                reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource"),
            ) => {
                return Err(stopped(Signal::Transient, reason));
            }
            Some(reason @ "model_context_window_exceeded") => {
                return Err(stopped(Signal::ContextOverflow, reason));
            }
            Some("tool_calls" | "function_call" | "tool_use") => self.promises_call = true,
            Some(reason) => {
                self.reply.cut_off |= matches!(reason, "length" | "model_length" | "max_tokens")
            }
        }
        self.stage = Stage::Finished;
        Ok(())
    }

    fn stage(&self) -> Stage {
        self.stage
    }

    fn usage(&self) -> Usage {
        self.reply.usage
    }

    fn finish(mut self) -> Result<Reply, ToolError> {
        self.close_calls();
        if self.is_filtered {
            return Err(stopped(Signal::ContentFilter, "content_filter"));
        }
        if !self.refusal.is_empty() {
            return Err(ToolError::new(
                Signal::ContentFilter,
                format!("the model refused: {}", self.refusal),
            ));
        }
        let native = (self.kept != Kept::default())
            .then(|| Native { origin: self.origin, data: json!(self.kept) });
        Ok(Reply { native: native.map(Box::new), ..self.reply })
    }
}

fn is_closed(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}

/// Content is a string, or a list of parts of which some are reasoning.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts
            .iter()
            .filter(|part| part["type"] == "text")
            .filter_map(|part| part["text"].as_str())
            .collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}
