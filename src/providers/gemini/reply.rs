use resilience_core::error::{Signal, ToolError};
use resilience_core::model::{Native, Reply, ToolCall, Usage};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::kept::{Kept, Marks};
use crate::providers::decoder::{Decoder, Progress, Stage, stopped};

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
    continuation_token: Option<String>,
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
    cached_content_token_count: Option<u64>,
}

impl Tokens {
    fn usage(self) -> Option<Usage> {
        let thoughts = self.thoughts_token_count.unwrap_or(0);
        let written = self.candidates_token_count.unwrap_or(0).saturating_add(thoughts);
        let mut usage = Usage::new(self.prompt_token_count?, written);
        usage.cached_tokens = self.cached_content_token_count.unwrap_or(0);
        usage.reasoning_tokens = thoughts;
        Some(usage)
    }
}

#[derive(Default)]
pub(super) struct Reader {
    origin: String,
    stage: Stage,
    reply: Reply,
    kept: Kept,
    /// The token with which the server goes on, if it has paused the turn.
    continuation: Option<String>,
    /// What the turn cost before its last pause.
    earlier_usage: Usage,
}

impl Reader {
    pub(super) fn new(origin: String) -> Self {
        Self { origin, ..Self::default() }
    }

    /// If the turn is paused, gets ready for its next part, and gives the token that asks for it.
    pub(super) fn resume(&mut self) -> Option<String> {
        let token = self.continuation.take()?;
        (self.stage, self.earlier_usage) = (Stage::Waiting, self.reply.usage);
        self.reply.cut_off = false;
        Some(token)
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
        if let Some(usage) = chunk.usage_metadata.and_then(Tokens::usage) {
            self.reply.usage = self.earlier_usage;
            self.reply.usage += usage;
        }
        if let Some(reason) = chunk.prompt_feedback.and_then(|feedback| feedback.block_reason) {
            return Err(stopped(Signal::ContentFilter, &reason));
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
            Some("CONTINUATION") => {
                self.reply.cut_off = true;
                self.continuation = candidate.continuation_token.filter(|token| !token.is_empty());
            }
            Some(reason) => return Err(stopped(signal_of(reason), reason)),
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

    fn finish(self) -> Result<Reply, ToolError> {
        let has_marks = self.kept.text_signature.is_some() || !self.kept.calls.is_empty();
        let native =
            has_marks.then(|| Box::new(Native { origin: self.origin, data: json!(self.kept) }));
        Ok(Reply { native, ..self.reply })
    }
}

fn signal_of(finish_reason: &str) -> Signal {
    let filters = [
        "SAFETY",
        "PROHIBITED_CONTENT",
        "RECITATION",
        "BLOCKLIST",
        "SPII",
        "MODEL_ARMOR",
        "ESCALATION",
    ];
    match finish_reason {
        // The account has been limited or disabled.
        "PUP_LIMITED_DISABLED" => Signal::Auth,
        _ if filters.iter().any(|filter| finish_reason.ends_with(filter)) => Signal::ContentFilter,
        _ => Signal::BadGeneration,
    }
}
