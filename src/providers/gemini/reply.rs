use resilience_core::error::{Signal, ToolError};
use resilience_core::model::{Native, Reply, ToolCall, Usage};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::kept::{Kept, Marks};
use crate::providers::protocol::{Decoder, Progress, Stage, stopped};

/// A whole response, or one chunk of it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Chunk {
    candidates: Option<Vec<Candidate>>,
    prompt_feedback: Option<Feedback>,
    usage_metadata: Option<Tokens>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    index: Option<u64>,
    content: Option<Content>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    parts: Option<Vec<Part>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    text: Option<String>,
    thought: Option<bool>,
    thought_signature: Option<String>,
    function_call: Option<FunctionCall>,
}

#[derive(Deserialize)]
struct FunctionCall {
    id: Option<String>,
    name: Option<String>,
    args: Option<Box<RawValue>>,
}

/// Running totals.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    prompt_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

#[derive(Default)]
pub(super) struct Reader {
    origin: String,
    stage: Stage,
    reply: Reply,
    kept: Kept,
}

impl Reader {
    pub(super) fn new(origin: String) -> Self {
        Self { origin, ..Self::default() }
    }

    fn add(&mut self, part: Part, progress: Progress<'_>) {
        let text = part.text.filter(|_| part.thought != Some(true)).unwrap_or_default();
        progress(&text);
        self.reply.text += &text;
        if let Some(call) = part.function_call {
            self.reply.calls.push(ToolCall {
                id: call.id.clone().unwrap_or_default(),
                name: call.name.unwrap_or_default(),
                arguments: call.args.as_deref().map_or("{}", RawValue::get).to_owned(),
            });
            self.kept.calls.push(Marks { id: call.id, signature: part.thought_signature });
        } else if part.thought_signature.is_some() {
            self.kept.text_signature = part.thought_signature;
        }
    }
}

impl Decoder for Reader {
    type Payload = Chunk;

    fn read(&mut self, chunk: Chunk, progress: Progress<'_>) -> Result<(), ToolError> {
        if let Some(reason) = chunk.prompt_feedback.and_then(|feedback| feedback.block_reason) {
            return Err(stopped(Signal::ContentFilter, &reason));
        }
        if let Some(Tokens {
            prompt_token_count: Some(input_tokens),
            candidates_token_count,
            thoughts_token_count,
        }) = chunk.usage_metadata
        {
            let output_tokens = candidates_token_count
                .unwrap_or(0)
                .saturating_add(thoughts_token_count.unwrap_or(0));
            self.reply.usage = Usage { input_tokens, output_tokens };
        }
        let mut candidates = chunk.candidates.into_iter().flatten();
        let Some(candidate) = candidates.find(|candidate| candidate.index.unwrap_or(0) == 0) else {
            return Ok(());
        };
        self.stage = self.stage.max(Stage::Started);
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            self.add(part, progress);
        }
        match candidate.finish_reason.as_deref() {
            None | Some("" | "FINISH_REASON_UNSPECIFIED") => return Ok(()),
            Some("STOP") => {}
            Some("MAX_TOKENS") => self.reply.cut_off = true,
            Some(reason) => {
                let filters = ["SAFETY", "PROHIBITED_CONTENT", "RECITATION", "BLOCKLIST", "SPII"];
                let is_filter = filters.iter().any(|filter| reason.ends_with(filter));
                return Err(stopped(
                    if is_filter { Signal::ContentFilter } else { Signal::BadGeneration },
                    reason,
                ));
            }
        }
        self.stage = Stage::Finished;
        Ok(())
    }

    fn stage(&self) -> Stage {
        self.stage
    }

    fn finish(self) -> Result<Reply, ToolError> {
        let has_marks = self.kept.text_signature.is_some() || !self.kept.calls.is_empty();
        let native =
            has_marks.then(|| Box::new(Native { origin: self.origin, data: json!(self.kept) }));
        Ok(Reply { native, ..self.reply })
    }
}
