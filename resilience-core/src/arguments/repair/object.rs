//! Fits an object to its schema: repairs the style of keys, and finds missing and unknown fields.

use smallvec::{SmallVec, smallvec};

use super::{Fault, Fit, Fitter};
use crate::arguments::RepairKind;
use crate::arguments::schema::{NEVER, Node, NodeIndex};
use crate::arguments::spelling::{only, same_but_for_style};
use crate::arguments::syntax::{Json, Member, Text};

/// For each field, the position of the member that gives it.
type Sources = SmallVec<[Option<usize>; 16]>;

impl Fitter<'_> {
    pub(super) fn object(&mut self, id: NodeIndex, members: &[Member]) -> Fit {
        let node = &self.graph[id];
        let mut sources: Sources = smallvec![None; node.fields.len()];
        for (at, (key, _)) in members.iter().enumerate() {
            if let Some(field) = node.position(key) {
                sources[field] = Some(at);
            }
        }
        let restyles_extras = self.may_repair && lacks_restyled_field(node, members, &sources);

        let mut fit = Fit::default();
        let mut changed: Option<Vec<Member>> = None;
        for (at, (key, value)) in members.iter().enumerate() {
            let exact = node.position(key);
            let other = if exact.is_none() { node.other(key) } else { NEVER };
            let position = exact.or_else(|| match other {
                NEVER => restyled(node, key).filter(|_| self.may_repair),
                _ if restyles_extras => {
                    restyled(node, key).filter(|&field| sources[field].is_none())
                }
                _ => None,
            });
            let name = position
                .filter(|_| exact.is_none())
                .map(|field| Text::from(&node.fields[field].name));
            let (mut part, is_kept) = match position {
                None if other == NEVER => (Fit::fault(Fault::Unknown(id)), true),
                None => (self.descend(other, value, true), true),
                Some(field) => match *sources[field].get_or_insert(at) {
                    first if first == at => self.field(node, field, value),
                    first if members[first].1.means(value) => (noted(RepairKind::Duplicate), false),
                    _ => (Fit::fault(Fault::Conflict), false),
                },
            };
            if name.is_some() {
                part.note(RepairKind::KeyStyle);
            }
            let key = name.as_ref().unwrap_or(key);
            let new_value = fit.absorb_member(key, part);
            if changed.is_none() && (new_value.is_some() || name.is_some() || !is_kept) {
                changed.insert(Vec::with_capacity(members.len())).extend_from_slice(&members[..at]);
            }
            if let Some(changed) = changed.as_mut().filter(|_| is_kept) {
                changed.push((key.clone(), new_value.unwrap_or_else(|| value.clone())));
            }
        }
        for (field, _) in node
            .fields
            .iter()
            .zip(sources)
            .filter(|(field, source)| field.required && source.is_none())
        {
            fit.absorb_member(&Text::from(&field.name), Fit::fault(Fault::Missing(field.node)));
        }
        fit.value = changed.map(Json::object);
        fit
    }

    /// Fits one field's value. The flag is `false` if the field is to be dropped.
    fn field(&mut self, node: &Node, position: usize, value: &Json) -> (Fit, bool) {
        let field = &node.fields[position];
        match self.descend(field.node, value, true) {
            fit if field.required => (fit, true),
            fit if matches!(value, Json::Null) && !fit.is_valid() => {
                (noted(RepairKind::Null), false)
            }
            fit if self.is_placeholder(value, &fit) => (noted(RepairKind::Placeholder), false),
            fit => (fit, true),
        }
    }
}

fn noted(kind: RepairKind) -> Fit {
    let mut fit = Fit::default();
    fit.note(kind);
    fit
}

pub(super) fn restyled(node: &Node, key: &str) -> Option<usize> {
    only((0..node.fields.len()).filter(|&field| same_but_for_style(&node.fields[field].name, key)))
}

/// Whether a required field is missing but present in another style. Where extra keys are allowed,
/// only that justifies renaming keys: `startDate` could be a valid extra key beside `start_date`.
fn lacks_restyled_field(node: &Node, members: &[Member], sources: &Sources) -> bool {
    let is_lacking = |field: usize| node.fields[field].required && sources[field].is_none();
    (0..sources.len()).any(is_lacking)
        && members.iter().any(|(key, _)| restyled(node, key).is_some_and(is_lacking))
}
