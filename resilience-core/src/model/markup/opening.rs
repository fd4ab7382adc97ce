//! Recognises the start of markup from the next few bytes.

use super::ahead::{Ahead, Undecided};
use super::formats::*;
use super::offer::{Offer, is_name_char};
use super::position::Place;
use super::tag::Tag;

pub(super) enum Opening {
    /// Reasoning, with the length of what opens it, and what will close it.
    Thought(usize, &'static str),
    /// This many bytes that close reasoning.
    ThoughtEnd(usize),
    Debris(usize),
    /// Debris that belongs inside a sentence.
    Box(usize),
    Call(Form),
    /// A tag that is being talked about.
    Mention,
}

/// How a call is set off from prose. Only the first is never an answer by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Tagged,
    /// JSON, or a tag that has a tool's name.
    Bare,
    /// As in `get_weather(city="Oslo")`.
    Code,
    Fenced,
}

pub(super) fn find(
    ahead: Ahead<'_>,
    place: Place,
    offer: Offer<'_>,
) -> Result<Option<Opening>, Undecided> {
    let leading = if place == Place::Start { LEADING_THOUGHTS } else { &[] };
    for &(open, close) in THOUGHTS.iter().chain(leading) {
        if let Some(after) = ahead.after(open)? {
            let is_mention = after.after_any(MENTIONS)?.is_some();
            return Ok(Some(if is_mention {
                Opening::Mention
            } else {
                Opening::Thought(open.len(), close)
            }));
        }
    }
    if let Some(after) = ahead.after(BOX.0)? {
        let is_mention = after.first()? == Some(' ') && place == Place::InSentence;
        return Ok(Some(if is_mention { Opening::Mention } else { Opening::Box(BOX.0.len()) }));
    }
    if ahead.after(BOX.1)?.is_some() {
        return Ok(Some(Opening::Box(BOX.1.len())));
    }
    if let Some(after) = ahead.after_any(DEBRIS)? {
        return Ok(Some(Opening::Debris(ahead.distance(after))));
    }
    for &(_, close) in THOUGHTS {
        if let Some(after) = ahead.after(close)? {
            let is_mention = after.after_any(MENTIONS)?.is_some();
            return Ok(Some(if is_mention {
                Opening::Mention
            } else {
                Opening::ThoughtEnd(close.len())
            }));
        }
    }
    if offer.is_empty() {
        return Ok(None);
    }
    match tagged(ahead, offer)? {
        None if place < Place::InSentence => Ok(untagged(ahead, offer)?.map(Opening::Call)),
        opening => Ok(opening),
    }
}

/// Whether the line ends after a tag of this length, or has only another special token.
pub(super) fn ends_line(ahead: Ahead<'_>, length: usize) -> Result<bool, Undecided> {
    let after = ahead.after(&ahead.rest[..length])?.unwrap_or(ahead).skip(|c| c == ' ')?;
    Ok(after.first()?.is_none() || after.after_any(&["\n", "\r", "<|"])?.is_some())
}

/// Whether it is an `<invoke name="x" partner="y"/>` of some other XML than a model's.
fn is_foreign_invoke(ahead: Ahead<'_>, offer: Offer<'_>) -> Result<bool, Undecided> {
    Ok(Tag::read(ahead, |name| name == "invoke")?.is_some_and(|tag| {
        let text = &ahead.rest[..ahead.distance(tag.after)];
        text.ends_with("/>")
            && text.matches('=').count() > 1
            && tag.label.is_some_and(|label| offer.find(label).is_none())
    }))
}

fn tagged(ahead: Ahead<'_>, offer: Offer<'_>) -> Result<Option<Opening>, Undecided> {
    let call_if = |is_call| if is_call { Opening::Call(Form::Tagged) } else { Opening::Mention };
    if ahead.after_any(CALL_MARKS)?.is_some() {
        return Ok((!is_foreign_invoke(ahead, offer)?).then(|| call_if(true)));
    }
    if let Some(after) = ahead.after_any(CALL_TOKENS)? {
        return Ok(Some(call_if(resembles_call(after, offer)?)));
    }
    if let Some(after) = ahead.after_any(CALL_LABELS)? {
        return Ok(names_tool(after, offer)?.then(|| call_if(true)));
    }
    let is_known =
        |name: &str| [CALL_TAGS, RESULT_TAGS, COMMON_TAGS].iter().any(|tags| tags.contains(&name));
    let Some(tag) = Tag::read(ahead, is_known)?.filter(|tag| !tag.is_closing()) else {
        return Ok(None);
    };
    if tag.is_among(COMMON_TAGS) || tag.name == "observation" {
        let is_call = match tag.label {
            Some(label) => offer.find(label).is_some(),
            None => names_tool(tag.after, offer)?,
        };
        return Ok(is_call.then(|| call_if(true)));
    }
    let is_made_up = tag.is_among(RESULT_TAGS) && tag.after.after_any(MENTIONS)?.is_none();
    Ok(Some(call_if(is_made_up || resembles_call(tag.after, offer)?)))
}

