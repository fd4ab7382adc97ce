//! Parses a run of calls. All formats share one grammar: fillers, and calls that are either JSON or
//! a name followed by arguments in JSON, in parentheses or in tags.

use serde_json::Value;

use super::envelope;
use super::formats::*;
use super::offer::{Offer, is_name_char, parameter};
use super::opening::Form;
use super::tag::Tag;
use crate::arguments::{Definition, Embedded};
use crate::model::ToolCall;

pub(super) struct Parsed<'a> {
    pub(super) calls: Vec<ToolCall>,
    /// Where the last call's arguments end.
    pub(super) end: usize,
    /// The prose that follows. What follows a made-up result does not count.
    pub(super) trailing: &'a str,
}

pub(super) enum Unparsed {
    Broken,
    /// Good JSON that is no call, and where it ends.
    Data(usize),
}

pub(super) struct Parser<'a> {
    text: &'a str,
    values: Embedded,
    offer: Offer<'a>,
    at: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, offer: Offer<'a>) -> Self {
        Self { text, values: Embedded::new(text), offer, at: 0 }
    }

    pub(super) fn calls_at(&mut self, start: usize, form: Form) -> Result<Parsed<'a>, Unparsed> {
        self.at = start;
        let (mut calls, mut end) = (Vec::new(), start);
        let trailing = loop {
            while !self.is_at_result() && self.skip_filler() {}
            if self.rest().is_empty() || self.is_at_result() {
                break "";
            }
            let rest = self.rest();
            if self.is_at_json() {
                let json = self.value().ok_or(Unparsed::Broken)?;
                match envelope::calls(&json, form != Form::Tagged) {
                    Some(found) => calls.extend(found),
                    None if !calls.is_empty() => break rest,
                    None if envelope::is_misshapen_call(&json, self.offer)
                        || self.has_tool_for_bare_key(rest) =>
                    {
                        return Err(Unparsed::Broken);
                    }
                    None => return Err(Unparsed::Data(self.at)),
                }
            } else if let Some(call) = self.named_call() {
                calls.push(call);
            } else {
                break rest;
            }
            end = self.at;
        };
        if calls.is_empty() { Err(Unparsed::Broken) } else { Ok(Parsed { calls, end, trailing }) }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn skip_space(&mut self) {
        self.at = self.text.len() - self.rest().trim_start().len();
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.skip_space();
        let is_next = self.rest().starts_with(mark);
        self.at += if is_next { mark.len() } else { 0 };
        is_next
    }

    fn word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.bytes().take(256).take_while(|&byte| is_name_char(byte.into())).count()]
    }

    fn value(&mut self) -> Option<String> {
        let (json, end) = self.values.value_at(self.at)?;
        self.at = end;
        Some(json)
    }

    fn is_at_json(&self) -> bool {
        let rest = self.rest();
        rest.strip_prefix('[').map_or(rest, str::trim_start).starts_with('{')
    }

    /// Data would have its keys in quotes, so `{add: [1, 2]}` is an attempt at a call.
    fn has_tool_for_bare_key(&self, json: &str) -> bool {
        let key = json.trim_start_matches(['{', ' ']).split([':', ' ']).next();
        key.is_some_and(|key| self.offer.has_name(key))
    }

    fn is_at_result(&mut self) -> bool {
        self.skip_space();
        RESULT_MARKS.iter().any(|mark| self.rest().starts_with(mark))
            || Tag::starting(self.rest()).is_some_and(|(tag, _)| tag.is_among(RESULT_TAGS))
    }

    fn skip_filler(&mut self) -> bool {
        self.skip_space();
        let length = self.filler().unwrap_or(0);
        self.at += length;
        length > 0
    }

    /// The length of the filler that is next.
    fn filler(&self) -> Option<usize> {
        let rest = self.rest();
        if let Some((tag, length)) = Tag::starting(rest) {
            let is_known =
                [CALL_TAGS, COMMON_TAGS, GROUP_TAGS].iter().any(|tags| tag.is_among(tags));
            let holds_part =
                tag.label.is_some() || tag.name == "arg_key" || self.offer.has_name(&tag.name);
            return ((tag.is_special() || is_known) && (tag.is_closing() || !holds_part))
                .then_some(length);
        }
        let is_whole = |mark: &&&str| {
            let is_inside_word = |after: &str| {
                mark.ends_with(char::is_alphabetic) && after.starts_with(is_name_char)
            };
            rest.strip_prefix(**mark).is_some_and(|after| !is_inside_word(after))
        };
        let mark = CALL_TOKENS.iter().chain(CALL_LABELS).chain(FILLERS).find(is_whole);
        let mark = mark.filter(|mark| !self.offer.has_name(mark));
        mark.map(|mark| mark.len()).or((rest.starts_with('[') && !self.is_at_json()).then_some(1))
    }

    fn named_call(&mut self) -> Option<ToolCall> {
        let (name, own_tag) = match Tag::starting(self.rest()) {
            Some((tag, _)) if tag.is_closing() || tag.is_among(ARGUMENT_TAGS) => return None,
            Some((tag, length)) => {
                self.at += length;
                (tag.label.unwrap_or(tag.spelling), tag.label.is_none().then_some(tag.spelling))
            }
            None => {
                let word = Some(self.word()).filter(|word| !word.is_empty())?;
                self.at += word.len();
                (word.trim_end_matches(':'), None)
            }
        };
        let arguments = self.arguments(self.offer.find(name))?;
        if let Some(tag) = own_tag {
            self.eat(&format!("</{tag}>"));
        }
        Some(ToolCall { id: String::new(), name: name.to_owned(), arguments })
    }

    fn arguments(&mut self, tool: Option<&Definition>) -> Option<String> {
        if self.eat("(") {
            return self.in_parentheses();
        }
        let mut members = Vec::new();
        loop {
            self.skip_space();
            match Tag::starting(self.rest()) {
                Some((tag, length)) if tag.is_closing() => {
                    if !tag.is_among(GROUP_TAGS) && tag.name != "tool_name" {
                        return Some(object(&members));
                    }
                    self.at += length;
                }
                Some((tag, length)) if is_argument(&tag, tool) => {
                    self.at += length;
                    members.push(self.tagged_argument(&tag, tool)?);
                }
                _ if members.is_empty() && self.rest().starts_with('{') => return self.value(),
                // A server may take the closing tag for a stop sequence.
                _ if !members.is_empty() && self.rest().is_empty() => {
                    return Some(object(&members));
                }
                _ => self.skip_filler().then_some(())?,
            }
        }
    }

    /// Keyword arguments, or one object. A value without a name has no sure place.
    fn in_parentheses(&mut self) -> Option<String> {
        self.skip_space();
        if self.rest().starts_with('{') {
            return self.value().filter(|_| self.eat(")"));
        }
        let mut members = Vec::new();
        while !self.eat(")") {
            let key = self.word().trim_end_matches(':');
            self.at += key.len();
            (!key.is_empty() && (self.eat("=") || self.eat(":"))).then_some(())?;
            members.push((key, self.value()?));
            (self.eat(",") || self.rest().starts_with(')')).then_some(())?;
        }
        Some(object(&members))
    }

    fn tagged_argument(
        &mut self,
        tag: &Tag<'a>,
        tool: Option<&Definition>,
    ) -> Option<(&'a str, String)> {
        let content = self.content(tag.spelling)?;
        let (key, text) = if tag.name == "arg_key" {
            self.eat("<arg_value>").then_some(())?;
            (content.trim(), self.content("arg_value")?)
        } else {
            (tag.label.unwrap_or(tag.spelling), content)
        };
        Some((key, typed(text, tool.and_then(|tool| parameter(tool, key)))))
    }

    /// The text up to the closing tag. `None` if that may belong to a later argument.
    fn content(&mut self, tag: &str) -> Option<&'a str> {
        let (content, rest) = self.rest().split_once(&format!("</{tag}>"))?;
        self.at = self.text.len() - rest.len();
        Some(content).filter(|content| !content.contains(&format!("<{tag}")))
    }
}

fn is_argument(tag: &Tag<'_>, tool: Option<&Definition>) -> bool {
    match tag.label {
        Some(_) => tag.is_among(ARGUMENT_TAGS),
        None => {
            tag.name == "arg_key"
                || tool.is_some_and(|tool| parameter(tool, tag.spelling).is_some())
        }
    }
}

/// The JSON for an argument in tags, where only the schema tells the number 3 from the text "3".
fn typed(text: &str, schema: Option<&Value>) -> String {
    let kind = schema.and_then(|schema| schema.get("type"));
    if kind.is_some_and(|kind| !kind.to_string().contains("string"))
        && let Some((json, end)) = Embedded::new(text).value_at(0)
        && text[end..].trim().is_empty()
    {
        return json;
    }
    // Templates put a value on lines of its own. Further white space is part of it.
    let text = text.strip_prefix('\n').unwrap_or(text);
    Value::from(text.strip_suffix('\n').unwrap_or(text)).to_string()
}

/// A key that comes twice stays twice, for the toolbox to refuse.
fn object(members: &[(&str, String)]) -> String {
    let members = members.iter().map(|(key, json)| format!("{}:{json}", Value::from(*key)));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}
