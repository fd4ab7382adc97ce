//! Reshapes a conversation from any source into one that every provider accepts.
//!
//! A turn's shape depends on no later turn, so a growing conversation keeps its prefix. Prompt
//! caches and signed reasoning both rely on that.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};

use resilience_core::arguments::Definition;
use resilience_core::model::{Image, Message, Reply, Request, ToolResult};
use serde::Deserialize;
use serde_json::{Map, Value};

const MAX_ID_BYTES: usize = 40;
const MAX_NAME_BYTES: usize = 64;

/// Stands in where a provider needs a user's turn and there is none.
const CONTINUE: &str = "Continue.";
/// A model turn inserted between tool results and a user message, since Gemini and Mistral refuse
/// one directly after the other.
const INTERRUPTED: &str = "(interrupted)";
/// Stands in for blank text, which providers refuse.
const BLANK: &str = "(empty)";
const NO_RESULT: &str = "No result was recorded for this call. It may or may not have run.";

/// A conversation in which user and model turns alternate, starting and ending with the user.
pub(super) struct Transcript<'a> {
    pub(super) system: Option<&'a str>,
    pub(super) turns: Vec<Turn<'a>>,
}

pub(super) enum Turn<'a> {
    User(UserTurn<'a>),
    Model(ModelTurn<'a>),
}

/// Everything between two model turns: either tool results or the user's text and images, never
/// both.
#[derive(Default)]
pub(super) struct UserTurn<'a> {
    /// One for each call of the turn before, in the same order.
    pub(super) results: Vec<Answer<'a>>,
    pub(super) parts: Vec<Part<'a>>,
}

pub(super) enum Part<'a> {
    Text(&'a str),
    Image(&'a Image),
}

/// A model's turn. It always has text or calls.
pub(super) struct ModelTurn<'a> {
    /// Never blank.
    pub(super) text: Option<&'a str>,
    pub(super) calls: Vec<Call<'a>>,
    /// Present only if this client's own model wrote the turn.
    native: Option<&'a Value>,
}

pub(super) struct Call<'a> {
    pub(super) id: Cow<'a, str>,
    pub(super) name: Cow<'a, str>,
    /// The text of `arguments`.
    pub(super) arguments_text: &'a str,
    pub(super) arguments: Map<String, Value>,
}

pub(super) struct Answer<'a> {
    pub(super) id: Cow<'a, str>,
    pub(super) name: Cow<'a, str>,
    pub(super) text: &'a str,
    pub(super) is_error: bool,
    pub(super) images: &'a [Image],
}

impl<'a> Transcript<'a> {
    /// Keeps the reasoning that `origin` made, and the ids that `accepts_id` approves.
    pub(super) fn new(request: Request<'a>, origin: &str, accepts_id: fn(&str) -> bool) -> Self {
        let mut ids = Ids { accepts: accepts_id, used: HashSet::new(), invented: 0 };
        let mut turns = Vec::new();
        let mut user = UserTurn::default();
        // Each group is a model turn and the messages after it. The first group may have no model
        // turn.
        for group in request.messages.chunk_by(|_, next| !matches!(next, Message::Assistant(_))) {
            if let [Message::Assistant(reply), following @ ..] = group
                && (non_blank(&reply.text).is_some() || !reply.calls.is_empty())
            {
                let model = ModelTurn::new(reply, origin, request.tools, &mut ids);
                let next = UserTurn {
                    results: answers(reply, &model.calls, following),
                    parts: Vec::new(),
                };
                turns.extend([std::mem::replace(&mut user, next).close(), Turn::Model(model)]);
            }
            for message in group {
                if let Message::User { text, images } = message {
                    if !user.results.is_empty() {
                        let model =
                            ModelTurn { text: Some(INTERRUPTED), calls: Vec::new(), native: None };
                        turns.extend([std::mem::take(&mut user).close(), Turn::Model(model)]);
                    }
                    user.parts.extend(images.iter().map(Part::Image));
                    user.parts.push(Part::Text(non_blank(text).unwrap_or(BLANK)));
                }
            }
        }
        turns.push(user.close());
        Self { system: request.system.and_then(non_blank), turns }
    }
}

