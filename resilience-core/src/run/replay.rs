//! Matches what a resumed run asks for with what it asked for before.
//!
//! Steps are matched by content, not by position, so concurrent branches may interleave differently,
//! and a read that was added or removed does no harm.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::{Response, StepRecord};
use crate::id::Id;
use crate::tool::{Step, Write, WriteState};

pub(super) struct Replay {
    next_number: u64,
    past: HashMap<Id, VecDeque<Past>>,
    /// The tools of earlier writes that the resumed logic has not asked for again, by step number.
    unmet_writes: BTreeMap<u64, String>,
}

/// What is known about a step before it is performed.
pub(super) struct Past {
    pub(super) step: Step,
    /// The response that a resumed run takes as given.
    pub(super) response: Option<Response>,
    /// The write that it had begun.
    pub(super) write: Option<Id>,
    pub(super) is_new: bool,
}

impl Replay {
    pub(super) fn new(records: Vec<StepRecord>, writes: &[Write]) -> Self {
        let mut steps = BTreeMap::new();
        let blank = |step| Past { step, response: None, write: None, is_new: false };
        for StepRecord { step, response, .. } in records {
            let past = steps.entry(step.number).or_insert_with(|| blank(step));
            // Of two decisions that raced, the first stands.
            past.response = past.response.take().or(response.is_final().then_some(response));
        }
        let mut unmet_writes = BTreeMap::new();
        for write in
            writes.iter().filter(|write| write.state != WriteState::NotDone || write.stands())
        {
            for step in &write.steps {
                steps.entry(step.number).or_insert_with(|| blank(*step)).write = Some(write.id);
            }
            if write.effect != crate::tool::Effect::Read {
                unmet_writes
                    .extend(write.steps.first().map(|step| (step.number, write.called.clone())));
            }
        }
        let numbered = steps
            .keys()
            .copied()
            .chain(writes.iter().flat_map(|write| &write.steps).map(|step| step.number));
        let next_number = numbered.max().unwrap_or(0) + 1;
        let mut past: HashMap<_, VecDeque<_>> = HashMap::new();
        for step in steps.into_values() {
            past.entry(step.step.content).or_default().push_back(step);
        }
        Self { next_number, past, unmet_writes }
    }

    /// The earliest unmatched step with this content, or else a new one.
    pub(super) fn take(&mut self, content: Id) -> Past {
        if let Some(past) = self.past.get_mut(&content).and_then(VecDeque::pop_front) {
            self.unmet_writes.remove(&past.step.number);
            return past;
        }
        self.next_number += 1;
        Past {
            step: Step { number: self.next_number - 1, content },
            response: None,
            write: None,
            is_new: true,
        }
    }

    /// Leaves a step that is still open for the next request like it.
    pub(super) fn put_back(&mut self, step: Step) {
        self.past.entry(step.content).or_default().push_front(Past {
            step,
            response: None,
            write: None,
            is_new: false,
        });
    }

    /// How many earlier writes have not been asked for again, and the first of them.
    pub(super) fn unmet_write(&self) -> Option<(usize, u64, String)> {
        self.unmet_writes
            .first_key_value()
            .map(|(number, tool)| (self.unmet_writes.len(), *number, tool.clone()))
    }
}
