//! Writes accepted arguments in one spelling, so that equivalent calls compare equal.
//!
//! Journals store fingerprints of this text, so it must never change. Every write needs it, so it
//! takes one pass, and builds a tree only under a union.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;
use smallvec::SmallVec;

use super::DEPTH_CEILING;
use super::repair::Fitter;
use super::schema::{ANY, Field, Graph, Node, NodeIndex, Shape};
use super::syntax::{Json, Text, number, string};

/// `json` with sorted keys, no whitespace, one form for each number and string, and without the
/// optional fields of `schema` that are null or equal to their default. `None` if it is not strict JSON.
pub(super) fn spell(graph: &Graph, schema: NodeIndex, json: &str) -> Option<String> {
    let (out, members, scratch) = (String::with_capacity(json.len()), Vec::new(), String::new());
    let unions = Unions::new(graph);
    let mut writer =
        Writer { json, at: 0, out, members, scratch, unions, source: None, tree: None };
    writer.item(|| Few::from_slice(&[schema]), DEPTH_CEILING)?;
    writer.peek().is_none().then_some(writer.out)
}

/// A short list. Usually only one schema applies to a value.
type Few<T> = SmallVec<[T; 2]>;

struct Writer<'a> {
    json: &'a str,
    at: usize,
    out: String,
    /// The members of the objects that are open, which wait here to be sorted.
    members: Vec<(&'a str, Piece<'a>)>,
    scratch: String,
    unions: Unions<'a>,
    /// A copy of `json` for the trees that unions need.
    source: Option<Text>,
    /// The tree of the next container, if a union around it has needed one.
    tree: Option<Json>,
}

/// The canonical text of a value.
enum Piece<'a> {
    /// It stands in the input just so.
    Given(&'a str),
    /// It has been put at this place of the output.
    Written(Range<usize>),
}

