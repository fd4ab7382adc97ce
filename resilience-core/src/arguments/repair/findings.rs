//! The repairs and problems found while fitting a value. The lists are bounded, however large the
//! value.

use crate::arguments::path::Segment;
use crate::arguments::schema::NodeIndex;
use crate::arguments::syntax::{Json, Text};
use crate::arguments::{Repair, RepairKind};

const MOST_REPAIRS: usize = 32;
const MOST_PROBLEMS: usize = 128;
/// The most places listed for one fault, so that a thousand items with one mistake do not hide a
/// different mistake.
const MOST_PLACES: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub(in crate::arguments) enum Fault {
    Expected(NodeIndex),
    Missing(NodeIndex),
    /// A key that this object does not take.
    Unknown(NodeIndex),
    Conflict,
    /// Repair could make it fit this union in several ways.
    Ambiguous(NodeIndex),
    Worded(String),
}

#[derive(Clone, Debug)]
pub(in crate::arguments) struct Place {
    pub(in crate::arguments) path: String,
    /// The last key of the path.
    pub(in crate::arguments) key: Option<Text>,
}

#[derive(Clone, Debug)]
pub(in crate::arguments) struct Problem {
    pub(in crate::arguments) fault: Fault,
    pub(in crate::arguments) places: Vec<Place>,
    /// How often it occurs, listed or not.
    pub(in crate::arguments) count: usize,
}

/// How much fitting changed a value. A union picks the branch that changes it least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Distance {
    #[default]
    Untouched,
    /// The schema allows the original too, and only its spelling changed.
    Respelled,
    Translated,
    Repaired,
    Wrapped,
}

#[derive(Clone, Debug, Default)]
pub(in crate::arguments) struct Fit {
    /// The value, if it changed.
    pub(in crate::arguments) value: Option<Json>,
    pub(in crate::arguments) repairs: Vec<Repair>,
    pub(in crate::arguments) problems: Vec<Problem>,
    /// The number of problems that did not fit in `problems`.
    pub(in crate::arguments) unlisted: usize,
    pub(super) distance: Distance,
}

impl Fit {
    pub(in crate::arguments) fn fault(fault: Fault) -> Self {
        Self::fault_at(String::new(), fault)
    }

    pub(in crate::arguments) fn fault_at(path: String, fault: Fault) -> Self {
        Self {
            problems: vec![Problem { fault, places: vec![Place { path, key: None }], count: 1 }],
            ..Self::default()
        }
    }

    pub(super) fn repaired(value: Json, kind: RepairKind) -> Self {
        Self::default().after(value, kind)
    }

    /// Records that a repair of this `kind` produced `value`, before it was fitted.
    pub(in crate::arguments) fn after(mut self, value: Json, kind: RepairKind) -> Self {
        self.value.get_or_insert(value);
        self.note(kind);
        self
    }

    pub(in crate::arguments) fn note(&mut self, kind: RepairKind) {
        self.distance = self.distance.max(match kind {
            RepairKind::WholeNumber => Distance::Respelled,
            RepairKind::Null | RepairKind::Dialect => Distance::Translated,
            RepairKind::SingleItem => Distance::Wrapped,
            _ => Distance::Repaired,
        });
        if self.repairs.len() < MOST_REPAIRS {
            self.repairs.push(kind.into());
        }
    }

    pub(in crate::arguments) fn is_valid(&self) -> bool {
        self.problems.is_empty()
    }

    pub(in crate::arguments) fn is_untouched(&self) -> bool {
        self.is_valid() && self.distance == Distance::Untouched
    }

    pub(super) fn problem_count(&self) -> usize {
        self.problems.iter().fold(self.unlisted, |sum, problem| sum.saturating_add(problem.count))
    }

    /// Merges the findings for the member `key`. Returns the member's value if it changed.
    pub(super) fn absorb_member(&mut self, key: &Text, mut member: Self) -> Option<Json> {
        for place in member.problems.iter_mut().flat_map(|problem| &mut problem.places) {
            place.key.get_or_insert_with(|| key.clone());
        }
        self.absorb(Some(Segment::Key(key)), member)
    }

    /// Merges the findings for the child at `segment`, or for the same value if there is no
    /// `segment`.
    pub(in crate::arguments) fn absorb(
        &mut self,
        segment: Option<Segment<'_>>,
        part: Self,
    ) -> Option<Json> {
        if part.is_untouched() {
            return None;
        }
        let extend =
            |path: String| segment.map_or_else(|| path.clone(), |segment| segment.before(&path));
        self.distance = self.distance.max(part.distance);
        self.unlisted = self.unlisted.saturating_add(part.unlisted);
        let repairs = part.repairs.into_iter().take(MOST_REPAIRS - self.repairs.len());
        self.repairs
            .extend(repairs.map(|Repair { path, kind }| Repair { path: extend(path), kind }));
        for Problem { fault, places, count } in part.problems {
            let at = self
                .problems
                .iter()
                .position(|known| known.fault == fault)
                .unwrap_or(self.problems.len());
            if at == MOST_PROBLEMS {
                self.unlisted = self.unlisted.saturating_add(count);
                continue;
            }
            if at == self.problems.len() {
                self.problems.push(Problem { fault, places: Vec::new(), count: 0 });
            }
            let known = &mut self.problems[at];
            known.count = known.count.saturating_add(count);
            let places = places.into_iter().take(MOST_PLACES - known.places.len());
            known
                .places
                .extend(places.map(|Place { path, key }| Place { path: extend(path), key }));
        }
        part.value
    }
}
