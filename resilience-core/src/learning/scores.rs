//! Passes the application's verdicts on results to the routers that picked their makers.

use std::collections::BTreeSet;

use crate::agent::Agent;
use crate::call::{Degraded, Outcome};
use crate::error::{Signal, ToolError};
use crate::journal::{Journal, Response, missing, steps_of};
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
    /// once for each model and each tool that answered in it.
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
    score: f64,
) -> Result<(), JournalError> {
    let score = Score::new(score).map_err(JournalError::new)?;
    let (_, steps) = steps_of(&*journal.0, run).await?.ok_or_else(|| missing(run))?;
    let (mut tools, mut models) = (BTreeSet::new(), BTreeSet::new());
    for step in steps.iter() {
        let actor = step.events.first().and_then(|event| event.sub_agent.as_deref());
        match &step.response {
            Response::Tool(outcome, _) if is_fresh(outcome) => {
                tools.insert((actor, &step.name, outcome.answered_by()));
            }
            Response::Model(completion, _)
                if completion.reply.is_ok() && completion.summary.is_none() =>
            {
                models.insert((actor, &completion.model));
            }
            _ => {}
        }
    }
    for (actor, called, answerer) in tools {
        worker.at(actor).iter().for_each(|worker| worker.tools.credit(called, answerer, score));
    }
    for (actor, label) in models {
        let chain = worker.at(actor).and_then(|worker| worker.models.as_ref());
        chain.iter().for_each(|chain| chain.score(label, score));
    }
    Ok(())
}

/// Whether a tool made its result for this very call.
fn is_fresh(outcome: &Outcome) -> bool {
    let is_stale = matches!(outcome.degraded(), Some(Degraded::Stale(_)));
    outcome.is_success() && !is_stale && !outcome.is_stored()
}