impl<'a> Writer<'a> {
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.json.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, mark: u8) -> bool {
        let is_next = self.peek() == Some(mark);
        self.at += usize::from(is_next);
        is_next
    }

    /// Reads the next value. Only a container needs the `schemas` that apply to it.
    #[inline(always)]
    fn value(
        &mut self,
        schemas: impl FnOnce() -> Few<NodeIndex>,
        levels: usize,
    ) -> Option<Piece<'a>> {
        let (first, json, written) = (self.peek()?, self.json, self.out.len());
        let start = self.at;
        match first {
            b'"' => match string::verbatim_end(json.as_bytes(), start + 1) {
                Some(end) => {
                    self.at = end + 1;
                    return Some(Piece::Given(&json[start..self.at]));
                }
                None => {
                    let (decoded, after) = string::unescape(json, start + 1)?;
                    self.at = after;
                    self.out.push_str(&serde_json::to_string(&decoded).ok()?);
                }
            },
            b'-' | b'0'..=b'9' => {
                let (value, end) = number::scan(json, start)?;
                self.at = end;
                match number::one_spelling(&json[start..end], value) {
                    Cow::Borrowed(given) => return Some(Piece::Given(given)),
                    Cow::Owned(respelled) => self.out.push_str(&respelled),
                }
            }
            b'[' | b'{' => self.container(&schemas(), levels.checked_sub(1)?)?,
            _ => {
                let mut words = ["null", "true", "false"].into_iter();
                let word = words.find(|word| json[start..].starts_with(word))?;
                self.at += word.len();
                return Some(Piece::Given(word));
            }
        }
        Some(Piece::Written(written..self.out.len()))
    }

    /// Writes the next value.
    #[inline(always)]
    fn item(&mut self, schemas: impl FnOnce() -> Few<NodeIndex>, levels: usize) -> Option<()> {
        if let Piece::Given(text) = self.value(schemas, levels)? {
            self.out.push_str(text);
        }
        Some(())
    }

    fn container(&mut self, schemas: &[NodeIndex], levels: usize) -> Option<()> {
        let (json, source, at, mut nodes) = (self.json, &mut self.source, self.at, Few::new());
        let mut tree = self.tree.take();
        let mut parse = || {
            tree = tree.take().or_else(|| Json::at(source.get_or_insert_with(|| json.into()), at));
            tree.clone()
        };
        schemas.iter().rev().for_each(|&id| self.unions.add_plain(id, &mut parse, &mut nodes));
        self.at += 1;
        match json.as_bytes()[at] {
            b'[' => self.array(&nodes, tree.as_ref(), levels)?,
            _ => self.object(&nodes, tree.as_ref(), levels)?,
        }
        if tree.is_some() {
            self.tree = None;
        }
        Some(())
    }

    #[inline(always)]
    fn descend(&mut self, tree: Option<&Json>, index: usize) {
        match tree {
            Some(Json::Array(items)) => self.tree = items.get(index).cloned(),
            Some(Json::Object(members)) => self.tree = members.get(index).map(|it| it.1.clone()),
            _ => {}
        }
    }

    fn array(&mut self, nodes: &[&Node], tree: Option<&Json>, levels: usize) -> Option<()> {
        self.out.push('[');
        let mut index = 0;
        while !self.eat(b']') {
            if index > 0 {
                self.eat(b',').then(|| self.out.push(','))?;
            }
            self.descend(tree, index);
            self.item(|| nodes.iter().map(|node| node.item(index)).collect(), levels)?;
            index += 1;
        }
        self.out.push(']');
        Some(())
    }

    fn object(&mut self, nodes: &[&Node], tree: Option<&Json>, levels: usize) -> Option<()> {
        let (start, first) = (self.out.len(), self.members.len());
        let has_defaults = nodes.iter().any(|node| node.has_defaults);
        let (mut index, mut has_escapes) = (0, false);
        while !self.eat(b'}') {
            (index == 0 || self.eat(b',')).then_some(())?;
            self.descend(tree, index);
            index += 1;
            let key = self.key(&mut has_escapes)?;
            let given = self.at;
            let schemas = || nodes.iter().map(|node| node.member(&decoded(key))).collect();
            let piece = self.value(schemas, levels)?;
            let may_be_implied = has_defaults || matches!(piece, Piece::Given("null"));
            if !may_be_implied || !self.is_implied(nodes, &decoded(key), given, &piece) {
                self.members.push((key, piece));
            }
        }

        let members = &mut self.members[first..];
        match has_escapes {
            true => members.sort_by_cached_key(|(key, _)| decoded(key)),
            false => members.sort_unstable_by(|(a, _), (b, _)| unquoted(a).cmp(unquoted(b))),
        }
        self.scratch.clear();
        self.scratch.push_str(&self.out[start..]);
        self.out.truncate(start);
        self.out.push('{');
        for (index, (key, piece)) in members.iter().enumerate() {
            if index > 0 {
                self.out.push(',');
            }
            match has_escapes {
                true => self.out.push_str(&serde_json::to_string(&decoded(key)).ok()?),
                false => self.out.push_str(key),
            }
            self.out.push(':');
            self.out.push_str(match piece {
                Piece::Given(text) => text,
                Piece::Written(place) => &self.scratch[place.start - start..place.end - start],
            });
        }
        self.out.push('}');
        self.members.truncate(first);
        Some(())
    }

    /// Reads a key and its colon. Returns the key as it is written, with its quotes.
    #[inline(always)]
    fn key(&mut self, has_escapes: &mut bool) -> Option<&'a str> {
        self.eat(b'"').then_some(())?;
        let (bytes, start) = (self.json.as_bytes(), self.at);
        self.at = string::plain_end(bytes, start) + 1;
        if bytes.get(self.at - 1) != Some(&b'"') {
            (self.at, *has_escapes) = (string::unescape(self.json, start)?.1, true);
        }
        let key = &self.json[start - 1..self.at];
        self.eat(b':').then_some(key)
    }

    /// Whether omitting `key` means the same as the value that has just been read from `given` on.
    fn is_implied(&self, nodes: &[&Node], key: &str, given: usize, piece: &Piece<'_>) -> bool {
        let (given, written) = match piece {
            Piece::Given(text) => (*text, *text),
            Piece::Written(place) => (&self.json[given..self.at], &self.out[place.clone()]),
        };
        let fields: Few<&Field> = nodes.iter().filter_map(|node| node.field(key)).collect();
        if fields.is_empty() || fields.iter().any(|field| field.required) {
            return false;
        }
        let Some(default) = fields.iter().find_map(|field| field.default.as_ref()) else {
            return written == "null";
        };
        let spell = |json: &str| spell(self.unions.graph, ANY, json).unwrap_or_default();
        let spelled = spell(&default.to_string());
        // The lengths spare a large value a second pass at each level of its nesting.
        written.len() <= spelled.len() && spelled == spell(given)
            || written == "{}" && self.is_all_defaults(nodes, key, default)
    }

    /// Whether a default object only repeats the defaults of its own fields, and so equals `{}`.
    fn is_all_defaults(&self, nodes: &[&Node], key: &str, default: &Value) -> bool {
        let (mut inner, mut tree) = (Few::new(), || Some(Json::from_value(default)));
        let mut unions = Unions::new(self.unions.graph);
        for node in nodes.iter().rev() {
            unions.add_plain(node.member(key), &mut tree, &mut inner);
        }
        default.as_object().is_some_and(|members| {
            members.iter().all(|(key, value)| {
                let field = inner.iter().find_map(|node| node.field(key));
                field.is_some_and(|field| field.default.as_ref().unwrap_or(&Value::Null) == value)
            })
        })
    }
}

