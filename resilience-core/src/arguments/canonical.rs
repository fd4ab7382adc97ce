//! Removes redundant optional fields from accepted arguments, so that equivalent calls compare
//! equal.

use smallvec::SmallVec;

use super::DEPTH_CEILING;
use super::repair::Fitter;
use super::schema::{Field, Graph, Node, NodeIndex, Shape};
use super::syntax::{Json, Member};

/// The arguments without optional fields that are null or equal to their default. `None` if there
/// are no such fields.
pub(super) fn pruned(graph: &Graph, arguments: &Json) -> Option<Json> {
    Pruner { graph, fitter: Fitter::new(graph, false, DEPTH_CEILING) }
        .prune([graph.root].into_iter(), arguments)
}

/// A short list. Usually only one schema applies to a value.
type Few<T> = SmallVec<[T; 2]>;

struct Pruner<'a> {
    graph: &'a Graph,
    fitter: Fitter<'a>,
}

impl<'a> Pruner<'a> {
    /// Prunes a value to which all of `schemas` apply. `None` if nothing is removed.
    fn prune(&mut self, schemas: impl Iterator<Item = NodeIndex>, value: &Json) -> Option<Json> {
        match value {
            Json::Array(items) => {
                let nodes = self.plain_nodes(schemas.collect(), value);
                self.items(&nodes, items).map(Json::array)
            }
            Json::Object(members) => {
                let nodes = self.plain_nodes(schemas.collect(), value);
                self.members(&nodes, members).map(Json::object)
            }
            _ => None,
        }
    }

    fn items(&mut self, nodes: &[&Node], items: &[Json]) -> Option<Vec<Json>> {
        let mut changed = None;
        for (index, item) in items.iter().enumerate() {
            if let Some(pruned) = self.prune(nodes.iter().map(|node| node.item(index)), item) {
                changed.get_or_insert_with(|| items.to_vec())[index] = pruned;
            }
        }
        changed
    }

    fn members(&mut self, nodes: &[&Node], members: &[Member]) -> Option<Vec<Member>> {
        let mut changed: Option<Vec<Member>> = None;
        for (index, (key, value)) in members.iter().enumerate() {
            let pruned = self.prune(nodes.iter().map(|node| node.member(key)), value);
            let kept = pruned.as_ref().unwrap_or(value);
            let stays = !self.is_implied(nodes, key, value, kept);
            if !stays || pruned.is_some() || changed.is_some() {
                let changed = changed.get_or_insert_with(|| members[..index].to_vec());
                changed.extend(stays.then(|| (key.clone(), kept.clone())));
            }
        }
        changed
    }

    /// Whether omitting `key` means the same as giving it `value`. `kept` is `value` after pruning.
    fn is_implied(&mut self, nodes: &[&Node], key: &str, value: &Json, kept: &Json) -> bool {
        let fields: Few<&Field> = nodes.iter().filter_map(|node| node.field(key)).collect();
        if fields.is_empty() || fields.iter().any(|field| field.required) {
            return false;
        }
        match fields.iter().find_map(|field| field.default.as_ref()) {
            Some(default) => {
                Json::from_value(default).means(value)
                    || kept.is_empty_object() && self.is_all_defaults(nodes, key, default)
            }
            None => matches!(value, Json::Null),
        }
    }

    /// Whether a default object only repeats the defaults of its own fields, and so equals `{}`.
    fn is_all_defaults(&mut self, nodes: &[&Node], key: &str, default: &serde_json::Value) -> bool {
        let schemas = nodes.iter().map(|node| node.member(key)).collect();
        let inner = self.plain_nodes(schemas, &Json::from_value(default));
        default.as_object().is_some_and(|members| {
            members.iter().all(|(key, value)| {
                let stated = inner
                    .iter()
                    .find_map(|node| node.field(key))
                    .map(|field| field.default.as_ref());
                stated.is_some_and(|stated| stated.unwrap_or(&serde_json::Value::Null) == value)
            })
        })
    }

    /// Follows references, and takes the branch of each union that the value fits.
    fn plain_nodes(&mut self, mut pending: Few<NodeIndex>, value: &Json) -> Few<&'a Node> {
        let mut plain: Few<&Node> = Few::new();
        while let Some(id) = pending.pop() {
            let node = &self.graph[id];
            match &node.shape {
                Shape::Plain if plain.iter().any(|known| std::ptr::eq(*known, node)) => {}
                Shape::Plain => plain.push(node),
                Shape::Same(inner) | Shape::Nullable(inner) => pending.push(*inner),
                Shape::All(parts) => pending.extend_from_slice(parts),
                Shape::Any(branches) => {
                    pending.extend(
                        branches
                            .iter()
                            .copied()
                            .find(|&branch| self.fitter.fit(branch, value).is_untouched()),
                    );
                }
            }
        }
        plain
    }
}
