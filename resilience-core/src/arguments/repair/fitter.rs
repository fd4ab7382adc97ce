//! Walks a value and its schema together.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Fault, Fit};
use crate::arguments::RepairKind;
use crate::arguments::path::Segment;
use crate::arguments::schema::{Graph, Node, NodeIndex, Shape, Types};
use crate::arguments::syntax::{Document, Json, Text, number};

pub(in crate::arguments) struct Fitter<'a> {
    pub(super) graph: &'a Graph,
    /// If `false`, the only conversions are from forms that an exported schema told the model to
    /// write.
    pub(super) may_repair: bool,
    /// Whether a single value may be wrapped in a list. It is `false` inside such a list, so
    /// nothing is wrapped twice.
    pub(super) may_wrap: bool,
    pub(super) levels: usize,
    /// The number of unions and intersections being tried. They revisit values, so results are
    /// memoised by address inside them. Each entry holds a clone of its value, so that the address
    /// is not reused.
    trials: usize,
    fitted: HashMap<(NodeIndex, *const (), bool), (Json, Fit)>,
    decoded: HashMap<*const str, (Text, Option<Document>)>,
}

impl<'a> Fitter<'a> {
    pub(in crate::arguments) fn new(graph: &'a Graph, may_repair: bool, levels: usize) -> Self {
        Self {
            graph,
            may_repair,
            may_wrap: true,
            levels,
            trials: 0,
            fitted: HashMap::new(),
            decoded: HashMap::new(),
        }
    }

    /// Keeps what it has tried from one call to the next, for a caller that walks down one tree.
    pub(in crate::arguments) fn remembering(self) -> Self {
        Self { trials: 1, ..self }
    }

    /// A value that fits the node is left as it is.
    pub(in crate::arguments) fn fit(&mut self, id: NodeIndex, value: &Json) -> Fit {
        let node = &self.graph[id];
        match (&node.shape, value) {
            (Shape::Same(target), _) => self.fit(*target, value),
            (Shape::Nullable(_), Json::Null) => Fit::default(),
            (Shape::Nullable(inner), _) => match self.fit(*inner, value) {
                fit if self.is_placeholder(value, &fit) => {
                    Fit::repaired(Json::Null, RepairKind::Placeholder)
                }
                fit => fit,
            },
            (Shape::All(parts), _) => {
                self.remembered(id, value, |fitter| fitter.intersection(parts, value))
            }
            (Shape::Any(branches), _) => {
                self.remembered(id, value, |fitter| fitter.union(id, branches, value))
            }
            (Shape::Plain, Json::Object(members)) if node.types.has(Types::OBJECT) => {
                self.object(id, members)
            }
            (Shape::Plain, Json::Array(items)) if node.types.has(Types::ARRAY) => {
                self.array(id, items)
            }
            (Shape::Plain, _) if admits_scalar(node, value) => Fit::default(),
            (Shape::Plain, _) => {
                self.convert(id, value).unwrap_or_else(|| Fit::fault(Fault::Expected(id)))
            }
        }
    }

    /// Fits an item or a member.
    pub(super) fn descend(&mut self, id: NodeIndex, value: &Json, may_wrap: bool) -> Fit {
        let outer = (self.levels, self.may_wrap);
        (self.levels, self.may_wrap) = (self.levels.saturating_sub(1), may_wrap);
        let fit = self.fit(id, value);
        (self.levels, self.may_wrap) = outer;
        fit
    }

    fn remembered(
        &mut self,
        id: NodeIndex,
        value: &Json,
        try_out: impl FnOnce(&mut Self) -> Fit,
    ) -> Fit {
        let address = match value {
            Json::Array(items) => Some(Rc::as_ptr(items).cast()),
            Json::Object(members) => Some(Rc::as_ptr(members).cast()),
            _ => None,
        };
        let key = address.filter(|_| self.trials > 0).map(|address| (id, address, self.may_wrap));
        if let Some((_, fit)) = key.and_then(|key| self.fitted.get(&key)) {
            return fit.clone();
        }
        self.trials += 1;
        let fit = try_out(self);
        self.trials -= 1;
        if let Some(key) = key {
            self.fitted.insert(key, (value.clone(), fit.clone()));
        } else if self.trials == 0 {
            (self.fitted, self.decoded) = Default::default();
        }
        fit
    }

    /// The JSON that a string holds.
    pub(super) fn decode(&mut self, text: &Text) -> Option<Document> {
        let parse = || Document::parse(text, self.levels).ok();
        if self.trials == 0 {
            return parse();
        }
        self.decoded.entry(&raw const **text).or_insert_with(|| (text.clone(), parse())).1.clone()
    }

    fn intersection(&mut self, parts: &[NodeIndex], value: &Json) -> Fit {
        let mut fit = Fit::default();
        for &part in parts {
            let next = self.fit(part, fit.value.as_ref().unwrap_or(value));
            fit.value = fit.absorb(None, next).or(fit.value.take());
        }
        fit
    }

    fn array(&mut self, id: NodeIndex, items: &[Json]) -> Fit {
        let node = &self.graph[id];
        let mut fit = if node.count.contains(&items.len()) {
            Fit::default()
        } else {
            Fit::fault(Fault::Expected(id))
        };
        let mut changed: Option<Vec<Json>> = None;
        for (index, item) in items.iter().enumerate() {
            let part = self.descend(node.item(index), item, true);
            if let Some(item) = fit.absorb(Some(Segment::Index(index)), part) {
                changed.get_or_insert_with(|| items.to_vec())[index] = item;
            }
        }
        fit.value = changed.map(Json::array);
        fit
    }

    /// Whether `value` is a placeholder such as `"null"`, in a place where it cannot be meant as
    /// text.
    pub(super) fn is_placeholder(&self, value: &Json, fit: &Fit) -> bool {
        let is_text =
            fit.is_untouched() || fit.is_valid() && matches!(fit.value, Some(Json::String(_)));
        self.may_repair && !is_text && matches!(value, Json::String(text) if names_nothing(text))
    }
}

/// Whether `text` spells "no value". Lower-case `none` does not count, since it is often meant as a
/// choice.
pub(super) fn names_nothing(text: &str) -> bool {
    matches!(text.trim(), "" | "null" | "Null" | "NULL" | "None" | "undefined")
}

pub(super) fn admits_scalar(node: &Node, value: &Json) -> bool {
    match value {
        Json::Null => node.types.has(Types::NULL),
        Json::Bool(value) => node.admits_bool(*value),
        Json::Number(text) => {
            number::parse(text).is_some_and(|number| node.admits_number(number, text))
        }
        Json::String(text) => node.admits_string(text),
        Json::Digits(_) | Json::Array(_) | Json::Object(_) => false,
    }
}
