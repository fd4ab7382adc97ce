//! Matches what a resumed run asks for with what it asked for before.
//!
//! Steps are matched by content, not by position, so concurrent branches may interleave differently,
//! and a read that was added or removed does no harm.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Response, RunStatus, StepKind, Stop};
use crate::id::Id;
use crate::policy::Waits;
use crate::time::Timestamp;
use crate::tool::{Step, Write, WriteState};

/// How long a new write waits for other branches of a resumed run to catch up with the journal.
pub const CATCH_UP: Duration = Duration::from_secs(1);

/// The earlier steps of a run that its logic has yet to ask for again.
#[derive(Debug)]
pub struct Replay {
    next_number: u64,
    past: HashMap<Id, VecDeque<Past>>,
    /// The tools of earlier writes that the resumed logic has not asked for again, by step number.
    unmet_writes: BTreeMap<u64, String>,
    waits: Waits,
}

/// What a replay needs of a step's record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recorded {
    /// Which step it is.
    pub step: Step,
    /// When it began.
    pub started: Timestamp,
    /// When it ended.
    pub ended: Timestamp,
    /// What the run was told.
    pub response: Response,
}

/// What is known about a step before it is performed.
#[derive(Debug)]
pub struct Past {
    /// Which step it is.
    pub step: Step,
    /// The response that a resumed run takes as given.
    pub response: Option<Response>,
    /// The write that it had begun.
    pub write: Option<Id>,
    /// Whether it has never been asked for.
    pub is_new: bool,
}

impl Replay {
    /// Starts over on the responses and the writes that a run has recorded.
    pub fn new(
        records: Vec<Recorded>,
        writes: &[Write],
        status: RunStatus,
        is_agent: bool,
    ) -> Self {
        let begun =
            writes.iter().filter_map(|write| Some((write.started, write.steps.first()?.number)));
        let latest =
            records.iter().map(|record| (record.started, record.step.number)).chain(begun).max();
        let mut waits = Waits::default();
        let mut steps = BTreeMap::new();
        let blank = |step| Past { step, response: None, write: None, is_new: false };
        for Recorded { step, ended, response, .. } in records {
            if let Response::Tool(_, asked) | Response::Model(_, asked) = &response {
                waits.merge(asked);
            }
            // A workflow that left on a failure, and so began nothing after it, tries that afresh.
            let is_last = latest <= Some((ended, step.number));
            let afresh = !is_agent && !status.is_final() && is_last && response.may_have_passed();
            let past = steps.entry(step.number).or_insert_with(|| blank(step));
            // A step's last record counts, but of two decisions that raced, the first stands.
            if !matches!(past.response, Some(Response::Approval(_))) {
                past.response = (response.is_final() && !afresh).then_some(response);
            }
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
        Self { next_number, past, unmet_writes, waits }
    }

    /// The waits that servers had asked for, also in responses that are not replayed.
    pub fn waits(&self) -> Waits {
        self.waits.clone()
    }

    /// Finds a step. Unless its response is there, the run must be able to go on.
    pub fn begin(
        &mut self,
        run: &str,
        status: RunStatus,
        kind: StepKind,
        content: Id,
    ) -> Result<Past, Stop> {
        if status.is_aborted() && kind != StepKind::Rollback {
            return Err(Stop::RolledBack(None));
        }
        let past = self.take(content);
        if status == RunStatus::Finished && past.response.is_none() {
            return Err(Stop::finished(run));
        }
        Ok(past)
    }

    /// The earliest unmatched step with this content, or else a new one.
    fn take(&mut self, content: Id) -> Past {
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
    pub fn put_back(&mut self, step: Step) {
        self.past.entry(step.content).or_default().push_front(Past {
            step,
            response: None,
            write: None,
            is_new: false,
        });
    }

    /// How many earlier writes have not been asked for again, and the stop if it stays that way.
    pub fn unmet_write(&self) -> Option<(usize, Stop)> {
        let (step, tool) = self.unmet_writes.first_key_value()?;
        let why = format!(
            "it asks for a new write without having asked for `{tool}` as it did at step {step}; \
             restore the old steps, or roll the run back"
        );
        Some((self.unmet_writes.len(), Stop::Diverged(why)))
    }
}
