//! Turns the unions that types compile to into forms that need no trial and error.

use serde_json::Value;

use super::{Graph, NEVER, Node, NodeIndex, Shape, Types};

/// Bounds on the subschemas that apply to one value, so that walking them is safe and quick.
const LONGEST_CHAIN: usize = 24;
const MOST_ALTERNATIVES: usize = 10_000;

impl Graph {
    pub(super) fn simplify_unions(&mut self, exclusive: &[NodeIndex]) -> Result<(), String> {
        for id in 0..self.nodes.len() {
            if !self.is_bounded(id, LONGEST_CHAIN, &mut { MOST_ALTERNATIVES }) {
                return Err(
                    "the schema refers to itself without nesting, or combines too many subschemas"
                        .to_owned(),
                );
            }
        }
        // If no value fits two branches, "exactly one" is the same as "any".
        for &id in exclusive {
            let Shape::Any(branches) = &self[id].shape else { continue };
            let mut pairs = branches
                .iter()
                .enumerate()
                .flat_map(|(at, &a)| branches[..at].iter().map(move |&b| (a, b)));
            self.nodes[id].uncommon = !pairs.all(|(a, b)| self.are_disjoint(a, b, true));
        }
        for id in 0..self.nodes.len() {
            if let Shape::Any(branches) = &self[id].shape
                && let Some(simpler) =
                    self.as_choices(branches).or_else(|| self.as_nullable(branches))
            {
                self.nodes[id] = Node { uncommon: self[id].uncommon, ..simpler };
            }
        }
        Ok(())
    }

    fn is_bounded(&self, id: NodeIndex, links: usize, budget: &mut usize) -> bool {
        let parts = match &self[id].shape {
            Shape::Plain => &[],
            Shape::Same(part) | Shape::Nullable(part) => std::slice::from_ref(part),
            Shape::All(parts) | Shape::Any(parts) => &parts[..],
        };
        *budget = budget.saturating_sub(1);
        links > 0
            && *budget > 0
            && parts.iter().all(|&part| self.is_bounded(part, links - 1, budget))
    }

    /// Whether no value fits both nodes. It returns `false` when unsure. With `by_tag`, objects are
    /// also told apart by a required key.
    fn are_disjoint(&self, a: NodeIndex, b: NodeIndex, by_tag: bool) -> bool {
        let shared = self.types(a) & self.types(b);
        let (first, second) = (self.resolve(a), self.resolve(b));
        match (&first.shape, &second.shape) {
            _ if shared == Types::NONE => true,
            (Shape::All(parts), _) => parts.iter().any(|&part| self.are_disjoint(part, b, by_tag)),
            (Shape::Any(branches), _) => {
                branches.iter().all(|&branch| self.are_disjoint(branch, b, by_tag))
            }
            (Shape::Plain, Shape::All(_) | Shape::Any(_)) => self.are_disjoint(b, a, by_tag),
            (Shape::Plain, Shape::Plain) => {
                let has_tag = |one: &Node, other: &Node| {
                    let mut required = one.fields.iter().filter(|field| field.required);
                    required.any(|field| {
                        self.are_disjoint(field.node, other.member(&field.name), false)
                    })
                };
                let same =
                    |a: &Value, b: &Value| a == b || a.is_number() && a.as_f64() == b.as_f64();
                match (&first.choices, &second.choices) {
                    (Some(ours), Some(theirs)) => {
                        !ours.iter().any(|a| theirs.iter().any(|b| same(a, b)))
                    }
                    _ => {
                        by_tag
                            && shared == Types::OBJECT
                            && (has_tag(first, second) || has_tag(second, first))
                    }
                }
            }
            _ => false,
        }
    }

    /// Merges a union of constants into one `enum` node. schemars writes such a union for an enum
    /// with documented variants.
    fn as_choices(&self, branches: &[NodeIndex]) -> Option<Node> {
        let (mut types, mut choices) = (Types::NONE, Vec::new());
        for branch in branches.iter().map(|&branch| self.resolve(branch)) {
            if is_null(branch) {
                choices.push(Value::Null);
            } else {
                let is_admitted =
                    |choice: &Value| choice.as_str().is_some_and(|text| branch.admits_string(text));
                choices.extend_from_slice(
                    branch
                        .choices
                        .as_ref()
                        .filter(|all| !branch.uncommon && all.iter().all(is_admitted))?,
                );
            }
            types = types | branch.types;
        }
        Some(Node { types, choices: Some(choices), ..Node::anything() })
    }

    fn as_nullable(&self, branches: &[NodeIndex]) -> Option<Node> {
        Some(Node::with_shape(match *branches {
            [] => Shape::Same(NEVER),
            [only] => Shape::Same(only),
            [inner, null] | [null, inner] if is_null(self.resolve(null)) => Shape::Nullable(inner),
            _ => return None,
        }))
    }
}

fn is_null(node: &Node) -> bool {
    node.types == Types::NULL && !node.uncommon
}
