//! Parses one value, and tolerates syntax errors that leave its meaning unambiguous. It never
//! completes truncated text.

use std::collections::HashMap;

use super::{Flaw, Json, Member, SyntaxError, Text, number, quoted, string};
use crate::arguments::RepairKind;
use crate::arguments::path::Segment;

/// Up to this many keys, a search beats a hash table.
const FEW_KEYS: usize = 16;
/// Gemma's token for a quote. Nothing between two of them is escaped.
const QUOTE_TOKEN: &str = "<|\"|>";

pub(super) struct Parser<'a> {
    source: &'a Text,
    text: &'a str,
    at: usize,
    /// The repairs made so far, without duplicates.
    pub(super) repairs: Vec<RepairKind>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(source: &'a Text) -> Self {
        Self { source, text: source, at: 0, repairs: Vec::new() }
    }

    pub(super) fn note(&mut self, kind: RepairKind) {
        if !self.repairs.contains(&kind) {
            self.repairs.push(kind);
        }
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Moves on to `rest`, a tail of the text, and notes why that was needed.
    pub(super) fn skip_to(&mut self, rest: &str, kind: RepairKind) {
        self.at = self.text.len() - rest.len();
        self.note(kind);
    }

    /// The next character after whitespace and comments.
    pub(super) fn peek(&mut self) -> Option<char> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte @ b'!'..=b'~' if byte != b'/' && byte != b'\\' => return Some(byte.into()),
                _ => match after_filler(self.rest()) {
                    Some(rest) => self.skip_to(rest, RepairKind::Filler),
                    None => return self.rest().chars().next(),
                },
            }
        }
    }

    /// Takes `mark` if it is next, also in its full-width form.
    fn eat(&mut self, mark: char) -> Result<bool, Flaw> {
        const TO_FULL_WIDTH: u32 = 0xFEE0;
        let next = self.peek().ok_or(Flaw::CutOff)?;
        if u32::from(next) == u32::from(mark) + TO_FULL_WIDTH {
            self.note(RepairKind::Punctuation);
        } else if next != mark {
            return Ok(false);
        }
        self.at += next.len_utf8();
        Ok(true)
    }

    fn expect(&mut self, mark: char, wanted: &'static str) -> Result<(), Flaw> {
        if self.eat(mark)? { Ok(()) } else { Err(Flaw::Expected(wanted)) }
    }

    pub(super) fn value(&mut self, levels: usize) -> Result<Json, SyntaxError> {
        let inner = levels.checked_sub(1).ok_or(Flaw::TooDeep);
        let first = self.peek().ok_or(Flaw::CutOff)?;
        if quoted::closing_quote(first).is_some() {
            Ok(Json::String(self.string(first)?))
        } else if self.eat('{')? {
            self.object(inner?)
        } else if self.eat('[')? {
            self.array(']', inner?)
        } else if self.eat('(')? {
            self.note(RepairKind::Literal);
            self.tuple(inner?)
        } else if let Some(rest) = self.rest().strip_prefix(QUOTE_TOKEN) {
            let (text, rest) = rest.split_once(QUOTE_TOKEN).ok_or(Flaw::CutOff)?;
            self.skip_to(rest, RepairKind::Quotes);
            Ok(Json::String(text.into()))
        } else {
            Ok(self.literal()?)
        }
    }

    /// Consumes the comma or closing bracket after an element. Returns whether the list has ended.
    fn ends(&mut self, close: char) -> Result<bool, Flaw> {
        if self.eat(close)? {
            return Ok(true);
        }
        self.expect(',', "a comma or a closing bracket; write a quote inside a string as \\\"")?;
        let ended = self.eat(close)?;
        if ended {
            self.note(RepairKind::TrailingComma);
        }
        Ok(ended)
    }

    fn array(&mut self, close: char, levels: usize) -> Result<Json, SyntaxError> {
        let mut items = Vec::new();
        let mut ended = self.eat(close)?;
        while !ended {
            let segment = Segment::Index(items.len());
            items.push(self.value(levels).map_err(within(segment))?);
            ended = self.ends(close).map_err(within(segment))?;
        }
        Ok(Json::array(items))
    }

    /// `(1,)` is a list, but `(1)` may be a number, a negative amount or text.
    fn tuple(&mut self, levels: usize) -> Result<Json, SyntaxError> {
        let tuple = self.array(')', levels)?;
        let has_comma =
            self.text[..self.at].trim_end_matches([')', '）']).trim_end().ends_with(',');
        match &tuple {
            Json::Array(items) if items.len() == 1 && !has_comma => {
                Err(Flaw::Expected("a JSON value without parentheses").into())
            }
            _ => Ok(tuple),
        }
    }

    fn object(&mut self, levels: usize) -> Result<Json, SyntaxError> {
        if self.peek() == Some('{') {
            self.note(RepairKind::ExtraBracket);
            let doubled = self.value(levels)?;
            self.expect('}', "a closing brace")?;
            return Ok(doubled);
        }
        let mut members: Vec<Member> = Vec::new();
        let mut positions = HashMap::new();
        let mut ended = self.eat('}')?;
        while !ended {
            let key = self.key()?;
            let segment = Segment::Key(&key);
            self.expect(':', "a colon after the key").map_err(within(segment))?;
            let value = self.value(levels).map_err(within(segment))?;
            ended = self.ends('}').map_err(within(segment))?;
            match earlier(&members, &mut positions, &key) {
                None => members.push((key, value)),
                Some(first) if first.means(&value) => self.note(RepairKind::Duplicate),
                Some(_) => return Err(within(segment)(Flaw::ConflictingKey)),
            }
        }
        Ok(Json::object(members))
    }

    fn key(&mut self) -> Result<Text, Flaw> {
        let first = self.peek().ok_or(Flaw::CutOff)?;
        if quoted::closing_quote(first).is_some() {
            return self.string(first);
        }
        self.note(RepairKind::Quotes);
        self.word("a key in double quotes")
    }

    fn string(&mut self, open: char) -> Result<Text, Flaw> {
        let start = self.at + open.len_utf8();
        if open == '"' {
            let end = string::plain_end(self.text.as_bytes(), start);
            if self.text.as_bytes().get(end) == Some(&b'"') {
                self.at = end + 1;
                return Ok(self.source.slice(start..end));
            }
            if let Some((decoded, after)) = string::unescape(self.text, start) {
                self.at = after;
                return Ok(Text::decoded(decoded, self.source.slice(start..after - 1)));
            }
        } else {
            self.note(RepairKind::Quotes);
        }
        let (text, close) = (self.text, quoted::closing_quote(open).unwrap_or(open));
        let (decoded, length) = quoted::read(&text[start..], close, |kind| self.note(kind))?;
        self.at = start + length;
        Ok(decoded.into())
    }

    fn word(&mut self, wanted: &'static str) -> Result<Text, Flaw> {
        let (start, rest) = (self.at, self.rest());
        let is_inside = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '-' | '+' | '.');
        self.at += rest.find(|c| !is_inside(c)).unwrap_or(rest.len());
        if self.at == start {
            Err(Flaw::Expected(wanted))
        } else {
            Ok(self.source.slice(start..self.at))
        }
    }

    fn literal(&mut self) -> Result<Json, Flaw> {
        const WANTED: &str = "a JSON value; put text in double quotes";
        let is_nested = self.at > 0;
        let word = self.word(WANTED)?;
        let repaired = match &*word {
            "null" => return Ok(Json::Null),
            "true" => return Ok(Json::Bool(true)),
            "false" => return Ok(Json::Bool(false)),
            text if number::parse(text).is_some() => return Ok(Json::Number(word)),
            "None" | "NULL" | "undefined" => Json::Null,
            "True" | "TRUE" => Json::Bool(true),
            "False" | "FALSE" => Json::Bool(false),
            text if is_signed_digits(text) => Json::Digits(word),
            text => match number::strict_spelling(text) {
                Some(spelling) => Json::Number(spelling.into()),
                None if is_nested && self.rest().is_empty() => return Err(Flaw::CutOff),
                None => return Err(Flaw::Expected(WANTED)),
            },
        };
        self.note(RepairKind::Literal);
        Ok(repaired)
    }
}

