//! Cuts a list in an input's JSON into parts, so that the runs of a chat cut theirs alike.

use crate::id::Id;

/// A part is this long at least.
const PART_BYTES: usize = 1000;

/// How a list begins, and how each of its items does. A part ends only before an item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct List {
    pub(super) opening: &'static str,
    item: &'static str,
}

pub(super) const MESSAGES: List = List { opening: r#""messages":["#, item: r#"{"role":"# };
pub(super) const KEYS: List = List { opening: r#""keys":["#, item: r#"{"id":"# };

/// The start of a list: a chain of [parts](super::parts), and the text after them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spool {
    list: List,
    /// No scope shares a part with another.
    seed: Id,
    pub(super) ids: Vec<Id>,
    pub(super) rest: String,
}

fn seed(scope: Option<&str>) -> Id {
    Id::of(&[scope.unwrap_or_default()])
}

impl Spool {
    pub(super) fn new(list: List, scope: Option<&str>) -> Self {
        Self { list, seed: seed(scope), ids: Vec::new(), rest: String::new() }
    }

    pub(crate) fn of_messages(scope: Option<&str>) -> Self {
        Self::new(MESSAGES, scope)
    }

    pub(crate) fn is_in(&self, scope: Option<&str>) -> bool {
        self.seed == seed(scope)
    }

    /// Goes on with the list's next `items`, and returns the texts of the parts that they complete.
    pub(crate) fn push(&mut self, items: &str) -> Vec<String> {
        let joint = if self.rest.is_empty() { self.list.opening } else { "," };
        self.rest.extend([joint, items]);
        let (mut tail, mut texts) = (self.rest.as_str(), Vec::new());
        while let least = tail.ceil_char_boundary(PART_BYTES)
            && let Some(more) = tail[least..].find(self.list.item)
        {
            let text;
            (text, tail) = tail.split_at(least + more);
            self.ids.push(self.ids.last().unwrap_or(&self.seed).and(text));
            texts.push(text.to_owned());
        }
        self.rest = tail.to_owned();
        texts
    }
}
