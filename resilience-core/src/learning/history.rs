//! Starts the options that adapt from the attempts that a journal has recorded.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use super::scores::Contributor;
use crate::agent::Agent;
use crate::event::EventKind;
use crate::journal::{Journal, Note, Response, StepKind, StepRecord, steps_of};
use crate::policy::{Past, Sample, Score};
use crate::run::Worker;
use crate::time::Timestamp;
use crate::toolbox::Toolbox;
use crate::write::JournalError;

const HOUR: Duration = Duration::from_secs(3600);
const HOURS_READ: u32 = 4 * 7 * 24;

/// The most runs that are listed of one hour, and the most that are read in all.
const RUNS_PER_HOUR: usize = 100;
const RUNS: usize = 10_000;

impl Toolbox {
    /// Starts `timeout = auto`, `hedge = auto` and `route` from the last four weeks of `journal`,
    /// in place of what they have seen so far. Call it once, when the toolbox is complete.
    pub async fn learn(&self, journal: &Journal) -> Result<(), JournalError> {
        learn(&Worker::new(self.clone()), journal).await
    }
}

impl<T> Agent<T> {
    /// Like [`Toolbox::learn`], from its own journal, for its models, its tools and its sub-agents.
    pub async fn learn(&self) -> Result<(), JournalError> {
        learn(self.worker(), self.journal()).await
    }
}

async fn learn(lead: &Worker, journal: &Journal) -> Result<(), JournalError> {
    let recorded = Recorded::read(journal).await?;
    for worker in lead.team() {
        for tool in worker.tools.0.chains.iter().flat_map(|chain| chain.candidates()) {
            let known = tool.policies.learner.get().zip(recorded.tools.get(tool.name()));
            let Some((learner, past)) = known else { continue };
            learner.recall(past);
            if let Some((router, seat)) = &tool.seat {
                router.recall(*seat, past, tool.spec().hooks.check.is_some());
            }
        }
        for chain in worker.models.iter().chain(worker.choices.values()) {
            chain.recall(|label| recorded.models.get(label));
        }
    }
    recorded.scores.iter().for_each(|(contributor, score)| contributor.credit(lead, *score));
    Ok(())
}

#[derive(Default)]
struct Recorded {
    tools: HashMap<String, Past>,
    models: HashMap<String, Past>,
    /// Oldest first.
    scores: Vec<(Contributor, Score)>,
}

impl Recorded {
    async fn read(journal: &Journal) -> Result<Self, JournalError> {
        let mut recorded = Self::default();
        for run in sample_of_runs(journal).await? {
            // It may have been pruned since it was listed.
            if let Some((_, steps)) = steps_of(&*journal.0, &run).await? {
                steps.iter().for_each(|step| recorded.add(step));
                recorded.add_score(&steps);
            }
        }
        for past in recorded.tools.values_mut().chain(recorded.models.values_mut()) {
            past.samples.sort_by_key(|(at, _)| *at);
        }
        Ok(recorded)
    }

    /// Of a run's scores, the last one stands.
    fn add_score(&mut self, steps: &[StepRecord]) {
        let score = steps.iter().rev().find_map(|step| match step.response {
            Response::Note(Note::Scored(score)) => Score::new(score).ok(),
            _ => None,
        });
        if let Some(score) = score {
            self.scores.extend(Contributor::all_in(steps).into_iter().map(|it| (it, score)));
        }
    }

    fn add(&mut self, step: &StepRecord) {
        let services = match step.kind {
            StepKind::Tool => &mut self.tools,
            StepKind::Model => &mut self.models,
            _ => return,
        };
        for event in &step.events {
            match &event.kind {
                EventKind::Attempted { elapsed, error, .. } => {
                    let sample = Sample::of(*elapsed, error.as_ref());
                    let past = services.entry(event.name.clone()).or_default();
                    past.samples.extend(sample.map(|sample| (event.at, sample)));
                }
                EventKind::Unfit { .. } => {
                    services.entry(event.name.clone()).or_default().unfit += 1
                }
                _ => {}
            }
        }
    }
}

/// The ids of the first runs of each hour, so that a busy hour does not crowd out the others.
async fn sample_of_runs(journal: &Journal) -> Result<Vec<String>, JournalError> {
    let start = SystemTime::from(Timestamp::now()).checked_sub(HOUR * HOURS_READ);
    let mut since = Timestamp::from(start.unwrap_or(SystemTime::UNIX_EPOCH));
    let mut hours = Vec::new();
    while let Some(first) = journal.runs().since(since).limit(1).await?.pop() {
        let end = first.started.next_hour();
        if end <= since {
            break;
        }
        let runs = journal.runs().since(since).before(end).limit(RUNS_PER_HOUR).await?;
        hours.push(Vec::from_iter(runs.into_iter().map(|run| run.id)));
        since = end;
    }
    let fits = |each: &usize| hours.iter().map(|ids| ids.len().min(*each)).sum::<usize>() <= RUNS;
    let each = (1..=RUNS_PER_HOUR).rev().find(fits).unwrap_or(1);
    Ok(hours.into_iter().flat_map(|ids| ids.into_iter().take(each)).collect())
}