fn untagged(ahead: Ahead<'_>, offer: Offer<'_>) -> Result<Option<Form>, Undecided> {
    let Some(inside) = ahead.after("```")? else { return unfenced(ahead, offer) };
    let (language, code) = inside.span(|c| c.is_ascii_alphanumeric())?;
    let code = code.skip(char::is_whitespace)?;
    if code.after_any(&["print(default_api.", "default_api."])?.is_some() {
        return Ok(Some(Form::Fenced));
    }
    let is_call = CALL_LANGUAGES.iter().any(|known| known.eq_ignore_ascii_case(language))
        && (matches!(tagged(code, offer)?, Some(Opening::Call(_)))
            || unfenced(code, offer)?.is_some());
    Ok(is_call.then_some(Form::Fenced))
}

fn unfenced(ahead: Ahead<'_>, offer: Offer<'_>) -> Result<Option<Form>, Undecided> {
    if is_json_call(ahead, offer)? || Tag::read(ahead, |name| offer.has_name(name))?.is_some() {
        return Ok(Some(Form::Bare));
    }
    let listed = ahead.after_any(&["[", "call:"])?.unwrap_or(ahead);
    let Some(after) = offer.after_name(listed)? else { return Ok(None) };
    let is_call = after.after_any(&["(", "[ARGS]", "<arg_key>"])?.is_some()
        || after.skip(|c| c.is_whitespace() || c.is_ascii_digit() || c == ':')?.first()?
            == Some('{');
    Ok(is_call.then_some(Form::Code))
}

/// Whether what follows a call's opening tag is a call, however broken, and not the rest of a sentence.
fn resembles_call(ahead: Ahead<'_>, offer: Offer<'_>) -> Result<bool, Undecided> {
    let ahead = ahead.skip(|c| c == ' ')?;
    let (word, after) = ahead.span(is_name_char)?;
    let is_word = word.contains(char::is_alphanumeric);
    Ok(match after.first()? {
        None | Some('\n' | '\r' | '{' | '[' | '<' | '(' | '`') => is_word || word.is_empty(),
        _ => offer.find(word).is_some(),
    })
}

fn names_tool(ahead: Ahead<'_>, offer: Offer<'_>) -> Result<bool, Undecided> {
    let ahead = ahead.skip(char::is_whitespace)?;
    let ahead = ahead.after_any(&["```json", "```"])?.unwrap_or(ahead).skip(char::is_whitespace)?;
    let inner = Tag::read(ahead, |name| name == "name" || COMMON_TAGS.contains(&name))?;
    if let Some(label) = inner.as_ref().and_then(|tag| tag.label) {
        return Ok(offer.find(label).is_some());
    }
    let ahead = inner.map_or(ahead, |tag| tag.after);
    match offer.after_name(ahead)? {
        // In "Action: search the attic" the name is only a word.
        Some(after) => Ok(!after.skip(|c| c == ' ')?.first()?.is_some_and(char::is_alphanumeric)),
        None => is_json_call(ahead, offer),
    }
}

/// Whether JSON starts like a call. Any other JSON is turned down at its first key, so that it streams.
fn is_json_call(ahead: Ahead<'_>, offer: Offer<'_>) -> Result<bool, Undecided> {
    let is_quote = |c| c == '"' || c == '\'';
    let mut rest = ahead;
    if !matches!(rest.first()?, Some('{' | '[')) || offer.answer_resembles_call() {
        return Ok(false);
    }
    loop {
        let (opener, key) = rest.span(|c| c.is_whitespace() || "[{,".contains(c) || is_quote(c))?;
        if !opener.contains(['{', ',']) {
            return Ok(false);
        }
        let (key, after) = key.span(|c| c.is_ascii_alphanumeric() || c == '_')?;
        if ARGUMENT_KEYS.contains(&key) {
            return Ok(true);
        }
        if ![NAME_KEYS, WRAPPER_KEYS, IDLE_KEYS].iter().any(|keys| keys.contains(&key)) {
            return Ok(offer.has_name(key) && !offer.answer_has(key));
        }
        let value = after.skip(|c| c.is_whitespace() || c == ':' || is_quote(c))?;
        rest = match value.first()? {
            Some('{' | '[') if WRAPPER_KEYS.contains(&key) => value,
            _ if NAME_KEYS.contains(&key) => {
                return Ok(offer.find(value.span(is_name_char)?.0).is_some());
            }
            _ if key == "thought" => value.skip(|c| c != '"')?,
            _ => value.skip(|c| c != ',' && c != '}')?,
        };
    }
}
