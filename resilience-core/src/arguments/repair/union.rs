//! Chooses the branch of a union that a value was meant for.

use std::cmp::Reverse;

use super::findings::Distance;
use super::object::restyled;
use super::{Fault, Fit, Fitter};
use crate::arguments::RepairKind;
use crate::arguments::schema::{NEVER, NodeIndex, Types};
use crate::arguments::spelling::{only, same_but_for_style};
use crate::arguments::syntax::{Json, Member};

impl Fitter<'_> {
    pub(super) fn union(&mut self, id: NodeIndex, branches: &[NodeIndex], value: &Json) -> Fit {
        // A number outside one branch's bounds must not be converted to a string for another
        // branch.
        let stays_number =
            matches!(value, Json::Number(_)) && self.graph.types(id).has(Types::NUMBER);
        let mut tried = Vec::new();
        for &branch in branches {
            if stays_number && !self.graph.types(branch).has(Types::NUMBER)
                || self.has_other_tag(branch, value)
            {
                continue;
            }
            let fit = match self.without_foreign_nulls(branch, branches, value) {
                Some(trimmed) => self.fit(branch, &trimmed).after(trimmed, RepairKind::Null),
                None => self.fit(branch, value),
            };
            if fit.is_untouched() {
                return fit;
            }
            tried.push((branch, fit));
        }
        let Some(distance) =
            tried.iter().filter(|(_, fit)| fit.is_valid()).map(|(_, fit)| fit.distance).min()
        else {
            return self.likeliest(tried, value).unwrap_or_else(|| Fit::fault(Fault::Expected(id)));
        };
        let mut nearest = tried
            .into_iter()
            .map(|(_, fit)| fit)
            .filter(|fit| fit.is_valid() && fit.distance == distance);
        let first = nearest.next().unwrap_or_default();
        let agrees =
            |other: Fit| other.value.zip(first.value.as_ref()).is_some_and(|(a, b)| a.means(b));
        // Branches that treat null as absent differ only in which nulls they keep, so the first
        // will do.
        if distance <= Distance::Translated || nearest.all(agrees) {
            first
        } else {
            Fit::fault(Fault::Ambiguous(id))
        }
    }

    /// Whether the value names a different variant of a tagged enum.
    fn has_other_tag(&self, branch: NodeIndex, value: &Json) -> bool {
        let Json::Object(members) = value else { return false };
        self.graph.resolve(branch).fields.iter().filter(|field| field.required).any(|field| {
            let Some([tag]) = self.graph.resolve(field.node).choices.as_deref() else {
                return false;
            };
            match (tag.as_str(), super::convert::member(members, &field.name)) {
                (Some(tag), Some(Json::String(given))) => !same_but_for_style(tag, given),
                _ => false,
            }
        })
    }

    /// Removes null members that belong to other branches. A root union is exported as one object
    /// with the keys of all branches, so in strict mode a model sends null for those that it does
    /// not mean.
    fn without_foreign_nulls(
        &self,
        branch: NodeIndex,
        branches: &[NodeIndex],
        value: &Json,
    ) -> Option<Json> {
        let Json::Object(members) = value else { return None };
        let is_foreign = |(key, value): &Member| {
            matches!(value, Json::Null)
                && self.graph.resolve(branch).member(key) == NEVER
                && branches.iter().any(|&other| self.graph.resolve(other).field(key).is_some())
        };
        let kept = || members.iter().filter(|member| !is_foreign(member)).cloned().collect();
        members.iter().any(is_foreign).then(|| Json::object(kept()))
    }

    /// The problems of the one branch that the value resembles most.
    fn likeliest(&self, mut tried: Vec<(NodeIndex, Fit)>, value: &Json) -> Option<Fit> {
        // If the value as a whole is wrong for a branch, feedback that lists all alternatives is
        // more useful.
        tried.retain(|(_, fit)| {
            fit.problems
                .iter()
                .flat_map(|problem| &problem.places)
                .any(|place| !place.path.is_empty())
        });
        let known_keys = |branch: NodeIndex| match value {
            Json::Object(members) => members
                .iter()
                .filter(|(key, _)| restyled(self.graph.resolve(branch), key).is_some())
                .count(),
            _ => 0,
        };
        let scores: Vec<_> = tried
            .iter()
            .map(|(branch, fit)| (known_keys(*branch), Reverse(fit.problem_count())))
            .collect();
        let best = scores.iter().max()?;
        let position = only((0..scores.len()).filter(|&position| scores[position] == *best))?;
        Some(tried.swap_remove(position).1)
    }
}
