//! Leaves out of accepted arguments what says nothing.

use super::DEPTH_CEILING;
use super::repair::Fitter;
use super::schema::{Field, Graph, Id, Node, Route};
use super::syntax::{Json, Member};

/// The arguments without optional fields that are null or equal to their default.
pub(super) fn pruned(graph: &Graph, arguments: &Json) -> Json {
    Pruner { graph, fitter: Fitter::new(graph, false, DEPTH_CEILING) }
        .prune(vec![graph.root], arguments)
}

struct Pruner<'a> {
    graph: &'a Graph,
    fitter: Fitter<'a>,
}

impl<'a> Pruner<'a> {
    /// All of `schemas` apply to the value.
    fn prune(&mut self, schemas: Vec<Id>, value: &Json) -> Json {
        match value {
            Json::Array(items) => {
                let nodes = self.plain_nodes(schemas, value);
                let schemas = |index| nodes.iter().map(|node| node.item(index)).collect();
                Json::array(
                    items
                        .iter()
                        .enumerate()
                        .map(|(index, item)| self.prune(schemas(index), item))
                        .collect(),
                )
            }
            Json::Object(members) => {
                let nodes = self.plain_nodes(schemas, value);
                Json::object(
                    members.iter().filter_map(|member| self.member(&nodes, member)).collect(),
                )
            }
            scalar => scalar.clone(),
        }
    }

    fn member(&mut self, nodes: &[&Node], (key, value): &Member) -> Option<Member> {
        let fields: Vec<&Field> = nodes.iter().filter_map(|node| node.field(key)).collect();
        let schemas = || nodes.iter().map(|node| node.member(key)).collect();
        let kept = self.prune(schemas(), value);
        let is_implied = match fields.iter().find_map(|field| field.default.as_ref()) {
            Some(default) => {
                Json::from_value(default).means(value)
                    || kept.is_empty_object() && self.is_all_defaults(nodes, key, default)
            }
            None => matches!(value, Json::Null),
        };
        let is_optional = !fields.is_empty() && fields.iter().all(|field| !field.required);
        (!(is_optional && is_implied)).then(|| (key.clone(), kept))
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
    fn plain_nodes(&mut self, mut pending: Vec<Id>, value: &Json) -> Vec<&'a Node> {
        let mut plain: Vec<&Node> = Vec::new();
        while let Some(id) = pending.pop() {
            let node = &self.graph[id];
            match &node.route {
                Route::Plain if plain.iter().any(|known| std::ptr::eq(*known, node)) => {}
                Route::Plain => plain.push(node),
                Route::Same(inner) | Route::Nullable(inner) => pending.push(*inner),
                Route::All(parts) => pending.extend(parts),
                Route::Any(branches) => {
                    pending.extend(
                        branches
                            .iter()
                            .find(|&&branch| self.fitter.fit(branch, value).is_untouched()),
                    );
                }
            }
        }
        plain
    }
}
