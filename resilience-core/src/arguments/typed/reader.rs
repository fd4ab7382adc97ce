//! A cursor over strict JSON that checks each token against the schema's node for it.
//!
//! Nothing here is generic, so a tool's type instantiates only the thin layer in `deserializer`.

use std::borrow::Cow;

use serde::de::{Error, Expected, Unexpected};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::Mismatch;
use crate::arguments::schema::{ANY, Field, Graph, NEVER, Node, NodeIndex, Shape, Types};
use crate::arguments::syntax::number::{self, Number};
use crate::arguments::syntax::string;

/// Trying union branches may re-read the text at most this many times. Without a limit, nested
/// unions would take exponential time.
const REREADINGS: usize = 64;
/// Keys with this prefix are refused: `serde_json::Value` would parse their string as JSON, which
/// bypasses the schema.
pub(super) const SERDE_JSON_MARKER: &str = "$serde_json::private::";

const SEEN_BITS: usize = u64::BITS as usize;

static NO_SCHEMA: [Node; 1] = [Node::anything()];

#[inline]
pub(super) fn require(holds: bool) -> Result<(), Mismatch> {
    if holds { Ok(()) } else { Err(Mismatch::UNEXPLAINED) }
}

pub(super) struct Reader<'a> {
    text: &'a str,
    at: usize,
    nodes: &'a [Node],
    /// The schema of the next value.
    node: &'a Node,
    levels: usize,
    trial_bytes: usize,
    is_checking: bool,
    /// Hashes of the keys read so far in open objects, to detect duplicates that `Object::seen` has
    /// no bit for.
    keys: SmallVec<[u64; 32]>,
}

pub(super) struct Object<'a> {
    node: &'a Node,
    seen: u64,
    missing: usize,
    first_key: usize,
    is_started: bool,
    /// The latest key.
    pub(super) key: Cow<'a, str>,
}

impl Object<'_> {
    /// Marks a field as given, and gives the node of its value.
    #[inline]
    fn count(&mut self, position: usize, field: &Field) -> Result<NodeIndex, Mismatch> {
        let bit = if position < SEEN_BITS { 1 << position } else { 0 };
        require(self.seen & bit == 0)?;
        self.seen |= bit;
        self.missing = self.missing.wrapping_sub(field.required.into());
        Ok(field.node)
    }
}

pub(super) struct Array<'a> {
    node: &'a Node,
    pub(super) length: usize,
}

impl<'a> Reader<'a> {
    /// Without a graph, the text is trusted to satisfy its schema.
    #[inline]
    pub(super) fn new(text: &'a str, graph: Option<&'a Graph>, levels: usize) -> Self {
        let (nodes, root) = graph.map_or((&NO_SCHEMA[..], ANY), |graph| (&graph.nodes, graph.root));
        Self {
            text,
            at: 0,
            nodes,
            node: &nodes[root],
            levels,
            trial_bytes: text.len().saturating_mul(REREADINGS),
            is_checking: graph.is_some(),
            keys: SmallVec::new(),
        }
    }

    /// The error for a value of the wrong type. It has no message while the schema is being
    /// checked, because the slow path then reads the text again and explains the fault.
    #[cold]
    pub(super) fn expected(&self, expected: &dyn Expected) -> Mismatch {
        if self.is_checking {
            Mismatch::UNEXPLAINED
        } else {
            Mismatch::invalid_type(Unexpected::Unit, expected)
        }
    }

    /// The error for malformed JSON. It also ends the trials of union branches, since all would
    /// fail on the same token.
    #[cold]
    fn broken_token(&mut self) -> Mismatch {
        self.trial_bytes = 0;
        Mismatch::UNEXPLAINED
    }

    #[inline]
    pub(super) fn finish(&mut self) -> Result<(), Mismatch> {
        require(self.at > 0 && self.peek().is_err())
    }