impl<'a> UserTurn<'a> {
    fn close(mut self) -> Turn<'a> {
        if self.results.is_empty() && self.parts.is_empty() {
            self.parts.push(Part::Text(CONTINUE));
        }
        Turn::User(self)
    }
}

impl<'a> ModelTurn<'a> {
    fn new(reply: &'a Reply, origin: &str, tools: &[Definition], ids: &mut Ids<'a>) -> Self {
        let calls = reply.calls.iter().map(|call| {
            let (arguments_text, arguments) = match serde_json::from_str(&call.arguments) {
                Ok(object) => (call.arguments.as_str(), object),
                Err(_) => ("{}", Map::new()),
            };
            Call {
                id: ids.claim(&call.id),
                name: portable_name(&call.name, tools),
                arguments_text,
                arguments,
            }
        });
        Self {
            text: non_blank(&reply.text),
            calls: calls.collect(),
            native: reply
                .native
                .as_ref()
                .filter(|native| native.origin == origin)
                .map(|native| &native.data),
        }
    }

    /// What this client kept from the reply, if it is the one that received it.
    pub(super) fn native<T: Deserialize<'a>>(&self) -> Option<T> {
        T::deserialize(self.native?).ok()
    }
}

/// Gives each call its result. A result that answers no call is left out.
fn answers<'a>(reply: &Reply, calls: &[Call<'a>], following: &'a [Message]) -> Vec<Answer<'a>> {
    let mut results = HashMap::<&str, VecDeque<&ToolResult>>::new();
    for message in following {
        if let Message::Tool(result) = message {
            results.entry(&result.id).or_default().push_back(result);
        }
    }
    let answers = reply.calls.iter().zip(calls).map(|(written, call)| {
        let result = results.get_mut(written.id.as_str()).and_then(VecDeque::pop_front);
        Answer {
            id: call.id.clone(),
            name: call.name.clone(),
            text: result.map_or(NO_RESULT, |result| non_blank(&result.text).unwrap_or(BLANK)),
            is_error: result.is_none_or(|result| result.is_error),
            images: result.map_or(&[], |result| &result.images),
        }
    });
    answers.collect()
}

/// Hands out ids that are valid and unique.
struct Ids<'a> {
    accepts: fn(&str) -> bool,
    used: HashSet<Cow<'a, str>>,
    invented: usize,
}

impl<'a> Ids<'a> {
    fn claim(&mut self, written: &'a str) -> Cow<'a, str> {
        let mut id = Cow::Borrowed(written);
        while !((1..=MAX_ID_BYTES).contains(&id.len())
            && (self.accepts)(&id)
            && self.used.insert(id.clone()))
        {
            self.invented += 1;
            // Nine letters and digits satisfy the strictest provider's rule for ids.
            id = format!("c{:08x}", self.invented).into();
        }
        id
    }
}

/// Whether every provider allows the character in a name or an id.
pub(super) fn is_portable(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// Makes a past call's name valid. Providers check those names too, and a model can invent any.
fn portable_name<'a>(name: &'a str, tools: &[Definition]) -> Cow<'a, str> {
    if tools.iter().any(|tool| *tool.name == *name) {
        return name.into();
    }
    let lead = name
        .chars()
        .next()
        .is_none_or(|first| first.is_ascii_digit() || first == '-')
        .then_some('_');
    let rest = name.chars().map(|character| if is_portable(character) { character } else { '_' });
    lead.into_iter().chain(rest).take(MAX_NAME_BYTES).collect()
}

pub(super) fn non_blank(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// Where an image's bytes are.
pub(super) enum Source<'a> {
    Remote(&'a str),
    Inline { media_type: &'a str, data: &'a str },
}

impl<'a> From<&'a Image> for Source<'a> {
    fn from(image: &'a Image) -> Self {
        match image {
            Image::Base64 { media_type, data } => Self::Inline { media_type, data },
            // Only OpenAI reads a `data:` URL.
            Image::Url(url) => {
                match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
                    Some((media_type, data)) => Self::Inline { media_type, data },
                    None => Self::Remote(url),
                }
            }
        }
    }
}
