//! A cursor over strict JSON that checks each token against the schema's node for it.
//!
//! Nothing here is generic, so a tool's type instantiates only the thin layer in `deserializer`.

use std::borrow::Cow;

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::Mismatch;
use crate::arguments::schema::{ANY, Graph, Id, Node, Route, Types};
use crate::arguments::syntax::number::{self, Number};
use crate::arguments::syntax::string;

/// Trying the branches of unions may read the text so many times over. Nesting them could take far more.
const REREADINGS: usize = 64;
/// `serde_json::Value` parses the string under such a key as JSON, which no schema has seen.
pub(super) const SERDE_JSON_MARKER: &str = "$serde_json::private::";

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
    /// Hashes of the open objects' keys that have no bit in `Object::seen`.
    keys: SmallVec<[u64; 32]>,
}

pub(super) struct Object<'a> {
    node: &'a Node,
    seen: u64,
    missing: usize,
    first_key: usize,
    is_started: bool,
}

pub(super) struct Array<'a> {
    node: &'a Node,
    pub(super) length: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn trusting(text: &'a str, levels: usize) -> Self {
        let (nodes, node) = (&NO_SCHEMA, &NO_SCHEMA[ANY]);
        Self {
            text,
            at: 0,
            nodes,
            node,
            levels,
            trial_bytes: 0,
            is_checking: false,
            keys: SmallVec::new(),
        }
    }

    #[inline]
    pub(super) fn checking(text: &'a str, graph: &'a Graph, levels: usize) -> Self {
        let (nodes, node, trial_bytes) =
            (&graph.nodes, &graph[graph.root], text.len().saturating_mul(REREADINGS));
        Self {
            text,
            at: 0,
            nodes,
            node,
            levels,
            trial_bytes,
            is_checking: true,
            keys: SmallVec::new(),
        }
    }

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

    /// The first byte of the next value. Afterwards `node` is plain.
    #[inline]
    pub(super) fn begin(&mut self) -> Result<u8, Mismatch> {
        let first = self.peek()?;
        if self.node.uncommon || !matches!(self.node.route, Route::Plain) {
            self.follow(first)?;
        }
        Ok(first)
    }

    /// Where the value ends, if following the route meant checking all of it.
    fn follow(&mut self, first: u8) -> Result<Option<usize>, Mismatch> {
        loop {
            let node = self.node;
            require(!node.uncommon)?;
            let end = match &node.route {
                Route::Plain => return Ok(None),
                Route::Same(id) | Route::Nullable(id) => {
                    let is_null = first == b'n' && matches!(node.route, Route::Nullable(_));
                    self.node = &self.nodes[if is_null { ANY } else { *id }];
                    continue;
                }
                Route::All(parts) => parts.iter().try_fold(self.at, |_, &part| self.trial(part)),
                Route::Any(branches) => branches.iter().find_map(|&branch| self.trial(branch)),
            };
            self.node = &self.nodes[ANY];
            return end.map(Some).ok_or(Mismatch::UNEXPLAINED);
        }
    }

    /// Where the next value ends, if it fits the node. The cursor stays.
    fn trial(&mut self, id: Id) -> Option<usize> {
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
                while self.next_key(&mut object)?.is_some() {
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

    #[inline]
    pub(super) fn number(&mut self) -> Result<(Number, &'a str), Mismatch> {
        self.begin()?;
        let (number, end) = number::scan(self.text, self.at).ok_or(Mismatch::UNEXPLAINED)?;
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
        let (decoded, after) = string::unescape(self.text, start).ok_or(Mismatch::UNEXPLAINED)?;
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

    pub(super) fn open_object(&mut self) -> Result<Object<'a>, Mismatch> {
        let node = self.open(b'{', Types::OBJECT)?;
        Ok(Object {
            node,
            seen: 0,
            missing: node.required,
            first_key: self.keys.len(),
            is_started: false,
        })
    }

    pub(super) fn next_key(
        &mut self,
        object: &mut Object<'a>,
    ) -> Result<Option<Cow<'a, str>>, Mismatch> {
        if !self.has_next(b'}', object.is_started)? {
            return Ok(None);
        }
        object.is_started = true;
        require(self.peek()? == b'"')?;
        let key = self.quoted()?;
        self.expect(b':')?;
        let position = object.node.position(&key);
        match position {
            Some(position @ ..64) => {
                require(object.seen & 1 << position == 0)?;
                object.seen |= 1 << position;
            }
            _ => self.remember(&key)?,
        }
        let field = position.map(|position| &object.node.fields[position]);
        object.missing =
            object.missing.wrapping_sub(field.is_some_and(|field| field.required).into());
        self.node = &self.nodes[field.map_or(object.node.others, |field| field.node)];
        require(self.node.types != Types::NONE)?;
        Ok(Some(key))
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

    pub(super) fn close_object(&mut self, object: &Object<'a>) -> Result<(), Mismatch> {
        self.levels += 1;
        if self.keys.len() > object.first_key {
            let keys = &mut self.keys[object.first_key..];
            keys.sort_unstable();
            require(keys.windows(2).all(|pair| pair[0] != pair[1]))?;
            self.keys.truncate(object.first_key);
        }
        require(object.missing == 0)?;
        self.expect(b'}')
    }
}
