//! Collects the prose of a text, up to the next thing that may be a call.
//!
//! It decides nothing until more text could not change the decision, so the result does not depend
//! on how the text was split, and it reads no byte more than a bounded number of times.

use super::ahead::{Ahead, Undecided};
use super::cues::{Stance, awaits_word, stance};
use super::offer::Offer;
use super::opening::{self, Form, Opening};
use super::position::{Place, Position};

/// The start of what may be a call.
#[derive(Clone, Copy)]
pub(super) struct Suspect {
    pub(super) start: usize,
    pub(super) form: Form,
    pub(super) place: Place,
    pub(super) stance: Stance,
}

struct Thought {
    start: usize,
    close: &'static str,
}

pub(super) struct Scanner<'a> {
    offer: Offer<'a>,
    at: usize,
    pub(super) prose: String,
    /// What passed for prose until a closing tag showed it to be reasoning.
    pub(super) withdrawn: Option<String>,
    position: Position,
    thought: Option<Thought>,
    has_thought: bool,
    /// Whether the prose is about markup, so that a stray tag is part of it.
    mentions_markup: bool,
    /// Whether something like a call was prose, so that the next may be too.
    has_acquitted: bool,
    /// Nothing before this byte is markup.
    prose_until: usize,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(offer: Offer<'a>) -> Self {
        Self {
            offer,
            at: 0,
            prose: String::new(),
            withdrawn: None,
            position: Position::default(),
            thought: None,
            has_thought: false,
            mentions_markup: false,
            has_acquitted: false,
            prose_until: 0,
        }
    }

    pub(super) fn has_words(&self) -> bool {
        self.position.place != Place::Start
    }

    /// Takes what was suspected for prose, up to byte `end`.
    pub(super) fn acquit(&mut self, form: Form, end: usize) {
        self.prose_until = end;
        self.has_acquitted = true;
        self.mentions_markup |= form == Form::Tagged;
    }

    /// Reads on in `text`, which begins with the text of earlier calls.
    pub(super) fn scan(
        &mut self,
        text: &str,
        is_whole: bool,
    ) -> Result<Option<Suspect>, Undecided> {
        loop {
            self.skip_thought(text, is_whole)?;
            let Some(next) = text[self.at..].chars().next() else { return Ok(None) };
            if self.may_open(next) {
                let (at, ahead) = (self.at, Ahead::new(&text[self.at..], is_whole));
                match opening::find(ahead, self.position.place, self.offer)? {
                    Some(Opening::Call(form)) => {
                        if let Some(suspect) = self.suspect(form) {
                            return Ok(Some(suspect));
                        }
                    }
                    Some(opening) => self.hide(opening, ahead)?,
                    None => {}
                }
                if self.at > at {
                    continue;
                }
            }
            self.take(text, next, is_whole)?;
        }
    }

    fn may_open(&self, next: char) -> bool {
        let is_likely = matches!(next, '<' | '[' | '◁')
            || self.position.place < Place::InSentence && !next.is_whitespace();
        is_likely && !self.position.is_quoted() && self.at >= self.prose_until
    }

    fn take(&mut self, text: &str, next: char, is_whole: bool) -> Result<(), Undecided> {
        let mut length = next.len_utf8();
        if matches!(next, '`' | '~') {
            length = Ahead::new(&text[self.at..], is_whole).span(|c| c == next)?.0.len();
            self.position.pass_run(next, length);
        } else if next.is_ascii_alphabetic() {
            // Most of a text is plain words, and of a run of them only the last letter matters.
            let rest = &text.as_bytes()[self.at..];
            let plain = rest.iter().take_while(|&&byte| byte.is_ascii_alphabetic() || byte == b' ');
            let words = rest[..plain.count()].trim_ascii_end();
            length = words.len();
            self.position.pass(words[length - 1].into());
        } else {
            self.position.pass(next);
        }
        let follows_markup = !self.has_words() && self.prose.len() < self.at;
        if !follows_markup {
            self.prose.push_str(&text[self.at..self.at + length]);
        }
        self.at += length;
        Ok(())
    }

    fn suspect(&mut self, form: Form) -> Option<Suspect> {
        // A call inside other JSON is part of that.
        if form != Form::Tagged && self.position.is_nested() {
            return None;
        }
        let place = self.position.place;
        let stance = match stance(&self.prose) {
            Stance::Shows => Stance::Shows,
            _ if self.mentions_markup || self.has_acquitted || self.position.is_indented() => {
                Stance::Mixed
            }
            stance => stance,
        };
        match (form, stance) {
            // After one example, further ones need no introduction.
            (Form::Tagged, Stance::Shows) => self.acquit(form, usize::MAX),
            (_, Stance::Shows) => self.acquit(form, self.at + 1),
            (Form::Code | Form::Fenced, Stance::Mixed | Stance::Neutral) if self.has_words() => {}
            _ => return Some(Suspect { start: self.at, form, place, stance }),
        }
        None
    }

    /// Whether a tag of this length is a word of the prose: its sentence goes on, or needs it.
    fn is_word(&self, ahead: Ahead<'_>, length: usize) -> Result<bool, Undecided> {
        Ok(self.mentions_markup
            || self.position.is_between_words()
                && (awaits_word(&self.prose) || !opening::ends_line(ahead, length)?))
    }

    fn hide(&mut self, opening: Opening, ahead: Ahead<'_>) -> Result<(), Undecided> {
        match opening {
            Opening::Thought(length, close)
                if !self.position.is_in_document() && !self.is_word(ahead, length)? =>
            {
                self.thought = Some(Thought { start: self.at, close });
                self.skip(length);
            }
            Opening::ThoughtEnd(length) if !self.is_word(ahead, length)? => {
                // The opening tag was in the prompt, so all that came so far was reasoning.
                if !std::mem::replace(&mut self.has_thought, true) {
                    self.position = Position::default();
                    self.withdrawn = Some(std::mem::take(&mut self.prose));
                }
                self.skip(length);
            }
            Opening::Debris(length) if !self.is_word(ahead, length)? => self.skip(length),
            Opening::Box(length) if !self.mentions_markup => self.skip(length),
            _ => self.mentions_markup = true,
        }
        Ok(())
    }

    fn skip(&mut self, length: usize) {
        self.at += length;
        if !self.has_words() {
            self.prose.clear();
        }
    }

    fn skip_thought(&mut self, text: &str, is_whole: bool) -> Result<(), Undecided> {
        let Some(Thought { start, close }) = self.thought else { return Ok(()) };
        match text[self.at..].find(close) {
            Some(offset) => self.at += offset + close.len(),
            None if !is_whole => {
                let unsure = text.floor_char_boundary(text.len().saturating_sub(close.len()));
                self.at = self.at.max(unsure);
                return Err(Undecided);
            }
            // Hiding the rest of an answer for one stray tag would lose it without a sign.
            None if self.has_words() => {
                self.at = start;
                self.mentions_markup = true;
            }
            None => self.at = text.len(),
        }
        (self.thought, self.has_thought) = (None, true);
        Ok(())
    }
}
