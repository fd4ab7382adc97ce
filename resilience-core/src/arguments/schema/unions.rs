//! Turns the unions that types compile to into forms that need no trial and error.

use serde_json::Value;

use super::{Graph, Id, NEVER, Node, Route, Types};

/// Bounds on the subschemas that apply to one value, so that walking them is safe and quick.
const LONGEST_CHAIN: usize = 24;
const MOST_ALTERNATIVES: usize = 10_000;

impl Graph {
    pub(super) fn simplify_unions(&mut self, exclusive: &[Id]) -> Result<(), String> {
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
            let Route::Any(branches) = &self[id].route else { continue };
            let mut pairs = branches
                .iter()
                .enumerate()
                .flat_map(|(at, &a)| branches[..at].iter().map(move |&b| (a, b)));
            self.nodes[id].uncommon = !pairs.all(|(a, b)| self.are_disjoint(a, b, true));
        }
        for id in 0..self.nodes.len() {
            if let Route::Any(branches) = &self[id].route
                && let Some(simpler) =
                    self.as_choices(branches).or_else(|| self.as_nullable(branches))
            {
                self.nodes[id] = Node { uncommon: self[id].uncommon, ..simpler };
            }
        }
        Ok(())
    }

    fn is_bounded(&self, id: Id, links: usize, budget: &mut usize) -> bool {
        let parts = match &self[id].route {
            Route::Plain => &[],
            Route::Same(part) | Route::Nullable(part) => std::slice::from_ref(part),
            Route::All(parts) | Route::Any(parts) => &parts[..],
        };
        *budget = budget.saturating_sub(1);
        links > 0
            && *budget > 0
            && parts.iter().all(|&part| self.is_bounded(part, links - 1, budget))
    }

    /// Errs towards `false`. With `by_tag`, objects are also told apart by a required key.
    fn are_disjoint(&self, a: Id, b: Id, by_tag: bool) -> bool {
        let shared = self.types(a) & self.types(b);
        let (first, second) = (self.resolve(a), self.resolve(b));
        match (&first.route, &second.route) {
            _ if shared == Types::NONE => true,
            (Route::All(parts), _) => parts.iter().any(|&part| self.are_disjoint(part, b, by_tag)),
            (Route::Any(branches), _) => {
                branches.iter().all(|&branch| self.are_disjoint(branch, b, by_tag))
            }
            (Route::Plain, Route::All(_) | Route::Any(_)) => self.are_disjoint(b, a, by_tag),
            (Route::Plain, Route::Plain) => {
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

    /// An enum with documented variants is a union of constants.
    fn as_choices(&self, branches: &[Id]) -> Option<Node> {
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

    fn as_nullable(&self, branches: &[Id]) -> Option<Node> {
        Some(Node::routed(match *branches {
            [] => Route::Same(NEVER),
            [only] => Route::Same(only),
            [inner, null] | [null, inner] if is_null(self.resolve(null)) => Route::Nullable(inner),
            _ => return None,
        }))
    }
}

fn is_null(node: &Node) -> bool {
    node.types == Types::NULL && !node.uncommon
}
