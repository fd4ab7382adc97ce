//! What a server means when it turns a request down: a field to leave out, or a model that cannot
//! do this at all.
//!
//! Phrases are lowercase words without punctuation, so `top p` is also `top_p`.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::Url;
use resilience_core::error::{Signal, ToolError};
use serde_json::Value;

/// A field of a request that a reply can be had without.
#[derive(PartialEq)]
pub(super) struct Field {
    /// Where it is in the body.
    pointer: &'static str,
    /// What a server calls it.
    phrases: &'static [&'static str],
    /// The name under which it is sent instead.
    successor: Option<&'static str>,
}

const fn field(pointer: &'static str, phrases: &'static [&'static str]) -> Field {
    Field { pointer, phrases, successor: None }
}

/// The first that a complaint names is amended. Reasoning comes last, because a complaint about
/// another field often gives it as the reason.
#[rustfmt::skip]
const OPTIONAL: &[Field] = &[
    Field { successor: Some("max_completion_tokens"), ..field("/max_tokens", &["use max completion tokens"]) },
    field("/top_p", &["top p"]),
    field("/generationConfig/topP", &["top p", "topp"]),
    field("/temperature", &["temperature"]),
    field("/generationConfig/temperature", &["temperature"]),
    field("/seed", &["seed"]),
    field("/random_seed", &["seed"]),
    field("/generationConfig/seed", &["seed"]),
    field("/stop", &["stop"]),
    field("/stop_sequences", &["stop sequences"]),
    field("/generationConfig/stopSequences", &["stop sequences", "stopsequences"]),
    field("/tool_choice", &["tool choice", "toolchoice"]),
    field("/toolConfig", &["tool config", "toolconfig", "function calling config", "function calling mode"]),
    field("/stream_options", &["stream options", "include usage"]),
    field("/cache_control", &["cache control", "prompt caching"]),
    field("/include", &["encrypted content is not supported", "parameter include", "field include"]),
    // The system prompt states an answer's schema too, and the agent checks it.
    field("/response_format", &["response format", "json schema", "json mode", "structured outputs"]),
    field("/text/format", &["text format", "response format", "json schema", "structured outputs"]),
    field("/output_config/format", &["output config format", "output format", "structured outputs", "schema is too complex"]),
    field("/generationConfig/responseSchema", &["response schema", "responseschema", "json mode"]),
    field("/generationConfig/responseMimeType", &["response mime type", "responsemimetype", "json mode"]),
    field("/output_config/effort", &["effort"]),
    field("/output_config", &["output config"]),
    field("/reasoning_effort", &["reasoning effort", "reasoningeffort", "support thinking", "support reasoning"]),
    field("/reasoning", &["effort", "parameter reasoning", "support thinking", "support reasoning"]),
    field("/thinking", &["thinking"]),
    field("/generationConfig/thinkingConfig", &["thinking", "thinkingconfig", "thinkinglevel", "thinkingbudget"]),
];

/// How servers refuse an effort without naming the field: "'minimal' is not supported with...".
const EFFORT_POINTERS: [&str; 2] = ["/reasoning_effort", "/reasoning/effort"];

/// The lists of a request. A complaint about an entry of one is not about a setting.
const LISTS: &[&str] = &["messages", "input", "contents", "tools"];

#[rustfmt::skip]
const DENIALS: &[&str] = &[
    "not support", "not supported", "doesn t support", "isn t supported", "unsupported", "only supported",
    "not enabled", "not available", "does not work with", "not a multimodal", "not a chat model",
    "found that support", "unknown variant image url", "requires jinja", "requires enable",
];

/// Signs that the request is at fault, and not the model.
const BAD_CONTENT: &[&str] =
    &["invalid schema", "unsupported image", "image format", "mime type", "media type"];

/// What a denial may be about, and its cure. The first that fits is named.
#[rustfmt::skip]
const CURES: &[(&[&str], &str)] = &[
    (
        &["image", "images", "vision", "multimodal"],
        "this model cannot read images: choose or add as a fallback one that can",
    ),
    (
        &["tool", "tools", "function calling", "function call", "functions"],
        "this model cannot call tools as asked: choose one that can, or turn tool calling on in its server",
    ),
    (
        &["model", "models", "parameter"],
        "this model cannot do what was asked: choose another, or remove the field with a null in `extra_body`",
    ),
];

impl Field {
    fn is_in(&self, body: &Value) -> bool {
        // Without its ban on tools, a model could act where its user forbade that.
        let is_ban = |choice: &Value| {
            let mode = &choice["functionCallingConfig"]["mode"];
            *choice == "none" || choice["type"] == "none" || *mode == "NONE"
        };
        let is_choice = self.pointer.starts_with("/tool");
        body.pointer(self.pointer).is_some_and(|value| !(is_choice && is_ban(value)))
    }

    pub(super) fn amend(&self, body: &mut Value) {
        if self.is_in(body)
            && let Some((parent, name)) = self.pointer.rsplit_once('/')
            && let Some(Value::Object(fields)) = body.pointer_mut(parent)
            && let Some(value) = fields.remove(name)
            && let Some(successor) = self.successor
        {
            fields.insert(successor.to_owned(), value);
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.pointer.trim_start_matches('/').replace('/', ".");
        match self.successor {
            Some(successor) => write!(f, "`{name}`, which is now sent as `{successor}`"),
            None => write!(f, "`{name}`, which is now left out"),
        }
    }
}

/// The fields that a client's server has rejected.
#[derive(Default)]
pub(super) struct Rejected(Mutex<Vec<&'static Field>>);

impl Rejected {
    /// Returns whether the field is new.
    pub(super) fn insert(&self, field: &'static Field) -> bool {
        let mut fields = self.lock();
        let is_new = !fields.contains(&field);
        fields.extend(is_new.then_some(field));
        is_new
    }

    pub(super) fn amend(&self, body: &mut Value) {
        self.lock().iter().for_each(|field| field.amend(body));
    }

    fn lock(&self) -> MutexGuard<'_, Vec<&'static Field>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A clone learns afresh, since it may be given other settings or another server.
impl Clone for Rejected {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// A server's objection to a request.
pub(super) struct Complaint<'a> {
    /// Lowercase words, each between single spaces.
    words: String,
    status: u16,
    url: &'a Url,
}

impl<'a> Complaint<'a> {
    /// `None` if the error is known to be about something else, such as a key or a quota.
    pub(super) fn of(error: &ToolError, model: &str, url: &'a Url) -> Option<Self> {
        let status = error.status()?;
        match (error.signal(), status) {
            // llama.cpp answers 500 for what its model lacks, and OpenRouter 404.
            (Signal::InvalidInput | Signal::NotFound, _) | (Signal::Transient, 500 | 501) => {}
            _ => return None,
        }
        // A model's own name may hold such a word as `vision` or `thinking`.
        let words = words(&error.to_string()).replace(&words(model), " model ");
        Some(Self { words, status, url })
    }

    /// The field of `body` that the server objects to, if the request can go on without it.
    pub(super) fn optional_field(&self, body: &Value) -> Option<&'static Field> {
        if !matches!(self.status, 400 | 422) || self.other_api().is_some() || self.names_an_entry()
        {
            return None;
        }
        let mut present = OPTIONAL.iter().filter(|field| field.is_in(body));
        present.clone().find(|field| self.has_any(field.phrases)).or_else(|| {
            let is_refused = |pointer: &&str| {
                let effort = body.pointer(pointer).and_then(Value::as_str);
                effort.is_some_and(|effort| self.has_any(&[&format!("{effort} is not supported")]))
            };
            let pointer = EFFORT_POINTERS.into_iter().find(is_refused)?;
            present.find(|field| pointer.starts_with(field.pointer))
        })
    }

    /// The error with its cure, and marked to fall back, if it says that this model cannot do something.
    pub(super) fn explain(&self, error: ToolError) -> ToolError {
        let is_denial = self.has_any(DENIALS) && !self.has_any(BAD_CONTENT);
        let lack = || CURES.iter().find(|(subjects, _)| is_denial && self.has_any(subjects));
        match self.other_api().or_else(|| Some(lack()?.1)) {
            Some(cure) => error.unsupported(cure),
            None => error,
        }
    }

    /// The cure, if the model is served only by the other one of OpenAI's protocols.
    fn other_api(&self) -> Option<&'static str> {
        let needs_responses = ["v1 responses", "responses api", "chatcompletion operation"];
        let needs_chat = [
            "v1 chat completions",
            "supported with the responses api",
            "responses operation",
            "support responses api",
        ];
        match self.url.path().rsplit('/').next()? {
            "completions" if self.has_any(&needs_responses) => {
                Some("this model needs the Responses API: call `.responses()` on the client")
            }
            "responses" if self.has_any(&needs_chat) => {
                Some("this model needs chat completions: call `.chat_completions()` on the client")
            }
            _ => None,
        }
    }

    /// Whether it points at a message or a tool, as in `messages.3` or `tools[0]`.
    fn names_an_entry(&self) -> bool {
        let words = self.words.split(' ');
        let mut pairs = words.clone().zip(words.skip(1));
        pairs.any(|(list, index)| LISTS.contains(&list) && index.parse::<usize>().is_ok())
            || self.has_any(&["schema for function"])
    }

    fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(&format!(" {phrase} ")))
    }
}

fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!(" {} ", Vec::from_iter(words).join(" ").to_lowercase())
}
