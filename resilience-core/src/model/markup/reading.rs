//! Reads a whole reply: its prose, and the calls in its text if they have only one reading.

use std::fmt;

use super::ahead::Ahead;
use super::calls::{Parsed, Parser, Unparsed};
use super::copies::{is_copied, is_verbatim};
use super::cues::{Stance, explains};
use super::offer::Offer;
use super::opening::Form;
use super::position::Place;
use super::scanner::{Scanner, Suspect};
use crate::model::{Reply, Request, ToolCall};

/// A text in which this many suspects were prose is about calls. Each may cost a pass over the rest.
const MOST_SUSPECTS: usize = 16;

pub(in crate::model) struct Reading {
    /// The text without markup, up to the first call.
    pub(in crate::model) prose: String,
    /// What came before a tag that closes reasoning, when nothing had opened any.
    pub(in crate::model) withdrawn: Option<String>,
    pub(in crate::model) calls: Result<Vec<ToolCall>, Unusable>,
}

/// Why a call in text is neither run nor part of an answer.
#[derive(Clone, Copy)]
pub(in crate::model) enum Unusable {
    Unreadable,
    UnknownTool,
    CutOff,
    Ambiguous,
    Copied,
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the model wrote a call as text, and ")?;
        f.write_str(match self {
            Self::Unreadable => "it cannot be read",
            Self::UnknownTool => "it names no tool on offer",
            Self::CutOff => "the token limit cut it off",
            Self::Ambiguous => "it may not be meant to run",
            Self::Copied => "it is copied from the conversation",
        })
    }
}

enum Finding {
    Calls(Vec<ToolCall>),
    Unusable(Unusable),
    /// It is part of the answer, up to this byte.
    Prose(usize),
}

pub(in crate::model) fn read(reply: &Reply, request: Request<'_>) -> Reading {
    let offer = Offer::of(request);
    let mut scanner = Scanner::new(offer);
    scanner.prose.reserve(reply.text.len());
    let (mut parser, mut suspects) = (None, 0);
    let calls = loop {
        let Ok(Some(suspect)) = scanner.scan(&reply.text, true) else { break Ok(Vec::new()) };
        let parser = parser.get_or_insert_with(|| Parser::new(&reply.text, offer));
        let case = Case { suspect, reply, request, lead: &scanner.prose };
        let finding = match parser.calls_at(suspect.start, suspect.form) {
            Ok(parsed) => case.judge(parsed),
            Err(unparsed) => case.judge_unparsed(unparsed),
        };
        suspects += 1;
        match finding {
            Finding::Calls(calls) => break Ok(calls),
            Finding::Unusable(why) => break Err(why),
            Finding::Prose(end) => scanner
                .acquit(suspect.form, if suspects < MOST_SUSPECTS { end } else { usize::MAX }),
        }
    };
    // White space around markup goes with it. Any other stays, since a signature may cover it.
    if !scanner.has_words() && scanner.prose.len() < reply.text.len() {
        scanner.prose.clear();
    }
    Reading { prose: scanner.prose, withdrawn: scanner.withdrawn, calls }
}

struct Case<'a> {
    suspect: Suspect,
    reply: &'a Reply,
    request: Request<'a>,
    /// The prose before the suspect.
    lead: &'a str,
}

impl Case<'_> {
    fn text(&self) -> &str {
        &self.reply.text[self.suspect.start..]
    }

    fn judge(&self, parsed: Parsed<'_>) -> Finding {
        let Parsed { mut calls, end, trailing } = parsed;
        let Suspect { start, form, place, stance } = self.suspect;
        let is_tagged = form == Form::Tagged;
        let between = &self.reply.text[end..self.reply.text.len() - trailing.len()];
        let is_repeated = || is_verbatim(&self.reply.text[start..end], self.request.messages);
        let is_in_sentence = (place == Place::InSentence || form == Form::Code)
            && !matches!(stance, Stance::Intends | Stance::Torn)
            && !between.contains('\n');
        let is_quotation = !trailing.is_empty() && (is_in_sentence || explains(trailing))
            || !is_tagged && is_repeated();
        let offer = Offer::of(self.request);
        let (mut offered, mut as_written) = (0, Vec::new());
        for call in &mut calls {
            if let Some(tool) = offer.find(&call.name) {
                if call.name != tool.name {
                    as_written.push(call.clone());
                }
                call.name.clone_from(&tool.name);
                offered += 1;
            }
        }
        // A server that has parsed a call leaves no doubt about its echo.
        if is_quotation && self.reply.calls.is_empty() || !is_tagged && offered == 0 {
            return Finding::Prose(end);
        }
        let stands_alone = place == Place::Start
            || is_tagged
                && place < Place::InSentence
                && matches!(stance, Stance::Intends | Stance::Neutral)
                && !self.is_shown_earlier();
        Finding::Unusable(if offered < calls.len() {
            Unusable::UnknownTool
        } else if self.reply.cut_off {
            Unusable::CutOff
        } else if is_repeated()
            || is_copied(&calls, self.request.messages)
            || is_copied(&as_written, self.request.messages)
        {
            Unusable::Copied
        } else if !stands_alone || !trailing.is_empty() {
            Unusable::Ambiguous
        } else {
            return Finding::Calls(calls);
        })
    }

    fn judge_unparsed(&self, unparsed: Unparsed) -> Finding {
        let Suspect { start, form, place, .. } = self.suspect;
        let names_tool = Offer::of(self.request).is_named_in(Ahead::new(self.text(), true).rest);
        let is_call = match (form, unparsed) {
            (Form::Tagged, _) => place < Place::InSentence || names_tool,
            (_, Unparsed::Data(end)) => return Finding::Prose(end),
            (Form::Bare | Form::Fenced, Unparsed::Broken) => names_tool && !self.is_signature(),
            (Form::Code, Unparsed::Broken) => {
                !self.is_signature() && !self.text().trim_end().ends_with('.')
            }
        };
        match is_call {
            false => Finding::Prose(start + 1),
            true if self.reply.cut_off => Finding::Unusable(Unusable::CutOff),
            true => Finding::Unusable(Unusable::Unreadable),
        }
    }

    /// Whether it names parameters and gives no values, as `send_email(to, body)` does.
    fn is_signature(&self) -> bool {
        let head = Ahead::new(self.text(), true).rest;
        head.split_once(')').is_some_and(|(inside, _)| !inside.contains(['"', '\'', '=', '{', '<']))
    }

    /// Whether the prose has quoted this kind of markup before, and so may be about it.
    fn is_shown_earlier(&self) -> bool {
        let head = Ahead::new(self.text(), true).rest;
        self.lead.contains(head.split_inclusive(['>', ']', '=', ' ', '\n']).next().unwrap_or(head))
    }
}
