//! Matches what a resumed run asks for with what it asked for before.
//!
//! Steps are matched by content, not by position, so concurrent branches may interleave differently,
//! and a read that was added or removed does no harm.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use foldhash::{HashMap, HashMapExt};
use resilience_rules::Effect;
use serde::{Deserialize, Serialize};

use super::stop::Stop;
use crate::call::Outcome;
use crate::error::Signal;
use crate::id::Id;
use crate::journal::{Response, RunStatus, StepKind};
use crate::model::DOUBT;
use crate::policy::Waits;
use crate::time::Timestamp;
use crate::write::{Step, Write, WriteState};

/// The earlier steps of a run that its logic has yet to ask for again.
#[derive(Debug)]
pub struct Replay {
    next_number: u64,
    past: HashMap<Id, VecDeque<Past>>,
    /// The tools of earlier writes that the resumed logic has not asked for again, by step number.
    unmet_writes: BTreeMap<u64, String>,
    /// The steps that are nested in each sub-agent's task.
    nested: HashMap<u64, Vec<u64>>,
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
pub(super) struct Past {
    /// Which step it is.
    pub(super) step: Step,
    /// The response that a resumed run takes as given.
    pub(super) response: Option<Response>,
    /// The write that it had begun.
    pub(super) write: Option<Id>,
    /// Whether it has never been asked for.
    pub(super) is_new: bool,
}

impl Replay {
    /// Starts over on the responses and the writes that a run has recorded.
    pub fn new(
        records: Vec<Recorded>,
        writes: &[Write],
        status: RunStatus,
        is_agent: bool,
    ) -> Self {
        // When each step was first begun, and when it last began an attempt at a write.
        let (mut first_begun, mut attempted) = (HashMap::new(), HashMap::new());
        for record in &records {
            first_begun.entry(record.step.number).or_insert(record.started);
        }
        for (step, write) in writes.iter().filter_map(|write| Some((write.steps.last()?, write))) {
            // An adopted write is older than the step that took it, which may be the very last.
            let unknown = if write.is_adopted { Duration::MAX } else { Duration::ZERO };
            first_begun.entry(step.number).or_insert(write.started.after(unknown));
            attempted.insert(step.number, write.started);
        }
        let latest = first_begun.into_iter().map(|(number, started)| (started, number)).max();

        let mut waits = Waits::default();
        let mut steps = BTreeMap::new();
        let blank = |step| Past { step, response: None, write: None, is_new: false };
        for Recorded { step, ended, response, .. } in records {
            if let Response::Tool(_, asked) | Response::Model(_, asked) = &response {
                waits.merge(asked);
            }
            // If the run's last step failed, the resumed run repeats that step. An agent repeats
            // only a step in doubt, since its model can deal with any other failure.
            let is_last = latest <= Some((ended, step.number));
            let is_open = if is_agent { response.has_doubt() } else { response.may_have_passed() };
            // If an attempt began after this record, the ledger knows better how the step ended.
            let is_outdated = attempted.get(&step.number).is_some_and(|started| *started > ended);
            let afresh = !status.is_final()
                && (is_last && is_open || is_outdated && response.may_have_passed());
            let past = steps.entry(step.number).or_insert_with(|| blank(step));
            // A step's last record counts, but of two decisions that raced, the first stands.
            if !matches!(past.response, Some(Response::Approval(_))) {
                past.response = (response.is_final() && !afresh).then_some(response);
            }
        }
        let mut unmet_writes = BTreeMap::new();
        let is_effective = |write: &&Write| write.state != WriteState::NotDone || write.stands();
        // A step may have made several writes, of which only the last can have had an effect.
        let (effective, void): (Vec<_>, Vec<_>) = writes.iter().partition(is_effective);
        for write in void.iter().chain(&effective) {
            for step in &write.steps {
                steps.entry(step.number).or_insert_with(|| blank(*step)).write = Some(write.id);
            }
        }
        for write in effective.iter().filter(|write| write.effect != Effect::Read) {
            unmet_writes
                .extend(write.steps.first().map(|step| (step.number, write.called.clone())));
        }
        let next_number = steps.keys().max().map_or(1, |last| last + 1);
        let mut past: HashMap<_, VecDeque<_>> = HashMap::with_capacity(steps.len());
        let mut nested: HashMap<_, Vec<_>> = HashMap::new();
        for step in steps.into_values() {
            if let Some(parent) = step.step.parent {
                nested.entry(parent).or_default().push(step.step.number);
            }
            // Most contents come once, and a queue would otherwise begin with room for four.
            let like_it = past.entry(step.step.content);
            like_it.or_insert_with(|| VecDeque::with_capacity(1)).push_back(step);
        }
        Self { next_number, past, unmet_writes, nested, waits }
    }

    /// The waits that servers had asked for, also in responses that are not replayed.
    pub fn waits(&self) -> Waits {
        self.waits.clone()
    }

    /// Finds a step. Unless its response is there, the run must be able to go on.
    pub(super) fn begin(
        &mut self,
        run: &str,
        status: RunStatus,
        (kind, content): (StepKind, Id),
        parent: Option<u64>,
    ) -> Result<Past, Stop> {
        if status.is_aborted() && kind != StepKind::Rollback {
            return Err(Stop::RolledBack(None));
        }
        let mut past = self.take(content, parent);
        if status == RunStatus::Closed && past.response.is_none() {
            // Only the ledger knows how that write ended, and a later turn must not take it for undone.
            let why = format!("This call was interrupted. It {DOUBT}, so do not repeat it.");
            let told = Response::Tool(Outcome::refusal(Signal::Rejected, why), Waits::default());
            past.response = Some(past.write.map(|_| told).ok_or(Stop::Closed)?);
        }
        if status == RunStatus::Finished && past.response.is_none() {
            return Err(Stop::finished(run));
        }
        // A refusal would tell the model that nothing was done.
        if kind == StepKind::Tool && self.has_nested_write(past.step.number) {
            return Err(Stop::Diverged(format!(
                "the sub-agent of step {} has begun to write, and may no longer be called; \
                 allow it again, or roll the run back",
                past.step.number
            )));
        }
        Ok(past)
    }

    /// The earliest unmatched step with this content, or else a new one.
    fn take(&mut self, content: Id, parent: Option<u64>) -> Past {
        if let Some(past) = self.past.get_mut(&content).and_then(VecDeque::pop_front) {
            self.unmet_writes.remove(&past.step.number);
            if past.response.is_some() {
                self.skip_nested(past.step.number);
            }
            return past;
        }
        self.next_number += 1;
        Past {
            step: Step { number: self.next_number - 1, content, parent },
            response: None,
            write: None,
            is_new: true,
        }
    }

    fn has_nested_write(&self, task: u64) -> bool {
        let mut steps = self.nested.get(&task).into_iter().flatten();
        steps.any(|step| self.unmet_writes.contains_key(step) || self.has_nested_write(*step))
    }

    /// A sub-agent whose task has ended does not ask for its writes again.
    fn skip_nested(&mut self, task: u64) {
        for step in self.nested.remove(&task).unwrap_or_default() {
            self.unmet_writes.remove(&step);
            self.skip_nested(step);
        }
    }

    /// Leaves a step that is still open for the next request like it.
    pub(super) fn put_back(&mut self, step: Step, write: Option<Id>) {
        self.past.entry(step.content).or_default().push_front(Past {
            step,
            response: None,
            write,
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