/// Finds the branches of unions. The fitter remembers what it has tried, for those inside others.
struct Unions<'a> {
    graph: &'a Graph,
    fitter: Option<Box<Fitter<'a>>>,
}

impl<'a> Unions<'a> {
    fn new(graph: &'a Graph) -> Self {
        Self { graph, fitter: None }
    }

    /// Adds the plain nodes behind `id`. It follows references, and takes the branch of a union
    /// that the value's `tree` fits.
    fn add_plain(
        &mut self,
        mut id: NodeIndex,
        tree: &mut dyn FnMut() -> Option<Json>,
        plain: &mut Few<&'a Node>,
    ) {
        loop {
            let node = &self.graph[id];
            id = match &node.shape {
                Shape::Plain if plain.iter().any(|known| std::ptr::eq(*known, node)) => return,
                Shape::Plain => return plain.push(node),
                Shape::Same(inner) | Shape::Nullable(inner) => *inner,
                Shape::All(parts) => {
                    return parts.iter().rev().for_each(|&part| self.add_plain(part, tree, plain));
                }
                Shape::Any(branches) => match tree().and_then(|it| self.branch(branches, &it)) {
                    Some(branch) => branch,
                    None => return,
                },
            };
        }
    }

    fn branch(&mut self, branches: &[NodeIndex], value: &Json) -> Option<NodeIndex> {
        let new = || Fitter::new(self.graph, false, DEPTH_CEILING).remembering().into();
        let fitter = self.fitter.get_or_insert_with(new);
        branches.iter().copied().find(|&branch| fitter.fit(branch, value).is_untouched())
    }
}

/// Compared byte by byte, since keys are too short to gain from a call of `memcmp`.
fn unquoted(key: &str) -> impl Iterator<Item = u8> {
    key.as_bytes()[1..key.len() - 1].iter().copied()
}

/// The text of a key that has been read.
fn decoded(key: &str) -> Cow<'_, str> {
    match key.contains('\\').then(|| string::unescape(key, 1)).flatten() {
        Some((text, _)) => text.into(),
        None => key[1..key.len() - 1].into(),
    }
}