    #[inline]
    fn peek(&mut self) -> Result<u8, Mismatch> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(&byte) if byte > b' ' => return Ok(byte),
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                Some(&byte) => return Ok(byte),
                None => return Err(Mismatch::UNEXPLAINED),
            }
        }
    }

    #[inline]
    fn expect(&mut self, mark: u8) -> Result<(), Mismatch> {
        require(self.peek()? == mark)?;
        self.at += 1;
        Ok(())
    }

    /// Returns the first byte of the next value, and resolves `node` to a plain node.
    #[inline(always)]
    pub(super) fn begin(&mut self) -> Result<u8, Mismatch> {
        let first = self.peek()?;
        match self.node.shape {
            Shape::Plain if !self.node.uncommon => {}
            _ => drop(self.follow(first)?),
        }
        Ok(first)
    }

    /// Follows references and unions to the value's node. Returns the value's end if that took
    /// checking the whole value.
    #[inline(never)]
    fn follow(&mut self, first: u8) -> Result<Option<usize>, Mismatch> {
        loop {
            let node = self.node;
            require(!node.uncommon)?;
            let end = match &node.shape {
                Shape::Plain => return Ok(None),
                Shape::Same(id) | Shape::Nullable(id) => {
                    let is_null = first == b'n' && matches!(node.shape, Shape::Nullable(_));
                    self.node = &self.nodes[if is_null { ANY } else { *id }];
                    continue;
                }
                Shape::All(parts) => parts.iter().try_fold(self.at, |_, &part| self.trial(part)),
                Shape::Any(branches) => branches.iter().find_map(|&branch| self.trial(branch)),
            };
            self.node = &self.nodes[ANY];
            return end.map(Some).ok_or(Mismatch::UNEXPLAINED);
        }
    }

    /// Checks the next value against node `id` without moving the cursor. Returns the value's end
    /// if it fits.
    fn trial(&mut self, id: NodeIndex) -> Option<usize> {
        self.trial_bytes = self.trial_bytes.checked_sub(1)?;
        let (start, levels, keys) = (self.at, self.levels, self.keys.len());
        self.node = &self.nodes[id];
        let end = self.skip().ok().map(|()| self.at);
        self.trial_bytes = self.trial_bytes.saturating_sub(self.at - start);
        (self.at, self.levels) = (start, levels);
        self.keys.truncate(keys);
        end
    }

    /// Checks the next value and builds nothing.
    pub(super) fn skip(&mut self) -> Result<(), Mismatch> {
        let first = self.peek()?;
        if let Some(end) = self.follow(first)? {
            self.at = end;
            return Ok(());
        }
        match first {
            b'n' => self.null(),
            b't' | b'f' => self.boolean().map(drop),
            b'"' => self.string().map(drop),
            b'[' => {
                let mut array = self.open_array()?;
                while self.next_item(&mut array)? {
                    self.skip()?;
                }
                self.close_array(&array)
            }
            b'{' => {
                let mut object = self.open_object()?;
                while self.next_key(&mut object)? {
                    self.skip()?;
                }
                self.close_object(&object)
            }
            _ => self.number().map(drop),
        }
    }

    /// Checks the next value and gives its text.
    pub(super) fn raw(&mut self) -> Result<&'a str, Mismatch> {
        self.peek()?;
        let start = self.at;
        self.skip()?;
        Ok(&self.text[start..self.at])
    }

    #[inline]
    fn word(&mut self, word: &str) -> Result<(), Mismatch> {
        require(self.text.as_bytes()[self.at..].starts_with(word.as_bytes()))?;
        self.at += word.len();
        Ok(())
    }

    pub(super) fn null(&mut self) -> Result<(), Mismatch> {
        self.begin()?;
        require(self.node.types.has(Types::NULL))?;
        self.word("null")
    }

    pub(super) fn boolean(&mut self) -> Result<bool, Mismatch> {
        let value = self.begin()? == b't';
        require(self.node.admits_bool(value))?;
        if value { self.word("true") } else { self.word("false") }?;
        Ok(value)
    }

    pub(super) fn number(&mut self) -> Result<(Number, &'a str), Mismatch> {
        self.begin()?;
        let (number, end) = number::scan(self.text, self.at).ok_or_else(|| self.broken_token())?;
        let text = self.text.get(self.at..end).unwrap_or_default();
        self.at = end;
        require(self.node.admits_number(number, text))?;
        Ok((number, text))
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, str>, Mismatch> {
        require(self.begin()? == b'"')?;
        let text = self.quoted()?;
        require(self.node.admits_string(&text))?;
        Ok(text)
    }

    #[inline(always)]
    fn quoted(&mut self) -> Result<Cow<'a, str>, Mismatch> {
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        let end = string::plain_end(bytes, start);
        if bytes.get(end) == Some(&b'"') {
            self.at = end + 1;
            return Ok(Cow::Borrowed(&self.text[start..end]));
        }
        let (decoded, after) =
            string::unescape(self.text, start).ok_or_else(|| self.broken_token())?;
        self.at = after;
        Ok(Cow::Owned(decoded))
    }

    #[inline]
    fn open(&mut self, bracket: u8, kind: Types) -> Result<&'a Node, Mismatch> {
        require(self.begin()? == bracket && self.node.types.has(kind) && self.levels > 0)?;
        self.at += 1;
        self.levels -= 1;
        Ok(self.node)
    }

    /// Steps over the comma before an element, if one comes before `close`.
    #[inline]
    fn has_next(&mut self, close: u8, is_started: bool) -> Result<bool, Mismatch> {
        let next = self.peek()?;
        if next != close && is_started {
            require(next == b',')?;
            self.at += 1;
        }
        Ok(next != close)
    }

    pub(super) fn open_array(&mut self) -> Result<Array<'a>, Mismatch> {
        Ok(Array { node: self.open(b'[', Types::ARRAY)?, length: 0 })
    }

    #[inline]
    pub(super) fn next_item(&mut self, array: &mut Array<'a>) -> Result<bool, Mismatch> {
        let has_next = self.has_next(b']', array.length > 0)?;
        self.node = &self.nodes[array.node.item(array.length)];
        array.length += usize::from(has_next);
        Ok(has_next)
    }

    pub(super) fn close_array(&mut self, array: &Array<'a>) -> Result<(), Mismatch> {
        self.levels += 1;
        require(array.node.count.contains(&array.length))?;
        self.expect(b']')
    }

    #[inline]
    pub(super) fn open_object(&mut self) -> Result<Object<'a>, Mismatch> {
        let node = self.open(b'{', Types::OBJECT)?;
        Ok(Object {
            node,
            seen: 0,
            missing: node.required,
            first_key: self.keys.len(),
            is_started: false,
            key: Cow::Borrowed(""),
        })
    }

    pub(super) fn next_key(&mut self, object: &mut Object<'a>) -> Result<bool, Mismatch> {
        if !self.has_next(b'}', object.is_started)? {
            return Ok(false);
        }
        object.is_started = true;
        require(self.peek()? == b'"')?;
        let id = match object.node.leading_field(&self.text.as_bytes()[self.at..]) {
            Some((position, field)) => {
                self.at += field.name.len() + 2;
                object.key = Cow::Borrowed(&field.name);
                object.count(position, field)?
            }
            None => self.any_key(object)?,
        };
        self.node = &self.nodes[id];
        self.expect(b':').map(|()| true)
    }

    /// The slow path for a key that `leading_field` did not match. Returns the node of its value.
    #[inline(never)]
    fn any_key(&mut self, object: &mut Object<'a>) -> Result<NodeIndex, Mismatch> {
        object.key = self.quoted()?;
        let (node, position) = (object.node, object.node.position(&object.key));
        if position.is_none_or(|position| position >= SEEN_BITS) {
            self.remember(&object.key)?;
        }
        match position {
            Some(position) => object.count(position, &node.fields[position]),
            None => require(node.others != NEVER).map(|()| node.others),
        }
    }

    fn remember(&mut self, key: &str) -> Result<(), Mismatch> {
        if key.starts_with(SERDE_JSON_MARKER) {
            return Err(Mismatch::new(format!("a key must not start with {SERDE_JSON_MARKER}")));
        }
        if self.is_checking {
            self.keys.push(xxh3_64(key.as_bytes()));
        }
        Ok(())
    }

    #[inline(never)]
    fn forget_keys(&mut self, first: usize) -> Result<(), Mismatch> {
        let keys = &mut self.keys[first..];
        keys.sort_unstable();
        require(keys.windows(2).all(|pair| pair[0] != pair[1]))?;
        self.keys.truncate(first);
        Ok(())
    }

    pub(super) fn close_object(&mut self, object: &Object<'a>) -> Result<(), Mismatch> {
        self.levels += 1;
        if self.keys.len() > object.first_key {
            self.forget_keys(object.first_key)?;
        }
        require(object.missing == 0)?;
        self.expect(b'}')
    }
}