fn is_signed_digits(text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn within<E: Into<SyntaxError>>(segment: Segment<'_>) -> impl Fn(E) -> SyntaxError {
    move |error| {
        let SyntaxError { flaw, path } = error.into();
        SyntaxError { flaw, path: segment.before(&path) }
    }
}

/// The value that `key` already has. `positions` is filled once the object is large.
fn earlier<'m>(
    members: &'m [Member],
    positions: &mut HashMap<String, usize>,
    key: &str,
) -> Option<&'m Json> {
    if members.len() <= FEW_KEYS {
        return members.iter().find(|(name, _)| **name == *key).map(|(_, value)| value);
    }
    positions.extend(
        members
            .iter()
            .enumerate()
            .skip(positions.len())
            .map(|(at, (name, _))| (name.to_string(), at)),
    );
    positions.get(key).map(|&at| &members[at].1)
}

/// Skips an unusual space, a doubly escaped line break or a comment, and returns the rest of
/// `text`.
fn after_filler(text: &str) -> Option<&str> {
    let (comment, rest) = if let Some(line) = text.strip_prefix("//") {
        line.split_once('\n').unwrap_or((line, ""))
    } else if let Some(block) = text.strip_prefix("/*") {
        block.split_once("*/")?
    } else {
        let space =
            text.strip_prefix(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
        return space.or_else(|| {
            ["\\n", "\\r", "\\t"].iter().find_map(|escaped| text.strip_prefix(escaped))
        });
    };
    // `// ... 40 more` stands for content that was left out.
    (!comment.contains("...") && !comment.contains('…')).then_some(rest)
}
