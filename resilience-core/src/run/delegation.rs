//! The step in which a sub-agent works on a task. The sub-agent's own steps are nested in it.

use super::actor::Actor;
use super::host::Host;
use super::logic::{Run, ToolStep, unexpected};
use super::request::{Performed, Request};
use super::stop::Stop;
use crate::call::Handback;
use crate::journal::Response;
use crate::model::ToolCall;
use crate::sync::lock;
use crate::time::Timestamp;
use crate::write::{Step, Write};

/// How the call of a sub-agent begins.
pub(crate) enum Delegation<H> {
    /// It was refused, or had ended before the run was resumed.
    Ended(ToolStep),
    Open(Box<OpenDelegation<H>>),
}

/// A sub-agent's task that has yet to end.
pub(crate) struct OpenDelegation<H> {
    /// The same run, as the sub-agent sees it.
    pub(crate) run: Run<H>,
    /// When it was begun or taken up again.
    pub(crate) since: Timestamp,
    /// Whether it was begun before the run was resumed.
    pub(crate) replayed: bool,
    step: Step,
}

impl<H: Host> Run<H> {
    /// Begins the step in which the sub-agent `name` answers `call`.
    pub(crate) async fn delegate(
        &self,
        name: &str,
        call: &ToolCall,
    ) -> Result<Delegation<H>, Stop> {
        let request = Request::Delegate {
            id: (&call.id).into(),
            name: (&call.name).into(),
            arguments: (&call.arguments).into(),
        };
        let Performed { response, replayed } = self.host.perform(request).await?;
        let (step, since) = match response {
            Response::Delegated(step, since) => (step, since),
            Response::Tool(outcome, _) => {
                let doubts = outcome.delegated().into_iter().flat_map(|task| &task.doubts);
                lock(&self.memory).doubts.extend(doubts);
                return Ok(Delegation::Ended(ToolStep { outcome, replayed }));
            }
            _ => return Err(unexpected()),
        };
        let role = self.host.stand_in().as_deref().unwrap_or(&self.host.actor).role.below(name);
        let worker = self.worker.in_role(&role)?;
        let span = super::trace::sub_agent(self, &worker, step.number, &call.id);
        let run = self.fork(Actor { role, worker, parent: Some(step.number), span });
        Ok(Delegation::Open(Box::new(OpenDelegation { run, since, replayed, step })))
    }

    /// Ends the step. From then on a resumed run takes `handback` as given, and skips the sub-agent.
    pub(crate) async fn conclude(
        &self,
        open: &OpenDelegation<H>,
        call: &ToolCall,
        mut handback: Handback,
    ) -> Result<ToolStep, Stop> {
        handback.task.doubts = lock(&self.memory).doubts.iter().copied().collect();
        let request = Request::Conclude {
            id: (&call.id).into(),
            step: open.step,
            started: open.since,
            name: (&call.name).into(),
            arguments: (&call.arguments).into(),
            handback,
        };
        match self.host.perform(request).await?.response {
            Response::Tool(outcome, _) => Ok(ToolStep { outcome, replayed: false }),
            _ => Err(unexpected()),
        }
    }

    /// Completes at `deadline`.
    pub(crate) async fn reach(&self, deadline: Timestamp) -> Result<(), Stop> {
        self.host.perform(Request::Sleep(deadline)).await.map(drop)
    }
}

impl<H: Host> OpenDelegation<H> {
    /// The writes of the sub-agent and of those below it.
    pub(crate) async fn writes(&self) -> Result<Vec<Write>, Stop> {
        let mut writes = self.run.writes(Vec::new()).await?;
        // A sub-agent that may write runs alone, so every later step is nested in this one.
        writes.retain(|write| write.steps.iter().any(|step| step.number > self.step.number));
        Ok(writes)
    }
}
