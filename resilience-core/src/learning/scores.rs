//! Passes the application's verdicts on results to the routers that picked their makers.

use std::collections::BTreeSet;

use crate::agent::Agent;
use crate::call::{Degraded, Outcome};
use crate::error::{Signal, ToolError};
use crate::journal::{Journal, Note, Response, StepRecord, missing, steps_of};
use crate::policy::{Judge, Score};
use crate::run::{Runner, Worker};
use crate::toolbox::Toolbox;
use crate::write::JournalError;

impl Toolbox {
    /// Tells `route = quality` how good the result of a call of `tool` has proved, from 0 to 1.
    pub fn score(&self, tool: &str, outcome: &Outcome, score: f64) -> Result<(), ToolError> {
        let score = Score::new(score)?;
        if !self.knows(tool) {
            return Err(ToolError::new(
                Signal::NotFound,
                format_args!("there is no tool `{tool}`"),
            ));
        }
        if is_fresh(outcome) {
            self.credit(tool, outcome.answered_by(), score);
        }
        Ok(())
    }

    fn credit(&self, called: &str, answerer: Option<&str>, score: Score) {
        let Ok((index, _)) = self.0.names.resolve(called, self.limits()) else { return };
        let chain = &self.0.chains[index];
        let tool = answerer.map_or(Some(&chain.first), |name| chain.find(name));
        if let Some((router, seat)) = tool.and_then(|tool| tool.seat.as_ref()) {
            router.judge(*seat, Judge::Application, score);
        }
    }
}

impl<T> Agent<T> {
    /// Tells `route` by quality how good the run with this id has proved, from 0 to 1. It counts
    /// once for each model and each tool that answered in it, and the journal keeps it for [`learn`](Self::learn).
    pub async fn score(&self, run_id: &str, score: f64) -> Result<(), JournalError> {
        score_run(self.worker(), self.journal(), run_id, score).await
    }
}

impl Runner {
    /// Like [`Agent::score`], for the tools of a workflow.
    pub async fn score(&self, run_id: &str, score: f64) -> Result<(), JournalError> {
        score_run(&self.worker, self.journal(), run_id, score).await
    }
}

async fn score_run(
    worker: &Worker,
    journal: &Journal,
    run: &str,
    number: f64,
) -> Result<(), JournalError> {
    let score = Score::new(number).map_err(JournalError::new)?;
    let (_, steps) = steps_of(&*journal.0, run).await?.ok_or_else(|| missing(run))?;
    let record = StepRecord::of_note("score", Note::Scored(number));
    journal.0.append(run, record).await?;
    Contributor::all_in(&steps).iter().for_each(|contributor| contributor.credit(worker, score));
    Ok(())
}

/// A tool or a model that has answered in a run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Contributor {
    sub_agent: Option<String>,
    /// The tool that was called. A model has none.
    called: Option<String>,
    name: Option<String>,
}

impl Contributor {
    pub(super) fn all_in(steps: &[StepRecord]) -> BTreeSet<Self> {
        let of_step = |step: &StepRecord| {
            let (called, name) = match &step.response {
                Response::Tool(outcome, _) if is_fresh(outcome) => {
                    (Some(step.name.clone()), outcome.answered_by().map(str::to_owned))
                }
                Response::Model(completion, _)
                    if completion.reply.is_ok() && completion.summary.is_none() =>
                {
                    (None, Some(completion.model.clone()))
                }
                _ => return None,
            };
            Some(Self { sub_agent: step.events.first()?.sub_agent.clone(), called, name })
        };
        steps.iter().filter_map(of_step).collect()
    }

    /// `worker` is that of the run's own agent.
    pub(super) fn credit(&self, worker: &Worker, score: Score) {
        let Some(worker) = worker.at(self.sub_agent.as_deref()) else { return };
        match (&self.called, worker.models.as_ref().zip(self.name.as_ref())) {
            (Some(called), _) => worker.tools.credit(called, self.name.as_deref(), score),
            (None, Some((models, label))) => models.score(label, score),
            (None, None) => {}
        }
    }
}

/// Whether a tool made its result for this very call.
fn is_fresh(outcome: &Outcome) -> bool {
    let is_stale = matches!(outcome.degraded(), Some(Degraded::Stale(_)));
    outcome.is_success() && !is_stale && !outcome.is_stored()
}
