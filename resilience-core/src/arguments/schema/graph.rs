//! The nodes of a compiled schema, and questions that span several of them.

use std::ops::Index;

use serde_json::Value;

use super::nesting::children;
use super::{ANY, Node, NodeIndex, Shape, Types};

#[derive(Debug)]
pub(in crate::arguments) struct Graph {
    pub(in crate::arguments) nodes: Box<[Node]>,
    pub(in crate::arguments) root: NodeIndex,
    /// Whether the graph checks every keyword of the schema, so that no node is `uncommon`.
    pub(in crate::arguments) is_complete: bool,
}

impl Index<NodeIndex> for Graph {
    type Output = Node;

    fn index(&self, id: NodeIndex) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    /// The types that a value of this node may have.
    pub(in crate::arguments) fn types(&self, id: NodeIndex) -> Types {
        match &self[id].shape {
            Shape::Plain => self[id].types,
            Shape::Same(target) => self.types(*target),
            Shape::Nullable(inner) => self.types(*inner) | Types::NULL,
            Shape::All(parts) => {
                parts.iter().fold(Types::ALL, |types, &part| types & self.types(part))
            }
            Shape::Any(branches) => {
                branches.iter().fold(Types::NONE, |types, &branch| types | self.types(branch))
            }
        }
    }

    /// Whether trying every branch of every union on `value` costs at most `budget`.
    ///
    /// The full validator does that to list its errors, which takes exponential time under nested
    /// unions. Each branch's error holds a copy of the value, so the value's size counts too.
    pub(in crate::arguments) fn is_explorable(
        &self,
        id: NodeIndex,
        value: &Value,
        budget: &mut usize,
    ) -> bool {
        let Some(left) = budget.checked_sub(1) else { return false };
        *budget = left;
        let node = &self[id];
        let copies = match &node.shape {
            Shape::Any(branches) => branches.len(),
            Shape::Nullable(_) => 2,
            _ => 0,
        };
        if !(0..copies).all(|_| pay_for_copy(value, budget)) {
            return false;
        }
        let mut explore = |id, value| id == ANY || self.is_explorable(id, value, budget);
        match (&node.shape, value) {
            (Shape::Same(inner) | Shape::Nullable(inner), _) => explore(*inner, value),
            (Shape::All(parts) | Shape::Any(parts), _) => {
                parts.iter().all(|&part| explore(part, value))
            }
            (Shape::Plain, Value::Array(items)) => {
                items.iter().enumerate().all(|(index, item)| explore(node.item(index), item))
            }
            (Shape::Plain, Value::Object(members)) => {
                members.iter().all(|(key, member)| explore(node.member(key), member))
            }
            (Shape::Plain, _) => true,
        }
    }

    /// The node that a chain of references ends in.
    pub(in crate::arguments) fn resolve(&self, id: NodeIndex) -> &Node {
        match self[id].shape {
            Shape::Same(target) if !self[id].uncommon => self.resolve(target),
            _ => &self[id],
        }
    }
}

/// Charges `budget` for one copy of `value`. Returns `false` once the budget is spent.
fn pay_for_copy(value: &Value, budget: &mut usize) -> bool {
    const BYTES_PER_UNIT: usize = 256;
    let bytes = match value {
        Value::String(text) => text.len(),
        Value::Object(members) => members.keys().map(String::len).sum(),
        _ => 0,
    };
    *budget = budget.saturating_sub(1 + bytes / BYTES_PER_UNIT);
    *budget > 0 && children(value).all(|child| pay_for_copy(child, budget))
}
